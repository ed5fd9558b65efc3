package core

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/npuguard/npuguard/internal/model/pick"
	"github.com/npuguard/npuguard/internal/model/stamp"
	"github.com/npuguard/npuguard/internal/model/tracespan"
	"github.com/npuguard/npuguard/internal/model/words"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// This file takes one try of a check from its fence to the lifting of that. Its short tasks take their turn
// with all others. The wait for the plugins, which may last hours, is [Output.Check] and holds nothing up.

const (
	// checkFence ends the id of a check's fence, by which a new state tells it from a reset's.
	checkFence = "-check"
	// checkSlack lets the hookrunner stop and record a plugin that used all its time.
	checkSlack = 10 * time.Second
	// rereadLimit is how long the detector is asked to read checked chips. It rides out a restart.
	rereadLimit = time.Minute
)

type run = pb.CheckMemory_Run

// lane is what is known of the run that is not saved. So no verdict outlives a restart.
type lane struct {
	out    bool // the hookrunner has been asked
	answer *Answer
	said   *pb.RunHooksResponse
	askAt  time.Duration // when the run's next short task is due
}

func checked(r *run) []uint32 { return pick.Each(r.GetOccasion().GetChips(), (*pb.Chip).GetId) }

// Checked takes the outcome of [Output.Check].
func (m *Machine) Checked(a Answer) { m.lane.answer = &a }

// checking is the guard that keeps a reset, or another check, off chips that a check has.
func (m *Machine) checking(chips []uint32) *pb.ResetBlocked {
	r := m.mem.Checks.Run
	if !overlap(checked(r), chips) {
		return nil
	}
	b := block(pb.BlockCause_BLOCK_CAUSE_CHECK, "%s is being checked", m.name(r.GetOccasion().GetChip()))
	if r.GetBegan() != nil {
		b.UntilMs = m.millis(time.Duration(r.GetDeadlineNanos()))
	}
	return b
}

func (m *Machine) occasion(id string, chip uint32, chips []uint32) *pb.Occasion {
	return &pb.Occasion{
		Id: id, Kind: pb.OccasionKind_OCCASION_KIND_CHECK, Chip: chip, Product: m.upgrader.GetHealth().GetInventory().GetProduct(),
		Chips: pick.Each(chips, func(id uint32) *pb.Chip { return cmp.Or(m.health(id).GetChip(), &pb.Chip{Id: id}) }),
	}
}

func (m *Machine) checkLimit() time.Duration {
	return time.Duration(m.hookrunner.GetCheckers().GetLimitSeconds())*time.Second + checkSlack
}

func (m *Machine) beginRun(q *request) {
	r := &run{Occasion: m.occasion(q.GetTry().GetTryId(), q.chip(), q.chips()), Phase: pb.TryPhase_TRY_PHASE_LOOK}
	if m.cfg.Fence {
		r.FenceId, r.Phase = m.nextID()+checkFence, pb.TryPhase_TRY_PHASE_FENCE
	}
	m.mem.Checks.Run, m.lane = r, lane{}
	m.advanceRun()
}

// judgeRun takes the plugins' answer, and ends a try that has lost its point. The hookrunner stops its plugin on reading that end.
func (m *Machine) judgeRun() {
	r := m.mem.Checks.Run
	if r.GetOpen() && m.HasHealth() {
		switch h := m.health(r.GetOccasion().GetChip()); {
		case h.GetCheck().GetTryId() != r.GetOccasion().GetId():
			m.endTry(noVerdict(words.Save("it is no longer wanted")))
		// Once the plugins have answered there is nothing to cut short, and the upgrader needs their verdict.
		case ill(h) && !r.GetIll() && m.lane.answer == nil && m.lane.said == nil:
			m.endTry(noVerdict(words.Save("the chip had a fault during it")))
		case len(m.pods(checked(r))) > 0:
			m.endTry(noVerdict(inUse(m.pods(checked(r))).GetDetail()))
		}
	}
	a := m.lane.answer
	if a == nil {
		return
	}
	m.lane = lane{said: cmp.Or(a.Hooks, noVerdict(words.Save("the hookrunner did not answer: %v", a.Err)))}
	if r.GetOpen() {
		r.Phase, r.PatienceNanos = pb.TryPhase_TRY_PHASE_REREAD, m.in(rereadLimit)
	} else {
		m.vacate()
	}
}

