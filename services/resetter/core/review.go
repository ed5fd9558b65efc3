package core

import (
	"cmp"
	"maps"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/npuguard/npuguard/internal/model/stamp"
	"github.com/npuguard/npuguard/internal/model/words"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// wait is a chip that will be reset once its group has been idle for long enough.
type wait struct {
	course
	group []uint32

	idle      bool             // whether every look since the moment below found the group idle
	since     stamp.Moment     // when the wait began
	processes *pb.ResetBlocked // what the last look found instead
	// refusal is why the last attempt did not start. It stays the cause during the next
	// wait, or a refusal that lasts would be announced, and withdrawn, once a minute.
	refusal *pb.ResetBlocked
}

// review judges every chip, and begins an attempt: for a person's order, or else on the chip whose turn it is.
func (m *Machine) review() {
	if !m.HasHealth() {
		clear(m.waits)
		return
	}
	m.dropGone()

	var ready []*pb.ChipHealth
	for _, h := range m.upgrader.GetHealth().GetChips() {
		if m.judge(h) {
			ready = append(ready, h)
		}
	}
	var first *pb.ChipHealth
	for _, h := range ready {
		chip := h.GetChip().GetId()
		if m.slot.refusal != nil {
			m.setBlocked(chip, m.slot.refusal)
		}
		if !m.yields(chip) && (first == nil || m.before(m.waits[chip], m.waits[first.GetChip().GetId()])) {
			first = h
		}
	}
	switch o := m.readyOrder(); {
	case m.mem.Attempt != nil || m.asked != nil || !m.tendSlot(o != nil || first != nil || m.drainsWantSlot()):
	case o != nil:
		m.beginOrder(o)
	case first != nil:
		w := m.waits[first.GetChip().GetId()]
		m.begin(first, w.ailment, w.since)
	}
}

// dropGone drops what is kept of chips that have been forgotten, or were another product's.
func (m *Machine) dropGone() {
	gone := func(chip uint32) bool { return m.health(chip) == nil }
	maps.DeleteFunc(m.waits, func(chip uint32, _ *wait) bool { return gone(chip) })
	for _, b := range slices.Clone(m.state.Blocked) {
		if gone(b.GetChip()) {
			m.setBlocked(b.GetChip(), nil)
		}
	}
	m.dropMarks(func(r *pb.RepairMark) bool { return gone(r.GetChip()) })
	maps.DeleteFunc(m.mem.Uncured, func(chip, _ uint32) bool { return gone(chip) })
	maps.DeleteFunc(m.mem.Checks.Tried, func(chip uint32, _ string) bool { return gone(chip) })
	maps.DeleteFunc(m.mem.Checks.Resets, func(chip uint32, _ string) bool { return gone(chip) })
	maps.DeleteFunc(m.mem.Traced, func(chip uint32, _ string) bool { return gone(chip) })
	maps.DeleteFunc(m.mem.Rehearsed, func(chip uint32, _ string) bool { return gone(chip) })
	maps.DeleteFunc(m.mem.Concerned, func(chip uint32, _ uint64) bool { return gone(chip) && !m.behind(chip) })
}

// judge updates one chip's wait, cause and mark, and reports whether it may be reset now.
func (m *Machine) judge(h *pb.ChipHealth) (ready bool) {
	chip := h.GetChip().GetId()
	switch {
	case m.started() && slices.Contains(members(m.mem.Attempt.GetInfo()), chip):
		// A reset makes its chips look dropped, so nothing is concluded from them until it is over.
		return false
	case m.waits[chip] == nil && m.behind(chip):
		m.markHeld(h)
		return false
	case m.inLull(h):
		return false
	}
	if !ill(h) {
		delete(m.mem.Uncured, chip)
	}
	held := m.markHeld(h)
	if !faulty(h) {
		delete(m.waits, chip)
		delete(m.mem.Rehearsed, chip)
		m.setBlocked(chip, nil)
		if !held {
			m.markSound(h)
		}
		return false
	}
	if !held {
		m.markFaulty(h)
	}

	group := h.GetChip().GetResetGroup()
	if b := cmp.Or(m.ineligible(h), m.rehearsed(h), m.occupied(group)); b != nil {
		delete(m.waits, chip)
		m.setBlocked(chip, b)
		return false
	}
	w := m.waits[chip]
	if w == nil || !slices.Equal(w.group, group) {
		w = &wait{group: group}
		m.waits[chip] = w
	}
	m.noteAiling(h, w)
	return m.judgeWait(h, w)
}

func (m *Machine) judgeWait(h *pb.ChipHealth, w *wait) (ready bool) {
	chip := h.GetChip().GetId()
	if !w.idle {
		if b := cmp.Or(w.processes, w.refusal); b != nil {
			m.setBlocked(chip, b)
		}
		return false
	}
	due := w.since.Elapsed + m.cfg.IdleWait
	if b := m.deferred(w.group, due); b != nil {
		m.setBlocked(chip, b)
		return false
	}
	if !m.reached(due) {
		b := block(pb.BlockCause_BLOCK_CAUSE_IDLE_WAIT, "the group must stay idle for %v", words.Duration(m.cfg.IdleWait))
		if w.refusal != nil {
			b = proto.CloneOf(w.refusal)
		}
		b.UntilMs = m.millis(due)
		m.setBlocked(chip, b)
		return false
	}
	if b := m.overBudget(chip, w.group); b != nil {
		m.setBlocked(chip, b)
		if !m.behind(chip) {
			m.markSpent(h, b)
		}
		return false
	}
	if b := m.promisedAway(w.group); b != nil {
		m.setBlocked(chip, b)
		return false
	}
	// These pass within moments if all is well, so they are announced only if they last.
	var delay *pb.ResetBlocked
	switch {
	case m.behind(w.group...):
		delay = staleHealth()
	case m.lifting():
		delay = m.unlifted()
	default:
		return w.retryAt == 0 || m.reached(w.retryAt)
	}
	if m.reached(due+lagLimit) && m.slot.refusal == nil && m.blocked(chip).GetCause() != pb.BlockCause_BLOCK_CAUSE_BUDGET {
		m.setBlocked(chip, delay)
	}
	return false
}

// pollProcesses asks the driver who uses the groups that are waited for.
func (m *Machine) pollProcesses() {
	if len(m.waits) == 0 || m.asked != nil {
		return
	}
	var chips []uint32
	unseen := false
	for _, w := range m.waits {
		chips = append(chips, w.group...)
		unseen = unseen || !w.idle && w.processes == nil
	}
	if !unseen && !m.reached(m.pollAt) {
		return
	}
	slices.Sort(chips)
	asked := maps.Clone(m.waits)
	m.ask(Task{Kind: ListProcesses, Chips: slices.Compact(chips)}, func(a *Answer) {
		m.pollAt = m.now.Elapsed + Poll
		for _, w := range asked {
			if w.processes = heldByProcesses(a, w.group); w.processes != nil {
				w.idle, w.refusal = false, nil
			} else if !w.idle {
				w.idle, w.since = true, m.now
			}
		}
	})
}

// rehearse stands in for a reset in a dry run. As nothing cures the fault, each is rehearsed only once.
func (m *Machine) rehearse(h *pb.ChipHealth) {
	group := h.GetChip().GetResetGroup()
	m.spend(h.GetChip().GetId(), group)
	for _, chip := range group {
		if keys := ailmentOf(m.health(chip)).keys; len(keys) > 0 && m.waits[chip] != nil {
			m.mem.Rehearsed[chip] = keys[0]
		}
	}
}

func (m *Machine) rehearsed(h *pb.ChipHealth) *pb.ResetBlocked {
	if !slices.Contains(ailmentOf(h).keys, m.mem.Rehearsed[h.GetChip().GetId()]) {
		return nil
	}
	return block(pb.BlockCause_BLOCK_CAUSE_DRY_RUN, "chips %v would have been reset, but this is a dry run", h.GetChip().GetResetGroup())
}
