package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/npuguard/npuguard/internal/cli/verb"
	"github.com/npuguard/npuguard/internal/model/role"
	"github.com/npuguard/npuguard/internal/view/term"
)

func whyCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "why CHIP...",
		Example: `  npuguard why 5
  npuguard why switches
  npuguard why Ascend910-5 --json`,
	}
	verb.Why(cmd)
	flags := bindNodeFlags(cmd)
	flags.offerNode(cmd)
	chipArgument(cmd, flags, true, nil)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		return flags.run(cmd, role.Observer, func(_ context.Context, s *session) error {
			shown := 0
			return verb.Explain(s.node, args, func(view any, tell func(*term.Printer)) error {
				if shown++; shown > 1 && !*s.json {
					s.out.Paragraph()
				}
				return s.show(view, tell)
			})
		})
	}
	return cmd
}
