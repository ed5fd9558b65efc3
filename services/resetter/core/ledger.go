package core

import (
	"cmp"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/npuguard/npuguard/internal/model/stamp"
	"github.com/npuguard/npuguard/internal/model/words"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// The ledger is what must outlive the loss of the resetter's state: the spent tokens, the reset under way,
// the chips that are held after one, the node's pause and its reboots. The cmwriter keeps it in the ConfigMap, and a new state takes it over.

// exactSpends is how many spends a ledger lists one by one. With more, each group's count from its newest.
const exactSpends = 16

// legacy is what the journal has told a new state of the one before it.
type legacy struct {
	adopted  bool     // the ConfigMap has been read
	replaced []uint32 // the slots whose parts have changed since the ledger was written
	ledger   *pb.ResetLedger
	running  *pb.Reset    // has started and not ended
	check    *pb.Occasion // likewise
}

func (m *Machine) ledger() *pb.ResetLedger {
	ledger := &pb.ResetLedger{Running: m.state.GetCurrent(), Held: m.held(keepsOut)}
	if p := m.mem.OwnPause; p != nil {
		ledger.Pause = &pb.ResetLedger_Pause{Who: p.GetWho(), Why: p.GetWhy(), SinceMs: p.GetSinceMs(), Seconds: p.GetSeconds()}
		if ends := m.mem.PauseEndsNanos; ends != nil {
			ledger.BootId, ledger.Pause.BootNanos = m.stamp.Boot, new(int64(m.stampAt(time.Duration(*ends)).Uptime))
		}
	}
	spends := m.settledSpends()
	for _, s := range spends {
		if s.GetDryRun() {
			continue
		}
		ledger.BootId = m.stamp.Boot
		entry := &pb.ResetLedger_Spend{Chips: s.GetChips(), BootNanos: int64(m.stampAt(time.Duration(s.GetElapsedNanos())).Uptime), Count: 1, Lead: s.Lead}
		i := slices.IndexFunc(ledger.Spends, func(e *pb.ResetLedger_Spend) bool { return slices.Equal(e.GetChips(), s.GetChips()) })
		if i < 0 || len(spends) <= exactSpends {
			ledger.Spends = append(ledger.Spends, entry)
			continue
		}
		entry.Count, entry.Lead = ledger.Spends[i].GetCount()+1, nil
		ledger.Spends[i] = entry
	}
	return ledger
}

// noteLegacy takes a fact that a new state reads before it knows what came before it.
func (m *Machine) noteLegacy(now stamp.Stamp, f *pb.Fact) {
	switch l := &m.legacy; {
	case !m.mem.Inheriting:
	case f.GetAdoption() != nil:
		l.adopted = true
		if ledger := f.GetAdoption().GetResets(); ledger != nil {
			l.ledger, l.running = ledger, cmp.Or(l.running, ledger.GetRunning())
			m.inheritPause(now, ledger)
		}
	case f.GetResetStarted() != nil:
		l.running = f.GetResetStarted().GetInfo()
	case f.GetResetFinished() != nil && f.GetResetFinished().GetInfo().GetId() == l.running.GetId():
		l.running = nil
	case f.GetCheckStarted() != nil:
		l.check = f.GetCheckStarted().GetOccasion()
		m.mem.Checks.Tried[l.check.GetChip()] = l.check.GetId()
	case f.GetCheckFinished() != nil && f.GetCheckFinished().GetOccasion().GetId() == l.check.GetId():
		l.check = nil
	}
}

// inheritPause takes the pause at its place in the journal, so that a later resume ends it.
func (m *Machine) inheritPause(now stamp.Stamp, ledger *pb.ResetLedger) {
	p := ledger.GetPause()
	if p == nil || m.mem.OwnPause != nil {
		return
	}
	m.mem.OwnPause = &pb.ResetPause{Who: words.Clip(p.GetWho(), maxText), Why: words.Clip(p.GetWhy(), maxText), SinceMs: p.GetSinceMs(), Seconds: p.GetSeconds()}
	switch booted := m.place(now).Elapsed - now.Uptime; {
	case p.BootNanos != nil && ledger.GetBootId() == now.Boot:
		m.mem.PauseEndsNanos = new(int64(booted) + p.GetBootNanos())
	case p.GetSeconds() > 0:
		// Of the time since another boot, only this one's can be vouched for.
		m.mem.PauseEndsNanos = new(int64(booted + time.Duration(p.GetSeconds())*time.Second))
	}
}

// inherit takes over what the last state left undone.
func (m *Machine) inherit() {
	if !m.mem.Inheriting {
		return
	}
	l := m.legacy
	// The upgrader gives no verdict before the adoption, so a reader that has come as far has passed it.
	m.legacy, m.mem.Inheriting = legacy{}, !l.adopted && (!m.HasHealth() || m.judgedElsewhere() || m.read.GetSequence() < m.verdictAt.GetSequence())
	m.forfeit = m.forfeit || l.ledger.GetUnreadable()
	m.inheritSpends(l.ledger)
	m.inheritReboots(l.ledger.GetReboots())
	for _, chip := range l.replaced {
		m.forgetPart(chip)
	}
	if l.check != nil && m.mayAdopt() {
		m.adoptRun(l.check)
	}
	if m.cfg.DryRun {
		return
	}
	if held := l.ledger.GetHeld(); len(held) > 0 {
		m.takeOver(m.nextID(), held)
	}
	if l.running != nil && m.mem.Attempt == nil && l.running.GetId() != m.state.GetLast().GetInfo().GetId() {
		m.inheritReset(l.running)
	}
}

func (m *Machine) inheritSpends(ledger *pb.ResetLedger) {
	for _, s := range ledger.GetSpends() {
		// Of the time since another boot, only this one's can be vouched for.
		age := m.stamp.Uptime
		if ledger.GetBootId() == m.stamp.Boot {
			age = max(age-time.Duration(s.GetBootNanos()), 0)
		}
		for range min(int64(s.GetCount()), int64(max(m.cfg.Budget, m.cfg.NodeBudget))) {
			m.insertSpend(&pb.ResetterMemory_Spend{Chips: s.GetChips(), ElapsedNanos: m.in(-age), Lead: s.Lead})
		}
	}
}

// inheritReset goes on as after a restart. How far the reset had come is not known.
func (m *Machine) inheritReset(info *pb.Reset) {
	clear(m.waits)
	m.spend(info.GetChip(), members(info))
	m.mem.Attempt = &attempt{Info: proto.CloneOf(info), IdleSince: m.now.Proto(), IdleUntil: m.now.Proto()}
	m.assumeCalled(words.Save("the resetter's state was lost during this reset"))
	m.resume()
}

// customStage returns the reset's CustomReset, if the hookrunner has been asked for it.
func (m *Machine) customStage(id string) *pb.HookedReset_Stage {
	for _, r := range m.hookrunner.GetResets() {
		for _, stage := range r.GetStages() {
			if r.GetInfo().GetId() == id && stage.GetHook() == pb.Hook_HOOK_CUSTOM_RESET && stage.GetResult() != nil {
				return stage
			}
		}
	}
	return nil
}

// longestCall is how long a reset whose step is not known may rightly hold the reset lock.
func (m *Machine) longestCall() time.Duration {
	_, custom := m.hookLimits()
	return max(CallLimit, custom)
}
