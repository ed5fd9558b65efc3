package product

import (
	"slices"

	"github.com/npuguard/npuguard/internal/model/pick"
)

// scope gives the chips that go down with c, or none if that is not known, and the one to call the reset on.
type scope func(n Node, c Chip) (group []Chip, target Chip)

// card returns all the chips of a card, or none if one of them is missing.
func (n Node) card(id int32) []Chip {
	chips := pick.All(n.Chips, func(c Chip) bool { return c.Card == id })
	if len(chips) == 0 || len(chips) != int(chips[0].OnCard) {
		return nil
	}
	return chips
}

func never(_ Node, c Chip) ([]Chip, Chip) { return nil, c }

func alone(_ Node, c Chip) ([]Chip, Chip) { return []Chip{c}, c }

// wholeCard resets through device 0, since the driver refuses the other.
func wholeCard(n Node, c Chip) ([]Chip, Chip) {
	group := n.card(c.Card)
	if i := slices.IndexFunc(group, func(m Chip) bool { return m.Device == 0 }); i >= 0 {
		return group, group[i]
	}
	return nil, c
}

// sharedCard is for the 310, of which some cards reset as a whole and some by the chip.
func sharedCard(n Node, c Chip) ([]Chip, Chip) { return n.card(c.Card), c }

// blockOfFour is for the first 910. Huawei's programs count its blocks by logic, physical or card
// id. Those part ways when a card is missing, so the group is all that any of them names.
func blockOfFour(n Node, c Chip) ([]Chip, Chip) {
	if n.Missing > 0 && len(pick.All(n.Chips, func(m Chip) bool { return m.ID/4 == c.ID/4 })) < 4 {
		return nil, c
	}
	return pick.All(n.Chips, func(m Chip) bool { return m.Logic/4 == c.Logic/4 || m.ID/4 == c.ID/4 || m.Card/4 == c.Card/4 }), c
}

// linkedCards is for the A5, whose chips reset alone. That is not documented of Atlas 350 cards
// with two or four chips, and the driver does not say which belong together, so there it is the node.
func linkedCards(n Node, c Chip) ([]Chip, Chip) {
	const kindBits, atlas350, oneChip = 0xE0, 0x60, 0x68
	known := pick.All(n.Chips, func(m Chip) bool { return m.Mainboard != nil })
	linked := func(m Chip) bool { return *m.Mainboard&kindBits == atlas350 && *m.Mainboard != oneChip }
	if len(known) > 0 && !slices.ContainsFunc(known, linked) {
		return alone(n, c)
	}
	return wholeNode(n, c)
}

func wholeNode(n Node, c Chip) ([]Chip, Chip) {
	if n.Missing > 0 {
		return nil, c
	}
	return n.Chips, c
}

// hccs is the whole node, which the driver resets if any HCCS link is up. Inference boards have no such links.
func hccs(n Node, c Chip) ([]Chip, Chip) {
	if slices.Contains([]uint32{0x28, 0x29, 0x33, 0x3C}, c.Board) {
		return alone(n, c)
	}
	return wholeNode(n, c)
}

func cardAndBrother(n Node, c Chip) ([]Chip, Chip) {
	own := n.card(c.Card)
	if c.Brother == NoBrother || c.Brother == c.Card {
		return own, c
	}
	if brother := n.card(c.Brother); own != nil && brother != nil {
		return append(own, brother...), c
	}
	return nil, c
}
