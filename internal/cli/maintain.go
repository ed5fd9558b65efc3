package cli

import (
	"github.com/spf13/cobra"

	"github.com/npuguard/npuguard/internal/cli/verb"
	"github.com/npuguard/npuguard/internal/view/status"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

func maintainCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "maintain [CHIP...]",
		Example: `  npuguard maintain 0-3 --for 2h --reason "new cables"
  npuguard maintain --end`,
	}
	read := verb.Maintain(cmd)
	var compose verb.Composer
	flags := bindOrder(cmd, func(c *pb.Command, n *status.Node, chip *status.Chip) (string, error) { return compose(c, n, chip) })
	send := cmd.RunE
	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		if compose, err = read(args); err != nil {
			return err
		}
		return send(cmd, nil)
	}
	chipArgument(cmd, flags.nodeFlags, false, nil)
	return cmd
}
