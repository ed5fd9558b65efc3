package report

import (
	"cmp"
	"maps"
	"slices"

	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// partKey has the best that is known of these, and no other.
type partKey struct {
	dieID, serial string
	slot          Slot
}

type partSum struct {
	serial                    string
	seen                      []sighting
	byCode                    map[string]int64
	neighbours                int64
	outages, resets, relapses int
}

// sighting is when a part was first in a slot.
type sighting struct {
	slot Slot
	ms   int64
}

// partIn notes that a part was in a slot, and returns its sum.
func (s *Sum) partIn(at Slot, part *pb.Part, when period) *partSum {
	key := partKey{slot: at}
	if part.GetDieId() != "" {
		key = partKey{dieID: part.GetDieId()}
	} else if part.GetSerial() != "" {
		key = partKey{serial: part.GetSerial()}
	}
	p := s.parts[key]
	if p == nil {
		p = &partSum{}
		s.parts[key] = p
	}
	p.serial = max(p.serial, part.GetSerial())
	if i := slices.IndexFunc(p.seen, func(known sighting) bool { return known.slot == at }); i >= 0 {
		p.seen[i].ms = min(p.seen[i].ms, when.from)
	} else {
		p.seen = append(p.seen, sighting{at, when.from})
	}
	return p
}

func (p *partSum) charge(code string, ms int64) {
	if p.byCode == nil {
		p.byCode = map[string]int64{}
	}
	p.byCode[code] += ms
}

// ranking lists the parts that have cost anything, worst first.
func (s *Sum) ranking() (parts []Part) {
	for key, p := range s.parts {
		if len(p.byCode)+p.resets+p.relapses == 0 {
			continue
		}
		part := Part{DieID: key.dieID, Serial: p.serial, Neighbours: hours(p.neighbours), Outages: p.outages, Resets: p.resets, Relapses: p.relapses}
		var total int64
		for _, code := range slices.Sorted(maps.Keys(p.byCode)) {
			if total += p.byCode[code]; part.Code == "" || p.byCode[code] > p.byCode[part.Code] {
				part.Code = code
			}
		}
		slices.SortFunc(p.seen, func(a, b sighting) int { return cmp.Or(cmp.Compare(a.ms, b.ms), a.slot.compare(b.slot)) })
		for _, seen := range p.seen {
			part.Slots = append(part.Slots, seen.slot)
		}
		part.Hours = hours(total)
		parts = append(parts, part)
	}
	slices.SortFunc(parts, func(a, b Part) int {
		return cmp.Or(cmp.Compare(b.Hours, a.Hours), cmp.Compare(b.Resets, a.Resets), a.Slots[0].compare(b.Slots[0]), cmp.Compare(a.DieID, b.DieID), cmp.Compare(a.Serial, b.Serial))
	})
	return parts
}
