package verb

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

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

// Show prints the view as data, or has tell put it into words.
type Show func(view any, tell func(*term.Printer)) error

// Why gives the command its words, and --lang.
func Why(cmd *cobra.Command) {
	OfferLang(cmd)
	cmd.Short = "Explain one chip's state, and say what to do next"
	cmd.Long = `Why shows the rule that escalated a chip and each fault behind it, when the chip will be
released or what prevents that, why it is or is not being reset, and what to do next.

CHIP is a name or its number, such as Ascend910-5 or 5, or a list such as 0-3,6.
In its place, "switches" asks about the switches of an A3 node.`
}

// Explain shows each chip that is named, or the switches.
func Explain(n *status.Node, args []string, show Show) error {
	if slices.Contains([]string{"switch", "switches"}, strings.ToLower(strings.Join(args, " "))) {
		return whySwitches(n, show)
	}
	chips, err := FindChips(n, args)
	for _, chip := range chips {
		view := whyView{n.Node, n.Time, n.DryRun, n.Stale, chip, n.Switches, n.Resets, n.Services, n.Next(chip), n.Hub}
		if err := show(view, func(p *term.Printer) { explain.Why(p, n, chip) }); err != nil {
			return err
		}
	}
	return err
}

func whySwitches(n *status.Node, show Show) error {
	if n.Switches == nil {
		return fmt.Errorf(`%s has reported no switches: only an A3 node has them, and "npuguard doctor" tries their library`, n.Node)
	}
	view := switchesView{n.Node, n.Time, n.DryRun, n.Stale, n.Switches, n.NextForSwitches(), n.Hub}
	return show(view, func(p *term.Printer) { explain.WhySwitches(p, n) })
}
