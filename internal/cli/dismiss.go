package cli

import (
	"github.com/spf13/cobra"

	"github.com/npuguard/npuguard/internal/view/status"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

func dismissCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "dismiss CHIP...",
		Short: "Accept that the vNPUs which a reset took stay gone",
		Long: `Dismiss ends the report of a chip's vNPUs that did not outlive a reset. A chip that has none left
is then offered whole. If you make the vNPUs again, the report ends by itself.`,
		Example: `  npuguard dismiss 3 --reason "no longer split"`,
	}
	flags := bindOrder(cmd, func(c *pb.Command, _ *status.Node, chip *status.Chip) (string, error) {
		c.Action = &pb.Command_Dismiss_{Dismiss: &pb.Command_Dismiss{Chip: uint32(chip.ID)}}
		// An older detector, which knows of no loss, would pass over the command in silence.
		if chip.VNPUsGone == nil {
			return chip.Name + " lacks no vNPU that a reset took", nil
		}
		return "", nil
	})
	chipArgument(cmd, flags.nodeFlags, true, func(c status.Chip) bool { return c.VNPUsGone != nil })
	return cmd
}
