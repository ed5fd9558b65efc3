package simulator

import (
	"fmt"
	"net/netip"
	"slices"

	"github.com/npuguard/npuguard/internal/model/npu"
)

// Hardware is a kind of node. What each is like is stated here afresh, not taken
// from package product, so that a mistake in either shows.
type Hardware string

// The kinds of node. Physical ids count from 0.
const (
	Ascend310   Hardware = "310"           // 2 cards of 4 chips, reset by the card
	Ascend310B  Hardware = "310b"          // 1 chip
	Ascend310P  Hardware = "310p"          // 4 chips, each reset alone
	Duo         Hardware = "300i-duo"      // 4 cards of 2 chips, reset by the card
	Ascend910   Hardware = "910"           // 8 chips, reset in fours
	A2          Hardware = "a2"            // a server of 8 chips, reset together
	A2x16       Hardware = "a2-16"         // a server of 16 chips, reset together
	A2Cards     Hardware = "a2-cards"      // 8 inference cards, each reset alone
	A3          Hardware = "a3"            // 8 cards of 2 chips; the nth is reset with the one 4 further on
	A3NoBrother Hardware = "a3-no-brother" // the same, reset by the card
	A5          Hardware = "a5"            // 8 chips behind dcmiv2, each reset alone
	Atlas350    Hardware = "atlas-350"     // the same, on cards that are reset in fours
	Unknown     Hardware = "unknown"       // 2 chips of a product yet to come
)

// AllHardware lists the kinds of node that differ in more than their network.
func AllHardware() []Hardware {
	return []Hardware{Ascend310, Ascend310B, Ascend310P, Duo, Ascend910, A2, A2x16, A2Cards, A3, A3NoBrother, A5, Atlas350, Unknown}
}

// reach is how far a reset goes.
type reach uint8

const (
	oneChip reach = iota
	oneCard
	fourChips
	twoCards
	wholeNode
)

type build struct {
	model          string
	board, aiCores int64
	memoryGiB      int64 // on the chip; the 310 family has none
	cards, perCard int
	reach          reach
	roce, superPod bool
	bmc            bool // out-of-band reset exists
	v2             bool // the library speaks dcmiv2
}

func (h Hardware) build() (build, error) {
	b, known := map[Hardware]build{
		Ascend310:   {model: "310", board: 0x1, aiCores: 2, cards: 2, perCard: 4, reach: oneCard, bmc: true},
		Ascend310B:  {model: "310B1", board: 0x44, aiCores: 1, cards: 1, perCard: 1},
		Ascend310P:  {model: "310P3", board: 0x64, aiCores: 8, cards: 4, perCard: 1, bmc: true},
		Duo:         {model: "310P3", board: 0x97, aiCores: 8, cards: 4, perCard: 2, reach: oneCard, bmc: true},
		Ascend910:   {model: "910B", board: 0x28, aiCores: 32, memoryGiB: 32, cards: 8, perCard: 1, reach: fourChips, roce: true},
		A2:          {model: "910B3", board: 0x30, aiCores: 20, memoryGiB: 64, cards: 8, perCard: 1, reach: wholeNode, roce: true},
		A2x16:       {model: "910B2C", board: 0x50, aiCores: 24, memoryGiB: 64, cards: 16, perCard: 1, reach: wholeNode, roce: true},
		A2Cards:     {model: "910B4", board: 0x28, aiCores: 20, memoryGiB: 32, cards: 8, perCard: 1, bmc: true},
		A3:          {model: "Ascend910", board: 0xB0, aiCores: 24, memoryGiB: 64, cards: 8, perCard: 2, reach: twoCards, roce: true, superPod: true, bmc: true},
		A3NoBrother: {model: "Ascend910", board: 0xD1, aiCores: 24, memoryGiB: 64, cards: 8, perCard: 2, reach: oneCard, roce: true, superPod: true, bmc: true},
		A5:          {model: "Ascend950PR", board: 0x28, aiCores: 32, memoryGiB: 128, cards: 8, perCard: 1, roce: true, superPod: true, bmc: true, v2: true},
		Atlas350:    {model: "Ascend950PR", board: 0x1A, aiCores: 32, memoryGiB: 112, cards: 8, perCard: 1, reach: fourChips, v2: true},
		Unknown:     {model: "Ascend990", board: 0xEE, aiCores: 64, cards: 2, perCard: 1},
	}[h.fabric().like]
	if !known {
		return b, fmt.Errorf("%.40q is no simulated hardware: choose from %v", h, Kinds())
	}
	return h.vary(b), nil
}

func (b build) chips(sparse bool) []*chip {
	var chips []*chip
	total := b.cards * b.perCard
	for i := range total {
		c := &chip{id: npu.ChipID(i), slot: i / b.perCard, device: int32(i % b.perCard), logic: int32(i), phase: Up}
		c.address = netip.AddrFrom4([4]byte{192, 0, 2, byte(10 + i)})
		c.card = int32(c.slot)
		if sparse {
			c.card, c.logic = 3*c.card+2, int32(total-1-i)
		}
		chips = append(chips, c)
	}
	return chips
}

func (s *Simulator) where(keep func(*chip) bool) []*chip {
	return slices.DeleteFunc(slices.Clone(s.chips), func(c *chip) bool { return !keep(c) })
}

// scope returns the chips that go down with c.
func (s *Simulator) scope(c *chip) []*chip {
	return s.where(func(other *chip) bool {
		switch s.build.reach {
		case oneCard:
			return other.slot == c.slot
		case fourChips:
			return other.logic/4 == c.logic/4
		case twoCards:
			return other.slot%4 == c.slot%4
		case wholeNode:
			return true
		default:
			return other == c
		}
	})
}

func (s *Simulator) brother(c *chip) int32 {
	for _, other := range s.scope(c) {
		if other.card != c.card {
			return other.card
		}
	}
	return -1
}