func noVerdict(why string) *pb.RunHooksResponse { return &pb.RunHooksResponse{Error: why} }

// advanceRun hands out the task of the run's phase.
func (m *Machine) advanceRun() {
	r := m.mem.Checks.Run
	if r.GetPhase() == pb.TryPhase_TRY_PHASE_PLUGINS && !m.lane.out {
		t := &Task{Kind: RunHooks, ID: r.GetOccasion().GetId(), Chips: checked(r), Deadline: m.stampAt(time.Duration(r.GetDeadlineNanos()))}
		t.Hooks = &pb.RunHooksRequest{Occasion: proto.CloneOf(r.GetOccasion()), Hook: pb.Hook_HOOK_CHECK, Deadline: t.Deadline.Proto()}
		m.out.Check, m.lane.out = t, true
	}
	if r == nil || m.asked != nil || !m.reached(m.lane.askAt) {
		return
	}
	ask := func(kind Kind, take func(*Answer)) {
		phase := r.GetPhase()
		m.ask(Task{Kind: kind, ID: r.GetFenceId(), Chips: checked(r)}, func(a *Answer) {
			if r.GetPhase() == phase {
				take(a)
			}
		})
	}
	switch r.GetPhase() {
	case pb.TryPhase_TRY_PHASE_FENCE:
		ask(Fence, m.runFenced)
	case pb.TryPhase_TRY_PHASE_LOOK:
		ask(ListProcesses, m.runLooked)
	case pb.TryPhase_TRY_PHASE_REREAD:
		ask(Reread, m.runReread)
	case pb.TryPhase_TRY_PHASE_VACATE:
		ask(ListProcesses, m.runVacated)
	case pb.TryPhase_TRY_PHASE_LIFT:
		ask(Unfence, m.runLifted)
	case pb.TryPhase_TRY_PHASE_PLUGINS, pb.TryPhase_TRY_PHASE_UNSPECIFIED:
	}
}

func (m *Machine) runFenced(a *Answer) {
	if b := unfenced(a); b != nil {
		m.turnBack(b)
		return
	}
	m.mem.Checks.Run.Phase = pb.TryPhase_TRY_PHASE_LOOK
}

func (m *Machine) runLooked(a *Answer) {
	r := m.mem.Checks.Run
	m.judgeRequests() // much may have changed while the guards were asked
	q := m.requestOf(r.GetOccasion().GetId())
	if b := heldByProcesses(a, checked(r)); b != nil || q == nil || !q.due || !slices.Equal(q.chips(), checked(r)) {
		m.turnBack(b)
		return
	}
	o, h := r.GetOccasion(), m.health(q.chip())
	o.Traceparent = string(tracespan.Root(m.epoch + o.GetId()))
	if reset := tracespan.Context(m.mem.Checks.Resets[q.chip()]); reset.Valid() && h.GetCheck().GetCause() == pb.CheckCause_CHECK_CAUSE_RESET {
		r.Parent, o.Traceparent = string(reset), string(reset.Child(o.GetId()))
	}
	r.Phase, r.Began, r.DeadlineNanos, r.Open, r.Ill = pb.TryPhase_TRY_PHASE_PLUGINS, m.now.Proto(), m.in(m.checkLimit()), true, ill(h)
	m.mem.Checks.Tried[q.chip()] = o.GetId()
	m.out.Facts = append(m.out.Facts, &pb.Fact{Traceparent: o.GetTraceparent(), Body: &pb.Fact_CheckStarted{
		CheckStarted: &pb.CheckStarted{Occasion: proto.CloneOf(o), Cause: h.GetCheck().GetCause()},
	}})
}

