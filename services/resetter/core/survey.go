package core

import (
	"cmp"
	"slices"
	"time"

	"github.com/npuguard/npuguard/internal/model/pick"
	"github.com/npuguard/npuguard/internal/model/words"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// This file finds out whether a group's reset could start once its pods were gone.

const (
	// How often the driver is asked about a group: while its hold is in doubt, while it is or would be held, and otherwise.
	surveyInDoubt = 5 * time.Second
	surveyHeld    = 30 * time.Second
	surveyAtRest  = 10 * time.Minute
	// probeLease is the shortest life of a slot. A node can tell that one is free only by taking it.
	probeLease = time.Second
	probeEvery = time.Minute
)

// survey is what the driver last said of a drain's group.
type survey struct {
	done    bool
	at      time.Duration
	trouble string           // why the reset would not start
	strays  *pb.ResetBlocked // the processes on members that no pod held
	tenants []process        // those that were seen while a pod held their chip
	verdict uint64           // the upgrader's position when it was last seen to move
	stalled spell
}

type process struct {
	chip uint32
	pid  int32
}

// foreign reports whether a process was never seen under a pod.
func (s *survey) foreign(h *pb.Holder) bool {
	return !slices.Contains(s.tenants, process{h.GetChip(), h.GetPid()})
}

// probe is what the hub last said to a request for a slot.
type probe struct {
	done, granted bool
	at            time.Duration
}

func (m *Machine) pods(group []uint32) []*pb.Holder {
	return pick.All(m.allocator.GetUsage().GetHolders(), func(h *pb.Holder) bool { return m.cfg.Fence && slices.Contains(group, h.GetChip()) })
}

func (m *Machine) free(d *drain) bool { return len(m.pods(d.GetGroup())) == 0 && m.strays(d) == nil }

// strays returns the processes that no eviction would remove. An idle wait has the newer look.
func (m *Machine) strays(d *drain) *pb.ResetBlocked {
	w := m.waits[d.GetChip()]
	switch {
	case w == nil || !w.idle && w.processes == nil:
		return d.survey.strays
	case w.processes.GetCause() == pb.BlockCause_BLOCK_CAUSE_IN_USE:
		return w.processes
	}
	return nil
}

// uncertain says why it cannot be told that the reset waits only for the group, or is empty.
func (m *Machine) uncertain(d *drain) string {
	s, group := &d.survey, d.GetGroup()
	stalled := m.lasted(&s.stalled, m.behind(group...) && s.verdict == m.verdictAt.GetSequence(), lagLimit)
	if s.verdict != m.verdictAt.GetSequence() {
		s.verdict = m.verdictAt.GetSequence()
		m.lasted(&s.stalled, m.behind(group...), lagLimit)
	}
	switch w := m.waits[d.GetChip()]; {
	case d.need == nil || stalled:
		return words.Save("the upgrader has not judged the newest journal entries about the group")
	case m.cfg.Fence && m.allocator == nil:
		return words.Save("the allocator has not reported")
	case m.cfg.Fence && m.allocator.GetUsage().GetUnknown() != "":
		return unknownUsage(m.allocator.GetUsage().GetUnknown()).GetDetail()
	case m.lifting() && m.holdsErr != "":
		return words.Save("the chips are still locked for the last reset: %v", m.holdsErr)
	case !s.done:
		return words.Save("the driver has not answered")
	case w != nil && w.refusal != nil:
		return w.refusal.GetDetail()
	}
	return cmp.Or(m.unreadable(group).GetDetail(), s.trouble)
}

// slotDoubt says why a group that would be held cannot count on one of the fleet's slots, or is empty.
func (m *Machine) slotDoubt(d *drain) string {
	holds := m.mem.Attempt != nil || m.slot.ends != nil
	if !m.cfg.Fleet || !m.wouldHold(d) || holds || m.probe.granted && !m.reached(m.probe.at+probeEvery+slotPoll) {
		return ""
	}
	return words.Save("the node cannot get one of the fleet's reset slots")
}

// tendDrains hands out the next task that a drain needs.
func (m *Machine) tendDrains() {
	for _, d := range m.drains {
		if m.asked != nil {
			return
		}
		if d.need == nil || len(d.need.chips) == 0 || m.inReset(d.GetGroup()) || !d.need.overBudget && !m.affords(d.GetGroup(), nil) {
			d.survey.done = d.survey.done && d.runs()
			continue
		}
		every := surveyAtRest
		if d.held() && d.doubted.on {
			every = surveyInDoubt
		} else if m.wouldHold(d) || !m.cfg.Fence {
			every = surveyHeld
		}
		switch due := m.mayEvict(d); {
		case due && d.survey.at == m.now.Elapsed:
			m.evict(d)
		case due || !d.survey.done || m.reached(d.survey.at+every):
			m.takeSurvey(d)
		case m.cfg.Fleet && m.wouldHold(d):
			m.probeSlot(d)
		}
	}
}

func (m *Machine) takeSurvey(d *drain) {
	n := d.need
	m.ask(Task{Kind: Survey, Chips: n.group}, func(a *Answer) {
		s := &d.survey
		s.done, s.at, s.trouble, s.strays = true, m.now.Elapsed, "", nil
		podless := pick.All(n.group, func(chip uint32) bool { return len(m.pods([]uint32{chip})) == 0 })
		if b := heldByProcesses(a, podless); b.GetCause() == pb.BlockCause_BLOCK_CAUSE_IN_USE {
			s.strays = b
		}
		var tenants []process
		for _, chip := range n.group {
			seen := a.sight(chip)
			// A container on a chip that a pod holds is taken for the pod's, as its processes would be.
			if seen.Err != "" && !seen.Dropped && (!seen.Occupied || slices.Contains(podless, chip)) {
				s.trouble = unknownUsage(seen.Err).GetDetail()
			}
			for _, pid := range seen.PIDs {
				if p := (process{chip, pid}); !slices.Contains(podless, chip) || slices.Contains(s.tenants, p) {
					tenants = append(tenants, p)
				}
			}
		}
		s.tenants = tenants
		faulty := func(chip uint32) bool { return !a.sight(chip).Healthy && a.sight(chip).Unjudged == "" }
		if !n.ordered && !slices.ContainsFunc(n.chips, faulty) {
			s.trouble = words.Save("the driver does not say that the chip is faulty")
		}
	})
}

// probeSlot asks whether a slot can be had. It would cut short one that the node holds, so it waits for that to be given back.
func (m *Machine) probeSlot(d *drain) {
	every := probeEvery
	if d.held() && !m.probe.granted {
		every = slotPoll
	}
	if m.mem.Attempt == nil && !m.mem.SlotAsked && (!m.probe.done || m.reached(m.probe.at+every)) {
		m.ask(Task{Kind: Slot, Lease: probeLease}, m.noteSlot)
	}
}

func (m *Machine) noteSlot(a *Answer) {
	m.probe = probe{done: true, granted: a.Granted, at: m.now.Elapsed}
}
