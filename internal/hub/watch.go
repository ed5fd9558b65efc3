package hub

import (
	"context"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/npuguard/npuguard/internal/bus"
	"github.com/npuguard/npuguard/internal/host/wakeup"
	"github.com/npuguard/npuguard/internal/model/role"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// NodeUpdate is one thing that [Client.Watch] delivers: a node, or a change of CaughtUp.
type NodeUpdate struct {
	Node *Node // nil if only CaughtUp has changed
	// CaughtUp is false until every node has been delivered, and while the hub cannot be
	// reached. No node's standing means anything then.
	CaughtUp bool
	Now      time.Time // the newest reading of the hub's clock, taken about once a second
}

// Watch delivers every node as [Client.Nodes] has it, and then each again whenever one of the given services (or any) saves
// a snapshot, it is heard from, or its standing changes. A snapshot that has not changed keeps its
// pointer. A node that is forgotten is delivered once more, with a presence that says so. The channel is closed when the context ends.
func (c *Client) Watch(ctx context.Context, roles ...role.Role) (<-chan NodeUpdate, error) {
	return c.WatchTrimmed(ctx, func(*pb.Snapshot) {}, roles...)
}

// WatchTrimmed is [Client.Watch] that lets trim cut down each snapshot's body before it is kept. Calls of trim never overlap.
func (c *Client) WatchTrimmed(ctx context.Context, trim func(*pb.Snapshot), roles ...role.Role) (<-chan NodeUpdate, error) {
	out := make(chan NodeUpdate, bus.PageEntries)
	f, store, caughtUp := newFleet(roles), "", false
	f.trim = trim
	unsent := map[string]bool{} // changed during a catch-up, in which a node is seen only in part
	listed := map[string]bool{} // delivered, and not forgotten since
	deliver := func(n Node) {
		switch {
		case !n.Presence.GetForgotten():
			listed[n.Name] = true
		case listed[n.Name]:
			delete(listed, n.Name)
		default:
			return
		}
		wakeup.Send(ctx, out, NodeUpdate{Node: &n, CaughtUp: caughtUp, Now: f.now})
	}
	t := &tail{client: c, stream: stateStream}
	t.begin = func(info *jetstream.StreamInfo, afterBreak bool) error {
		if f.now = info.TimeStamp; storeID(info) != store || afterBreak {
			store, t.at = storeID(info), 0
		}
		return nil
	}
	t.visit = func(s bus.Stored) {
		if n, changed := f.add(s); changed && caughtUp {
			deliver(n)
		} else if changed {
			unsent[n.Name] = true
		}
	}
	t.reached = func(info *jetstream.StreamInfo) {
		for name, n := range f.nodes {
			if n.Presence.GetForgotten() {
				delete(f.nodes, name)
				delete(unsent, name)
				deliver(n)
			} else if standing := n.judge(f.now, f.roles); info != nil && (unsent[name] || standing != n.Standing) {
				n.Standing = standing
				f.nodes[name] = n
				delete(unsent, name)
				deliver(n)
			}
		}
		if caughtUp != (info != nil) {
			caughtUp = info != nil
			wakeup.Send(ctx, out, NodeUpdate{CaughtUp: caughtUp, Now: f.now})
		}
	}
	return out, t.start(ctx, []string{"state.>", presenceKind}, func() { close(out) })
}
