package core

import (
	"cmp"
	"slices"

	"github.com/npuguard/npuguard/internal/model/excuse"
	"github.com/npuguard/npuguard/internal/model/npu"
	"github.com/npuguard/npuguard/internal/model/pick"
	"github.com/npuguard/npuguard/internal/model/product"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// What stood against the chips of one product says nothing of another's, although their numbers are the same.
// It is set aside, and applies again if that product comes back.

// The bounds of what is set aside: the newest chips, and of each the worst reasons and a few spells.
const (
	maxAsideChips   = 64
	maxAsideReasons = 16
	maxAsideSpells  = 5
)

// list takes the driver's inventory.
func (u *Upgrader) list(inventory *pb.Inventory) {
	replaced := product.Replaced(u.hardware, inventory)
	renamed := u.inventory.GetCustomPrefix() != inventory.GetCustomPrefix()
	follow := product.Renamed(u.inventory) || product.Renamed(inventory)
	all := u.chips
	u.chips = nil
	for _, c := range all {
		onlyAdopted := !c.read && len(c.tracks) == 0 && c.info.GetLogicId() < 0
		switch {
		case replaced:
			u.setAside(c, u.hardware.GetProduct())
		case onlyAdopted && !u.isCustom(c.info.GetName()) && product.Foreign(c.info.GetName(), inventory):
			u.setAside(c, pb.Product_PRODUCT_UNSPECIFIED)
		default:
			u.chips = append(u.chips, c)
		}
	}
	if replaced {
		// There is no verdict until the new chips are read, or they would be reported absent.
		u.informed, u.blindness, u.reset = false, nil, excuse.Window{}
	}
	u.inventory, u.hardware = inventory, product.Identity(u.hardware, inventory)
	for _, info := range inventory.GetChips() {
		c := u.chip(npu.ChipID(info.GetId()))
		if info = withPart(info, c.part()); follow {
			u.setInfo(c, info)
		} else {
			c.info = info
		}
	}
	// What passed for another product's may have been ours, under custom names.
	if replaced || renamed {
		u.takeBack()
	}
	if follow {
		u.renameUnlisted()
	}
	// A past alone brings back no chip, so it waits until its chip is listed.
	u.former = slices.DeleteFunc(slices.Clone(u.former), func(past *pb.UpgraderMemory_Former) bool {
		c := u.find(npu.ChipID(past.GetChip()))
		back := c != nil && !product.Replaced(&pb.Inventory{Product: past.GetProduct()}, u.hardware)
		if back {
			c.spells = slices.Concat(past.GetSpells(), c.spells)
		}
		return back
	})
}

// setAside keeps the chip's past and its reasons for its product, which is unspecified if only the chip's name tells it.
func (u *Upgrader) setAside(c *chip, of pb.Product) {
	if of != pb.Product_PRODUCT_UNSPECIFIED && len(c.spells) > 0 {
		past := &pb.UpgraderMemory_Former{Chip: c.info.GetId(), Product: of, Spells: thinned(c.spells, maxAsideSpells)}
		u.former = pick.Last(append(u.former, past), maxAsideChips)
	}
	if len(c.reasons) == 0 {
		return
	}
	aside := &pb.SetAside{Chip: c.info.GetId(), ChipName: u.asideName(c, of), Product: of, IsolationId: c.isolationID, TimeMs: u.now.Wall.UnixMilli()}
	for i, r := range worstFirst(c.reasons) {
		if i < maxAsideReasons {
			u.record(c, r, &pb.Release{Kind: pb.ReleaseKind_RELEASE_KIND_SET_ASIDE})
			r.keepLastTime()
			aside.Reasons = append(aside.Reasons, u.spelt(r))
		}
	}
	u.aside = pick.Last(append(slices.Clone(u.aside), aside), maxAsideChips)
}

// takeBack restores what was set aside for the product that is here now. Each wait for a release begins again.
func (u *Upgrader) takeBack() {
	u.aside = slices.DeleteFunc(slices.Clone(u.aside), func(aside *pb.SetAside) bool {
		if product.Foreign(aside.GetChipName(), u.inventory) || product.Replaced(&pb.Inventory{Product: aside.GetProduct()}, u.inventory) {
			return false
		}
		c := u.chip(npu.ChipID(aside.GetChip()))
		c.isolationID = cmp.Or(c.isolationID, aside.GetIsolationId())
		for _, r := range aside.GetReasons() {
			if !c.has(npu.Code(r.GetCode()), r.GetKind()) {
				u.add(c, reasonFrom(r))
			}
		}
		return true
	})
}

// withoutSetAside returns what a ConfigMap says of a chip, less what it only repeats of the product before.
func (u *Upgrader) withoutSetAside(found *pb.Adoption_Chip) (listed bool, reasons []*pb.Reason) {
	listed, reasons = found.GetListed(), slices.Clone(found.GetReasons())
	isolates := func(r *pb.Reason) bool { return r.GetLevel() == isolated }
	// A bare name that fits the new product too may well mean the new chip.
	explained := slices.ContainsFunc(reasons, isolates) || product.Foreign(found.GetName(), u.inventory)
	for _, aside := range u.aside {
		if aside.GetChip() != found.GetChip() || aside.GetChipName() != found.GetName() {
			continue
		}
		reasons = slices.DeleteFunc(reasons, func(r *pb.Reason) bool {
			return slices.ContainsFunc(aside.GetReasons(), func(old *pb.Reason) bool {
				return old.GetCode() == r.GetCode() && old.GetKind() == r.GetKind() && old.GetUpgradeTimeMs() >= r.GetUpgradeTimeMs()
			})
		})
		switch id := found.GetIsolationId(); {
		case aside.GetIsolationId() == "":
		case id == aside.GetIsolationId():
			return false, nil
		case id == "" && explained && !slices.ContainsFunc(reasons, isolates):
			listed = false
		}
	}
	return listed, reasons
}
