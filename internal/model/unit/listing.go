package unit

import (
	"slices"
	"strings"

	"github.com/npuguard/npuguard/internal/model/pick"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// Listing is what a chip is called in the ConfigMap's DeviceList and on the Node. Neither list is ever empty.
type Listing struct {
	// Out stands for the chip where it is kept from pods: its plain shares, or else itself.
	Out []string
	// Devices stands for it where faults and addresses are told: its vNPUs, or else as in Out.
	Devices []string
}

// ListingOf names a chip. Soft shares and cores are only kubelet's count, and are listed nowhere.
func ListingOf(inventory *pb.Inventory, chip *pb.Chip) Listing {
	out := []string{chip.GetName()}
	if parts := vnpus(inventory, chip); len(parts) > 0 {
		return Listing{out, namesOf(parts)}
	}
	if inventory.GetOffering().GetDivision() == pb.Division_DIVISION_SHARES && chip.GetVnpus() == 0 {
		out = namesOf(Of(inventory, chip))
	}
	return Listing{out, out}
}

// LooksWhole reports whether a chip that is split is listed under its own name, as none of its vNPUs has one.
// Volcano would take it for free unless it is listed as kept from pods.
func LooksWhole(inventory *pb.Inventory, chip *pb.Chip) bool {
	return chip.GetVnpus() > 0 && len(vnpus(inventory, chip)) == 0
}

func namesOf(units []Unit) []string { return pick.Each(units, func(u Unit) string { return u.Name }) }

func holdersOf(chip *pb.Chip, allocator *pb.AllocatorState) []*pb.Holder {
	return pick.All(allocator.GetUsage().GetHolders(), func(h *pb.Holder) bool { return h.GetChip() == chip.GetId() })
}

func heldNames(holders ...*pb.Holder) (names []string) {
	for _, h := range holders {
		names = append(append(names, h.GetUnit()), h.GetOtherUnits()...)
	}
	return names
}

// HeldFirst returns a chip's [Listing.Devices], and those that pods have before the others.
func HeldFirst(inventory *pb.Inventory, chip *pb.Chip, allocator *pb.AllocatorState) []string {
	held := heldNames(holdersOf(chip, allocator)...)
	var first, rest []string
	for _, name := range ListingOf(inventory, chip).Devices {
		if slices.Contains(held, name) {
			first = append(first, name)
		} else {
			rest = append(rest, name)
		}
	}
	return append(first, rest...)
}

// Free returns what a scheduler may give out of a chip that is neither unhealthy nor withheld, under the node's own resource.
func Free(inventory *pb.Inventory, verdict *pb.ChipHealth, allocator *pb.AllocatorState) []string {
	chip, division := verdict.GetChip(), inventory.GetOffering().GetDivision()
	all, holders := ListingOf(inventory, chip).Out, holdersOf(chip, allocator)
	switch shared := inventory.GetOffering().GetShares() > 0; {
	case chip.GetVnpus() > 0, chip.GetResource() != "":
		return nil
	case !verdict.GetInUse() && (!shared || len(holders) == 0): // the verdict learns of a pod after the allocator
		return all
	case verdict.GetLevel() == pb.Level_LEVEL_PRE_SEPARATE_NPU: // it is healthy only for the pods that it has
		return nil
	case division == pb.Division_DIVISION_SOFT_SHARES && slices.Contains(allocator.GetRoomy(), chip.GetId()):
		return all
	case division == pb.Division_DIVISION_SHARES && len(holders) > 0:
		return unheld(chip, all, holders)
	}
	return nil
}

// unheld leaves nothing if a pod has the chip in another way. A share from when there were more takes the place of the highest free one.
func unheld(chip *pb.Chip, shares []string, holders []*pb.Holder) []string {
	for _, h := range holders {
		if !strings.HasPrefix(h.GetUnit(), chip.GetName()+"-") || int(h.GetUnits()) > len(heldNames(h)) {
			return nil
		}
	}
	held := heldNames(holders...)
	return pick.All(shares, func(name string) bool { return !slices.Contains(held, name) })[:max(len(shares)-len(held), 0)]
}

// CountsCores reports whether Volcano divides the node's capacity by the cores of one chip, which it reads from a label.
func CountsCores(inventory *pb.Inventory) bool {
	offering := inventory.GetOffering()
	return offering.GetDivision() == pb.Division_DIVISION_DYNAMIC_VNPU && offering.GetRefused() == ""
}
