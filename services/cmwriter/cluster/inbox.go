package cluster

import (
	"google.golang.org/protobuf/proto"

	"github.com/npuguard/npuguard/internal/bus"
	"github.com/npuguard/npuguard/internal/model/fact"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
	"github.com/npuguard/npuguard/services/cmwriter/core"
)

const (
	// maxInbox bounds the facts that wait for one node's loop, and maxWaiting the bytes of all
	// that wait. Faults, which come in storms, may take half of each.
	maxInbox   = 1024
	maxWaiting = 64 << 20
	// readAhead is how many bytes may wait before the journal is left unread, for the loops to catch up.
	readAhead = maxWaiting / 4
	// maxUnclaimed is where faults stop being kept for nodes that have no loop. Those may never get one, and must leave room for the others.
	maxUnclaimed = readAhead * 3 / 2
)

// weight is about how many bytes a decoded fact takes.
func weight(e bus.Entry) int64 { return 512 + 4*int64(proto.Size(e.GetFact())) }

// congested reports whether the next facts had better stay at the hub: the loops are behind,
// or have yet to begin. The facts of loops that cannot run stop nobody's.
func (c *cluster) congested() bool {
	return c.waiting.Load() > readAhead && (!c.caughtUp.Load() || c.crew.behind(later))
}

// deliver keeps a fact for the loop, if the loop has a use for it.
func (m *member) deliver(e bus.Entry) {
	_, endsOrder := core.EndsOrder(e.GetFact())
	if kind := fact.KindOf(e.GetFact()); !kind.Event && !kind.Order() && !endsOrder {
		return
	}
	room, bytes := maxInbox, int64(maxWaiting)
	switch body := e.GetFact().GetBody().(type) {
	case *pb.Fact_Faults:
		if room, bytes = room/2, bytes/2; len(body.Faults.GetEvents()) == 0 {
			return
		}
		if m.loop == nil {
			bytes = maxUnclaimed
		}
	case *pb.Fact_Policy:
		body.Policy = &pb.Policy{Problems: body.Policy.GetProblems()}
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	switch {
	case m.unwanted():
	case len(m.inbox) < room && m.cluster.waiting.Load() < bytes:
		w := weight(e)
		m.inbox, m.weight = append(m.inbox, e), m.weight+w
		if m.cluster.waiting.Add(w); m.loop != nil {
			m.wake(later)
		}
	case !m.overflowed:
		m.overflowed = true
		m.log.Warn("the node's facts come faster than they are read, so some get no Event")
	}
}

// takeInbox empties it. The lock must be held.
func (m *member) takeInbox() (entries []bus.Entry) {
	m.cluster.waiting.Add(-m.weight)
	entries, m.inbox, m.weight, m.overflowed = m.inbox, nil, 0, false
	return entries
}
