package core

import (
	"cmp"
	"strings"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/npuguard/npuguard/internal/model/words"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// This file takes a reset from the driver call to its result.

// phasesFromCall is the second half of [phases].
func phasesFromCall() []phase {
	return []phase{
		{id: pb.ResetPhase_RESET_PHASE_CALL, span: "driver call", stake: stakeChips, task: Reset, take: (*Machine).called,
			limit: fixed(CallLimit), resume: (*Machine).resumeCall},
		{id: awaitLock, span: "await reset lock", stake: stakeChips, task: AwaitLock, take: (*Machine).lockSeen,
			limit: fixed(lockLimit), resume: (*Machine).resumeCall},
		{id: pb.ResetPhase_RESET_PHASE_BOOT, span: "boot", stake: stakeChips, task: CheckBoot, take: (*Machine).booted,
			limit: (*Machine).bootLimit, resume: (*Machine).resumeJudging},
		{id: pb.ResetPhase_RESET_PHASE_VERIFY, span: "verify", stake: stakeChips, task: ReadCodes, take: (*Machine).verified,
			delay: settleTime, limit: fixed(settleTime + lockLimit), resume: (*Machine).resumeJudging},
		{id: pb.ResetPhase_RESET_PHASE_CUSTOM_RESET, span: "await CustomReset", stake: stakeChips, task: RunHooks, take: (*Machine).customResetRan,
			hook: pb.Hook_HOOK_CUSTOM_RESET, admit: (*Machine).customize, limit: (*Machine).customLimit, resume: (*Machine).resumeCustomReset},
		{id: pb.ResetPhase_RESET_PHASE_REREAD, span: "reread", stake: stakeChips, task: Reread, take: (*Machine).reread},
	}
}

// maxNotes bounds the notes of a reset, however often the resetter restarts during it.
const maxNotes = 16

func (m *Machine) called(ans *Answer) {
	if ans.Late {
		m.goOnAfter(pb.ResetPhase_RESET_PHASE_PRE_RESET)
		return
	}
	if ans.Err != "" {
		m.fail(words.Save("the reset call failed: %v", ans.Err))
	}
	m.pass(ans.Err)
}

func (m *Machine) lockSeen(ans *Answer) {
	a := m.mem.Attempt
	if ans.LockHeld && m.askAgain(ans) {
		return
	}
	m.dateSpend()
	switch {
	case ans.LockHeld:
		why := cmp.Or(ans.Err, words.Save("a reset call will not end"))
		m.tracePhase(why)
		if failed(a) {
			why = a.GetResult().GetError() + "; " + why
		}
		m.fail(why)
		a.Stuck, a.Unbooted = true, members(a.GetInfo())
		m.enter(pb.ResetPhase_RESET_PHASE_REREAD)
	case failed(a) && !a.GetCustomized() && !a.GetInterrupted():
		m.judged()
	default:
		m.goOn()
	}
}

// formality reports whether the plugins have run and claim nothing. The boot is then checked only in case they took a chip down.
func formality(a *attempt) bool { return a.GetCustomized() && !a.GetRepairClaimed() }

func (m *Machine) bootLimit() time.Duration {
	if a := m.mem.Attempt; len(a.GetUnbooted()) > 0 && formality(a) {
		return 0 // they have had their time, and nothing has been done for them since
	}
	return m.bootTimeout()
}

func (m *Machine) bootTimeout() time.Duration {
	byProduct := time.Duration(m.upgrader.GetHealth().GetInventory().GetBootTimeoutSeconds()) * time.Second
	return cmp.Or(m.cfg.BootTimeout, byProduct, fallbackBootTimeout)
}

func (m *Machine) booted(ans *Answer) {
	a := m.mem.Attempt
	var down []uint32
	var names []string
	for _, chip := range members(a.GetInfo()) {
		if !ans.sight(chip).Booted {
			down, names = append(down, chip), append(names, m.name(chip))
		}
	}
	if len(down) > 0 && m.askAgain(ans) {
		return
	}
	a.Unbooted = down
	if len(down) > 0 {
		why := words.Save("%s did not boot within %v", strings.Join(names, ", "), words.Duration(m.bootTimeout()))
		m.tracePhase(why)
		if !formality(a) || !failed(a) {
			m.fail(why)
		}
		m.judged()
		return
	}
	waited := m.askAt > time.Duration(a.GetPhaseBegan().GetElapsedNanos())
	if formality(a) && !waited {
		m.judged()
		return
	}
	m.pass("")
}

func (m *Machine) verified(ans *Answer) {
	a := m.mem.Attempt
	var why, unread string
	for _, chip := range members(a.GetInfo()) {
		s := ans.sight(chip)
		unread = cmp.Or(unread, s.Err)
		for _, code := range s.Codes {
			if why == "" && m.needsReset(chip, code) {
				why = words.Save("%s still has fault %v", m.name(chip), code)
			}
		}
	}
	if why == "" && unread != "" {
		if m.askAgain(ans) {
			return
		}
		why = words.Save("cannot tell whether the fault is gone: %v", unread)
	}
	m.tracePhase(why)
	switch {
	case failed(a) && formality(a):
	case why != "":
		m.fail(why)
	default:
		a.Result = &pb.ResetResult{Outcome: pb.Outcome_OUTCOME_SUCCEEDED}
	}
	m.judged()
}

// judged goes on from a result.
func (m *Machine) judged() { m.goOnAfter(pb.ResetPhase_RESET_PHASE_VERIFY) }

// customize lets a reset have CustomReset once.
func (m *Machine) customize() bool {
	a := m.mem.Attempt
	if a.GetCustomized() || a.GetInterrupted() {
		return false
	}
	if a.Customized = m.slotCovers(m.customLimit()); !a.Customized {
		m.note(words.Save("went ahead without CustomReset, as %v", slotRanOut))
	}
	return a.Customized
}

func (m *Machine) customLimit() time.Duration {
	return time.Duration(m.mem.Attempt.GetCustomLimitNanos())
}

func (m *Machine) customResetRan(ans *Answer) {
	a := m.mem.Attempt
	switch said := ans.Hooks.GetResult(); {
	case ans.Hooks == nil:
		m.note(words.Save("went ahead without CustomReset, as the hookrunner did not answer: %v", ans.Err))
	case said.GetOutcome() == pb.Outcome_OUTCOME_FAILED:
		m.fail(cmp.Or(said.GetError(), words.Save("a plugin says that the reset failed")))
	default:
		// No plugin turns a failure into a success on its word alone.
		a.RepairClaimed = ans.Hooks.GetRepairClaimed() || failed(a) && said.GetOutcome() == pb.Outcome_OUTCOME_SUCCEEDED
	}
	m.tracePhase(ans.Err)
	m.enter(awaitLock)
}

func (m *Machine) reread(ans *Answer) {
	if ans.Err != "" {
		m.note(words.Save("the detector did not read the group again: %v", ans.Err))
	}
	m.pass(ans.Err)
}

func (m *Machine) finish() {
	a := m.mem.Attempt
	if a.GetInterrupted() && failed(a) && !a.GetStuck() {
		a.Result.Outcome = pb.Outcome_OUTCOME_INTERRUPTED
	}
	info := a.GetInfo()
	m.traceEnd()
	m.blame(info, a.GetResult().GetOutcome())
	m.settleDrain(info, a.GetResult().GetOutcome())
	m.state.Last = &pb.ResetFinished{Info: info, Result: a.GetResult(), FinishedMs: m.now.Wall.UnixMilli(), Notes: a.GetNotes(), Steps: a.GetSteps()}
	m.out.Facts = append(m.out.Facts, &pb.Fact{
		Traceparent: info.GetTraceparent(), Body: &pb.Fact_ResetFinished{ResetFinished: proto.CloneOf(m.state.Last)},
	})
	for _, chip := range members(info) {
		m.mem.Concerned[chip] = unpublished
		if a.GetResult().GetOutcome() == pb.Outcome_OUTCOME_SUCCEEDED {
			m.mem.Checks.Resets[chip] = info.GetTraceparent()
		}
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
