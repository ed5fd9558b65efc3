package core

import (
	"slices"
	"time"

	"github.com/npuguard/npuguard/internal/model/npu"
	"github.com/npuguard/npuguard/internal/model/offer"
	"github.com/npuguard/npuguard/internal/model/pick"
	"github.com/npuguard/npuguard/internal/model/stamp"
	"github.com/npuguard/npuguard/internal/model/unit"
)

// ReviewHolds ends the holds that have lapsed, and returns how long it is until the next one does; 0 if none stands.
// A hold begins with [Ledger.SetResetter], and needs no review for that.
func (l *Ledger) ReviewHolds(now stamp.Stamp) time.Duration {
	l.reviewed = now
	return offer.NextLapse(l.drains, now)
}

func (l *Ledger) withheld() map[npu.ChipID]offer.Why {
	return offer.Withheld(l.health, l.doubts, l.drains, l.reviewed)
}

// Condemn has these pods, and no others, treated as if they were being deleted already.
func (l *Ledger) Condemn(pods []Tenant) {
	l.condemned = pick.Each(pods, func(t Tenant) string { return t.UID })
}

// stillUsed reports whether a device whose chip takes no new pod must stay healthy for its own. Otherwise a kubelet that
// restarts fails the pod if its container is not running just then. And the scheduler takes the chip off the
// Node's idle count twice, for its health and for its pod, so that Volcano finds more chips free than idle and refuses the node.
//
// A pod that is being deleted gives its chips up at once, as kubelet takes seconds to tell the scheduler.
// Volcano needs no such start: the ConfigMap keeps it from the chip.
func (l *Ledger) stillUsed(device unit.ID, claims []claim, chip uint32) bool {
	stays := func(p *Pod) bool {
		return p != nil && (l.VolcanoChooses(device.Kind()) || !p.GetLeaving() && !slices.Contains(l.condemned, p.GetUid()))
	}
	return slices.ContainsFunc(claims, func(c claim) bool {
		h, listed := c.(*holding)
		return !listed || h.GetUid() == "" || stays(l.owner(h))
	}) || device.Kind() == unit.Whole && slices.ContainsFunc(l.mem.Pods, func(p *Pod) bool {
		return stays(p) && slices.Contains(p.GetReal(), chip)
	})
}
