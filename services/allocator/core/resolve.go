package core

import (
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
	var own []*holding // the group of the last holding that lacked a chip
	var last group
	for _, h := range l.mem.Holdings {
		if h.Uid == "" {
			h.Uid = l.pod(h.GetPod()).GetUid()
		}
		if h.Chip != nil {
			continue
		}
		if g := (group{h.GetPod(), unit.ID(h.GetDevice()).Kind()}); own == nil || g != last {
			own, last = pick.All(l.holdingsOf(g.pod), func(o *holding) bool { return unit.ID(o.GetDevice()).Kind() == g.kind }), g
		}
		h.Chip = l.chipBehind(h, own)
	}
}

// chipBehind takes all the pod's holdings of that kind too. It returns nil if nothing tells.
func (l *Ledger) chipBehind(h *holding, own []*holding) *uint32 {
	id, pod := unit.ID(h.GetDevice()), l.owner(h)
	itself, named := new(uint32(id.Chip())), pod.GetReal()
	if len(named) == 0 && l.VolcanoChooses(id.Kind()) {
		named = l.chosen(pod)
	}
	unplaced := pod != nil && len(named)+len(pod.GetChosen()) == 0
	switch id.Kind() {
	case unit.VNPU:
		return itself
	case unit.Share:
		// A soft share, from before the state was wiped and the flags changed, has the same name.
		if len(named) == 1 && len(pod.GetChosen()) > 0 {
			return new(named[0])
		}
		return itself
	case unit.Percent, unit.Core:
		if len(named) > 0 {
			return new(named[slices.Index(own, h)*len(named)/len(own)])
		}
		if unplaced && id.Kind() == unit.Percent {
			return itself
		}
	case unit.Whole:
		if !l.cfg.Volcano || l.health != nil && !l.NeedsPod(len(own)) && len(named) != len(own) || unplaced {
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
