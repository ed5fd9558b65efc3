package core

import (
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/npuguard/npuguard/internal/model/stamp"
	"github.com/npuguard/npuguard/internal/model/words"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// resume picks up the attempt that a restart broke off.
func (m *Machine) resume() {
	a := m.mem.Attempt
	if a == nil {
		return
	}
	// Of a later version's phase, the state tells only whether the reset had started. The most is taken to be at stake.
	if m.from(a.GetPhase()) == nil && m.state.GetCurrent() == nil {
		m.enter(pb.ResetPhase_RESET_PHASE_FENCE)
	} else if m.from(a.GetPhase()) == nil {
		m.assumeCalled(words.Save("another version of the resetter left it at a step that this one does not know"))
	}
	p := m.phase()
	if p.task == Fence {
		a.FenceOpenNanos = m.in(FenceLife)
	}
	switch p.stake {
	case stakeNothing, stakeFence:
		m.withdraw(nil)
	case stakeTokens:
		m.abort(words.Save("the resetter restarted before the driver was called"))
	case stakeChips:
		m.note(words.Save("the resetter restarted at the step: %s", p.span))
		if p.resume != nil {
			p.resume(m)
		}
	}
}

// assumeCalled places a reset whose step is not known. The driver counts as called.
func (m *Machine) assumeCalled(why string) {
	a := m.mem.Attempt
	m.note(why)
	m.enter(pb.ResetPhase_RESET_PHASE_CALL)
	a.DeadlineNanos = m.in(m.longestCall())
	// A remote plugin cannot be stopped, and may yet take the chips down, so its answer is waited for.
	if stage := m.customStage(a.GetInfo().GetId()); stage != nil {
		a.Result, a.Customized = proto.CloneOf(stage.GetResult()), true
		m.enter(pb.ResetPhase_RESET_PHASE_CUSTOM_RESET)
		a.DeadlineNanos = m.in(m.stamp.Until(stamp.From(stage.GetDeadline())))
	}
}

// resumeJudging judges the group afresh, from the lock on.
func (m *Machine) resumeJudging() {
	m.tracePhase("the resetter restarted")
	m.mem.Attempt.Interrupted = !m.mem.Attempt.GetCustomized()
	m.enter(awaitLock)
}

// resumeCall also gives a call that outlived its resetter the time that it was given.
func (m *Machine) resumeCall() {
	given := m.mem.Attempt.GetDeadlineNanos()
	m.resumeJudging()
	m.mem.Attempt.DeadlineNanos = max(m.mem.Attempt.GetDeadlineNanos(), given)
}

// resumeCustomReset asks again: the plugins may be at work still, or their answer may be waiting.
func (m *Machine) resumeCustomReset() {
	a := m.mem.Attempt
	a.DeadlineNanos = max(a.GetDeadlineNanos(), m.in(hookSlack))
	if !m.slotCovers(time.Duration(a.GetDeadlineNanos()) - m.now.Elapsed) {
		m.customResetRan(&Answer{Err: slotRanOut})
	}
}
