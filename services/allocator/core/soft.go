package core

import (
	"errors"
	"fmt"
	"slices"

	"github.com/npuguard/npuguard/internal/model/pick"
	"github.com/npuguard/npuguard/internal/model/stamp"
	"github.com/npuguard/npuguard/internal/model/unit"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// GrantShare gives a pod its quota of the chip that Volcano chose. The pod has had its turn either way.
func (l *Ledger) GrantShare(now stamp.Stamp, devices []unit.ID, pod *Pod) (*pb.Chip, error) {
	l.PassOver(pod)
	q := pod.GetQuota()
	switch {
	case q == nil:
		return nil, errors.New("it has no quotas, which this node needs: set huawei.com/scheduler.softShareDev.aicoreQuota, hbmQuota and policy on its job")
	case q.GetFlaw() != "":
		return nil, errors.New(q.GetFlaw())
	case int(q.GetCores()) != len(devices):
		return nil, fmt.Errorf("its aicoreQuota is %d, and it asks for %d devices: make them the same", q.GetCores(), len(devices))
	case len(pod.GetChosen()) != 1:
		return nil, fmt.Errorf("a share is of one chip, and Volcano chose %d", len(pod.GetChosen()))
	}
	for _, chip := range l.chosen(pod) {
		if err := l.misfit(chip, devices, pod); err != nil {
			return nil, err
		}
	}
	chips, err := l.GrantChosen(now, devices, pod)
	if err != nil {
		return nil, err
	}
	lowest := uint32(slices.Min(devices))
	pick.First(l.mem.Grants, func(g *grant) bool { return g.GetDevice() == lowest }).Quota = q
	return chips[0], nil
}

// misfit says why a pod's quota does not go with those of the chip's other pods.
func (l *Ledger) misfit(chip uint32, devices []unit.ID, pod *Pod) error {
	q, asked := pod.GetQuota(), setOf(devices)
	others := pick.All(l.portions(), func(p *portion) bool {
		// A device that kubelet offers again has lost its holder, whatever is known of that pod.
		gone := p.ended || p.pod.GetLeaving() || slices.ContainsFunc(p.devices, func(d unit.ID) bool { return asked[d] })
		return slices.Contains(p.chips, chip) && p.pod.GetUid() != pod.GetUid() && !gone && (p.devices != nil || p.pod.GetAdmitted())
	})
	for _, p := range others {
		if policy := p.quota().GetPolicy(); policy != "" && policy != q.GetPolicy() {
			return fmt.Errorf("its policy is %s, and %s is shared by %s, whose policy is %s", q.GetPolicy(), l.name(chip), p.name, policy)
		}
	}
	cores, memory := load(others, chip)
	switch size := l.Inventory().GetMemoryMib(); {
	case cores+q.GetCores() > unit.MaxShares:
		return fmt.Errorf("its aicoreQuota is %d, and %s has %d left", q.GetCores(), l.name(chip), unit.MaxShares-min(cores, unit.MaxShares))
	case size > 0 && memory+q.GetMemoryMib() > size:
		return fmt.Errorf("its hbmQuota is %d MB, and %s has %d left", q.GetMemoryMib(), l.name(chip), size-min(memory, size))
	}
	return nil
}
