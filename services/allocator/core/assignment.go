package core

import (
	"cmp"
	"slices"

	"github.com/npuguard/npuguard/internal/model/npu"
	"github.com/npuguard/npuguard/internal/model/unit"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// Assignment is what a pod has been given. A vNPU that the operator made is in neither list of names.
type Assignment struct {
	Pod     *Pod
	Devices []string   // kubelet's names
	Real    []string   // the names of what stands behind them
	Chips   []*pb.Chip // ascending, and each once
	Virtual []uint32   // the chips of which it has a vNPU
}

// Unannotated returns the pods that have all their units and do not yet say so.
func (l *Ledger) Unannotated() (due []Assignment) {
	for _, p := range l.WatchedPods() {
		if p.GetAnnotated() {
			continue
		}
		if a, complete := l.assignment(p); complete {
			due = append(due, a)
		}
	}
	return due
}

func (l *Ledger) assignment(p *Pod) (_ Assignment, complete bool) {
	a, own := Assignment{Pod: p}, l.holdingsOf(p.GetName())
	for _, h := range own {
		chip := l.chip(h.GetChip()).GetChip()
		if h.Chip == nil || chip == nil || l.owner(h) == nil {
			return a, false
		}
		if !slices.Contains(a.Chips, chip) {
			a.Chips = append(a.Chips, chip)
		}
		switch name := l.deviceName(h); unit.ID(h.GetDevice()).Kind() {
		case unit.VNPU:
			a.Virtual = append(a.Virtual, chip.GetId())
		case unit.Share:
			a.Devices, a.Real = append(a.Devices, name), append(a.Real, name)
		case unit.Percent: // only kubelet knows these by name
			a.Real = []string{npu.Name(l.Inventory(), npu.ChipID(chip.GetId()))}
			a.Devices = slices.Clone(a.Real)
		case unit.Core:
			behind, virtual := l.coresName(h, len(own))
			if behind == "" {
				return a, false
			}
			if a.Devices, a.Real = append(a.Devices, name), append(a.Real, behind); virtual {
				a.Virtual = []uint32{chip.GetId()}
			}
		case unit.Whole:
			a.Devices, a.Real = append(a.Devices, name), append(a.Real, npu.Name(l.Inventory(), npu.ChipID(chip.GetId())))
		}
	}
	slices.SortFunc(a.Chips, func(a, b *pb.Chip) int { return cmp.Compare(a.GetId(), b.GetId()) })
	slices.Sort(a.Devices)
	slices.Sort(a.Real)
	a.Real = slices.Compact(a.Real)
	return a, len(own) >= max(1, int(p.GetAsks()))
}
