package cli

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/npuguard/npuguard/internal/cli/verb"
	"github.com/npuguard/npuguard/internal/model/role"
	"github.com/npuguard/npuguard/internal/view/explain"
	"github.com/npuguard/npuguard/internal/view/term"
)

func statusCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "status",
		Short: "Show every chip, the services, the policy and resets",
		Long: `Status shows each chip's state, level, worst fault and holder, its progress towards a rule's
count, when it will be released, and the resets that its budget still allows. Below them are the
services, the policy and its problems, and what the resetter is doing.

A service that is down is named, and what it last saved is shown.

With --all it sums up the fleet. It lists each chip that is out, with its code, the code's words,
its age, its job and its next step, and then the nodes that need attention.`,
		Example: `  npuguard status
  npuguard status --all
  npuguard status --json | jq -r '.chips[] | select(.unhealthy).name'`,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) > 0 {
				return fmt.Errorf(`status shows every chip: for one, use "npuguard why %.40s"`, args[0])
			}
			return nil
		},
	}
	flags := bindNodeFlags(cmd)
	verb.OfferLang(cmd)
	wide := cmd.Flags().Bool("wide", false, "with --all, also show each chip's level, return, serial number and whole cause")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if *wide {
			return errors.New("--wide is for the fleet's table: add --all")
		}
		return flags.run(cmd, role.Observer, func(_ context.Context, s *session) error {
			return s.show(s.node, func(p *term.Printer) { explain.Status(p, s.node) })
		})
	}
	flags.offerNode(cmd)
	flags.offerAll(cmd, role.Observer, func(ctx context.Context, s *fleetSession) error { return fleetStatus(ctx, s, *wide) })
	return cmd
}
