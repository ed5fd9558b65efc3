package hub

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/npuguard/npuguard/internal/bus"
	"github.com/npuguard/npuguard/internal/role"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// maxValid bounds how long a node may ask to be believed without being heard.
const maxValid = 5 * time.Minute

// Standing says how far a node's snapshots at the hub can be trusted.
type Standing int

// The standings. Only Current means that the snapshots are fresh.
const (
	Silent  Standing = iota // not heard from in time, or stopped
	Behind                  // heard from, and some of its snapshots have yet to arrive
	Current                 // heard from, and the hub has every snapshot that it had then
)

func (s Standing) String() string { return [...]string{"silent", "behind", "current"}[s] }

// Node is what the hub knows of one node. Its map and messages must not be changed.
type Node struct {
	Name      string
	Snapshots map[role.Role]*pb.Snapshot
	Presence  *pb.Presence // nil if it has never sent one
	Heard     time.Time    // when the hub stored Presence, by the hub's clock
	Standing  Standing
}

// Service returns how a service was when the node was last heard from, or nil.
func (n Node) Service(r role.Role) *pb.Presence_Service {
	for _, s := range n.Presence.GetServices() {
		if s.GetSource() == string(r) {
			return s
		}
	}
	return nil
}

// Delegated reports whether the node leaves its ConfigMap to the cluster's cmwriter. A cmwriter
// on the node has the right of way, whatever its bus was told.
func (n Node) Delegated() bool {
	return n.Service(role.Bus).GetStatus().GetClusterWriter() && !n.Service(role.Cmwriter).GetRunning() &&
		n.Snapshots[role.Resetter].GetResetter().GetMode() != pb.ResetMode_RESET_MODE_DRY_RUN
}

// Answers returns the readiness of the services that were running. A frozen one's is nil.
func (n Node) Answers() map[role.Role]*pb.StatusResponse {
	answers := map[role.Role]*pb.StatusResponse{}
	for _, s := range n.Presence.GetServices() {
		if s.GetRunning() {
			answers[role.Role(s.GetSource())] = s.GetStatus()
		}
	}
	return answers
}

// fleet folds the state stream into nodes.
type fleet struct {
	roles  []role.Role
	nodes  map[string]Node
	tables tables
	now    time.Time // the newest reading of the hub's clock
	trim   func(*pb.Snapshot)
}

func newFleet(roles []role.Role) *fleet {
	if len(roles) == 0 {
		roles = role.Services()
	}
	return &fleet{roles: roles, nodes: map[string]Node{}, trim: func(*pb.Snapshot) {}, tables: tables{}}
}

// add returns the node that the message has changed, if any.
func (f *fleet) add(s stored) (n Node, changed bool) {
	name, kind := split(s.origin)
	n = f.nodes[name]
	if source := role.Role(strings.TrimPrefix(kind, "state.")); slices.Contains(f.roles, source) {
		snapshot, err := f.tables.snapshot(s.Msg)
		if err != nil || snapshot.GetNode() != name || snapshot.GetSource() != string(source) {
			return n, false
		}
		// A node sends all of its snapshots again after a break.
		if old := n.Snapshots[source]; old != nil && old.GetEpoch() == snapshot.GetEpoch() && old.GetRevision() == snapshot.GetRevision() {
			return n, false
		}
		f.trim(snapshot)
		snapshots := map[role.Role]*pb.Snapshot{}
		maps.Copy(snapshots, n.Snapshots)
		snapshots[source], n.Snapshots = snapshot, snapshots
	} else if kind == presenceKind {
		presence, err := decode[*pb.Presence](s.Msg)
		if err != nil || presence.GetNode() != name {
			return n, false
		}
		n.Presence, n.Heard = presence, s.at
	} else {
		return n, false
	}
	n.Name, n.Standing = name, f.judge(n)
	f.nodes[name] = n
	return n, true
}

func (f *fleet) judge(n Node) Standing {
	valid := min(time.Duration(n.Presence.GetValidMs())*time.Millisecond, maxValid)
	if n.Presence == nil || n.Presence.GetLeaving() || f.now.Sub(n.Heard) > valid {
		return Silent
	}
	for _, r := range f.roles {
		if told, have := n.Service(r), n.Snapshots[r]; told.GetEpoch() != "" && (have.GetEpoch() != told.GetEpoch() || have.GetRevision() < told.GetRevision()) {
			return Behind
		}
	}
	return Current
}

