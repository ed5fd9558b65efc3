package core

import (
	"fmt"
	"slices"

	"github.com/npuguard/npuguard/internal/model/pick"
	"github.com/npuguard/npuguard/internal/model/stamp"
	"github.com/npuguard/npuguard/internal/model/unit"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// NeedsPod reports whether a request for so many whole chips must be matched with a pod that
// Volcano has placed. A request for every one leaves nothing to choose.
func (l *Ledger) NeedsPod(count int) bool {
	whole := pick.All(l.Inventory().GetChips(), func(c *pb.Chip) bool { return c.GetVnpus() == 0 })
	return l.cfg.Volcano && count != len(whole)
}

// demand is how many devices kubelet will ask for on the turn of a pod that Volcano has placed.
func (l *Ledger) demand(p *Pod) int {
	if l.Inventory().GetOffering().GetDivision() == pb.Division_DIVISION_UNSPECIFIED {
		return len(p.GetChosen())
	}
	if cores := p.GetCores(); cores != nil {
		return int(cores.GetCount())
	}
	return int(max(p.GetAsks(), p.GetInitAsks()))
}

// WatchedPods returns the pods while the watch holds. What is only remembered may have been served since.
func (l *Ledger) WatchedPods() []*Pod {
	if !l.apiLive {
		return nil
	}
	return l.mem.GetPods()
}

// NextInLine returns the pod that has waited longest for count devices, or nil. kubelet
// does not say whom it asks for, so this order is all that there is to go by. A pod that kubelet has
// admitted is not in line, whatever its annotations say.
func (l *Ledger) NextInLine(pods []*Pod, count int) (next *Pod) {
	for _, p := range pods {
		if l.demand(p) == count && !l.hadTurn(p) && (!l.admitted(p) || l.owesTurn(p, pods)) &&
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
		if !l.hadTurn(other) || other.GetLeaving() || l.demand(other) != l.demand(p) {
			continue
		}
		waits = waits || !l.admitted(other)
		took = took || slices.ContainsFunc(held, func(h *holding) bool { return h.Chip != nil && slices.Contains(l.chosen(other), h.GetChip()) })
	}
	return took && waits
}

// PassOver takes a pod out of the line.
func (l *Ledger) PassOver(pod *Pod) { l.served = remember(l.served, pod.GetUid()) }

// GrantChosen gives a pod places on the chips that Volcano chose: one for each device, and as many on each chip.
// The pod has had its turn either way.
func (l *Ledger) GrantChosen(now stamp.Stamp, devices []unit.ID, pod *Pod) ([]*pb.Chip, error) {
	l.PassOver(pod)
	chosen := l.chosen(pod)
	if len(chosen) == 0 || len(chosen) != len(pod.GetChosen()) {
		return nil, fmt.Errorf("one of the numbers %v %w", pod.GetChosen(), ErrNoSuchChip)
	}
	chips, even := spread(chosen, len(devices))
	if !even {
		return nil, fmt.Errorf("%d devices cannot be spread over the chips %v", len(devices), chosen)
	}
	at := l.layout()
	if err := l.crowded(at, devices, chips, pod); err != nil {
		return nil, err
	}
	return l.grant(now, at, devices, chips, pod.GetName())
}

// spread returns a chip for each of so many devices, and whether each chip has as many as any other.
func spread(chips []uint32, devices int) (each []uint32, even bool) {
	for i := range devices {
		each = append(each, chips[i*len(chips)/devices])
	}
	return each, devices%len(chips) == 0
}

// crowded refuses chips on which other pods leave too few places.
func (l *Ledger) crowded(at *layout, devices []unit.ID, chips []uint32, pod *Pod) error {
	asked, wanted := setOf(devices), map[uint32]int{}
	for _, chip := range chips {
		wanted[chip]++
	}
	count := func(c claim, other *Pod) error {
		s := at.sites[c.GetChip()]
		// A device that kubelet offers again has lost its holder, whatever is known of that pod.
		if other == nil || other.GetUid() == pod.GetUid() || other.GetLeaving() || !l.apiLive ||
			s == nil || wanted[c.GetChip()] == 0 || asked[unit.ID(c.GetDevice())] {
			return nil
		}
		if wanted[c.GetChip()]++; wanted[c.GetChip()] > len(s.units) {
			return fmt.Errorf("%s %w by %s", l.name(c.GetChip()), ErrTaken, c.GetPod())
		}
		return nil
	}
	var refusal error
	for _, h := range l.mem.Holdings {
		if h.Chip != nil && refusal == nil {
			refusal = count(h, l.owner(h))
		}
	}
	for _, g := range l.mem.Grants {
		if refusal == nil {
			refusal = count(g, l.pod(g.GetPod()))
		}
	}
	return refusal
}

// heldThroughVolcano returns the pod that has the chip behind another device, from when the node's plugin
// followed Volcano and this one does not. kubelet then takes the chip's own device to be free.
func (l *Ledger) heldThroughVolcano(chip uint32) *Pod {
	if l.cfg.Volcano {
		return nil
	}
	return pick.First(l.mem.Pods, func(p *Pod) bool {
		if len(p.GetChosen()) == 0 || p.Queued != nil || !slices.Contains(p.GetReal(), chip) {
			return false
		}
		own := l.holdingsOf(p.GetName())
		return len(own) > 0 && !slices.ContainsFunc(own, func(h *holding) bool { return uint32(unit.ID(h.GetDevice()).Chip()) == chip })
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
