package core

import (
	"cmp"
	"slices"
	"time"

	"github.com/npuguard/npuguard/internal/model/pick"
	"github.com/npuguard/npuguard/internal/model/words"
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
	returns := pick.Each(pick.All(m.mem.Spends, covers), m.returnOf)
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
		consider(m.nodeTokens(), words.Save("the node"))
	}
	return least, owner
}

// overBudget returns the lack of a token as a cause, or nil. Of members that are equally short, it names the chip itself.
func (m *Machine) overBudget(chip uint32, group []uint32) *pb.ResetBlocked {
	t, owner := m.scarcest(append([]uint32{chip}, group...))
	if t.left > 0 {
		return nil
	}
	b := block(pb.BlockCause_BLOCK_CAUSE_BUDGET, "%v has used its budget of %d in %v", owner, t.limit, words.Duration(m.cfg.Window))
	b.UntilMs = m.millis(t.next)
	return b
}

// spentAll reports whether the resets that were made for this chip use up a budget by themselves.
func (m *Machine) spentAll(chip uint32) bool {
	limit := min(m.cfg.Budget, cmp.Or(m.cfg.NodeBudget, m.cfg.Budget))
	return m.count(limit, func(s *pb.ResetterMemory_Spend) bool { return s.Lead != nil && s.GetLead() == chip }).left == 0
}

func (m *Machine) spend(lead uint32, group []uint32) {
	m.mem.Spends = append(m.mem.Spends, &pb.ResetterMemory_Spend{Chips: group, ElapsedNanos: int64(m.now.Elapsed), DryRun: m.cfg.DryRun, Lead: &lead})
}

// settledSpends leaves out the last spend if it is the running reset's.
func (m *Machine) settledSpends() []*pb.ResetterMemory_Spend {
	if m.started() {
		return m.mem.Spends[:len(m.mem.Spends)-1]
	}
	return m.mem.Spends
}

// insertSpend adds a spend of the past in its place.
func (m *Machine) insertSpend(s *pb.ResetterMemory_Spend) {
	at, _ := slices.BinarySearchFunc(m.settledSpends(), s.GetElapsedNanos(), func(e *pb.ResetterMemory_Spend, nanos int64) int {
		return cmp.Compare(e.GetElapsedNanos(), nanos)
	})
	m.mem.Spends = slices.Insert(m.mem.Spends, at, s)
}

// dateSpend moves the running reset's spend to now. Tokens are spent before the hooks,
// so counting from then would let the next call come less than a window after this one.
func (m *Machine) dateSpend() { m.mem.Spends[len(m.mem.Spends)-1].ElapsedNanos = int64(m.now.Elapsed) }

func (m *Machine) refund() { m.mem.Spends = m.mem.Spends[:len(m.mem.Spends)-1] }

// Damaged says that saved state was lost, so that resets may have been forgotten. Every token counts
// as spent at the next decision, and a reset that the journal shows under way is taken over.
func (m *Machine) Damaged() { m.forfeit, m.mem.Inheriting = true, true }

func (m *Machine) returnTokens() {
	if m.forfeit {
		for range max(m.cfg.Budget, m.cfg.NodeBudget) {
			m.insertSpend(&pb.ResetterMemory_Spend{ElapsedNanos: int64(m.now.Elapsed)})
		}
		m.forfeitReboots()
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
