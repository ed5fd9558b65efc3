package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/npuguard/npuguard/internal/bus"
	"github.com/npuguard/npuguard/internal/cli/option"
	"github.com/npuguard/npuguard/internal/host/clock"
	"github.com/npuguard/npuguard/internal/model/role"
	"github.com/npuguard/npuguard/internal/model/words"
	"github.com/npuguard/npuguard/internal/view/page"
)

func pageKeyCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "page-key",
		Short: "Print a key with which the node's page shows hook output",
		Long: `A hook may print secrets, so the page asks for a key before it shows what one printed. Run this
on the node, and paste the key into the page. It works for an hour, and for nothing else.`,
		Example: `  sudo npuguard page-key
  kubectl -n kube-system exec npuguard-bus-x7k2p -- npuguard page-key`,
		GroupID:           groupOperate,
		Args:              cobra.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	flags := nodeFlags{dir: option.StateDir(cmd.Flags())}
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		clk, err := clock.Open()
		if err != nil {
			return err
		}
		cred, err := bus.ReadCredential(flags.credential(role.Observer))
		if err != nil {
			return flags.explainDial(words.Lang{}, err)
		}
		_, err = fmt.Fprintln(cmd.OutOrStdout(), page.NewKey(cred, clk.Now().Wall))
		return err
	}
	return cmd
}
