package core

import (
	"slices"

	"github.com/npuguard/npuguard/internal/model/pick"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// This file says which group gets a token when there are too few for all.

// tried reports whether a reset has failed to cure the group.
func (m *Machine) tried(group []uint32) bool {
	return slices.ContainsFunc(group, func(chip uint32) bool { _, failed := m.mem.Uncured[chip]; return failed })
}

// exhausted reports whether a group's resets have failed until the tokens ran out, so that another is a last hope.
func (m *Machine) exhausted(group []uint32) bool {
	return m.tried(group) && slices.ContainsFunc(group, func(chip uint32) bool {
		return find(m.state.Repairs, chip).GetKind() == pb.BlockCause_BLOCK_CAUSE_BUDGET
	})
}

// before reports whether one idle group is reset ahead of another.
func (m *Machine) before(a, b *wait) bool {
	if m.tried(a.group) != m.tried(b.group) {
		return m.tried(b.group)
	}
	return a.since.Elapsed < b.since.Elapsed
}

// rank is lowest for the drain that will take its tokens soonest.
func (m *Machine) rank(d *drain) int {
	group := d.GetGroup()
	free, hopeful := len(m.pods(group)) == 0, d.GetOrdered() || !m.exhausted(group)
	switch {
	case m.promised(d):
		return 0
	case free && (d.GetOrdered() || !m.tried(group)):
		return 1
	case free && hopeful:
		return 2
	case d.held() && hopeful:
		return 3
	case hopeful:
		return 4
	}
	return 5
}

// affords reports whether a reset will find its tokens after the resets of the groups ahead have taken theirs.
func (m *Machine) affords(group []uint32, ahead [][]uint32) bool {
	short := func(chip uint32) bool {
		return m.chipTokens(chip).left <= len(pick.All(ahead, func(other []uint32) bool { return slices.Contains(other, chip) }))
	}
	return !slices.ContainsFunc(group, short) && (m.cfg.NodeBudget == 0 || m.nodeTokens().left > len(ahead))
}

// promisedAway is the guard that keeps a group from taking another's last token. That is owed to a group whose pods
// have been evicted, and by an exhausted group also to one that waits for its first reset.
func (m *Machine) promisedAway(group []uint32) *pb.ResetBlocked {
	own := m.drainOf(group)
	if m.promised(own) {
		return nil
	}
	yields := m.exhausted(group) && (own == nil || !own.GetOrdered())
	owed := pick.All(m.drains, func(d *drain) bool { return m.promised(d) || yields && m.awaitsFirst(d) })
	if len(owed) == 0 || m.affords(group, pick.Each(owed, (*drain).GetGroup)) {
		return nil
	}
	return block(pb.BlockCause_BLOCK_CAUSE_OTHER_RESET, "the last reset of the budget is kept for %s", m.name(owed[0].GetChip()))
}

// awaitsFirst reports whether a group that has had no reset can use a token. When one has just returned, the driver has yet to be asked.
func (m *Machine) awaitsFirst(d *drain) bool {
	return d.need != nil && len(d.need.chips) > 0 && !m.tried(d.GetGroup()) && !m.doubtful(d) && !m.inReset(d.GetGroup()) &&
		(!d.GetGivenUp() || m.free(d)) && (d.runs() || !d.survey.done) && m.affords(d.GetGroup(), nil)
}
