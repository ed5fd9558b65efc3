package core

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/npuguard/npuguard/internal/model/words"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// maxNotes bounds the notes of a reset, however often the resetter restarts during it.
const maxNotes = 16

func (m *Machine) enter(phase pb.ResetPhase, limit time.Duration) {
	a := m.mem.Attempt
	a.Phase, a.PhaseBegan, a.DeadlineNanos = phase, m.now.Proto(), m.in(limit)
	m.pollAt = m.now.Elapsed
}

// advance hands out the task of the attempt's phase.
func (m *Machine) advance() {
	a := m.mem.Attempt
	if a == nil || m.asked != nil || !m.reached(m.pollAt) {
		return
	}
	deadline := time.Duration(a.GetDeadlineNanos())
	t := Task{ID: a.GetInfo().GetId(), Chips: chipIDs(members(a.GetInfo())), Deadline: m.stampAt(deadline)}
	ask := func(kind Kind, take func(*Answer)) {
		t.Kind = kind
		m.ask(t, take)
	}
	askHooks := func(hook pb.Hook, take func(*Answer)) {
		t.Hooks = proto.CloneOf(&pb.RunHooksRequest{Info: a.GetInfo(), Hook: hook, Result: a.GetResult(), Deadline: t.Deadline.Proto()})
		ask(RunHooks, take)
	}
	// Only a look that began after the deadline can show that it was missed.
	last := m.now.Elapsed >= deadline
	switch a.GetPhase() {
	case pb.ResetPhase_RESET_PHASE_CONFIRM:
		ask(Confirm, m.confirmed)
	case pb.ResetPhase_RESET_PHASE_FENCE:
		ask(Fence, m.fenced)
	case pb.ResetPhase_RESET_PHASE_PRE_RESET:
		askHooks(pb.Hook_HOOK_PRE_RESET, m.preResetRan)
	case pb.ResetPhase_RESET_PHASE_REFENCE:
		ask(Fence, m.refenced)
	case pb.ResetPhase_RESET_PHASE_RECHECK:
		ask(Recheck, m.rechecked)
	case pb.ResetPhase_RESET_PHASE_CALL:
		t.Chips = chipIDs([]uint32{a.GetTarget()})
		ask(Reset, m.called)
	case pb.ResetPhase_RESET_PHASE_DRAIN:
		ask(AwaitLock, func(ans *Answer) { m.drained(ans, last) })
	case pb.ResetPhase_RESET_PHASE_BOOT:
		ask(CheckBoot, func(ans *Answer) { m.booted(ans, last) })
	case pb.ResetPhase_RESET_PHASE_VERIFY:
		ask(ReadCodes, func(ans *Answer) { m.verified(ans, last) })
	case pb.ResetPhase_RESET_PHASE_CUSTOM_RESET:
		askHooks(pb.Hook_HOOK_CUSTOM_RESET, m.customResetRan)
	default:
		ask(Reread, m.reread)
	}
}

// resume picks up the attempt that a restart broke off.
func (m *Machine) resume() {
	a := m.mem.Attempt
	if a == nil {
		return
	}
	phase := a.GetPhase()
	if phase == pb.ResetPhase_RESET_PHASE_FENCE || phase == pb.ResetPhase_RESET_PHASE_REFENCE {
		a.FenceOpenNanos = m.in(FenceLife)
	}
	switch {
	case !m.started():
		m.withdraw(nil)
		return
	case phase < pb.ResetPhase_RESET_PHASE_CALL:
		m.abort("the resetter restarted before the driver was called")
		return
	}
	m.note("the resetter restarted at the step: " + phaseName(phase))
	switch phase {
	case pb.ResetPhase_RESET_PHASE_REREAD:
	case pb.ResetPhase_RESET_PHASE_CUSTOM_RESET:
		// The plugins may be at work still, or their answer may be waiting.
		a.DeadlineNanos = max(a.GetDeadlineNanos(), m.in(hookSlack))
		if !m.slotCovers(time.Duration(a.GetDeadlineNanos()) - m.now.Elapsed) {
			m.customResetRan(&Answer{Err: slotRanOut})
		}
	default:
		m.tracePhase("the resetter restarted")
		a.Interrupted = !a.GetCustomized()
		// A call that outlived its resetter gets the time that it was given.
		var left time.Duration
		if phase <= pb.ResetPhase_RESET_PHASE_DRAIN {
			left = time.Duration(a.GetDeadlineNanos()) - m.now.Elapsed
		}
		m.enter(pb.ResetPhase_RESET_PHASE_DRAIN, max(left, drainLimit))
	}
}

