package core

import (
	"time"

	"github.com/npuguard/npuguard/internal/model/words"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// Under a fleet's limit a reset needs a slot from the hub. The hub keeps it for a lease that
// covers the slowest reset, and frees it then whether or not it has heard from the node.
// So the node does nothing that takes a chip down unless the rest of the lease covers it.

const (
	// slotPoll is how often the hub is asked again.
	slotPoll = 5 * time.Second
	// slotSlack is for the guards and the saves, which have no limit on this clock, and for a restart.
	slotSlack = 5 * time.Minute
	// slotRenewal is the age at which a lease that no attempt has used is asked for again.
	slotRenewal = time.Minute

	slotRanOut = string(words.Msg("the node's slot under the fleet's limit may have run out"))
)

// slot is what is known of the node's slot between two attempts.
type slot struct {
	ends    *int64           // of a lease that no attempt has used yet
	askAt   time.Duration    // when the hub may next be asked
	refusal *pb.ResetBlocked // why the last request got none
	calm    bool             // whether the reset lock has been seen free since the last attempt
}

// tendSlot asks for a slot or gives it back, and reports whether an attempt may begin.
// It is called only while there is no attempt and no task.
func (m *Machine) tendSlot(wanted bool) bool {
	if !m.cfg.Fleet || m.cfg.DryRun {
		m.mem.SlotAsked = false
		return wanted
	}
	// A slot that is kept while a group empties is renewed, so that its lease still covers the reset.
	if wanted && m.slot.ends != nil && !m.reached(time.Duration(*m.slot.ends)-m.lease()+slotRenewal) {
		return true
	}
	if m.slot.ends = nil; len(m.waits)+len(m.orders) == 0 {
		m.slot.refusal = nil
	}
	switch {
	case !wanted && !m.mem.SlotAsked, !m.reached(m.slot.askAt):
	case wanted:
		m.takeSlot()
	case !m.stuck() && m.lifting() && m.holdsErr == lockHeld().GetDetail():
		// A plugin's call has outlived an aborted reset.
	case m.stuck():
		// The reset call is running still.
		m.ask(Task{Kind: Slot, Lease: m.lease()}, func(*Answer) { m.slot.askAt = m.now.Elapsed + time.Minute })
	case !m.slot.calm:
		// A plugin's reset call may outlive an attempt that a restart broke off.
		m.ask(Task{Kind: AwaitLock}, func(a *Answer) {
			if m.slot.calm = !a.LockHeld; a.LockHeld {
				m.slot.askAt = m.now.Elapsed + slotPoll
			}
		})
	default:
		m.ask(Task{Kind: Slot}, func(a *Answer) {
			if m.mem.SlotAsked = a.Err != ""; m.mem.SlotAsked {
				m.slot.askAt = m.now.Elapsed + slotPoll
			}
		})
	}
	return false
}

func (m *Machine) takeSlot() {
	// Saved before the request, so that a slot whose answer is lost is given back too.
	m.mem.SlotAsked = true
	// Counted from before the request, so it ends no later than the hub's.
	ends := m.in(m.lease())
	m.ask(Task{Kind: Slot, Lease: m.lease()}, func(a *Answer) {
		m.noteSlot(a)
		m.slot = slot{askAt: m.now.Elapsed + slotPoll}
		switch {
		case a.Granted:
			m.slot = slot{ends: &ends}
		case a.Err != "":
			m.slot.refusal = block(pb.BlockCause_BLOCK_CAUSE_HUB_UNREACHABLE, "cannot ask the hub how many nodes are resetting: %v", a.Err)
		default:
			m.slot.refusal = block(pb.BlockCause_BLOCK_CAUSE_FLEET_LIMIT, "as many nodes are resetting as the fleet allows")
		}
	})
}

// recovery is how long chips may stay down after the call or the plugins that took them down have had their time.
func (m *Machine) recovery() time.Duration { return 2*lockLimit + m.bootTimeout() + settleTime }

func (m *Machine) lease() time.Duration {
	pre, custom := m.hookLimits()
	return pre + CallLimit + custom + 2*m.recovery() + slotSlack
}

// slotCovers reports whether the attempt may begin something that takes chips down and lasts up to d.
func (m *Machine) slotCovers(d time.Duration) bool {
	ends := m.mem.Attempt.SlotEndsNanos
	return ends == nil || m.in(d+m.recovery()) <= *ends
}
