package core

import (
	"slices"
	"time"

	"github.com/npuguard/npuguard/internal/narrate"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// The budget is a log of spends, not a bucket: each token returns one window after its
// own reset, so the limit holds for every span of that length and not only for aligned ones.

// tokens is the allowance of one chip, or of the node.
type tokens struct {
	limit, left int
	next        time.Duration // when left next grows, if it is below limit
}

func (m *Machine) count(limit int, covers func(*pb.ResetterMemory_Spend) bool) tokens {
	var returns []time.Duration
	for _, s := range m.mem.Spends {
		if covers(s) {
			returns = append(returns, m.returnOf(s))
		}
	}
	t := tokens{limit: limit, left: max(limit-len(returns), 0)}
	if len(returns) > 0 {
		// More than the limit are out if it has been lowered since.
		t.next = returns[max(len(returns)-limit, 0)]
	}
	return t
}

func (m *Machine) returnOf(s *pb.ResetterMemory_Spend) time.Duration {
	return time.Duration(s.GetElapsedNanos()) + m.cfg.Window
}

func (m *Machine) chipTokens(chip uint32) tokens {
	return m.count(m.cfg.Budget, func(s *pb.ResetterMemory_Spend) bool {
		return len(s.GetChips()) == 0 || slices.Contains(s.GetChips(), chip)
	})
}

func (m *Machine) nodeTokens() tokens {
	return m.count(m.cfg.NodeBudget, func(*pb.ResetterMemory_Spend) bool { return true })
}

// scarcest returns the allowance that holds a group back most, and whose it is.
func (m *Machine) scarcest(group []uint32) (least tokens, owner string) {
	consider := func(t tokens, name string) {
		if owner == "" || t.left < least.left || t.left == least.left && t.next > least.next {
			least, owner = t, name
		}
	}
	for _, chip := range group {
		consider(m.chipTokens(chip), m.name(chip))
	}
	if m.cfg.NodeBudget > 0 {
		consider(m.nodeTokens(), "the node")
	}
	return least, owner
}

// overBudget returns the lack of a token as a cause, or nil.
func (m *Machine) overBudget(group []uint32) *pb.ResetBlocked {
	t, owner := m.scarcest(group)
	if t.left > 0 {
		return nil
	}
	b := block(pb.BlockCause_BLOCK_CAUSE_BUDGET, "%s has used its budget of %d in %s", owner, t.limit, narrate.Duration(m.cfg.Window))
	b.UntilMs = m.millis(t.next)
	return b
}

func (m *Machine) spend(group []uint32) {
	m.mem.Spends = append(m.mem.Spends, &pb.ResetterMemory_Spend{Chips: group, ElapsedNanos: int64(m.now.Elapsed), DryRun: m.cfg.DryRun})
}

// dateSpend moves the running reset's spend to now. Tokens are spent before the hooks,
// so counting from then would let the next call come less than a window after this one.
func (m *Machine) dateSpend() { m.mem.Spends[len(m.mem.Spends)-1].ElapsedNanos = int64(m.now.Elapsed) }

func (m *Machine) refund() { m.mem.Spends = m.mem.Spends[:len(m.mem.Spends)-1] }

// Forfeit counts every token as spent at the next decision. It is for a state that
// was damaged, and so may have forgotten resets.
func (m *Machine) Forfeit() { m.forfeit = true }

func (m *Machine) returnTokens() {
	if m.forfeit {
		// Ahead of the last, which is the running reset's.
		at := len(m.mem.Spends)
		if m.started() {
			at--
		}
		for range max(m.cfg.Budget, m.cfg.NodeBudget) {
			m.mem.Spends = slices.Insert(m.mem.Spends, at, &pb.ResetterMemory_Spend{ElapsedNanos: int64(m.now.Elapsed)})
		}
		m.forfeit = false
	}
	var running *pb.ResetterMemory_Spend
	if m.started() {
		running = m.mem.Spends[len(m.mem.Spends)-1]
	}
	m.mem.Spends = slices.DeleteFunc(m.mem.Spends, func(s *pb.ResetterMemory_Spend) bool {
		return s != running && (s.GetDryRun() && !m.cfg.DryRun || m.now.Elapsed >= m.returnOf(s))
	})
}

// budget describes the tokens, and arranges for a decision when that description will change.
func (m *Machine) budget() *pb.ResetBudget {
	for _, s := range m.mem.Spends {
		m.reached(m.returnOf(s))
	}
	describe := func(t tokens) *pb.ResetBudget_Tokens {
		out := &pb.ResetBudget_Tokens{Limit: uint32(t.limit), Left: uint32(t.left)}
		if t.left < t.limit {
			out.NextMs = m.millis(t.next)
		}
		return out
	}
	b := &pb.ResetBudget{WindowSeconds: uint32(m.cfg.Window / time.Second), Chips: map[uint32]*pb.ResetBudget_Tokens{}}
	if m.cfg.NodeBudget > 0 {
		b.Node = describe(m.nodeTokens())
	}
	for _, h := range m.upgrader.GetHealth().GetChips() {
		b.Chips[h.GetChip().GetId()] = describe(m.chipTokens(h.GetChip().GetId()))
	}
	return b
}