func (m *Machine) called(ans *Answer) {
	if ans.Late {
		m.recheck()
		return
	}
	if ans.Err != "" {
		m.fail("the reset call failed: " + ans.Err)
	}
	m.tracePhase(ans.Err)
	m.enter(pb.ResetPhase_RESET_PHASE_DRAIN, drainLimit)
}

func (m *Machine) drained(ans *Answer, last bool) {
	a := m.mem.Attempt
	if ans.LockHeld && !last {
		m.pollAt = m.now.Elapsed + Poll
		return
	}
	m.dateSpend()
	switch {
	case ans.LockHeld:
		why := cmp.Or(ans.Err, "a reset call will not end")
		m.tracePhase(why)
		if failed(a) {
			why = a.GetResult().GetError() + "; " + why
		}
		m.fail(why)
		a.Stuck, a.Unbooted = true, members(a.GetInfo())
		m.enter(pb.ResetPhase_RESET_PHASE_REREAD, 0)
	case failed(a) && !a.GetCustomized() && !a.GetInterrupted():
		m.judged()
	case len(a.GetUnbooted()) > 0 && a.GetCustomized() && !a.GetRepairClaimed():
		// They have had their time, and nothing has been done for them since.
		m.enter(pb.ResetPhase_RESET_PHASE_BOOT, 0)
	default:
		m.enter(pb.ResetPhase_RESET_PHASE_BOOT, m.bootTimeout())
	}
}

func (m *Machine) bootTimeout() time.Duration {
	byProduct := time.Duration(m.upgrader.GetHealth().GetInventory().GetBootTimeoutSeconds()) * time.Second
	return cmp.Or(m.cfg.BootTimeout, byProduct, fallbackBootTimeout)
}

func (m *Machine) booted(ans *Answer, last bool) {
	a := m.mem.Attempt
	var down []uint32
	var names []string
	for _, chip := range members(a.GetInfo()) {
		if !ans.sight(chip).Booted {
			down, names = append(down, chip), append(names, m.name(chip))
		}
	}
	// After plugins that claim nothing, the boot is checked only in case they took a chip down.
	formality := a.GetCustomized() && !a.GetRepairClaimed()
	if len(down) > 0 && !last {
		m.pollAt = m.now.Elapsed + Poll
		return
	}
	a.Unbooted = down
	if len(down) > 0 {
		why := fmt.Sprintf("%s did not boot within %s", strings.Join(names, ", "), words.Duration(m.bootTimeout()))
		m.tracePhase(why)
		if !formality || !failed(a) {
			m.fail(why)
		}
		m.judged()
		return
	}
	waited := m.pollAt > time.Duration(a.GetPhaseBegan().GetElapsedNanos())
	if formality && !waited {
		m.judged()
		return
	}
	m.tracePhase("")
	m.enter(pb.ResetPhase_RESET_PHASE_VERIFY, settleTime+drainLimit)
	m.pollAt += settleTime
}

