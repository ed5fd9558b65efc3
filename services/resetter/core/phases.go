package core

import (
	"slices"
	"time"

	"google.golang.org/protobuf/proto"

	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// stake is what an attempt has put at stake by some phase. Each includes those before it.
type stake int

const (
	stakeNothing stake = iota // a restart drops the attempt
	stakeFence                // the group may be fenced, so that must be lifted too
	stakeTokens               // the reset has started, and must end with a result. A restart aborts it.
	stakeChips                // the driver may have been asked, so the tokens stay spent and the group must be seen to boot
)

// awaitLock waits until no reset call runs in any process.
const awaitLock = pb.ResetPhase_RESET_PHASE_DRAIN

// phase is all that is true of one phase.
type phase struct {
	id    pb.ResetPhase
	span  string // also its step's name in the result
	stake stake
	task  Kind
	hook  pb.Hook // for RunHooks
	// take judges the task's answer. Tasks are kept short: a phase that has to wait calls [Machine.askAgain].
	take func(*Machine, *Answer)

	admit  func(*Machine) bool          // if set, is asked once as the phase's turn comes, and may pass it over
	delay  time.Duration                // before its first task
	limit  func(*Machine) time.Duration // if set, gives its deadline
	resume func(*Machine)               // after a restart with chips at stake; if not set, the task is done again
}

// phases lists the phases in their order, which their numbers do not tell. Each row stands in the file that judges its answer.
func phases() []phase { return slices.Concat(phasesBeforeCall(), phasesFromCall()) }

func fixed(d time.Duration) func(*Machine) time.Duration {
	return func(*Machine) time.Duration { return d }
}

// from returns the phases from one on, or none if this version does not know it.
func (m *Machine) from(id pb.ResetPhase) []phase {
	if i := slices.IndexFunc(m.phases, func(p phase) bool { return p.id == id }); i >= 0 {
		return m.phases[i:]
	}
	return nil
}

// phase returns the attempt's phase. With no attempt, nothing is at stake.
func (m *Machine) phase() phase {
	if rest := m.from(m.mem.Attempt.GetPhase()); rest != nil {
		return rest[0]
	}
	return phase{}
}

// started reports whether a reset is under way.
func (m *Machine) started() bool { return m.phase().stake >= stakeTokens }

func (m *Machine) enter(id pb.ResetPhase) {
	a, p := m.mem.Attempt, m.from(id)[0]
	a.Phase, a.PhaseBegan, a.DeadlineNanos = id, m.now.Proto(), m.in(0)
	if p.limit != nil {
		a.DeadlineNanos = m.in(p.limit(m))
	}
	m.askAt = m.now.Elapsed + p.delay
}

// goOn enters the next phase that admits the attempt.
func (m *Machine) goOn() { m.goOnAfter(m.mem.Attempt.GetPhase()) }

// pass puts the phase on the record, with what went wrong in it if anything, and goes on.
func (m *Machine) pass(failure string) {
	m.tracePhase(failure)
	m.goOn()
}

func (m *Machine) goOnAfter(id pb.ResetPhase) {
	for _, p := range m.from(id)[1:] {
		if p.stake >= stakeTokens && !m.started() && !m.start() {
			return
		}
		if p.admit == nil || p.admit(m) {
			m.enter(p.id)
			return
		}
	}
	m.finish()
}

// askAgain has the phase's task repeated in a moment, and reports whether there is time for that.
// No task is out meanwhile, so however long a phase waits, the other chips are watched.
func (m *Machine) askAgain(ans *Answer) bool {
	if !ans.last {
		m.askAt = m.now.Elapsed + Poll
	}
	return !ans.last
}

// advance hands out the task of the attempt's phase.
func (m *Machine) advance() {
	a, p := m.mem.Attempt, m.phase()
	if a == nil || m.asked != nil || !m.reached(m.askAt) {
		return
	}
	deadline := time.Duration(a.GetDeadlineNanos())
	t := Task{Kind: p.task, ID: a.GetInfo().GetId(), Chips: members(a.GetInfo()), Deadline: m.stampAt(deadline)}
	if t.Kind == Reset {
		t.Chips = []uint32{a.GetTarget()}
	}
	if t.Kind == RunHooks {
		t.Hooks = proto.CloneOf(&pb.RunHooksRequest{Info: a.GetInfo(), Hook: p.hook, Result: a.GetResult(), Deadline: t.Deadline.Proto()})
	}
	last := m.now.Elapsed >= deadline
	m.ask(t, func(ans *Answer) {
		ans.last = last
		p.take(m, ans)
	})
}
