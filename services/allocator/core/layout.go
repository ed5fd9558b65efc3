package core

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/npuguard/npuguard/internal/model/unit"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// claim is a holding or a grant.
type claim interface {
	GetDevice() uint32
	GetChip() uint32
	GetPod() string
	GetLabel() *pb.AllocatorMemory_Label
}

// site is a chip as the units on it see it.
type site struct {
	*pb.ChipHealth
	units []unit.Unit // all of one kind; the chip has a place for each
	taken int         // how many of the places have a device
	// barred says which pod has the chip in a way that none of these units may be given beside.
	barred error
}

func (s *site) offers(kind unit.Kind) bool {
	return s != nil && len(s.units) > 0 && s.units[0].ID.Kind() == kind
}

// layout is which device stands for which chip, at one moment. To make one takes time in proportion to the devices.
type layout struct {
	sites map[uint32]*site
	// order lists the units of the inventory, and then the kept: those that it no longer has, and that still take a place.
	order  []unit.ID
	units  map[unit.ID]unit.Unit
	kept   map[unit.ID]bool
	claims map[unit.ID][]claim
	// pairs lacks the devices for which no place is left.
	pairs map[unit.ID]uint32
}

// VolcanoChooses reports whether a device of that kind is only a place holder for the chip that Volcano chose.
func (l *Ledger) VolcanoChooses(kind unit.Kind) bool {
	return kind == unit.Core || kind == unit.Percent || kind == unit.Whole && l.cfg.Volcano
}

// layout gives each place one device, so that kubelet's count of free healthy devices is that of free places on healthy chips.
func (l *Ledger) layout() *layout {
	count := 0
	for _, units := range l.units {
		count += len(units)
	}
	at := &layout{
		sites: map[uint32]*site{}, order: make([]unit.ID, 0, count), units: make(map[unit.ID]unit.Unit, count), kept: map[unit.ID]bool{},
		claims: make(map[unit.ID][]claim, len(l.mem.Holdings)), pairs: make(map[unit.ID]uint32, count),
	}
	for i, h := range l.health.GetChips() {
		at.sites[h.GetChip().GetId()] = &site{ChipHealth: h, units: l.units[i]}
		for _, u := range l.units[i] {
			at.order, at.units[u.ID] = append(at.order, u.ID), u
		}
	}
	for _, g := range slices.Backward(l.mem.Grants) {
		l.seat(at, g, true)
	}
	for _, h := range l.mem.Holdings {
		l.seat(at, h, h.Chip != nil)
	}
	for _, p := range l.mem.Pods {
		for _, chip := range p.GetReal() {
			if s := at.sites[chip]; s != nil && p.GetOtherResource() {
				s.barred = fmt.Errorf("%s %w by %s, which got it under another resource", l.name(chip), ErrTaken, p.GetName())
			}
		}
	}
	for _, c := range l.mem.Claims {
		for _, chip := range c.GetChips() {
			if s := at.sites[chip]; s != nil {
				s.barred = l.claimedByAnother(chip, "")
			}
		}
	}
	for _, s := range at.sites {
		l.withholdCores(s)
	}
	l.fill(at)
	return at
}

// seat gives a claimed device a place on the chip that its pod really got, or else bars that chip.
func (l *Ledger) seat(at *layout, c claim, chipKnown bool) {
	id, s := unit.ID(c.GetDevice()), at.sites[c.GetChip()]
	at.claims[id] = append(at.claims[id], c)
	if !chipKnown || s == nil {
		return
	}
	_, offered := at.units[id]
	chosen := l.VolcanoChooses(id.Kind())
	fits := s.offers(id.Kind()) && (chosen || uint32(id.Chip()) == c.GetChip())
	switch {
	case fits && offered:
	case fits && id.Kind() == unit.VNPU:
		return // it has been destroyed, and takes nothing from the others
	case fits && c.GetLabel().GetResource() == s.units[0].Resource:
		at.order, at.kept[id] = append(at.order, id), true
		at.units[id] = unit.Unit{ID: id, Name: c.GetLabel().GetName(), Resource: s.units[0].Resource, Socket: s.units[0].Socket}
	default:
		if s.barred == nil {
			s.barred = fmt.Errorf("%s %w by %s, which got it as %s, before it was offered as it is now",
				l.name(c.GetChip()), ErrTaken, cmp.Or(c.GetPod(), "a pod"), cmp.Or(c.GetLabel().GetName(), "another device"))
		}
		return
	}
	if !chosen || s.taken < len(s.units) {
		at.pair(id, c.GetChip())
	}
}

func (at *layout) pair(id unit.ID, chip uint32) {
	if _, paired := at.pairs[id]; !paired {
		at.pairs[id] = chip
		at.sites[chip].taken++
	}
}

// fill gives the other devices the places that are left: on their own chips, and where Volcano chooses, on any.
func (l *Ledger) fill(at *layout) {
	for _, id := range at.order {
		if s := at.sites[uint32(id.Chip())]; s.offers(id.Kind()) && s.taken < len(s.units) {
			at.pair(id, uint32(id.Chip()))
		}
	}
	spare := l.health.GetChips()
	for _, id := range at.order {
		if _, paired := at.pairs[id]; paired || !l.VolcanoChooses(id.Kind()) {
			continue
		}
		// A node has one kind at most that Volcano chooses, so a chip that is passed over is of no use to a later device.
		for ; len(spare) > 0; spare = spare[1:] {
			if chip := spare[0].GetChip().GetId(); at.sites[chip].offers(id.Kind()) && at.sites[chip].taken < len(at.sites[chip].units) {
				at.pair(id, chip)
				break
			}
		}
	}
}

// label keeps a device's former name for as long as a pod has it by that name. kubelet would take a new one for a free device.
func (at *layout) label(id unit.ID) Label {
	u := at.units[id]
	for _, c := range at.claims[id] {
		if label := c.GetLabel(); label != nil && label.GetResource() == u.Resource {
			return Label{u.Resource, label.GetName()}
		}
	}
	return Label{u.Resource, u.Name}
}

// takenElsewhere refuses a device, or the chip behind it, that a pod has in another way. kubelet counts each resource by itself.
func (at *layout) takenElsewhere(id unit.ID, s *site) error {
	for _, c := range at.claims[id] {
		if label := c.GetLabel(); label != nil && label.GetResource() != at.units[id].Resource {
			return fmt.Errorf("%s %w by %s, which got it as %s", at.units[id].Name, ErrTaken, cmp.Or(c.GetPod(), "a pod"), label.GetResource())
		}
	}
	return s.barred
}
