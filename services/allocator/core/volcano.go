package core

import (
	"fmt"
	"slices"

	"github.com/npuguard/npuguard/internal/model/pick"
	"github.com/npuguard/npuguard/internal/model/stamp"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// NeedsPod reports whether a request for so many devices must be matched with a pod that
// Volcano has placed. A request for every chip leaves nothing to choose.
func (l *Ledger) NeedsPod(count int) bool {
	return l.cfg.Volcano && count != len(l.Inventory().GetChips())
}

// WatchedPods returns the pods while the watch holds. What is only remembered may have been served since.
func (l *Ledger) WatchedPods() []*Pod {
	if !l.apiLive {
		return nil
	}
	return l.mem.GetPods()
}

// NextInLine returns the pod that has waited longest for count chips, or nil. kubelet
// does not say whom it asks for, so this order is all that there is to go by. A pod that kubelet has
// admitted is not in line, whatever its annotations say.
func (l *Ledger) NextInLine(pods []*Pod, count int) (next *Pod) {
	for _, p := range pods {
		if len(p.GetChosen()) == count && !l.hadTurn(p) && (!l.admitted(p) || l.owesTurn(p, pods)) &&
			(next == nil || p.GetQueued() < next.GetQueued()) {
			next = p
		}
	}
	return next
}

func (l *Ledger) hadTurn(p *Pod) bool {
	return p.Queued == nil || slices.Contains(l.served, p.GetUid())
}

// admitted also goes by kubelet's list, as a pod's status follows its admission only later.
func (l *Ledger) admitted(p *Pod) bool { return p.GetAdmitted() || len(l.heldBy(p)) > 0 }

// heldBy returns the pod's holdings, without those of an earlier pod of its name.
func (l *Ledger) heldBy(p *Pod) []*holding {
	return slices.DeleteFunc(l.holdingsOf(p.GetName()), func(h *holding) bool { return h.GetUid() != "" && h.GetUid() != p.GetUid() })
}

// owesTurn reports whether kubelet admitted p out of order, on another pod's turn, and a pod whose turn
// was used that way still waits. That one gets the chips that were chosen for p, or it would get none.
func (l *Ledger) owesTurn(p *Pod, pods []*Pod) bool {
	var took, waits bool
	held := l.heldBy(p)
	for _, other := range pods {
		if !l.hadTurn(other) || other.GetLeaving() || len(other.GetChosen()) != len(p.GetChosen()) {
			continue
		}
		waits = waits || !l.admitted(other)
		took = took || slices.ContainsFunc(held, func(h *holding) bool { return h.Chip != nil && slices.Contains(l.chosen(other), h.GetChip()) })
	}
	return took && waits
}

// PassOver takes a pod out of the line.
func (l *Ledger) PassOver(pod *Pod) { l.served = remember(l.served, pod.GetUid()) }

// GrantChosen gives a pod the chips that Volcano chose, one for each device. The pod has had its turn either way.
func (l *Ledger) GrantChosen(now stamp.Stamp, devices []DeviceID, pod *Pod) ([]*pb.Chip, error) {
	l.PassOver(pod)
	chips := l.chosen(pod)
	if len(chips) != len(devices) {
		return nil, fmt.Errorf("one of the numbers %v %w", pod.GetChosen(), ErrNoSuchChip)
	}
	// A device that kubelet offers again has lost its holder, whatever is known of that pod.
	clash := func(other *Pod, device, chip uint32) bool {
		return other != nil && other.GetUid() != pod.GetUid() && !other.GetLeaving() && l.apiLive &&
			slices.Contains(chips, chip) && !slices.Contains(devices, DeviceID(device))
	}
	for _, h := range l.mem.Holdings {
		if h.Chip != nil && clash(l.owner(h), h.GetDevice(), h.GetChip()) {
			return nil, fmt.Errorf("%s %w by %s", l.name(h.GetChip()), ErrTaken, h.GetPod())
		}
	}
	for _, g := range l.mem.Grants {
		if clash(l.pod(g.GetPod()), g.GetDevice(), g.GetChip()) {
			return nil, fmt.Errorf("%s %w by %s", l.name(g.GetChip()), ErrTaken, g.GetPod())
		}
	}
	return l.grant(now, devices, chips, pod.GetName())
}

// heldThroughVolcano returns the pod that has the chip behind another device, from when the node's plugin
// followed Volcano and this one does not. kubelet then takes the chip's own device to be free.
func (l *Ledger) heldThroughVolcano(chip uint32) *Pod {
	if l.cfg.Volcano {
		return nil
	}
	return pick.First(l.mem.Pods, func(p *Pod) bool {
		own := l.holdingsOf(p.GetName())
		return len(p.GetChosen()) > 0 && p.Queued == nil && slices.Contains(p.GetReal(), chip) &&
			len(own) > 0 && !slices.ContainsFunc(own, func(h *holding) bool { return h.GetDevice() == chip })
	})
}

// chosen returns the physical ids of Volcano's choice. On A5 it numbers chips by logic id.
func (l *Ledger) chosen(pod *Pod) (chips []uint32) {
	if !l.cfg.Volcano || l.health == nil {
		return nil
	}
	if l.Inventory().GetProduct() != pb.Product_PRODUCT_A5 {
		return pod.GetChosen()
	}
	for _, n := range pod.GetChosen() {
		if c := pick.First(l.Inventory().GetChips(), func(c *pb.Chip) bool { return c.GetLogicId() == int32(n) }); c != nil {
			chips = append(chips, c.GetId())
		}
	}
	return chips
}

// pairs maps every device to a chip of its own, so that kubelet's count of free
// healthy devices is the count of free healthy chips.
func (l *Ledger) pairs() map[uint32]uint32 {
	pairs, taken := map[uint32]uint32{}, map[uint32]bool{}
	pair := func(device, chip uint32) {
		if _, paired := pairs[device]; !paired && !taken[chip] && l.chip(device) != nil && l.chip(chip) != nil {
			pairs[device], taken[chip] = chip, true
		}
	}
	if l.cfg.Volcano {
		for _, g := range slices.Backward(l.mem.Grants) {
			pair(g.GetDevice(), g.GetChip())
		}
		for _, h := range l.mem.Holdings {
			if h.Chip != nil {
				pair(h.GetDevice(), h.GetChip())
			}
		}
	}
	var spare []uint32
	for _, h := range l.health.GetChips() {
		id := h.GetChip().GetId()
		if pair(id, id); !taken[id] {
			spare = append(spare, id)
		}
	}
	for _, h := range l.health.GetChips() {
		for _, chip := range spare {
			pair(h.GetChip().GetId(), chip)
		}
	}
	return pairs
}

// resolve finds the chips behind devices that were given out by another plugin, or before the state was wiped.
func (l *Ledger) resolve() {
	for _, h := range l.mem.Holdings {
		if h.Uid == "" {
			h.Uid = l.pod(h.GetPod()).GetUid()
		}
		if h.Chip != nil {
			continue
		}
		own, pod := l.holdingsOf(h.GetPod()), l.owner(h)
		named := pod.GetReal()
		if len(named) == 0 {
			named = l.chosen(pod)
		}
		switch {
		case !l.cfg.Volcano, l.health != nil && !l.NeedsPod(len(own)), pod != nil && len(named)+len(pod.GetChosen()) == 0:
			h.Chip = new(h.GetDevice())
		case len(named) == len(own):
			for _, chip := range named {
				if !slices.ContainsFunc(own, func(o *holding) bool { return o.Chip != nil && o.GetChip() == chip }) {
					h.Chip = new(chip)
					break
				}
			}
		}
	}
}
