package core

import (
	"cmp"
	"slices"

	"github.com/npuguard/npuguard/internal/model/pick"
	"github.com/npuguard/npuguard/internal/model/unit"
)

// resolve finds the chips behind devices that were given out by another plugin, or before the state was wiped.
func (l *Ledger) resolve() {
	type group struct {
		pod  string
		kind unit.Kind
	}
	for _, h := range l.mem.Holdings {
		h.Uid = cmp.Or(h.GetUid(), l.pod(h.GetPod()).GetUid())
		l.tellSharesApart(h)
	}
	var own []*holding // the group of the last holding that lacked a chip
	var last group
	for _, h := range l.mem.Holdings {
		if h.Chip != nil {
			continue
		}
		if g := (group{h.GetPod(), unit.ID(h.GetDevice()).Kind()}); own == nil || g != last {
			own, last = pick.All(l.holdingsOf(g.pod), func(o *holding) bool { return unit.ID(o.GetDevice()).Kind() == g.kind }), g
		}
		h.Chip = l.chipBehind(h, own)
	}
}

// tellSharesApart mends a kind that was taken from the present division. Plain and soft shares have the same
// names, so with no saved books only its pod shows which a holding is.
func (l *Ledger) tellSharesApart(h *holding) {
	switch id := unit.ID(h.GetDevice()); id.Kind() {
	case unit.Share:
		if p := l.owner(h); p.GetQuota() != nil && len(p.GetChosen()) > 0 && p.Queued == nil {
			h.Device, h.Chip = uint32(unit.NewID(unit.Percent, id.Chip(), id.Number())), nil
		}
	case unit.Percent:
		if p := l.owner(h); h.Chip == nil && p != nil && len(p.GetChosen()) == 0 {
			h.Device = uint32(unit.NewID(unit.Share, id.Chip(), id.Number()))
		}
	case unit.Whole, unit.VNPU, unit.Core:
	}
}

// chipBehind takes all the pod's holdings of that kind too. It returns nil if nothing tells.
func (l *Ledger) chipBehind(h *holding, own []*holding) *uint32 {
	id, pod := unit.ID(h.GetDevice()), l.owner(h)
	itself, named := new(uint32(id.Chip())), pod.GetReal()
	if len(named) == 0 && l.VolcanoChooses(id.Kind()) {
		named = l.chosen(pod)
	}
	switch id.Kind() {
	case unit.VNPU, unit.Share:
		return itself
	case unit.Percent, unit.Core:
		if len(named) > 0 {
			return new(named[slices.Index(own, h)*len(named)/len(own)])
		}
	case unit.Whole:
		unplaced := pod != nil && len(named)+len(pod.GetChosen()) == 0
		if !l.cfg.Volcano || len(own) == len(l.Inventory().GetChips()) || unplaced {
			return itself
		}
		for _, chip := range named {
			if len(named) == len(own) && !slices.ContainsFunc(own, func(o *holding) bool { return o.Chip != nil && o.GetChip() == chip }) {
				return new(chip)
			}
		}
	}
	return nil
}
