package core

import (
	"slices"

	"github.com/npuguard/npuguard/internal/model/stamp"
	"github.com/npuguard/npuguard/internal/model/unit"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// Held is an entry of kubelet's list of pods.
type Held struct {
	Pod string // `namespace/name`
	Label
}

// unreadListing is an answer of kubelet's with shares or cores, whose meaning depends on an inventory that has yet to come.
type unreadListing struct {
	asked stamp.Stamp
	all   []Held
}

type heldDevice struct {
	pod    string
	device uint32
}

// ListedAs is [Ledger.Listed] for kubelet's own words. It leaves out the devices that are not ours.
func (l *Ledger) ListedAs(now stamp.Stamp, all []Held) {
	known, offered, resources := l.claimedLabels(), make(map[Label]unit.ID, len(all)), l.Names().Resources()
	for _, d := range l.Devices() {
		offered[Label{d.Resource, d.Name}] = d.ID
	}
	listing, labels := Listing{}, make(map[heldDevice]Label, len(all))
	l.unread = nil
	for _, h := range all {
		// The books come first: under a later prefix or division, the same name may be another unit's.
		ids := known[Held{Label: h.Label}]
		if len(ids) == 0 {
			ids = known[h]
		}
		switch id, found := offered[h.Label]; {
		case len(ids) == 1: // several holdings of one label are guesses, made while the names were not known
		case found:
			ids = []unit.ID{id}
		default:
			ids = l.parse(h.Label, resources)
			if l.health == nil && len(ids) > 0 && (ids[0].Kind() == unit.Share || ids[0].Kind() == unit.Core) {
				l.unread, ids = &unreadListing{now, all}, nil
			}
		}
		for _, id := range ids {
			listing[h.Pod], labels[heldDevice{h.Pod, uint32(id)}] = append(listing[h.Pod], id), h.Label
		}
	}
	l.takeListing(now, listing)
	for _, h := range l.mem.Holdings {
		if label, listed := labels[heldDevice{h.GetPod(), h.GetDevice()}]; listed {
			h.Label = label.proto()
		}
	}
	l.resolve()
}

// claimedLabels returns the devices that each pod is known to have under a label. With no pod, it is the one that was just given out.
func (l *Ledger) claimedLabels() map[Held][]unit.ID {
	known := make(map[Held][]unit.ID, len(l.mem.Holdings))
	add := func(pod string, c claim) {
		key, id := Held{pod, Label{c.GetLabel().GetResource(), c.GetLabel().GetName()}}, unit.ID(c.GetDevice())
		if (id.Kind() != unit.Whole || l.chip(c.GetDevice()) != nil) && (pod != "" || known[key] == nil) {
			known[key] = append(known[key], id)
		}
	}
	for _, g := range l.mem.Grants {
		add("", g)
	}
	for _, h := range l.mem.Holdings {
		add(h.GetPod(), h)
	}
	return known
}

// parse reads a label that is not on offer. The resources are those that count chips and shares.
func (l *Ledger) parse(label Label, resources []string) []unit.ID {
	if label.Resource == unit.CoreResource {
		if id, ok := unit.ParseCore(label.Name, uint16(l.Inventory().GetAiCores())); ok {
			return []unit.ID{id}
		}
	} else if slices.Contains(resources, label.Resource) || unit.IsVNPUResource(label.Resource) {
		return l.Names().Units(label.Name)
	}
	return nil
}

func (label Label) proto() *pb.AllocatorMemory_Label {
	return &pb.AllocatorMemory_Label{Resource: label.Resource, Name: label.Name}
}
