package product

import (
	"cmp"
	"slices"
	"strings"

	"github.com/npuguard/npuguard/internal/model/npu"
	"github.com/npuguard/npuguard/internal/model/words"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// Values of [Chip.Brother] that name no card.
const (
	NoBrother      = -1
	UnknownBrother = -2
)

// Limits of [Chip.VNPUs].
const (
	UnknownVNPUs = -1
	MaxVNPUs     = 32
)

// VNPU is a virtual NPU. Its template is empty if the driver has not described it.
type VNPU struct {
	ID, Group uint32
	Template  string
}

// Proto gives its wire form.
func (v VNPU) Proto() *pb.Vnpu { return &pb.Vnpu{Id: v.ID, Template: v.Template, Group: v.Group} }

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
	// Mainboard matters on A5 only, and is nil if it is not known.
	Mainboard *uint32
	// VNPUs is how many virtual NPUs the chip is split into.
	VNPUs int32
	// VNPUList has them by id. VNPUsStale says that the driver has just failed to tell some of this.
	VNPUList   []VNPU
	VNPUsStale bool
	// ProductType is the kind of card, on a 310P that has told it.
	ProductType string
}

// Splits reports whether the chip is of a kind that can be split into vNPUs.
func (c Chip) Splits() bool { return Detect(c.Model, c.Board, false).splits && !c.virtual() }

// virtual reports whether this is itself a vNPU, as a virtual machine sees one.
func (c Chip) virtual() bool { return strings.Contains(c.Model, "vir") }

// Node is the chips that are known on a node. It has at least one.
type Node struct {
	Chips []Chip
	// Missing is how many more chips the driver counts, which could not be identified.
	Missing int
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
		ChipModel: first.Model, BoardId: first.Board,
		HasNetwork: spec.Network, BootTimeoutSeconds: uint32(spec.BootTimeout.Seconds()),
		Partial: n.Missing > 0, MissingChips: uint32(n.Missing),
	}
	for _, c := range n.Chips {
		chip := &pb.Chip{
			Id: uint32(c.ID), Name: c.ID.Name(spec.Prefix), LogicId: c.Logic, CardId: c.Card, DeviceId: c.Device,
			ProductType: c.ProductType, Ip: c.IP, SuperDeviceId: c.SuperDeviceID, NumaNode: c.NUMA,
			Vnpus: uint32(max(c.VNPUs, 0)), VnpusUnknown: c.VNPUs == UnknownVNPUs || c.VNPUsStale,
		}
		for _, v := range c.VNPUList {
			if v.Template != "" {
				chip.VnpuList = append(chip.VnpuList, v.Proto())
			}
		}
		inventory.AiCores = cmp.Or(inventory.AiCores, c.AICores)
		if spec.Product == pb.Product_PRODUCT_A3 && c.Brother >= 0 {
			chip.BrotherCardId = &c.Brother
		}
		group, target := spec.scope(n, c)
		if chip.NoGroupCause = n.doubt(spec, c, group); chip.NoGroupCause != "" {
			group = nil
		}
		for _, member := range group {
			chip.ResetGroup = append(chip.ResetGroup, uint32(member.ID))
		}
		slices.Sort(chip.ResetGroup)
		chip.ResetTarget = uint32(target.ID)
		inventory.Chips = append(inventory.Chips, chip)
	}
	return inventory
}

// doubt says why a chip, for which its product's scope gives this group, must not be reset. It is empty if it may.
func (n Node) doubt(spec Spec, c Chip, group []Chip) string {
	split := slices.IndexFunc(group, func(m Chip) bool { return m.VNPUs == UnknownVNPUs })
	switch {
	case spec.Product == pb.Product_PRODUCT_UNSPECIFIED:
		return words.Save("npuguard does not know this product")
	case slices.ContainsFunc(n.Chips, func(m Chip) bool { return n.specOf(m).Product != spec.Product }):
		return words.Save("the node mixes products")
	case slices.ContainsFunc(n.Chips, Chip.virtual):
		return words.Save("the node's chips are vNPUs, whose other tenants cannot be seen")
	case split >= 0:
		return words.Save("the driver does not say whether chip %d is split into vNPUs", group[split].ID) // its name may yet be changed
	case len(group) > 0:
		return ""
	case spec.Product == pb.Product_PRODUCT_A3 && c.Brother == UnknownBrother:
		return words.Save("the driver does not name the brother of its card")
	case n.Missing > 0:
		return words.Save("only %d of %d chips answer, and one that does not may be in its group", len(n.Chips), len(n.Chips)+n.Missing)
	}
	return words.Save("the driver does not list all of its group")
}
