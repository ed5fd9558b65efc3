package core

import (
	"cmp"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/npuguard/npuguard/internal/model/pick"
	"github.com/npuguard/npuguard/internal/model/stamp"
	"github.com/npuguard/npuguard/internal/model/words"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// A drain frees a group for a reset. Its clock runs, and it is published, only while that reset could
// start if the group were free. The rest of the time it is only remembered, so that it cannot begin afresh.

const (
	// HoldLease is how long a hold stands without word from the resetter. It is renewed when half is over.
	HoldLease = 10 * time.Minute
	// DoubtLimit is how long a hold rides out what may pass, such as a service's restart or a process on the host.
	DoubtLimit = 30 * time.Second
	// LingerLimit takes its place for a process that was seen under a pod, as freeing a chip's memory can take minutes.
	LingerLimit = 5 * time.Minute
	// drainMemory is how long a group must be without a fault for the next one to get a drain of its own.
	drainMemory = 10 * time.Minute
	// After its second break, a hold needs a cause that has lasted for a time which doubles between these two.
	firstSteady = time.Minute
	maxSteady   = 64 * time.Minute
)

type drain struct {
	*pb.DrainMemory

	// The rest is found out again after a restart.
	need    *need // nil if no reset of the group is wanted
	survey  survey
	sure    bool // nothing casts doubt on the reset
	asking  bool // a request to evict is out
	lull    spell
	doubted spell
	wanted  spell // of being held
	tryAt   time.Duration
}

// spell times a condition.
type spell struct {
	on    bool
	since time.Duration
}

// lasted notes whether a condition is true, and reports whether it has been so for d.
func (m *Machine) lasted(s *spell, on bool, d time.Duration) bool {
	if on && !s.on {
		s.since = m.now.Elapsed
	}
	s.on = on
	return on && m.reached(s.since+d)
}

func (d *drain) runs() bool { return d.RunsFromNanos != nil }
func (d *drain) held() bool { return d.HeldFromNanos != nil }

func restoreDrains(saved []*pb.DrainMemory) []*drain {
	return pick.Each(saved, func(d *pb.DrainMemory) *drain { return &drain{DrainMemory: d} })
}

// rewind gives a drain its whole time again, as a person has asked for something new: a reset, or another mode.
func (m *Machine) rewind(d *drain) {
	d.SpentNanos, d.Breaks, d.GivenUp = 0, 0, false
	for _, from := range []*int64{d.RunsFromNanos, d.HeldFromNanos} {
		if from != nil {
			*from = m.in(0)
		}
	}
}

func (m *Machine) drainOf(group []uint32) *drain {
	return pick.First(m.drains, func(d *drain) bool { return slices.Equal(d.GetGroup(), group) })
}

func (m *Machine) inReset(group []uint32) bool {
	return m.started() && slices.ContainsFunc(members(m.mem.Attempt.GetInfo()), func(chip uint32) bool { return slices.Contains(group, chip) })
}

// judgeDrains begins and ends the drains and their holds.
func (m *Machine) judgeDrains() {
	needs := m.needs()
	for _, n := range needs {
		d := m.drainOf(n.group)
		switch {
		case len(n.chips) == 0 || m.inReset(n.group):
		case d == nil && !m.behind(n.chips...):
			m.drains = append(m.drains, &drain{DrainMemory: &pb.DrainMemory{Chip: n.chips[0], Group: n.group, Ordered: n.ordered}})
		case d != nil && n.ordered && !d.GetOrdered():
			d.Ordered = true
			m.rewind(d)
		}
	}
	var ahead [][]uint32
	for _, d := range slices.SortedStableFunc(slices.Values(m.drains), func(a, b *drain) int { return cmp.Compare(m.rank(a), m.rank(b)) }) {
		if m.state.GetDrainMode() != m.cfg.Drain {
			m.rewind(d)
		}
		if d.need, d.sure = needOf(needs, d.GetGroup()), false; m.inReset(d.GetGroup()) {
			continue
		}
		m.judgeDrain(d, ahead)
		if (d.held() || d.runs() && m.free(d)) && !m.doubtful(d) {
			ahead = append(ahead, d.GetGroup())
		}
	}
}

func (m *Machine) judgeDrain(d *drain, ahead [][]uint32) {
	n := d.need
	if d.GetOrdered() && (n == nil || !n.ordered) {
		if d.Ordered = false; n == nil {
			m.stopDrain(d, words.Save("the command has ended"))
			m.dropDrain(d)
			return
		}
	}
	regrouped := n == nil && ailing(m.health(d.GetChip()))
	recovered := m.lasted(&d.lull, n == nil && m.HasHealth() && !regrouped, leastRecovery)
	switch {
	case recovered:
		m.breakHold(d, words.Save("the fault is gone"))
		m.stopDrain(d, "")
		if d.GetBreaks() == 0 && !d.GetGivenUp() || m.reached(d.lull.since+drainMemory) {
			m.dropDrain(d)
		}
	case d.lull.on:
	case regrouped || n != nil && len(n.chips) == 0:
		m.stopDrain(d, words.Save("the reset cannot start"))
	case n != nil && !n.overBudget && (!m.affords(d.GetGroup(), ahead) || m.promisedAway(d.GetGroup()) != nil):
		m.stopDrain(d, words.Save("the reset budget is spent"))
	default:
		m.runDrain(d)
	}
	if d.held() {
		d.Lapses = m.renewed(d.Lapses)
	}
}

// renewed returns the end of a hold's lease, which it moves on when half is over.
func (m *Machine) renewed(lapses *pb.Stamp) *pb.Stamp {
	if lapses == nil || m.stamp.Until(stamp.From(lapses)) <= HoldLease/2 {
		lapses = m.stamp.Add(HoldLease).Proto()
	}
	m.reached(m.now.Elapsed + m.stamp.Until(stamp.From(lapses)) - HoldLease/2)
	return lapses
}

// runDrain is for a group whose reset nothing bars for certain.
func (m *Machine) runDrain(d *drain) {
	if n := d.need; n != nil && !slices.Contains(n.chips, d.GetChip()) {
		d.Chip = n.chips[0]
	}
	unknown := cmp.Or(m.uncertain(d), m.slotDoubt(d))
	doubt := cmp.Or(unknown, m.strays(d).GetDetail())
	patience := DoubtLimit
	if unknown == "" && !slices.ContainsFunc(m.strays(d).GetHolders(), d.survey.foreign) {
		patience = LingerLimit
	}
	lasting := m.lasted(&d.doubted, doubt != "", patience)
	if lasting {
		m.breakHold(d, doubt)
	}
	if unknown != "" && (lasting || !d.runs()) {
		m.stopDrain(d, doubt)
		return
	}
	if !d.runs() {
		d.RunsFromNanos = new(m.in(0))
	}
	if d.Since == nil {
		d.Since = m.now.Proto()
	}
	d.sure, d.Busy = doubt == "", d.GetBusy() || !m.free(d)
	over := m.reached(m.drainEnd(d))
	if over && !m.free(d) && !d.GetGivenUp() {
		why := words.Save("the group is still in use after %v", words.Duration(m.cfg.HoldLimit))
		for _, o := range d.GetObstacles() {
			why += "; " + words.Because(cmp.Or(o.GetPod(), "no eviction"), o.GetDetail())
		}
		d.GivenUp, d.Announced = true, false
		m.breakHold(d, "")
		m.announce(d, pb.DrainStep_KIND_GAVE_UP, nil, why)
	}
	d.GivenUp = d.GetGivenUp() && over
	steady := m.lasted(&d.wanted, m.wouldHold(d) && d.sure, steadiness(d.GetBreaks()))
	switch {
	case !m.wouldHold(d):
		m.breakHold(d, words.Save("the group is in use again"))
	case steady && !d.held():
		d.HeldFromNanos = new(m.in(0))
		if d.Announced = !m.free(d); d.Announced {
			m.announce(d, pb.DrainStep_KIND_BEGAN, nil, "")
		}
	}
}

// wouldHold reports whether the mode calls for a hold. A group that is past the limit is treated as under `idle`,
// and is let go if its reset is being put off.
func (m *Machine) wouldHold(d *drain) bool {
	switch {
	case !m.cfg.Fence, m.doubtful(d) && d.runs() && m.reached(m.drainEnd(d)):
		return false
	case d.GetGivenUp():
		return m.free(d)
	}
	return m.cfg.Drain != pb.DrainMode_DRAIN_MODE_IDLE || len(m.pods(d.GetGroup())) == 0
}

func steadiness(breaks uint32) time.Duration {
	if breaks < 2 {
		return 0
	}
	return min(firstSteady<<min(breaks-2, 16), maxSteady)
}

// drainEnd is when a drain that runs reaches the limit, or its reset is no longer wanted.
func (m *Machine) drainEnd(d *drain) time.Duration {
	end := time.Duration(d.GetRunsFromNanos()-d.GetSpentNanos()) + m.cfg.HoldLimit
	if d.need != nil && d.need.ends != nil {
		return min(end, *d.need.ends)
	}
	return end
}

// breakHold ends a hold for a cause that may come and go.
func (m *Machine) breakHold(d *drain, why string) {
	if d.held() {
		d.Breaks++
	}
	m.endHold(d, why)
}

func (m *Machine) endHold(d *drain, why string) {
	d.HeldFromNanos, d.Lapses, d.PromisedNanos, d.Evicted = nil, nil, nil, nil
	if d.wanted, d.tryAt = (spell{}), 0; !d.GetGivenUp() {
		d.Obstacles = nil // else the person needs to know them
	}
	if d.GetAnnounced() {
		d.Announced = false
		m.announce(d, pb.DrainStep_KIND_ENDED, nil, why)
	}
}

// stopDrain ends the hold and stops the clock.
func (m *Machine) stopDrain(d *drain, why string) {
	m.endHold(d, why)
	if d.runs() {
		d.SpentNanos, d.RunsFromNanos = d.GetSpentNanos()+m.in(0)-d.GetRunsFromNanos(), nil
	}
}

func (m *Machine) dropDrain(d *drain) {
	m.drains = slices.DeleteFunc(m.drains, func(other *drain) bool { return other == d })
}

// settleDrain takes a reset's result. Unless the chip is cured, the hold goes on from the
// fence without a gap, so that no new pod gets in before the next try.
func (m *Machine) settleDrain(info *pb.Reset, outcome pb.Outcome) {
	switch d := m.drainOf(members(info)); {
	case d == nil:
	case outcome == pb.Outcome_OUTCOME_SUCCEEDED:
		m.dropDrain(d)
	default:
		d.Since, d.Busy, d.Announced, d.Evictions, d.Evicted = m.now.Proto(), false, false, nil, nil
	}
}

func (m *Machine) announce(d *drain, kind pb.DrainStep_Kind, pods []string, detail string) {
	step := &pb.DrainStep{Kind: kind, Chip: d.GetChip(), Group: d.GetGroup(), Pods: pods, Detail: words.Clip(detail, maxText)}
	if kind != pb.DrainStep_KIND_EVICTED && kind != pb.DrainStep_KIND_ENDED {
		step.Pods = pick.Distinct(pick.All(pick.Each(m.pods(d.GetGroup()), (*pb.Holder).GetPod), func(pod string) bool { return pod != "" }))
	}
	m.out.Facts = append(m.out.Facts, &pb.Fact{
		Traceparent: string(ailmentOf(m.health(d.GetChip())).trace), Body: &pb.Fact_DrainStep{DrainStep: proto.CloneOf(step)},
	})
}

// describeDrains publishes the drains that run. One whose reset has started gives way to `resetting` in the same save.
func (m *Machine) describeDrains() {
	m.state.DrainMode, m.state.Drains, m.mem.Drains = m.cfg.Drain, nil, nil
	for _, d := range m.drains {
		m.mem.Drains = append(m.mem.Drains, d.DrainMemory)
		if !d.runs() || m.inReset(d.GetGroup()) {
			continue
		}
		out := &pb.Drain{
			Chip: d.GetChip(), Group: d.GetGroup(), SinceMs: m.millis(stamp.MomentFrom(d.GetSince()).Elapsed), UntilMs: m.millis(m.drainEnd(d)),
			GivenUp: d.GetGivenUp() && !m.free(d), HoldLapses: d.GetLapses(), Evicted: d.GetEvicted(),
		}
		pods := m.pods(d.GetGroup())
		out.Obstacles = pick.All(d.GetObstacles(), func(o *pb.EvictionObstacle) bool {
			return slices.ContainsFunc(pods, func(h *pb.Holder) bool { return o.GetPod() == "" || o.GetPod() == h.GetPod() })
		})
		// The allocator looks at this before each eviction, so doubt calls off a request that is out.
		if at, will := m.evictsAt(d); will && (d.sure || !d.asking) {
			out.EvictMs = m.millis(at)
		}
		if b := m.strays(d); b != nil && m.cfg.Fence && !d.held() {
			out.Obstacles = []*pb.EvictionObstacle{{Detail: words.Save("%v, and belongs to no pod: end it", b.GetDetail())}}
		}
		m.state.Drains = append(m.state.Drains, out)
	}
	slices.SortFunc(m.state.Drains, func(a, b *pb.Drain) int { return cmp.Compare(a.GetChip(), b.GetChip()) })
}

// drainClocks returns the places on the timeline from which drains are timed.
func (m *Machine) drainClocks() (places []*int64) {
	for _, d := range m.drains {
		if !d.GetGivenUp() {
			places = append(places, d.RunsFromNanos, d.HeldFromNanos)
		}
	}
	return places
}
