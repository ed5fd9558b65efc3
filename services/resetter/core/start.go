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

// This file takes an attempt from the end of the idle wait up to the driver call.

// phasesBeforeCall is the first half of [phases]. Steps before the start share one span.
func phasesBeforeCall() []phase {
	return []phase{
		{id: pb.ResetPhase_RESET_PHASE_CONFIRM, span: "guards", stake: stakeNothing, task: Confirm, take: (*Machine).confirmed},
		{id: pb.ResetPhase_RESET_PHASE_FENCE, span: "guards", stake: stakeFence, task: Fence, take: (*Machine).fenced,
			admit: (*Machine).fences},
		{id: pb.ResetPhase_RESET_PHASE_PRE_RESET, span: "await PreReset", stake: stakeTokens, task: RunHooks, take: (*Machine).preResetRan,
			hook: pb.Hook_HOOK_PRE_RESET, limit: func(m *Machine) time.Duration { pre, _ := m.hookLimits(); return pre }},
		{id: pb.ResetPhase_RESET_PHASE_REFENCE, span: "recheck pods", stake: stakeTokens, task: Fence, take: (*Machine).refenced,
			admit: (*Machine).fences},
		{id: pb.ResetPhase_RESET_PHASE_RECHECK, span: "recheck processes", stake: stakeTokens, task: Recheck, take: (*Machine).rechecked},
	}
}

type attempt = pb.ResetterMemory_Attempt

func members(r *pb.Reset) []uint32 { return pick.Each(r.GetGroup(), (*pb.Chip).GetId) }

// nextID names a reset or a fence.
func (m *Machine) nextID() string {
	m.mem.Attempts++
	return fmt.Sprintf("%s-r%d", m.epoch, m.mem.Attempts)
}

// begin opens an attempt that has been waited for since a moment.
func (m *Machine) begin(h *pb.ChipHealth, ailment ailment, since stamp.Moment) {
	chip := h.GetChip()
	info := &pb.Reset{
		Id: m.nextID(), Chip: chip.GetId(),
		Product: m.upgrader.GetHealth().GetInventory().GetProduct(), Codes: ailment.codes,
	}
	info.Group = pick.Each(chip.GetResetGroup(), func(member uint32) *pb.Chip { return m.health(member).GetChip() })
	m.mem.Attempt, m.disturbed = &attempt{
		Info: info, Target: chip.GetResetTarget(), FaultTraceparent: string(ailment.trace),
		IdleSince: since.Proto(), IdleUntil: m.now.Proto(), SlotEndsNanos: m.slot.ends,
	}, nil
	m.slot, m.pollAt = slot{}, 0
	m.enter(m.phases[0].id)
}

// awaitsVerdict holds a guard's answer back for a moment while the upgrader is behind.
// Otherwise a chip that floods the journal would be fenced and unfenced over and over.
func (m *Machine) awaitsVerdict() bool {
	a := m.mem.Attempt
	return a != nil && !m.started() && m.behind(members(a.GetInfo())...) &&
		!m.reached(time.Duration(a.GetPhaseBegan().GetElapsedNanos())+lagLimit)
}

func (m *Machine) confirmed(ans *Answer) {
	info := m.mem.Attempt.GetInfo()
	b := heldByProcesses(ans, members(info))
	switch s := ans.sight(info.GetChip()); {
	case b != nil:
	case ans.LockHeld:
		b = lockHeld()
	case m.ordered():
	case s.Unjudged != "":
		b = unknownUsage(s.Unjudged)
	case s.Healthy && m.retrySoon(info.GetChip()):
		m.withdraw(nil)
		return
	case s.Healthy:
		b = block(pb.BlockCause_BLOCK_CAUSE_DRIVER_HEALTHY, "the driver says that it is healthy")
	}
	if b != nil {
		m.withdraw(b)
	} else {
		m.goOn()
	}
}

func (m *Machine) fences() bool { return m.cfg.Fence && !m.cfg.DryRun }

func (m *Machine) fenced(ans *Answer) {
	if b := m.fenceRefusal(ans); b != nil {
		m.withdraw(b)
		return
	}
	m.goOn()
}

func (m *Machine) fenceRefusal(ans *Answer) *pb.ResetBlocked {
	if ans.Fence == nil {
		m.mem.Attempt.FenceOpenNanos = m.in(FenceLife)
	}
	return unfenced(ans)
}

// unfenced says why the answer to a request for a fence does not show the chips free, or is nil.
func unfenced(ans *Answer) *pb.ResetBlocked {
	switch {
	case ans.Fence == nil:
		return unknownUsage(words.Save("the allocator did not answer: %v", ans.Err))
	case len(ans.Fence.GetHolders()) > 0:
		return inUse(ans.Fence.GetHolders())
	case !ans.Fence.GetFree():
		return unknownUsage(cmp.Or(ans.Fence.GetUnknown(), words.Save("the allocator does not vouch for it")))
	}
	return nil
}

