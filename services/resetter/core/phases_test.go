package core

import (
	"slices"
	"testing"
	"time"

	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

func TestEveryPhaseHasOneWholeRow(t *testing.T) {
	all := phases()
	for number, name := range pb.ResetPhase_name {
		rows := slices.DeleteFunc(phases(), func(p phase) bool { return p.id != pb.ResetPhase(number) })
		if want := min(int(number), 1); len(rows) != want {
			t.Errorf("%s has %d rows, want %d", name, len(rows), want)
		}
	}
	for i, p := range all {
		if p.span == "" || p.task == "" || p.take == nil || (p.task == RunHooks) != (p.hook != pb.Hook_HOOK_UNSPECIFIED) {
			t.Errorf("%v lacks a span, a task, its judge or its hook", p.id)
		}
		if i > 0 && p.stake < all[i-1].stake {
			t.Errorf("%v has less at stake than %v", p.id, all[i-1].id)
		}
		if p.task == Reset && (p.stake != stakeChips || p.resume == nil) {
			t.Errorf("a restart in %v would call the driver again, or return its tokens", p.id)
		}
	}
}

// AddWait gives the machine a phase that waits for a time, as the next after another and with as much at stake.
func (m *Machine) AddWait(id, after pb.ResetPhase, d time.Duration) {
	i := len(m.phases) - len(m.from(after))
	m.phases = slices.Insert(m.phases, i+1, phase{
		id: id, span: "wait", stake: m.phases[i].stake, task: AwaitLock, limit: func(*Machine) time.Duration { return d },
		take: func(m *Machine, ans *Answer) {
			if !m.askAgain(ans) {
				m.goOn()
			}
		},
	})
}
