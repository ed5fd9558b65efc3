package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/npuguard/npuguard/internal/cli/verb"
	"github.com/npuguard/npuguard/internal/model/role"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

func resetCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "reset CHIP...",
		Example: `  npuguard reset 5 --reason "new firmware"
  npuguard reset 0-7 --wait --over-budget`,
	}
	read := verb.Reset(cmd)
	cmd.Long += `

A group that is in use is refused. With --wait it is freed as the node's --reset-drain says, and
then reset. Ctrl-C withdraws a reset that has not started, and so does killing the command.

It shows the steps as they pass. The exit status is 0 only if every reset succeeded.`
	flags := bindOrderFlags(cmd)
	chipArgument(cmd, flags.nodeFlags, true, nil)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		signed, err := flags.signed()
		if err != nil {
			return err
		}
		order, err := read()
		if err != nil {
			return err
		}
		signed.Action = &pb.Command_Reset_{Reset_: order}
		return flags.run(cmd, role.Operator, func(ctx context.Context, s *session) error { return s.resetEach(ctx, signed, args) })
	}
	return cmd
}

func (s *session) resetEach(ctx context.Context, signed *pb.Command, lists []string) error {
	if s.node.Silent() {
		return errSilent(s.node)
	}
	return verb.ResetEach(s.node, s.notes, signed, lists, func(c *pb.Command) error { return s.reset(ctx, c) })
}
