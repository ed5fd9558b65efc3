package core

import (
	"cmp"
	"fmt"
	"path"
	"slices"

	"github.com/npuguard/npuguard/internal/model/npu"
	"github.com/npuguard/npuguard/internal/model/offer"
	"github.com/npuguard/npuguard/internal/model/pick"
	"github.com/npuguard/npuguard/internal/model/stamp"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// Label is how kubelet knows a device.
type Label struct{ Resource, Name string }

// Outlet is one registration with kubelet.
type Outlet struct {
	Resource string
	// Socket is the file's name, less ".sock". Custom names do not change it, so any other plugin for the chips needs the same.
	Socket string
}

// Device is what kubelet is told of one device.
type Device struct {
	ID DeviceID
	Outlet
	Name    string
	Healthy bool
	// Reserved says that it is healthy only for the sake of the pod that has it, and would be refused to any other.
	Reserved bool
	NUMA     int32 // -1 if not known
}

// Offer is what kubelet should be told.
type Offer struct {
	Inventory *pb.Inventory
	Devices   []Device
}

// Outlets lists each that has a device.
func (o Offer) Outlets() []Outlet {
	return pick.Distinct(pick.Each(o.Devices, func(d Device) Outlet { return d.Outlet }))
}

// Of returns the devices of one resource.
func (o Offer) Of(resource string) []Device {
	return pick.All(o.Devices, func(d Device) bool { return d.Resource == resource })
}

// Find looks a device up by what kubelet calls it.
func (o Offer) Find(label Label) (_ Device, found bool) {
	d := pick.First(o.Devices, func(d Device) bool { return d.Resource == label.Resource && d.Name == label.Name })
	return d, d != Device{}
}

// Offer returns what kubelet should be told now.
func (l *Ledger) Offer() Offer { return Offer{l.Inventory(), l.Devices()} }

// Devices returns each device with the health and place of the chip behind it.
func (l *Ledger) Devices() []Device {
	pairs, withheld := l.pairs(), l.withheld()
	var devices []Device
	for _, h := range l.health.GetChips() {
		id := h.GetChip().GetId()
		behind, why := l.chip(pairs[id]), withheld[npu.ChipID(pairs[id])]
		spared := why.Planned() && l.stillUsed(id, pairs[id])
		label := l.label(id)
		d := Device{ID: DeviceID(id), Outlet: Outlet{label.GetResource(), l.Inventory().GetNamePrefix()}, Name: label.GetName(), NUMA: -1}
		if own := h.GetChip().GetResource(); own != "" {
			d.Socket = path.Base(own)
		}
		d.Healthy = !behind.GetUnhealthy() && !l.fenced(pairs[id]) && (why == offer.Why{} || spared) && l.takenElsewhere(id, pairs[id]) == nil
		d.Reserved = d.Healthy && (spared || behind.GetLevel() == pb.Level_LEVEL_PRE_SEPARATE_NPU)
		if chip := behind.GetChip(); chip != nil && chip.NumaNode != nil {
			d.NUMA = chip.GetNumaNode()
		}
		devices = append(devices, d)
	}
	return devices
}

// Renamed refuses devices that kubelet would no longer be offered under these names.
func (l *Ledger) Renamed(devices []Device) error {
	for _, d := range devices {
		if now := l.label(uint32(d.ID)); now.GetResource() != d.Resource || now.GetName() != d.Name {
			return fmt.Errorf("%s of %s %w: it is now %s of %s", d.Name, d.Resource, ErrNoSuchChip, now.GetName(), now.GetResource())
		}
	}
	return nil
}

// claim is a holding or a grant.
type claim interface {
	GetDevice() uint32
	GetPod() string
	GetLabel() *pb.AllocatorMemory_Label
}

// claims returns those on a device that say how kubelet knows it.
func (l *Ledger) claims(device uint32) (all []claim) {
	add := func(c claim) {
		if c.GetDevice() == device && c.GetLabel() != nil {
			all = append(all, c)
		}
	}
	for _, h := range l.mem.Holdings {
		add(h)
	}
	for _, g := range l.mem.Grants {
		add(g)
	}
	return all
}

func (l *Ledger) resource(device uint32) string {
	return npu.Resource(l.Inventory(), l.chip(device).GetChip())
}

// label keeps a device's former name for as long as a pod has it by that name. kubelet would take a new one for a free device.
func (l *Ledger) label(device uint32) *pb.AllocatorMemory_Label {
	resource := l.resource(device)
	for _, c := range l.claims(device) {
		if c.GetLabel().GetResource() == resource {
			return c.GetLabel()
		}
	}
	return &pb.AllocatorMemory_Label{Resource: resource, Name: l.name(device)}
}

// takenElsewhere refuses a device, or the chip behind it, that a pod has under another resource. kubelet counts each by itself.
func (l *Ledger) takenElsewhere(device, chip uint32) error {
	for _, c := range l.claims(device) {
		if other := c.GetLabel().GetResource(); other != l.resource(device) {
			return fmt.Errorf("%s %w by %s, which got it as %s", l.name(device), ErrTaken, cmp.Or(c.GetPod(), "a pod"), other)
		}
	}
	if p := pick.First(l.mem.Pods, func(p *Pod) bool { return p.GetOtherResource() && slices.Contains(p.GetReal(), chip) }); p != nil {
		return fmt.Errorf("%s %w by %s, which got it under another resource", l.name(chip), ErrTaken, p.GetName())
	}
	return nil
}

// Held is an entry of kubelet's list of pods.
type Held struct {
	Pod string // `namespace/name`
	Label
}

// ListedAs is [Ledger.Listed] for kubelet's own words. It leaves out the devices that are not chips.
func (l *Ledger) ListedAs(now stamp.Stamp, all []Held) {
	offered, resources := l.Offer(), l.Names().Resources()
	listing, labels := Listing{}, map[heldDevice]Label{}
	for _, h := range all {
		var numbers []uint32
		// The books come first: under a later prefix, the same name may be another chip's.
		if device, found := l.claimedAs(h); found {
			numbers = []uint32{device}
		} else if d, found := offered.Find(h.Label); found {
			numbers = []uint32{uint32(d.ID)}
		} else if slices.Contains(resources, h.Resource) {
			numbers = l.Names().Numbers(h.Name)
		}
		for _, n := range numbers {
			listing[h.Pod], labels[heldDevice{h.Pod, n}] = append(listing[h.Pod], DeviceID(n)), h.Label
		}
	}
	l.Listed(now, listing)
	for _, h := range l.mem.Holdings {
		if label, listed := labels[heldDevice{h.GetPod(), h.GetDevice()}]; listed {
			h.Label = &pb.AllocatorMemory_Label{Resource: label.Resource, Name: label.Name}
		}
	}
}

// claimedAs returns the device that was just given out under the entry's label, or that its pod is known to have under it.
func (l *Ledger) claimedAs(h Held) (device uint32, found bool) {
	means := func(c claim) bool {
		return c.GetLabel().GetResource() == h.Resource && c.GetLabel().GetName() == h.Name && l.chip(c.GetDevice()) != nil
	}
	if g := pick.First(l.mem.Grants, func(g *grant) bool { return means(g) }); g != nil {
		return g.GetDevice(), true
	}
	// Several holdings of one label are guesses, made while the names were not known.
	if own := pick.All(l.holdingsOf(h.Pod), func(o *holding) bool { return means(o) }); len(own) == 1 {
		return own[0].GetDevice(), true
	}
	return 0, false
}

type heldDevice struct {
	pod    string
	device uint32
}
