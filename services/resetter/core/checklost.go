package core

import (
	"maps"

	"google.golang.org/protobuf/proto"

	"github.com/npuguard/npuguard/internal/model/pick"
	"github.com/npuguard/npuguard/internal/model/stamp"
	"github.com/npuguard/npuguard/internal/model/words"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// This file ends the checks that a restart, a lost state or a lost journal broke off. None gets a verdict.

const lostCheck = string(words.Msg("the resetter's state was lost during it"))

// resumeRun picks up the run that a restart broke off.
func (m *Machine) resumeRun() {
	switch r := m.mem.Checks.Run; {
	case r == nil:
	case r.GetOpen():
		m.endTry(noVerdict(words.Save("the resetter restarted, or the node rebooted, during it")))
	case r.GetBegan() == nil:
		m.liftRun()
	case r.GetPhase() != pb.TryPhase_TRY_PHASE_PLUGINS && r.GetPhase() != pb.TryPhase_TRY_PHASE_VACATE:
		m.vacate()
	}
}

// hookedCheck returns the check that the hookrunner is running, or nil.
func (m *Machine) hookedCheck() *pb.HookedReset_Stage {
	for _, r := range m.hookrunner.GetResets() {
		if stage := pick.First(r.GetStages(), func(s *pb.HookedReset_Stage) bool {
			return s.GetHook() == pb.Hook_HOOK_CHECK && s.GetRunningSince() != nil
		}); stage != nil {
			return stage
		}
	}
	return nil
}

// adoptRun takes over a check that no state knows of. The hookrunner answers a call for it once its plugin has stopped.
func (m *Machine) adoptRun(o *pb.Occasion) {
	r := &run{Occasion: proto.CloneOf(o), FenceId: m.mem.Checks.Run.GetFenceId(), Began: m.now.Proto(), DeadlineNanos: m.in(m.checkLimit())}
	if stage := m.hookedCheck(); stage != nil {
		r.DeadlineNanos = m.in(max(m.stamp.Until(stamp.From(stage.GetDeadline())), checkSlack))
	}
	if old := m.mem.Checks.Run; old != nil {
		r.Occasion.Chips, old.Phase = old.GetOccasion().GetChips(), pb.TryPhase_TRY_PHASE_UNSPECIFIED // which voids its task
	}
	if m.mem.Checks.Run, m.lane = r, (lane{}); o.GetId() == "" {
		m.vacate()
		return
	}
	r.Phase, m.mem.Checks.Tried[o.GetChip()] = pb.TryPhase_TRY_PHASE_PLUGINS, o.GetId()
	m.endTry(noVerdict(lostCheck))
}

// mayAdopt reports whether there is no run, or only a fence that waits for one.
func (m *Machine) mayAdopt() bool {
	r := m.mem.Checks.Run
	return r == nil || r.GetOccasion().GetId() == "" && r.GetPhase() == pb.TryPhase_TRY_PHASE_VACATE
}

// claimCheckFence takes over a check's fence that a lost state knew of. While another stands, it waits its turn.
func (m *Machine) claimCheckFence(f *pb.Fence) {
	if m.mem.Checks.Run == nil && len(f.GetChips()) > 0 {
		m.adoptRun(m.occasion("", f.GetChips()[0], f.GetChips()))
	}
	if r := m.mem.Checks.Run; r != nil && r.GetFenceId() == "" {
		r.FenceId = f.GetResetId()
	}
}

// endLostChecks ends each try that the upgrader would otherwise wait for in vain.
func (m *Machine) endLostChecks() {
	if m.mem.Inheriting {
		return
	}
	for _, h := range m.upgrader.GetHealth().GetChips() {
		chip, id := h.GetChip().GetId(), h.GetCheck().GetTryId()
		forgotten := h.GetCheck().GetRunning() && id != m.mem.Checks.Tried[chip]
		if id != "" && (forgotten || id == m.unheard[chip]) && m.mayAdopt() && !m.behind(chip) {
			delete(m.unheard, chip)
			m.adoptRun(m.occasion(id, chip, []uint32{chip}))
		}
	}
}

// doubtEnds notes the tries whose end may have been lost with the journal.
func (m *Machine) doubtEnds() {
	m.unheard = maps.Clone(m.mem.Checks.Tried)
	if r := m.mem.Checks.Run; r.GetOpen() {
		delete(m.unheard, r.GetOccasion().GetChip())
	}
}
