package product

import (
	"slices"
	"strings"

	"github.com/npuguard/npuguard/internal/npu"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// Values of [Chip.Brother] that name no card.
const (
	NoBrother      = -1
	UnknownBrother = -2
)

// Chip is what the driver says of one chip.
type Chip struct {
	ID                  npu.ChipID
	Logic, Card, Device int32
	// OnCard is the number of chips on the card.
	OnCard  int32
	Model   string
	Board   uint32
	AICores uint32
	// Brother matters on A3 only.
	Brother       int32
	IP            string
	SuperDeviceID uint32
	// NUMA is nil if it is not known.
	NUMA *int32
}

// Node is the chips that are known on a node. It has at least one.
type Node struct {
	Chips []Chip
	// Partial says that the node has more chips, which could not be identified.
	Partial bool
}

// Spec returns the node's product, which is that of its first chip.
func (n Node) Spec() Spec { return n.specOf(n.Chips[0]) }

func (n Node) specOf(chip Chip) Spec {
	return Detect(chip.Model, chip.Board, !slices.ContainsFunc(n.Chips, func(c Chip) bool { return c.OnCard != 2 }))
}

// Inventory names the chips and gives each its reset group. Where there is any
// doubt about what a reset would take down, the group is empty.
func (n Node) Inventory() *pb.Inventory {
	spec, first := n.Spec(), n.Chips[0]
	inventory := &pb.Inventory{
		Product: spec.Product, NamePrefix: spec.Prefix, Resource: spec.Resource(), DriverType: spec.DriverType,
		ChipModel: first.Model, BoardId: first.Board, AiCores: first.AICores,
		HasNetwork: spec.Network, BootTimeoutSeconds: uint32(spec.BootTimeout.Seconds()), Partial: n.Partial,
	}
	// A virtual NPU shares its chip with tenants that we cannot see.
	if slices.ContainsFunc(n.Chips, func(c Chip) bool { return n.specOf(c).Product != spec.Product || strings.Contains(c.Model, "vir") }) {
		spec.scope = never
	}
	for _, c := range n.Chips {
		chip := &pb.Chip{
			Id: uint32(c.ID), Name: c.ID.Name(spec.Prefix), LogicId: c.Logic, CardId: c.Card, DeviceId: c.Device,
			Ip: c.IP, SuperDeviceId: c.SuperDeviceID, NumaNode: c.NUMA,
		}
		if spec.Product == pb.Product_PRODUCT_A3 && c.Brother >= 0 {
			chip.BrotherCardId = &c.Brother
		}
		group, target := spec.scope(n, c)
		for _, member := range group {
			chip.ResetGroup = append(chip.ResetGroup, uint32(member.ID))
		}
		slices.Sort(chip.ResetGroup)
		chip.ResetTarget = uint32(target.ID)
		inventory.Chips = append(inventory.Chips, chip)
	}
	return inventory
}

// scope gives the chips that go down with c, or none if that is not known, and the one to call the reset on.
type scope func(n Node, c Chip) (group []Chip, target Chip)

func (n Node) where(keep func(Chip) bool) []Chip {
	return slices.DeleteFunc(slices.Clone(n.Chips), func(c Chip) bool { return !keep(c) })
}

// card returns all the chips of a card, or none if one of them is missing.
func (n Node) card(id int32) []Chip {
	chips := n.where(func(c Chip) bool { return c.Card == id })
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

func blockOfFour(n Node, c Chip) ([]Chip, Chip) {
	group := n.where(func(m Chip) bool { return m.Logic/4 == c.Logic/4 })
	if n.Partial && len(group) < 4 {
		return nil, c
	}
	return group, c
}

// hccs is the whole node, which the driver resets if any HCCS link is up. Inference boards have no such links.
func hccs(n Node, c Chip) ([]Chip, Chip) {
	switch {
	case slices.Contains([]uint32{0x28, 0x29, 0x33, 0x3C}, c.Board):
		return alone(n, c)
	case n.Partial:
		return nil, c
	}
	return n.Chips, c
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
