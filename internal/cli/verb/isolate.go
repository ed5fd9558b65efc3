package verb

import (
	"github.com/spf13/cobra"

	"github.com/npuguard/npuguard/internal/view/status"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// Isolate gives the command its words.
func Isolate(cmd *cobra.Command) Composer {
	cmd.Short = "Take a chip out of service until someone releases it"
	cmd.Long = `Isolate lists a chip in ManuallySeparateNPU. It is then unhealthy, so a scheduler may move the job
that is using it. No quiet time releases it, and it is not reset.`
	return func(c *pb.Command, _ *status.Node, chip *status.Chip) (string, error) {
		c.Action = &pb.Command_Isolate_{Isolate: &pb.Command_Isolate{Chip: uint32(chip.ID)}}
		return "", nil
	}
}
