package core

import (
	"cmp"
	"slices"
	"time"

	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// A hold is a fence whose attempt is over. It stays in the saved state until the
// allocator has confirmed its lifting, so that no crash leaks it.
type hold = pb.ResetterMemory_Hold

// release turns the attempt's fence into holds: one that lifts once no reset call runs,
// and one for each member that has not booted, so that it keeps no other out of service.
func (m *Machine) release(a *attempt) {
	for _, chip := range a.GetUnbooted() {
		if !slices.Contains(m.unbooted(), chip) {
			m.mem.Holds = append(m.mem.Holds, &hold{
				Id: a.GetInfo().GetId() + "-" + decimal(chip), Chips: []uint32{chip}, UntilBooted: true, Unconfirmed: true,
			})
		}
	}
	if m.cfg.Fence || a.GetStuck() {
		m.mem.Holds = append(m.mem.Holds, &hold{
			Id: a.GetInfo().GetId(), Chips: members(a.GetInfo()), Stuck: a.GetStuck(), NotBeforeNanos: a.GetFenceOpenNanos(),
		})
	}
	m.holdsAt = 0
}

// tendHolds raises the narrow fences before it lifts the wide one, so that no chip is free in between.
func (m *Machine) tendHolds() {
	if len(m.mem.Holds) == 0 || m.asked != nil || m.mem.Attempt != nil || !m.reached(m.holdsAt) {
		return
	}
	for _, h := range m.mem.Holds {
		if h.GetUnconfirmed() && m.cfg.Fence {
			m.raise(h)
			return
		}
	}
	for _, h := range m.mem.Holds {
		if !h.GetUntilBooted() && m.reached(time.Duration(h.GetNotBeforeNanos())) {
			m.lift(h)
			return
		}
	}
	if chips := m.unbooted(); len(chips) > 0 {
		m.ask(Task{Kind: CheckBoot, Chips: chipIDs(chips)}, func(a *Answer) {
			m.holdsAt = m.now.Elapsed + holdPoll
			for _, h := range m.mem.Holds {
				if h.GetUntilBooted() && a.sight(h.GetChips()[0]).Booted {
					h.UntilBooted, m.holdsAt = false, 0
				}
			}
		})
	}
}

func (m *Machine) raise(h *hold) {
	m.ask(Task{Kind: Fence, ID: h.GetId(), Chips: chipIDs(h.GetChips())}, func(a *Answer) {
		if a.Fence == nil {
			m.holdsAt, m.holdsErr = m.now.Elapsed+holdPoll, a.Err
			return
		}
		// An earlier request, from before a restart perhaps, may still be on its way.
		h.Unconfirmed, h.NotBeforeNanos = false, m.in(FenceLife)
	})
}

func (m *Machine) lift(h *hold) {
	m.ask(Task{Kind: Lift, ID: h.GetId(), Chips: chipIDs(h.GetChips())}, func(a *Answer) {
		h.Stuck = h.GetStuck() && a.LockHeld
		m.holdsErr = a.Err
		if a.LockHeld {
			m.holdsErr = cmp.Or(a.Err, lockHeld().GetDetail())
		}
		if m.holdsErr != "" {
			m.holdsAt = m.now.Elapsed + holdPoll
			return
		}
		m.mem.Holds = slices.DeleteFunc(m.mem.Holds, func(other *hold) bool { return other == h })
	})
}

// lifting reports whether a fence waits to be lifted. No attempt begins until then, which bounds the holds.
func (m *Machine) lifting() bool {
	return slices.ContainsFunc(m.mem.Holds, func(h *hold) bool { return !h.GetUntilBooted() })
}

func (m *Machine) stuck() bool { return slices.ContainsFunc(m.mem.Holds, (*hold).GetStuck) }

func (m *Machine) held(by func(*hold) bool) (chips []uint32) {
	for _, h := range m.mem.Holds {
		if by(h) {
			chips = append(chips, h.GetChips()...)
		}
	}
	return chips
}

func (m *Machine) unbooted() []uint32 { return m.held((*hold).GetUntilBooted) }

// resetting lists the chips that are out of service on a reset's account.
func (m *Machine) resetting() []uint32 {
	chips := append(m.unbooted(), m.held((*hold).GetStuck)...)
	if m.started() {
		chips = append(chips, members(m.mem.Attempt.GetInfo())...)
	}
	slices.Sort(chips)
	return slices.Compact(chips)
}

// heldMark is the kind of the marks that holds make.
const heldMark = pb.BlockCause_BLOCK_CAUSE_OTHER_RESET

// markHeld marks a chip that a hold keeps out of service, unless another reset may yet bring it back.
func (m *Machine) markHeld(h *pb.ChipHealth) {
	chip := h.GetChip().GetId()
	switch {
	case slices.Contains(m.held((*hold).GetStuck), chip):
		m.setMark(chip, block(heldMark, "a reset call on its group will not end"))
	case !faulty(h) && slices.Contains(m.unbooted(), chip):
		// While a look at it is due, it may be about to be found booted.
		if m.holdsAt > m.now.Elapsed && !m.behind(chip) {
			m.setMark(chip, block(heldMark, "it has not booted since its group was reset"))
		}
	case m.mark(chip).GetKind() == heldMark:
		m.setMark(chip, nil)
	}
}
