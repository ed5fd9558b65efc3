package cli

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/npuguard/npuguard/internal/model/role"
	"github.com/npuguard/npuguard/internal/view/explain"
	"github.com/npuguard/npuguard/internal/view/status"
	"github.com/npuguard/npuguard/internal/view/term"
)

// whyView is the JSON of "why".
type whyView struct {
	Node     string           `json:"node"`
	Time     time.Time        `json:"time"`
	DryRun   bool             `json:"dryRun"`
	Stale    string           `json:"stale,omitempty"`
	Chip     *status.Chip     `json:"chip"`
	Switches *status.Switches `json:"switches,omitempty"`
	Resets   status.Resets    `json:"resets"`
	Services []status.Service `json:"services"`
	Next     []status.Advice  `json:"next"`
	Hub      *status.Link     `json:"hub,omitempty"`
}

// switchesView is the JSON of "why switches".
type switchesView struct {
	Node     string           `json:"node"`
	Time     time.Time        `json:"time"`
	DryRun   bool             `json:"dryRun"`
	Stale    string           `json:"stale,omitempty"`
	Switches *status.Switches `json:"switches"`
	Next     []status.Advice  `json:"next"`
	Hub      *status.Link     `json:"hub,omitempty"`
}

func (s *session) whySwitches() error {
	n := s.node
	if n.Switches == nil {
		return fmt.Errorf(`%s has reported no switches: only an A3 node has them, and "npuguard doctor" tries their library`, n.Node)
	}
	view := switchesView{n.Node, n.Time, n.DryRun, n.Stale, n.Switches, n.NextForSwitches(), n.Hub}
	return s.show(view, func(p *term.Printer) { explain.WhySwitches(p, n) })
}

func whyCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "why CHIP...",
		Short: "Explain one chip's state, and say what to do next",
		Long: `Why shows the rule that escalated a chip and each occurrence behind it, when the chip will be
released or what prevents that, why it is or is not being reset, and what to do next.

CHIP is a name or its number, such as Ascend910-5 or 5, or a list such as 0-3,6.
In its place, "switches" asks about the switches of an A3 node.`,
		Example: `  npuguard why 5
  npuguard why switches
  npuguard why Ascend910-5 --json`,
	}
	flags := bindNodeFlags(cmd)
	flags.offerNode(cmd)
	chipArgument(cmd, flags, true, nil)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		return flags.run(cmd, role.Observer, func(_ context.Context, s *session) error {
			if slices.Contains([]string{"switch", "switches"}, strings.ToLower(strings.Join(args, " "))) {
				return s.whySwitches()
			}
			n := s.node
			chips, err := findChips(n, args)
			for i, chip := range chips {
				if i > 0 && !*s.json {
					s.out.Paragraph()
				}
				view := whyView{n.Node, n.Time, n.DryRun, n.Stale, chip, n.Switches, n.Resets, n.Services, n.Next(chip), n.Hub}
				if err := s.show(view, func(p *term.Printer) { explain.Why(p, n, chip) }); err != nil {
					return err
				}
			}
			return err
		})
	}
	return cmd
}
