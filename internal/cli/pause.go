package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/npuguard/npuguard/internal/cli/verb"
)

func wholeNode(example string) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		if len(args) > 0 {
			return fmt.Errorf("%s is for the whole node and takes only flags, as in: %s %s", cmd.Name(), cmd.CommandPath(), example)
		}
		return nil
	}
}

func pauseCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "pause",
		Example: `  npuguard pause --for 2h --reason "firmware upgrade"`,
		Args:    wholeNode(`--for 2h --reason "firmware upgrade"`),
	}
	compose := verb.Pause(cmd)
	cmd.Long += `

With --all it pauses the fleet, also nodes that join later, and names those that have not
answered within --timeout. The fleet's pause and a node's own are kept apart.`
	bindPause(cmd, compose)
	return cmd
}

func resumeCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "resume",
		Example: `  npuguard resume --reason "upgrade done"`,
		Args:    wholeNode(`--reason "upgrade done"`),
	}
	bindPause(cmd, verb.Resume(cmd))
	return cmd
}
