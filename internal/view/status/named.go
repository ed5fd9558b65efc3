package status

import (
	"slices"
	"strings"

	"github.com/npuguard/npuguard/internal/model/unit"
)

// Named returns the chip that has the name, in any letter case, or else a vNPU or a share of that name. It is nil if none has.
func (n *Node) Named(name string) *Chip {
	i := slices.IndexFunc(n.Chips, func(c Chip) bool { return strings.EqualFold(c.Name, name) })
	if id, found := unit.Owner(n.inventory, name); found && i < 0 {
		i = slices.IndexFunc(n.Chips, func(c Chip) bool { return c.ID == id })
	}
	if i < 0 {
		return nil
	}
	return &n.Chips[i]
}
