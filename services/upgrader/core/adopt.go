package core

import (
	"cmp"
	"slices"

	"github.com/npuguard/npuguard/internal/model/npu"
	"github.com/npuguard/npuguard/internal/model/pick"
	"github.com/npuguard/npuguard/internal/model/product"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// Distrust withdraws the verdict until the ConfigMap has been adopted again. It is for
// a state that was rebuilt after damage, and may lack an isolation.
func (u *Upgrader) Distrust() { u.adopted, u.provisional, u.informed = false, false, false }

// adopt adds what a ConfigMap held. It releases no chip.
func (u *Upgrader) adopt(a *pb.Adoption) {
	u.adopted, u.provisional = !a.GetProvisional(), a.GetProvisional()
	u.noteUnread(a)
	for _, found := range a.GetChips() {
		listed, reasons := u.withoutSetAside(found)
		// The list of names is the authority: a chip that is not in it was released.
		reasons = slices.DeleteFunc(reasons, func(r *pb.Reason) bool { return r.GetLevel() == isolated && !listed })
		id := npu.ChipID(found.GetChip())
		// Old releases alone must not bring back a chip that is gone.
		gone := u.find(id) == nil && (u.inventory != nil && !u.inventory.GetPartial() || len(found.GetReleases()) == 0)
		if id > npu.MaxChipID || gone && !listed && len(reasons) == 0 {
			continue
		}
		c, foreign := newChip(id, ""), product.Foreign(found.GetName(), u.inventory)
		if !foreign {
			c = u.chip(id)
		}
		if c.info.GetLogicId() < 0 && found.GetName() != "" {
			c.info = &pb.Chip{Id: uint32(id), Name: found.GetName(), LogicId: -1, CardId: -1, DeviceId: -1, Part: c.part()}
		}
		wasListed := c.isolationID != ""
		for _, r := range reasons {
			taken := reasonFrom(r)
			if taken.who != "" {
				taken.timeMs = cmp.Or(taken.timeMs, u.now.Wall.UnixMilli())
			}
			u.adoptReason(c, taken)
		}
		if listed && c.isolationID == "" {
			u.add(c, &reason{kind: pb.ReasonKind_REASON_KIND_AUTOFILL, level: isolated, timeMs: u.now.Wall.UnixMilli(), adopted: true})
		}
		// With the old id, an edit that was made against the old ConfigMap still finds its isolation.
		if listed && !wasListed {
			c.isolationID = cmp.Or(found.GetIsolationId(), c.isolationID)
		}
		if len(c.releases) == 0 {
			c.releases = slices.Clone(pick.Last(found.GetReleases(), keptReleases))
			u.recall(c)
			u.applyPast(c)
		}
		if foreign {
			u.setAside(c, pb.Product_PRODUCT_UNSPECIFIED)
		}
	}
}

func (u *Upgrader) adoptReason(c *chip, r *reason) {
	i := slices.IndexFunc(c.reasons, func(have *reason) bool {
		return have.code == r.code && have.kind == r.kind && have.level == r.level
	})
	if i < 0 {
		r.adopted = true
		u.add(c, r)
		return
	}
	c.reasons[i].past = cmp.Or(c.reasons[i].past, r.past)
	// The ConfigMap knows of a later relapse, which we did not see end.
	if have := c.reasons[i]; r.timeMs > have.timeMs {
		have.timeMs, have.quietSince = r.timeMs, nil
	}
}
