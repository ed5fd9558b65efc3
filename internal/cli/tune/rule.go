package tune

import (
	"math"
	"slices"

	"github.com/npuguard/npuguard/internal/config/policy"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

const (
	// horizon is the longest that a chip is charged for after a part of the history ends.
	horizon = 7 * day
	// memory is for how long the upgrader holds a release against a chip, and the longest wait that a backoff gives.
	memory = 30 * day

	isolation = pb.Level_LEVEL_MANUALLY_SEPARATE_NPU
)

// rule is one code's frequency rule. The zero rule is none.
type rule struct {
	policy.Change
	level                  pb.Level
	probation, maxReleases uint32
	backoff                float64
}

func ruleOf(r *pb.FrequencyRule) rule {
	return rule{
		policy.Change{Times: r.GetTimes(), Window: r.GetWindowSeconds(), Release: r.GetReleaseSeconds()},
		r.GetLevel(), r.GetProbationSeconds(), r.GetMaxReleases(), r.GetReleaseBackoff(),
	}
}

// candidates returns the rules to try for a code: first its own, then none, then a range with its level and its treatment of relapses.
func candidates(inForce rule) []rule {
	list, base := slices.Compact([]rule{inForce, {}}), inForce
	if inForce.Times == 0 {
		base.level, base.Window = isolation, day
	}
	// with puts the value in force first, so that of candidates that fare alike the one that changes least is taken.
	with := func(own uint32, others ...uint32) []uint32 {
		return append([]uint32{own}, slices.DeleteFunc(others, func(v uint32) bool { return v == own })...)
	}
	mayWait := base.level == isolation && base.probation == 0 && base.maxReleases == 0 && base.backoff == 0
	for _, times := range with(base.Times, 10, 5, 3, 2, 1) {
		for _, window := range with(base.Window, hour, 6*hour, day, 3*day, 7*day) {
			for _, release := range with(base.Release, hour, 6*hour, day, 3*day, 7*day, 0) {
				r := base
				r.Change = policy.Change{Times: times, Window: window, Release: release}
				if times > 0 && r != inForce && (times > 1 || window == base.Window) && (release > 0 || mayWait) {
					list = append(list, r)
				}
			}
		}
	}
	return list
}

// judge appends the spans for which the rule keeps a chip out, going by what happened before cut alone.
// Freed is when people released the chip. A span that is open at cut lasts for the rest of its wait, up to the horizon.
type judge func(spans []span, r rule, faults []fault, freed []int64, cut int64) []span

// quick is the judge of the search. A property test holds it equal to [byCore], which is far slower.
func quick(spans []span, r rule, faults []fault, freed []int64, cut int64) []span {
	if r.Times == 0 {
		return spans
	}
	var (
		held         bool
		since, wait  int64
		quiet        = int64(-forever)
		first, count int // the oldest fault that counts, and the sum from there
		past         releases
	)
	if r.level != isolation {
		freed = nil // a plain release ends only isolations
	}
	for i := 0; ; i++ {
		now, over := cut, i == len(faults) || int64(faults[i].at) >= cut
		if !over {
			now = int64(faults[i].at)
		}
		for len(freed) > 0 && (!held && freed[0] < now || held && freed[0] < since) {
			freed = freed[1:]
		}
		if held {
			until, byHand := quiet+wait, len(freed) > 0 && freed[0] < now && freed[0] <= quiet+wait
			if byHand {
				until = freed[0]
			}
			if until < now || over {
				spans = append(spans, span{since, min(until, cut+horizon)})
				past.add(until, byHand)
				held, first, count = false, i, 0
			}
		}
		if over {
			return spans
		}
		f := faults[i]
		if held && f.byJob {
			continue
		}
		quiet, count = max(quiet, min(int64(f.end), cut)), count+int(f.count)
		if held || f.count == 0 {
			continue
		}
		for ; now-int64(faults[first].at) > int64(r.Window); first++ {
			count -= int(faults[first].count)
		}
		if count >= int(r.Times) || past.onProbation(r, now) {
			held, since, wait = true, now, past.escalate(r, now)
		}
	}
}

// releases is what a rule remembers of a chip.
type releases struct {
	some, byHand bool
	last         int64
	relapses     int
	automatic    [32]int64 // a ring of the newest, which is longer than any MaxReleases
	automatics   int
}

func (p *releases) add(at int64, byHand bool) {
	if p.some, p.last, p.byHand = true, at, byHand; !byHand {
		p.automatic[p.automatics%len(p.automatic)] = at
		p.automatics++
	}
}

func (p *releases) onProbation(r rule, now int64) bool {
	return p.some && !p.byHand && r.probation > 0 && now <= p.last+int64(r.probation)
}

// escalate returns the quiet time that will release the chip.
func (p *releases) escalate(r rule, now int64) int64 {
	const never = 1 << 40
	if p.relapses++; !p.some || now-p.last > memory {
		p.relapses = 0
	}
	limit := int(r.maxReleases)
	if r.Release == 0 || limit > 0 && p.automatics >= limit && now-p.automatic[(p.automatics-limit)%len(p.automatic)] <= memory {
		return never
	}
	wait := float64(r.Release)
	for i := 0; i < p.relapses && r.backoff > 1 && wait < memory; i++ {
		wait = min(wait*r.backoff, memory)
	}
	return int64(math.Round(wait))
}
