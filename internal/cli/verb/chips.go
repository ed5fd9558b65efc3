package verb

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/npuguard/npuguard/internal/model/npu"
	"github.com/npuguard/npuguard/internal/model/pick"
	"github.com/npuguard/npuguard/internal/model/role"
	"github.com/npuguard/npuguard/internal/view/status"
)

// FindChips reads lists of chips, and gives each chip once, in the order named.
func FindChips(n *status.Node, lists []string) ([]*status.Chip, error) {
	return EachNamed(Numbered(n, lists), func(item string) (*status.Chip, error) { return FindChip(n, item) })
}

// Numbered puts numbers in place of the node's names, as a custom one or a share's may look like a range.
func Numbered(n *status.Node, lists []string) []string {
	return replaceItems(lists, func(item string) string {
		if c := n.Named(item); c != nil {
			return fmt.Sprint(c.ID)
		}
		return item
	})
}

func replaceItems(lists []string, replace func(item string) string) []string {
	return pick.Each(lists, func(list string) string {
		return strings.Join(pick.Each(strings.Split(list, ","), func(item string) string { return replace(strings.TrimSpace(item)) }), ",")
	})
}

// EachNamed finds every item of the lists, and leaves out repeats.
func EachNamed[T comparable](lists []string, find func(item string) (T, error)) (found []T, _ error) {
	items, err := npu.SplitChips(lists...)
	if err != nil {
		return nil, err
	}
	for _, item := range items {
		one, err := find(item)
		if err != nil {
			return nil, err
		}
		if !slices.Contains(found, one) {
			found = append(found, one)
		}
	}
	return found, nil
}

// FindChip reads the name of a chip or of one of its units, in any letter case, or its number.
func FindChip(n *status.Node, arg string) (*status.Chip, error) {
	if len(n.Chips) == 0 {
		if n.Disk != nil && n.Disk.Failure != "" {
			return nil, fmt.Errorf(`no chip can be shown, as %s: see "npuguard status"`, n.Disk.Failure)
		}
		upgrader := n.Service(role.Upgrader)
		return nil, fmt.Errorf(`no chip is known yet, as the upgrader is %s: see "npuguard status"`, upgrader.State)
	}
	if c := n.Named(arg); c != nil {
		return c, nil
	}
	digits := arg[len(strings.TrimRight(arg, "0123456789")):]
	number, bad := strconv.ParseUint(digits, 10, 32)
	var near *status.Chip
	for i, c := range n.Chips {
		if bad == nil && digits == arg && uint64(c.ID) == number {
			return &n.Chips[i], nil
		}
		if bad == nil && uint64(c.ID) == number {
			near = &n.Chips[i]
		}
	}
	if near != nil {
		return nil, fmt.Errorf("%s has no chip %.40q: did you mean %s, or just %d?", n.Node, arg, near.Name, near.ID)
	}
	if m := n.Missing; m != nil && bad == nil {
		return nil, fmt.Errorf(`%s knows no chip %.40q, but only %d of %d chips answer: if it is one of the rest, drain and reboot the node, and see "npuguard doctor"`,
			n.Node, arg, m.Answering, m.Expected)
	}
	first, last := n.Chips[0], n.Chips[len(n.Chips)-1]
	return nil, fmt.Errorf("%s has no chip %.40q: name one of %s to %s, or just its number", n.Node, arg, first.Name, last.Name)
}