// Nodes returns every node that the hub has heard of, in order of name, with the newest
// snapshots of the given services or of all. It also returns the hub's time.
func (c *Client) Nodes(ctx context.Context, roles ...role.Role) ([]Node, time.Time, error) {
	info, err := c.info(ctx, stateStream)
	if err != nil {
		return nil, time.Time{}, err
	}
	f := newFleet(roles)
	f.now = info.TimeStamp
	if err := c.readTo(ctx, info, new(uint64), func(s stored) { f.add(s) }); err != nil {
		return nil, time.Time{}, err
	}
	maps.DeleteFunc(f.nodes, func(_ string, n Node) bool { return n.Presence.GetForgotten() })
	return slices.SortedFunc(maps.Values(f.nodes), func(a, b Node) int { return strings.Compare(a.Name, b.Name) }), f.now, nil
}

// Node is [Client.Nodes] for one node. One that the hub has never heard of is silent, and has nothing but its name.
func (c *Client) Node(ctx context.Context, name string) (Node, time.Time, error) {
	if err := CheckName(name); err != nil {
		return Node{}, time.Time{}, err
	}
	f := newFleet(nil)
	f.nodes[name] = Node{Name: name}
	var err error
	if f.now, err = c.Now(ctx); err != nil {
		return Node{}, f.now, err
	}
	for b := (batch{From: 1, Entries: pageEntries, Subject: bus.Subject(bus.StateIngest, name, ">")}); ; {
		page, err := c.read(ctx, stateStream, b)
		if err != nil || len(page) == 0 {
			return f.nodes[name], f.now, err
		}
		for _, s := range page {
			f.add(s)
			b.From = s.sequence + 1
		}
	}
}

// Forget takes a silent node off the list, until it is heard from again. Its facts stay. It needs the admin's credential.
func (c *Client) Forget(ctx context.Context, name string) error {
	if err := c.require(AdminRole); err != nil {
		return err
	}
	switch n, _, err := c.Node(ctx, name); {
	case err != nil:
		return err
	case n.Presence == nil && len(n.Snapshots) == 0:
		return fmt.Errorf("the hub has never heard of node %s", name)
	case n.Standing != Silent:
		return fmt.Errorf("node %s is still heard from: stop it, or revoke its credential", name)
	}
	_, err := NewUplink(c.nc, name).Announce(ctx, &pb.Presence{Node: name, Leaving: true, Forgotten: true})
	return err
}

// NodeUpdate is one thing that [Client.Watch] delivers: a node, or a change of CaughtUp.
type NodeUpdate struct {
	Node *Node // nil if only CaughtUp has changed
	// CaughtUp is false until every node has been delivered, and while the hub cannot be
	// reached. No node's standing means anything then.
	CaughtUp bool
	Now      time.Time // the newest reading of the hub's clock, taken about once a second
}

// Watch delivers every node, and then each again whenever one of the given services (or any) saves
// a snapshot, it is heard from, or its standing changes. A snapshot that has not changed keeps its
// pointer. The channel is closed when the context ends.
func (c *Client) Watch(ctx context.Context, roles ...role.Role) (<-chan NodeUpdate, error) {
	return c.WatchTrimmed(ctx, func(*pb.Snapshot) {}, roles...)
}

// WatchTrimmed is [Client.Watch] that lets trim cut down each snapshot's body before it is kept. Calls of trim never overlap.
func (c *Client) WatchTrimmed(ctx context.Context, trim func(*pb.Snapshot), roles ...role.Role) (<-chan NodeUpdate, error) {
	out := make(chan NodeUpdate, pageEntries)
	f, store, caughtUp := newFleet(roles), "", false
	f.trim = trim
	unsent := map[string]bool{} // changed during a catch-up, in which a node is seen only in part
	deliver := func(n Node) { send(ctx, out, NodeUpdate{Node: &n, CaughtUp: caughtUp, Now: f.now}) }
	t := &tail{client: c, stream: stateStream}
	t.begin = func(info *jetstream.StreamInfo) {
		if f.now = info.TimeStamp; storeID(info) != store {
			store, t.at = storeID(info), 0
		}
	}
	t.visit = func(s stored) {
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
			} else if standing := f.judge(n); info != nil && (unsent[name] || standing != n.Standing) {
				n.Standing = standing
				f.nodes[name] = n
				delete(unsent, name)
				deliver(n)
			}
		}
		if caughtUp != (info != nil) {
			caughtUp = info != nil
			send(ctx, out, NodeUpdate{CaughtUp: caughtUp, Now: f.now})
		}
	}
	return out, t.start(ctx, []string{"state.>", presenceKind}, func() { close(out) })
}
