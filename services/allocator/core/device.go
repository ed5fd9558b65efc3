package core

import (
	"fmt"

	"github.com/npuguard/npuguard/internal/model/npu"
	"github.com/npuguard/npuguard/internal/model/offer"
	"github.com/npuguard/npuguard/internal/model/pick"
	"github.com/npuguard/npuguard/internal/model/unit"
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
	ID unit.ID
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

// Outlets lists each that has a device. With none, it is the chips' own, so that no other plugin can give them out unseen.
func (o Offer) Outlets() []Outlet {
	if len(o.Devices) == 0 && o.Inventory != nil {
		return []Outlet{{o.Inventory.GetResource(), o.Inventory.GetNamePrefix()}}
	}
	return pick.Distinct(pick.Each(o.Devices, func(d Device) Outlet { return d.Outlet }))
}

// Of returns the devices of one resource.
func (o Offer) Of(resource string) []Device {
	return pick.All(o.Devices, func(d Device) bool { return d.Resource == resource })
}

// Offer returns what kubelet should be told now.
func (l *Ledger) Offer() Offer { return Offer{l.Inventory(), l.Devices()} }

// Devices returns each device with the health and place of the chip behind it.
func (l *Ledger) Devices() []Device {
	at, withheld := l.layout(), l.withheld()
	devices := make([]Device, len(at.order))
	for i, id := range at.order {
		label := at.label(id)
		d := Device{ID: id, Outlet: Outlet{label.Resource, at.units[id].Socket}, Name: label.Name, NUMA: -1}
		if chip, paired := at.pairs[id]; paired {
			behind, why := at.sites[chip], withheld[npu.ChipID(chip)]
			failing := behind.GetLevel() == pb.Level_LEVEL_PRE_SEPARATE_NPU
			// The verdict on a failing chip is healthy while any pod has it, which says nothing for its other parts.
			closed := why != offer.Why{} || failing && id.Kind() != unit.Whole
			spared := closed && (why == offer.Why{} || why.Planned()) && l.stillUsed(id, at.claims[id], chip)
			d.Healthy = !behind.GetUnhealthy() && !l.fenced(chip) && (!closed || spared) && at.takenElsewhere(id, behind) == nil
			d.Reserved = d.Healthy && (spared || failing || at.kept[id])
			if chip := behind.GetChip(); chip != nil && chip.NumaNode != nil {
				d.NUMA = chip.GetNumaNode()
			}
		}
		devices[i] = d
	}
	return devices
}

// Renamed refuses devices that kubelet would no longer be offered under these names.
func (l *Ledger) Renamed(devices []Device) error {
	at := l.layout()
	for _, d := range devices {
		switch now := at.label(d.ID); now {
		case Label{d.Resource, d.Name}:
		case Label{}:
			return fmt.Errorf("%s of %s %w any more", d.Name, d.Resource, ErrNoSuchChip)
		default:
			return fmt.Errorf("%s of %s %w: it is now %s of %s", d.Name, d.Resource, ErrNoSuchChip, now.Name, now.Resource)
		}
	}
	return nil
}

// deviceName is what kubelet calls the device of a claim.
func (l *Ledger) deviceName(c claim) string {
	if label := c.GetLabel(); label != nil {
		return label.GetName()
	}
	return l.name(uint32(unit.ID(c.GetDevice()).Chip()))
}
