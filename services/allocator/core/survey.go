package core

import (
	"cmp"
	"slices"
	"time"

	"github.com/npuguard/npuguard/internal/model/npu"
	"github.com/npuguard/npuguard/internal/model/pick"
	"github.com/npuguard/npuguard/internal/model/stamp"
	"github.com/npuguard/npuguard/internal/model/unit"
	"github.com/npuguard/npuguard/internal/model/words"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// This file is what is known of each chip's vNPUs under dynamic vNPU, and when the driver must be asked again.

const (
	// A chip that is left with something to do is tried so often at the quick pace, and then at the slow one.
	quickTries = 3
	slowSurvey = 10 * time.Second

	maxVNPUProblems = 10
	maxCause        = 200 // bytes
)

// survey is the allocator's own last look at a chip. The inventory lags behind what the allocator does.
type survey struct {
	vnpus  []*pb.Vnpu // by id
	used   []uint32   // the ids of those that the driver has in use
	doomed []uint32   // those that it has been tried to destroy since
	failed bool
	told   []*pb.Vnpu // what the inventory had then
	at     stamp.Stamp
	tries  int  // since there was last nothing to do
	urgent bool // a call has failed since
}

// put replaces the vNPU of that id, or with nil removes it.
func (s *survey) put(id uint32, v *pb.Vnpu) {
	if s.vnpus = pick.All(s.vnpus, func(old *pb.Vnpu) bool { return old.GetId() != id }); v != nil {
		s.vnpus = slices.SortedFunc(slices.Values(append(s.vnpus, v)), byVNPUID)
	}
}

func byVNPUID(a, b *pb.Vnpu) int { return cmp.Compare(a.GetId(), b.GetId()) }

func clip(err error) string { return words.Clip(err.Error(), maxCause) }

func (l *Ledger) surveyOf(chip uint32) *survey {
	if l.surveys == nil {
		l.surveys = map[uint32]*survey{}
	}
	if l.surveys[chip] == nil {
		l.surveys[chip] = &survey{failed: true}
	}
	return l.surveys[chip]
}

func (l *Ledger) vnpusOf(chip uint32) []*pb.Vnpu {
	if s := l.surveys[chip]; s != nil && !s.failed {
		return s.vnpus
	}
	return l.chip(chip).GetChip().GetVnpuList()
}

func (l *Ledger) vnpuName(chip uint32, v *pb.Vnpu) string {
	if u, known := unit.OfVNPU(l.Inventory(), npu.ChipID(chip), v); known {
		return u.Name
	}
	return words.Save("vNPU %d (%.32q) of %s", v.GetId(), v.GetTemplate(), l.name(chip))
}

// Surveyed takes all the vNPUs that the driver has on a chip and the ids of those in use, or why it did not say.
// No call that makes or destroys one may have begun since it was asked. It reports whether there is one to [Ledger.Doom].
func (l *Ledger) Surveyed(now stamp.Stamp, chip uint32, has []*pb.Vnpu, used []uint32, failure error) (toDestroy bool) {
	l.expireSplits(now)
	s := l.surveyOf(chip)
	*s = survey{
		vnpus: slices.SortedFunc(slices.Values(has), byVNPUID), used: used, failed: failure != nil,
		told: l.chip(chip).GetChip().GetVnpuList(), at: now, tries: s.tries + 1,
	}
	if failure == nil {
		l.settle(chip, has)
		return slices.ContainsFunc(l.splitsOf(chip), l.unused)
	}
	for _, split := range pick.All(l.splitsOf(chip), l.unused) {
		split.Stuck = clip(failure)
	}
	return false
}

// SurveysDue returns the chips to survey now, and how long it is until another may be; 0 on a quiet node.
func (l *Ledger) SurveysDue(now stamp.Stamp) (chips []uint32, next time.Duration) {
	l.expireSplits(now)
	known := slices.Concat(pick.Each(l.Inventory().GetChips(), (*pb.Chip).GetId), pick.Each(l.mem.Splits, (*Split).GetChip))
	for _, chip := range pick.Distinct(known) {
		if wait, owed := l.surveyOwed(now, chip); owed && wait == 0 {
			chips = append(chips, chip)
		} else if owed {
			next = min(cmp.Or(next, wait), wait)
		}
	}
	return chips, next
}

func (l *Ledger) surveyOwed(now stamp.Stamp, chip uint32) (wait time.Duration, owed bool) {
	last, splits, told := l.surveys[chip], l.splitsOf(chip), l.chip(chip).GetChip().GetVnpuList()
	if len(splits) == 0 && l.fenced(chip) {
		return 0, false
	}
	if last == nil {
		return 0, len(splits) > 0
	}
	unused := pick.All(splits, l.unused)
	differs := !last.failed && !slices.EqualFunc(told, last.vnpus, sameVNPU)
	switch {
	case last.urgent, slices.ContainsFunc(unused, func(s *Split) bool { return s.GetStuck() == "" }),
		(differs || last.failed) && !slices.EqualFunc(told, last.told, sameVNPU):
		return 0, true
	case len(unused) > 0 || slices.ContainsFunc(splits, func(s *Split) bool { return s.Vnpu == nil || last.failed }):
		if last.tries < quickTries {
			return now.Until(last.at.Add(quickLook)), true
		}
	case !differs:
		last.tries = 0
		return 0, false
	}
	return now.Until(last.at.Add(slowSurvey)), true
}

// stray is a vNPU that takes up cores for which kubelet counts no pod.
type stray struct {
	*pb.Vnpu
	stuck string // why it is still there, if it is ours
}

func (l *Ledger) strays(chip uint32) (all []stray) {
	splits := l.splitsOf(chip)
	for _, v := range l.vnpusOf(chip) {
		s := cmp.Or(l.record(chip, v), pick.First(splits, func(s *Split) bool {
			return s.Vnpu == nil && s.GetTemplate() == v.GetTemplate() && !slices.Contains(s.GetBefore(), v.GetId())
		}))
		switch {
		case s == nil && !l.mayHavePod(chip, v):
			all = append(all, stray{Vnpu: v})
		case s.GetStuck() != "" && (s.Vnpu == nil || l.unused(s)):
			all = append(all, stray{v, s.GetStuck()})
		}
	}
	return all
}

// mayHavePod is for a vNPU that is not on record. A pod may name it, have it from when the node
// had static vNPUs, or have been given one of its template and lost its record before it was annotated.
func (l *Ledger) mayHavePod(chip uint32, v *pb.Vnpu) bool {
	static := uint32(unit.NewID(unit.VNPU, npu.ChipID(chip), uint16(v.GetId())))
	return slices.ContainsFunc(l.mem.Holdings, func(h *holding) bool { return h.GetDevice() == static }) ||
		slices.ContainsFunc(l.mem.Pods, func(p *Pod) bool {
			return annotatedWith(p, chip, v) ||
				len(p.GetReal()) == 0 && p.GetCores().GetTemplate() == v.GetTemplate() && slices.Contains(p.GetChosen(), chip) && l.admitted(p) &&
					!slices.ContainsFunc(l.mem.Splits, func(s *Split) bool { return s.GetPod() == p.GetName() })
		})
}

// withholdCores takes the places of a chip that its strays fill. One of an unknown size fills them all.
func (l *Ledger) withholdCores(s *site) {
	if !s.offers(unit.Core) {
		return
	}
	chip := s.GetChip()
	if last := l.surveys[chip.GetId()]; (last == nil || last.failed) && int(chip.GetVnpus()) > len(chip.GetVnpuList()) {
		s.taken = len(s.units)
	}
	for _, v := range l.strays(chip.GetId()) {
		t, _ := unit.FindTemplate(l.Inventory().GetProduct(), v.GetTemplate())
		s.taken = min(s.taken+cmp.Or(t.Cores, len(s.units)), len(s.units))
	}
}

// vnpuProblems tells people of the strays.
func (l *Ledger) vnpuProblems() (problems []string) {
	if !l.cfg.Splits || !l.mem.GetPodsKnown() {
		return nil
	}
	for _, chip := range l.Inventory().GetChips() {
		for _, v := range l.strays(chip.GetId()) {
			name := l.vnpuName(chip.GetId(), v.Vnpu)
			if v.stuck != "" {
				problems = append(problems, words.Save("%v has no pod, and cannot be destroyed yet: %v", name, v.stuck))
				continue
			}
			problems = append(problems, words.Save("%v has no pod, and is left as npuguard cannot tell that it made it. "+
				"To have its cores back: npu-smi set -t destroy-vnpu -i %d -c %d -v %d", name, chip.GetCardId(), chip.GetDeviceId(), v.GetId()))
		}
	}
	if shown := maxVNPUProblems - 1; len(problems) > maxVNPUProblems {
		problems = append(problems[:shown], words.Save("%d more vNPUs have no pod", len(problems)-shown))
	}
	return problems
}