// withdraw drops an attempt that has not started. With a cause, the group's waits begin again.
func (m *Machine) withdraw(why *pb.ResetBlocked) {
	a := m.mem.Attempt
	if m.phase().stake == stakeFence {
		m.release(a)
	}
	m.mem.Attempt = nil
	m.turnAway(a.GetInfo(), why)
	if w := m.waits[a.GetInfo().GetChip()]; w != nil && why != nil {
		w.idle, w.refusal = false, why
		m.breakWaits(&pb.Usage{Holders: why.GetHolders()})
	}
}

// stands reports whether the reset may start, given all that has changed while the guards were asked.
func (m *Machine) stands(info *pb.Reset) bool {
	if m.ordered() {
		return m.fulfil(info)
	}
	h, w := m.health(info.GetChip()), m.waits[info.GetChip()]
	if w == nil || h == nil || !m.judge(h) || m.waits[info.GetChip()] != w || !slices.Equal(w.group, members(info)) || m.disturbed != nil {
		m.retrySoon(info.GetChip())
		return false
	}
	if m.cfg.DryRun {
		m.rehearse(h)
	}
	return !m.cfg.DryRun
}

// start spends the tokens, and reports whether it did. If not, it withdraws.
func (m *Machine) start() bool {
	a := m.mem.Attempt
	info, group := a.GetInfo(), members(a.GetInfo())
	if !m.stands(info) {
		m.withdraw(nil)
		return false
	}
	m.spend(info.GetChip(), group)
	if m.ordered() && len(info.GetCodes()) == 0 {
		m.mem.Spends[len(m.mem.Spends)-1].Lead = nil // the chip did not call for it
	}
	m.mem.Inheriting = false // or it would take its own reset for a forgotten one
	left, _ := m.scarcest(group)
	info.TokensLeft, info.StartedMs = uint32(left.left), m.now.Wall.UnixMilli()
	info.Traceparent = string(tracespan.Root(info.GetId()))
	if fault := tracespan.Context(a.GetFaultTraceparent()); fault.Valid() && m.mem.Traced[info.GetChip()] != string(fault) {
		m.mem.Traced[info.GetChip()] = string(fault)
		info.Traceparent = string(fault.Child(info.GetId()))
	}
	clear(m.waits)
	for _, chip := range group {
		m.setBlocked(chip, nil)
	}
	m.out.Facts = append(m.out.Facts, &pb.Fact{
		Traceparent: info.GetTraceparent(), Body: &pb.Fact_ResetStarted{ResetStarted: &pb.ResetStarted{Info: proto.CloneOf(info)}},
	})
	m.traceStart()

	// The hookrunner keeps to the plugins that are on now, so their limits are fixed now too.
	_, custom := m.hookLimits()
	a.CustomLimitNanos = int64(custom)
	return true
}

func (m *Machine) hookLimits() (pre, custom time.Duration) {
	limit := func(seconds uint32, fallback time.Duration) time.Duration {
		if m.hookrunner == nil {
			return fallback + hookSlack
		}
		// Even with no plugin to run, a busy hookrunner needs time to say so.
		return max(time.Duration(seconds)*time.Second, preResetLimit) + hookSlack
	}
	return limit(m.hookrunner.GetPreResetLimitSeconds(), preResetLimit), limit(m.hookrunner.GetCustomResetLimitSeconds(), customResetLimit)
}

func (m *Machine) preResetRan(ans *Answer) {
	if plugin := ans.Hooks.GetDeferredBy(); plugin != "" {
		m.deferReset(plugin)
		return
	}
	m.letThrough(members(m.mem.Attempt.GetInfo()))
	if ans.Hooks == nil {
		m.note(words.Save("went ahead without PreReset, as the hookrunner did not answer: %v", ans.Err))
	}
	m.pass(ans.Err)
}

func (m *Machine) refenced(ans *Answer) {
	if b := m.fenceRefusal(ans); b != nil {
		m.abort(b.GetDetail())
		return
	}
	m.pass("")
}

func (m *Machine) rechecked(ans *Answer) {
	info := m.mem.Attempt.GetInfo()
	group := members(info)
	if ans.LockHeld {
		m.giveWay(cmp.Or(ans.Err, words.Save("a reset call that began during PreReset has not ended")))
	} else if b := cmp.Or(heldByProcesses(ans, group), m.disturbed, m.occupied(group)); b != nil {
		m.abort(b.GetDetail())
	} else if !slices.Equal(m.health(info.GetChip()).GetChip().GetResetGroup(), group) {
		m.abort(words.Save("the chips that would go down with it have changed"))
	} else if !m.slotCovers(CallLimit) {
		m.abort(slotRanOut)
	} else {
		m.pass("")
	}
}

// giveWay ends a reset that finds a plugin's reset call running. Ours would queue behind that one, and be
// made long after the last look at the processes. The chips may be down, so the tokens stay spent.
func (m *Machine) giveWay(why string) {
	m.tracePhase(why)
	m.fail(why)
	m.mem.Attempt.Customized = true // the group has not been found idle, so no plugin may try
	m.enter(awaitLock)
}

// abort ends a reset whose driver call has surely not been made.
func (m *Machine) abort(why string) {
	m.tracePhase(why)
	m.refund()
	m.mem.Attempt.Result = &pb.ResetResult{Outcome: pb.Outcome_OUTCOME_ABORTED, Error: words.Clip(why, maxText)}
	m.finish()
}