// turnBack drops a run that has not started. Its try goes on waiting.
func (m *Machine) turnBack(why *pb.ResetBlocked) {
	if q := m.requestOf(m.mem.Checks.Run.GetOccasion().GetId()); q != nil {
		q.looked, q.refusal, q.lookAt = false, why, m.now.Elapsed+orderRetry
	}
	m.liftRun()
}

func (m *Machine) runReread(a *Answer) {
	said := m.lane.said
	if a.Err != "" && said.GetVerdict() == pb.CheckVerdict_CHECK_VERDICT_PASSED {
		if m.in(0) < m.mem.Checks.Run.GetPatienceNanos() {
			m.lane.askAt = m.now.Elapsed + holdPoll
			return
		}
		said = noVerdict(words.Save("cannot tell whether the chip had a fault, as the detector did not read it: %v", a.Err))
	}
	m.endTry(said)
}

// endTry publishes the run's one end.
func (m *Machine) endTry(said *pb.RunHooksResponse) {
	r := m.mem.Checks.Run
	o, end := r.GetOccasion(), &pb.CheckFinished{Occasion: proto.CloneOf(r.GetOccasion()), Verdict: said.GetVerdict()}
	if end.GetVerdict() != pb.CheckVerdict_CHECK_VERDICT_PASSED {
		end.Error = words.Clip(cmp.Or(said.GetError(), words.Save("no plugin passed it")), maxText)
	}
	m.out.Facts = append(m.out.Facts, &pb.Fact{Traceparent: o.GetTraceparent(), Body: &pb.Fact_CheckFinished{CheckFinished: end}})
	if span := tracespan.Context(o.GetTraceparent()); span.Valid() {
		m.out.Spans = append(m.out.Spans, tracespan.Span{
			Context: span, Parent: tracespan.Context(r.GetParent()), Name: "check", Error: end.GetError(),
			Start: m.wall(stamp.MomentFrom(r.GetBegan()).Elapsed), End: m.wall(m.now.Elapsed),
			Attributes: map[string]string{
				"npuguard.check.id": o.GetId(), "npuguard.check.verdict": words.Enum(end.GetVerdict(), "CHECK_VERDICT_"),
				"npuguard.check.chips": fmt.Sprint(checked(r)), "npuguard.chip": m.name(o.GetChip()),
			},
		})
	}
	if r.Open = false; r.GetPhase() != pb.TryPhase_TRY_PHASE_PLUGINS {
		m.vacate()
	}
}

// vacate begins the wait for the plugins' processes. One that gave no verdict may be remote, and at work until its limit.
func (m *Machine) vacate() {
	r := m.mem.Checks.Run
	r.Phase, r.PatienceNanos, m.lane.askAt = pb.TryPhase_TRY_PHASE_VACATE, m.in(LingerLimit), 0
	if m.lane.said.GetVerdict() == pb.CheckVerdict_CHECK_VERDICT_UNSPECIFIED {
		r.PatienceNanos = max(r.GetPatienceNanos(), r.GetDeadlineNanos()+int64(LingerLimit))
	}
}

func (m *Machine) runVacated(a *Answer) {
	r := m.mem.Checks.Run
	podless := pick.All(checked(r), func(chip uint32) bool { return len(m.pods([]uint32{chip})) == 0 })
	// With no id, the hookrunner could not be asked whether it is done.
	busy := heldByProcesses(a, podless) != nil || r.GetOccasion().GetId() == "" && (m.mem.Inheriting || m.hookedCheck() != nil)
	if busy && m.in(0) < r.GetPatienceNanos() {
		m.lane.askAt = m.now.Elapsed + Poll
		return
	}
	m.liftRun()
}

func (m *Machine) liftRun() {
	r := m.mem.Checks.Run
	if r.Phase = pb.TryPhase_TRY_PHASE_LIFT; r.GetFenceId() == "" {
		m.mem.Checks.Run = nil
	}
}

func (m *Machine) runLifted(a *Answer) {
	if a.Err != "" {
		m.lane.askAt = m.now.Elapsed + holdPoll
		return
	}
	m.lifted[m.mem.Checks.Run.GetFenceId()], m.mem.Checks.Run = m.stamp, nil
}
