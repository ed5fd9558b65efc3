package cli

import (
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/npuguard/npuguard/internal/explain"
	"github.com/npuguard/npuguard/internal/nodestatus"
	"github.com/npuguard/npuguard/internal/role"
)

func statusCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "status",
		Short: "Show every chip, the services, the policy and resets",
		Long: `Status shows each chip's state, level, worst fault and holder, its progress towards a rule's
count, when it will be released, and the resets that its budget still allows. Below them are the
services, the policy and its problems, and what the resetter is doing.

A service that is down is named, and what it last saved is shown.

With --all it sums up the fleet, and lists only the nodes that need attention.`,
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
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		return flags.run(cmd, role.Observer, func(_ context.Context, s *session) error {
			if *s.json {
				return s.printJSON(s.node)
			}
			explain.Status(s.out, s.node)
			return nil
		})
	}
	flags.offerNode(cmd)
	flags.offerAll(cmd, role.Observer, fleetStatus)
	return cmd
}

// whyView is the JSON of "why".
type whyView struct {
	Node     string               `json:"node"`
	Time     time.Time            `json:"time"`
	DryRun   bool                 `json:"dryRun"`
	Stale    string               `json:"stale,omitempty"`
	Chip     *nodestatus.Chip     `json:"chip"`
	Resets   nodestatus.Resets    `json:"resets"`
	Services []nodestatus.Service `json:"services"`
	Next     []explain.Step       `json:"next"`
	Hub      *nodestatus.Link     `json:"hub,omitempty"`
}

func whyCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "why CHIP",
		Short: "Explain one chip's state, and say what to do next",
		Long: `Why shows the rule that escalated a chip and each occurrence behind it, when the chip will be
released or what prevents that, why it is or is not being reset, and what to do next.

CHIP is a name or its number, such as Ascend910-5 or 5.`,
		Example: `  npuguard why 5
  npuguard why Ascend910-5 --json`,
	}
	flags := bindNodeFlags(cmd)
	flags.offerNode(cmd)
	chipArgument(cmd, flags, true, nil)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		return flags.run(cmd, role.Observer, func(_ context.Context, s *session) error {
			n := s.node
			chip, err := findChip(n, args[0])
			if err != nil {
				return err
			}
			if *s.json {
				return s.printJSON(whyView{n.Node, n.Time, n.DryRun, n.Stale, chip, n.Resets, n.Services, explain.Advise(n, chip), n.Hub})
			}
			explain.Why(s.out, n, chip)
			return nil
		})
	}
	return cmd
}
