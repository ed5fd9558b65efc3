package cli

import (
	"github.com/spf13/cobra"

	"github.com/npuguard/npuguard/internal/cli/verb"
	"github.com/npuguard/npuguard/internal/view/status"
)

func releaseCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "release {CHIP... | --code CODE --since TIME}",
		Example: `  npuguard release 5 --reason "reseated the card"
  npuguard release 0-3,6 --all-levels
  npuguard release 5 --code 81078603
  npuguard release --code 80E18005 --since 1h --all --reason "a job's bug"`,
	}
	compose, code := verb.Release(cmd)
	cmd.Long += ` With --check it does the opposite: the chip is
released only if it passes one, and the exit status is that of "npuguard check".

With --code and --since in place of a chip, it lists the chips that the code isolated in that
period, asks, and releases those alone. With --all it does so across the fleet.`
	flags := bindOrder(cmd, compose)
	chipArgument(cmd, flags.nodeFlags, true, func(c status.Chip) bool { return len(c.Reasons) > 0 || c.Check != nil })
	offerMany(cmd, flags, code)
	offerCheck(cmd, flags, compose)
	return cmd
}
