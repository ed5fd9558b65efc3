package core

import (
	"cmp"
	"slices"
	"strings"

	"github.com/npuguard/npuguard/internal/model/pick"
	"github.com/npuguard/npuguard/internal/model/unit"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// Quota is what a pod may use of a chip under soft sharing.
type Quota = pb.AllocatorMemory_Quota

// portion is all that one pod has or is promised under soft sharing.
type portion struct {
	name, uid string
	pod       *Pod      // nil if it has ended or was never seen
	ended     bool      // it was seen, and has ended
	devices   []unit.ID // none while it waits, and while kubelet lists nothing
	chips     []uint32  // one, unless it was served in another way
	given     *Quota    // nil if we did not serve it, or have forgotten
}

func (l *Ledger) portions() (all []*portion) {
	type key struct{ name, uid string }
	byPod := map[key]*portion{}
	of := func(name, uid string) *portion {
		p := byPod[key{name, uid}]
		if p == nil {
			p = &portion{name: name, uid: uid, ended: uid != ""}
			byPod[key{name, uid}], all = p, append(all, p)
		}
		return p
	}
	add := func(p *portion, device uint32, chip *uint32, given *Quota) {
		p.devices, p.given = append(p.devices, unit.ID(device)), cmp.Or(p.given, given)
		if chip != nil && !slices.Contains(p.chips, *chip) {
			p.chips = append(p.chips, *chip)
		}
	}
	for _, h := range l.mem.Holdings {
		add(of(h.GetPod(), h.GetUid()), h.GetDevice(), h.Chip, h.GetQuota())
	}
	for _, g := range l.mem.Grants {
		add(of(g.GetPod(), l.pod(g.GetPod()).GetUid()), g.GetDevice(), new(g.GetChip()), g.GetQuota())
	}
	for _, pod := range l.mem.Pods {
		p := of(pod.GetName(), pod.GetUid())
		if p.pod, p.ended = pod, false; p.chips == nil {
			p.chips = pick.Distinct(slices.Concat(pod.GetReal(), l.chosen(pod)))
		}
	}
	return all
}

// quota goes by what was given before what the pod says, as anyone may edit its annotations.
func (p *portion) quota() *Quota { return cmp.Or(p.given, p.pod.GetQuota()) }

// cores is in percent. A pod from before the node shared its chips has all of them.
func (p *portion) cores() uint32 {
	switch {
	case slices.ContainsFunc(p.devices, func(d unit.ID) bool { return d.Kind() != unit.Percent }):
		return unit.MaxShares
	case p.devices == nil && p.quota() == nil:
		return unit.MaxShares
	}
	return max(uint32(len(p.devices)), p.quota().GetCores())
}

// load sums what the pods have of a chip.
func load(portions []*portion, chip uint32) (cores uint32, memoryMiB uint64) {
	for _, p := range portions {
		if slices.Contains(p.chips, chip) {
			cores, memoryMiB = cores+p.cores(), memoryMiB+p.quota().GetMemoryMib()
		}
	}
	return cores, memoryMiB
}

func (l *Ledger) soft() bool {
	return l.Inventory().GetOffering().GetDivision() == pb.Division_DIVISION_SOFT_SHARES
}

// roomy returns the chips that are in use, and have both cores and memory left for another pod.
func (l *Ledger) roomy() (chips []uint32) {
	if !l.soft() {
		return nil
	}
	portions, size := l.portions(), l.Inventory().GetMemoryMib()
	for _, chip := range l.Inventory().GetChips() {
		if cores, memory := load(portions, chip.GetId()); cores > 0 && cores < unit.MaxShares && (size == 0 || memory < size) {
			chips = append(chips, chip.GetId())
		}
	}
	return chips
}

// Sharer is a pod that may have a directory of quotas mounted.
type Sharer struct {
	UID, Namespace, Job string // the first and the last may not be known
	Holds               bool   // kubelet has devices for it
	Device              unit.ID
	// Inherited says that it has been served, and not within our memory.
	Inherited bool
}

// Sharers returns them, each with its lowest device, and whether both kubelet and the API server vouch for the list.
func (l *Ledger) Sharers() (sharers []Sharer, known bool) {
	for _, p := range l.portions() {
		s := Sharer{UID: p.uid, Job: p.quota().GetJob(), Holds: p.devices != nil}
		s.Namespace, _, _ = strings.Cut(p.name, "/")
		if s.Inherited = p.given == nil && (s.Holds || p.pod.GetAdmitted()); s.Holds {
			s.Device = slices.Min(p.devices)
		}
		sharers = append(sharers, s)
	}
	return sharers, l.apiLive && l.kubeletAsked && l.kubeletErr == "" && l.unread == nil
}
