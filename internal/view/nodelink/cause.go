package nodelink

import (
	"slices"

	"github.com/npuguard/npuguard/internal/view/status"
)

// withoutSaid leaves out what plugins said of checks. It changes only n itself, as the rest may be shared.
func withoutSaid(n *status.Node) *status.Node {
	for i, c := range n.Chips {
		if c.LastCheck != nil && c.LastCheck.Said != "" {
			last := *c.LastCheck
			last.Said, n.Chips = "", slices.Clone(n.Chips)
			n.Chips[i].LastCheck = &last
		}
	}
	return n
}
