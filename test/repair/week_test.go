package repair_test

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/npuguard/npuguard/internal/model/answer"
	"github.com/npuguard/npuguard/internal/model/pick"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
	resetter "github.com/npuguard/npuguard/services/resetter/core"
)

// What a week is made of. docs/reference/drain.md states these beside the figures.
const (
	week       = 7 * 24 * time.Hour
	faultEvery = 3 * 24 * time.Hour // on a node, on average
	jobEvery   = 3 * time.Minute    // while chips are on offer, on average
	shortest   = 10 * time.Minute
	longest    = 72 * time.Hour
	checkpoint = time.Hour
	crashAfter = time.Minute // a job's, once its chip is faulty

	personTakes = 2 * time.Hour    // to come
	kuredTakes  = 30 * time.Minute // to notice
	rebootTakes = 10 * time.Minute
	swapTakes   = time.Hour
)

// tally is what the faults of some nodes cost.
type tally struct {
	out, redone, busy time.Duration // chip time
	endings           map[ending]int
	returns           []time.Duration // from each fault until its chip was back
	faults            int
	people, reboots   int
}

// quantile is the time within which that percentage of the chips were back.
func (t *tally) quantile(percent int) time.Duration {
	return slices.Sorted(slices.Values(t.returns))[len(t.returns)*percent/100].Round(time.Minute)
}

// busyNode has an endless queue of jobs, kured, and a person on call.
type busyNode struct {
	*node
	*tally
	jobs      *rand.Rand
	wholeNode bool // all its jobs take all its chips

	counted     time.Duration // the age up to which chip time is in the tally
	idleOut     int
	inUse       int
	faultySince map[uint32]time.Duration

	jobComing, personComing, rebootComing bool
}

// runWeek adds one node's week to the tally. A seed gives the same faults under every mode.
// The node then runs on without new faults until its chips are back, so that no slow repair is left out.
func runWeek(t *testing.T, total *tally, seed uint64, mode pb.DrainMode, group uint32) {
	cfg := resetter.Defaults()
	cfg.Enabled, cfg.Fence, cfg.Drain = true, true, mode
	b := &busyNode{
		node:  newNode(cfg, policy(), inventory(pb.Product_PRODUCT_A2, "Ascend910", 8, group)),
		tally: total, jobs: rand.New(rand.NewPCG(seed, 1)), faultySince: map[uint32]time.Duration{},
	}
	b.wholeNode, b.settled, b.ended = seed%2 == 0, b.react, b.bookEnd
	faults := rand.New(rand.NewPCG(seed, 2))
	for at := exponential(faults, faultEvery); at < week; at += exponential(faults, faultEvery) {
		id, needs := faults.Uint32N(8), weighted(faults, []remedy{byReset, byColdStart, byNewPart}, 85, 10, 5)
		b.after(at, func() { b.strike(id, needs) })
	}
	b.react()
	b.run(week)
	for len(b.faultySince) > 0 {
		if b.run(time.Hour); b.age > 2*week {
			t.Fatalf("seed %d: chips %v are not back a week after their faults", seed, b.faultySince)
		}
	}
}

func exponential(r *rand.Rand, mean time.Duration) time.Duration {
	return time.Duration(r.ExpFloat64() * float64(mean))
}

func weighted[T any](r *rand.Rand, choices []T, percent ...int) T {
	left, i := r.IntN(100), 0
	for ; left >= percent[i]; i++ {
		left -= percent[i]
	}
	return choices[i]
}

func (b *busyNode) strike(id uint32, needs remedy) {
	if _, faulty := b.faultySince[id]; faulty || b.off {
		b.after(time.Hour, func() { b.strike(id, needs) })
		return
	}
	b.faults++
	b.faultySince[id] = b.age
	b.raise(id, restarting, needs)
	if p := b.podOn(id); p != nil {
		b.after(crashAfter, func() { b.end(p, byFault) })
	}
}

func (b *busyNode) bookEnd(p *pod, why ending) {
	if b.endings[why]++; why != finished {
		b.redone += (b.age - p.began) % checkpoint * time.Duration(len(p.chips))
	}
}

