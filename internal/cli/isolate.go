package cli

import (
	"github.com/spf13/cobra"

	"github.com/npuguard/npuguard/internal/cli/verb"
)

func isolateCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "isolate CHIP...",
		Example: `  npuguard isolate 5 --reason "wrong results, ticket 4711"`,
	}
	flags := bindOrder(cmd, verb.Isolate(cmd))
	chipArgument(cmd, flags.nodeFlags, true, nil)
	return cmd
}