func (m *Machine) verified(ans *Answer, last bool) {
	a := m.mem.Attempt
	var why, unread string
	for _, chip := range members(a.GetInfo()) {
		s := ans.sight(chip)
		unread = cmp.Or(unread, s.Err)
		for _, code := range s.Codes {
			if why == "" && m.needsReset(chip, code) {
				why = fmt.Sprintf("%s still has fault %v", m.name(chip), code)
			}
		}
	}
	if why == "" && unread != "" {
		if !last {
			m.pollAt = m.now.Elapsed + Poll
			return
		}
		why = "cannot tell whether the fault is gone: " + unread
	}
	m.tracePhase(why)
	switch {
	case failed(a) && a.GetCustomized() && !a.GetRepairClaimed():
	case why != "":
		m.fail(why)
	default:
		a.Result = &pb.ResetResult{Outcome: pb.Outcome_OUTCOME_SUCCEEDED}
	}
	m.judged()
}

// judged goes on from a result: to CustomReset the first time, and then to the end.
func (m *Machine) judged() {
	a := m.mem.Attempt
	if a.GetCustomized() || a.GetInterrupted() {
		m.enter(pb.ResetPhase_RESET_PHASE_REREAD, 0)
		return
	}
	if !m.slotCovers(time.Duration(a.GetCustomLimitNanos())) {
		m.note("went ahead without CustomReset, as " + slotRanOut)
		m.enter(pb.ResetPhase_RESET_PHASE_REREAD, 0)
		return
	}
	a.Customized = true
	m.enter(pb.ResetPhase_RESET_PHASE_CUSTOM_RESET, time.Duration(a.GetCustomLimitNanos()))
}

func (m *Machine) customResetRan(ans *Answer) {
	a := m.mem.Attempt
	switch said := ans.Hooks.GetResult(); {
	case ans.Hooks == nil:
		m.note("went ahead without CustomReset, as the hookrunner did not answer: " + ans.Err)
	case said.GetOutcome() == pb.Outcome_OUTCOME_FAILED:
		m.fail(cmp.Or(said.GetError(), "a plugin says that the reset failed"))
	default:
		// No plugin turns a failure into a success on its word alone.
		a.RepairClaimed = ans.Hooks.GetRepairClaimed() || failed(a) && said.GetOutcome() == pb.Outcome_OUTCOME_SUCCEEDED
	}
	m.tracePhase(ans.Err)
	m.enter(pb.ResetPhase_RESET_PHASE_DRAIN, drainLimit)
}

func (m *Machine) reread(ans *Answer) {
	if ans.Err != "" {
		m.note("the detector did not read the group again: " + ans.Err)
	}
	m.tracePhase(ans.Err)
	m.finish()
}

func (m *Machine) finish() {
	a := m.mem.Attempt
	if a.GetInterrupted() && failed(a) && !a.GetStuck() {
		a.Result.Outcome = pb.Outcome_OUTCOME_INTERRUPTED
	}
	info := a.GetInfo()
	m.traceEnd()
	m.blame(info, a.GetResult().GetOutcome())
	m.state.Last = &pb.ResetFinished{Info: info, Result: a.GetResult(), FinishedMs: m.now.Wall.UnixMilli(), Notes: a.GetNotes(), Steps: a.GetSteps()}
	m.out.Facts = append(m.out.Facts, &pb.Fact{
		Traceparent: info.GetTraceparent(), Body: &pb.Fact_ResetFinished{ResetFinished: proto.CloneOf(m.state.Last)},
	})
	for _, chip := range members(info) {
		m.mem.Concerned[chip] = unpublished
	}
	m.mem.Attempt = nil
	m.release(a)
}

func failed(a *attempt) bool { return a.GetResult().GetOutcome() == pb.Outcome_OUTCOME_FAILED }

func (m *Machine) fail(why string) {
	m.mem.Attempt.Result = &pb.ResetResult{Outcome: pb.Outcome_OUTCOME_FAILED, Error: words.Clip(why, maxText)}
}

func (m *Machine) note(text string) {
	if a := m.mem.Attempt; len(a.Notes) < maxNotes {
		a.Notes = append(a.Notes, words.Clip(text, maxText))
	}
}