// react books the time since the last change, and lets the world outside answer what the node now shows.
func (b *busyNode) react() {
	b.out += (b.age - b.counted) * time.Duration(b.idleOut)
	b.busy += (min(b.age, week) - min(b.counted, week)) * time.Duration(b.inUse)
	free := b.onOffer()
	b.counted, b.inUse = b.age, len(pick.All(b.ids(), func(id uint32) bool { return b.podOn(id) != nil }))
	b.idleOut = len(b.chips) - b.inUse - len(free)
	for id, since := range b.faultySince {
		if slices.Contains(free, id) {
			b.returns = append(b.returns, b.age-since)
			delete(b.faultySince, id)
		}
	}
	// While a reset waits for pods, nothing hangs on the second at which the driver is next asked.
	b.grain = 5 * time.Second
	if slices.ContainsFunc(b.resetter.State().GetBlocked(), func(why *pb.ResetBlocked) bool { return why.GetCause() == pb.BlockCause_BLOCK_CAUSE_IN_USE }) {
		b.grain = time.Minute
	}
	if len(free) == len(b.chips) || len(free) > 0 && !b.wholeNode {
		b.once(&b.jobComing, func() time.Duration { return exponential(b.jobs, jobEvery) }, b.schedule)
	}
	if b.off || len(b.faultySince) == 0 {
		return
	}
	if resetter.AsksReboot(b.resetter.State().GetReboots()) {
		b.once(&b.rebootComing, func() time.Duration { return kuredTakes }, b.kured)
	}
	if _, x := b.call(); x.CallsPerson {
		b.once(&b.personComing, func() time.Duration { return personTakes }, b.attend)
	}
}

// once plans something that is not planned already.
func (b *busyNode) once(planned *bool, wait func() time.Duration, do func()) {
	if !*planned {
		*planned = true
		b.after(wait(), func() { *planned = false; do() })
	}
}

// schedule starts the next job, if it fits.
func (b *busyNode) schedule() {
	size := weighted(b.jobs, []int{1, 2, 4, 8}, 25, 25, 25, 25)
	if b.wholeNode {
		size = len(b.chips)
	}
	lasts := time.Duration(float64(shortest) * math.Pow(float64(longest/shortest), b.jobs.Float64()))
	protected := b.jobs.IntN(10) == 0
	if free := b.onOffer(); len(free) >= size {
		b.launch(free[:size], lasts, protected)
	}
}

func (b *busyNode) kured() {
	if !b.off && resetter.AsksReboot(b.resetter.State().GetReboots()) {
		b.reboots++
		b.reboot(rebootTakes, func() {})
	}
}

// call returns a chip that calls for a person, and its step. A reboot that the node asks for is kured's.
func (b *busyNode) call() (uint32, answer.Next) {
	answers := b.answers()
	for _, h := range answers.Health.GetChips() {
		if x := answers.Next(h); x.CallsPerson && (x.Step != answer.StepReboot || !resetter.AsksReboot(answers.Resetter.GetReboots())) {
			return h.GetChip().GetId(), x
		}
	}
	return 0, answer.Next{}
}

// attend does what the step says, if a person is still needed.
func (b *busyNode) attend() {
	id, x := b.call()
	if b.off || !x.CallsPerson {
		return
	}
	switch b.people++; x.Step {
	case answer.StepDrain:
		for _, member := range b.group(id) {
			b.end(b.podOn(member), byPerson)
		}
	case answer.StepReboot:
		b.reboots++
		b.reboot(rebootTakes, func() {})
	case answer.StepReplace, answer.StepInspect:
		b.reboot(swapTakes, func() { clear(b.chips[id].faults) })
	case answer.StepWait, answer.StepReset, answer.StepCheck, answer.StepRelease:
		panic("no fault of this week should lead to " + x.Step)
	}
}

// The benchmark's figures mean something only if each mode does to a busy node what it says.
func TestEachModeBringsEveryChipBackInItsOwnWay(t *testing.T) {
	t.Parallel()
	tallies := map[pb.DrainMode]*tally{}
	for _, mode := range drainModes() {
		sum := &tally{endings: map[ending]int{}}
		for _, seed := range []uint64{1, 3} {
			runWeek(t, sum, seed, mode, 8)
		}
		if sum.people > sum.faults {
			t.Errorf("under %s, %d faults called %d people", mode, sum.faults, sum.people)
		}
		if evicted := sum.endings[byEviction] > 0; evicted != (mode == pb.DrainMode_DRAIN_MODE_EVICT) || sum.faults == 0 || len(sum.returns) != sum.faults {
			t.Errorf("under %s: %+v", mode, sum)
		}
		tallies[mode] = sum
	}
	if idle, evict := tallies[pb.DrainMode_DRAIN_MODE_IDLE], tallies[pb.DrainMode_DRAIN_MODE_EVICT]; evict.quantile(50) >= idle.quantile(50) {
		t.Errorf("eviction did not bring chips back sooner: %v against %v", evict.returns, idle.returns)
	}
}

func drainModes() []pb.DrainMode {
	return []pb.DrainMode{pb.DrainMode_DRAIN_MODE_IDLE, pb.DrainMode_DRAIN_MODE_HOLD, pb.DrainMode_DRAIN_MODE_EVICT}
}
