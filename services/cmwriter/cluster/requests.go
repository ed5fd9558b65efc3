package cluster

import (
	"context"
	"time"

	"github.com/npuguard/npuguard/internal/hub"
	"github.com/npuguard/npuguard/internal/model/role"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
	"github.com/npuguard/npuguard/services/cmwriter"
	"github.com/npuguard/npuguard/services/cmwriter/core"
)

// placeKept is how long, in real time, a node's turn counts as a write in flight before there is one. It
// outlasts the question and the save. After it, a node that does not answer or needs no write holds up no other.
const placeKept = 250 * time.Millisecond

// begin has a request made when its turn comes. Only a round may call it.
func (l *loop) begin(r core.Request) {
	c := l.member.cluster
	inTurn := func(done func()) {
		defer done()
		l.call(r, later)
	}
	switch r.Kind {
	case core.AskNode:
		l.question = &r
	case core.WriteConfigMap: // it has had its turn already: see [loop.putQuestion]
		done := c.turns.occupy()
		if kept := l.keptPlace.Swap(nil); kept != nil {
			(*kept)()
		}
		c.tasks.start(func() {
			defer done()
			l.call(r, soon)
		})
	case core.SendEvent, core.PatchNode:
		c.turns.ask(l.ctx, laneExtras, inTurn)
	case core.AwaitTurn:
		c.turns.ask(l.ctx, laneDigests, inTurn)
	case core.AskClocks, core.SendCommand:
		c.tasks.start(func() { l.call(r, soon) })
	case core.Pause:
		after(l.ctx, r.Pause, func() { l.reply(r, core.Answer{}, later) })
	}
}

// putQuestion waits for the node's turn before it asks, so that what is written is as new as the turn. A silent node takes no turn.
func (l *loop) putQuestion(routine bool) {
	turns := l.member.cluster.turns
	if r := l.question; r != nil && l.member.heard() {
		l.question, l.ticket = nil, turns.ask(l.ctx, map[bool]lane{false: laneNews, true: laneRoutine}[routine], func(done func()) {
			l.keptPlace.Store(&done)
			time.AfterFunc(placeKept, done)
			l.call(*r, soon)
		})
	} else if l.ticket != nil && !routine {
		turns.promote(l.ticket)
	}
}

// call lets only the leader change anything.
func (l *loop) call(r core.Request, h haste) {
	m, c := l.member, l.member.cluster
	answer := core.Answer{Err: errNoLonger}
	if r.Kind == core.AskNode || r.Kind == core.AskClocks || c.election.Leading() {
		answer = cmwriter.Ports{Kube: c.kube, Confirm: m.confirm, Probe: m.probe, Send: m.send}.Call(l.ctx, c.opts.Clock, m.name, r)
	}
	l.reply(r, answer, h)
}

func (l *loop) reply(r core.Request, answer core.Answer, h haste) {
	m := l.member
	m.mu.Lock()
	l.replies = append(l.replies, cmwriter.Reply{Request: r, Answer: answer, At: m.cluster.opts.Clock.Now()})
	m.mu.Unlock()
	m.wake(h)
}

func (m *member) confirm(ctx context.Context) (*pb.Presence, error) {
	presence, err := m.cluster.hub.Probe(ctx, m.name)
	switch n := (hub.Node{Presence: presence}); {
	case err != nil:
		return nil, err
	case !n.Delegated():
		return nil, errNotOurs
	case n.Service(role.Upgrader).GetStatus() == nil:
		return nil, cmwriter.ErrNoUpgrader
	}
	return presence, nil
}
