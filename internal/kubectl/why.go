package kubectl

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/npuguard/npuguard/internal/cli/verb"
)

func whyCommand(flags access) *cobra.Command {
	cmd := &cobra.Command{
		Use: "why NODE CHIP...",
		Example: `  kubectl npuguard why worker-3 5
  kubectl npuguard why worker-3 switches
  kubectl npuguard why worker-3 Ascend910-5 -o yaml`,
		Args: nodeAndChips(true),
	}
	verb.Why(cmd)
	bind(cmd, flags, func(ctx context.Context, s *session, args []string) error {
		n, err := s.one(ctx, args[0])
		if err == nil {
			err = verb.Explain(n.view, args[1:], s.show)
		}
		if err == nil && n.view.Stale != "" { // as the text says
			return errPartial
		}
		return err
	})
	return cmd
}

// nodeAndChips takes a node, and then lists of its chips.
func nodeAndChips(required bool) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		switch {
		case required && len(args) < 2:
			return fmt.Errorf(`name a node and a chip, as in "%s worker-3 5"`, cmd.CommandPath())
		case len(args) == 0:
			return fmt.Errorf(`name a node, as in "%s worker-3"`, cmd.CommandPath())
		}
		return verb.CheckChips(cmd, args[1:], required)
	}
}
