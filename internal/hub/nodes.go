package hub

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/npuguard/npuguard/internal/bus"
	"github.com/npuguard/npuguard/internal/model/role"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// fleet folds the state stream into nodes.
type fleet struct {
	roles  []role.Role
	nodes  map[string]Node
	tables tables
	now    time.Time // the newest reading of the hub's clock
	latest time.Time // when the newest message that was added had been stored
	trim   func(*pb.Snapshot)
}

func newFleet(roles []role.Role) *fleet {
	if len(roles) == 0 {
		roles = role.Services()
	}
	return &fleet{roles: roles, nodes: map[string]Node{}, trim: func(*pb.Snapshot) {}, tables: tables{}}
}

// add returns the node that the message has changed, if any.
func (f *fleet) add(s bus.Stored) (n Node, changed bool) {
	name, kind := split(s.Origin)
	n = f.nodes[name]
	readAgain := !s.At.After(f.latest)
	if !readAgain {
		f.latest = s.At
	}
	if source := role.Role(strings.TrimPrefix(kind, "state.")); slices.Contains(f.roles, source) {
		snapshot, err := f.tables.snapshot(s.Msg)
		if err != nil || snapshot.GetNode() != name || snapshot.GetSource() != string(source) {
			return n, false
		}
		// A node sends all of its snapshots again after a break, and a hub that has lost its last writes holds
		// older ones. An older one that is newly stored does count: its node was restored from a backup.
		if old := n.Snapshots[source]; old != nil && old.GetEpoch() == snapshot.GetEpoch() &&
			(snapshot.GetRevision() == old.GetRevision() || readAgain && snapshot.GetRevision() < old.GetRevision()) {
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
		n.Presence, n.Heard = presence, s.At
	} else {
		return n, false
	}
	n.Name, n.Standing = name, n.judge(f.now, f.roles)
	f.nodes[name] = n
	return n, true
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
	if err := c.readTo(ctx, info, new(uint64), func(s bus.Stored) { f.add(s) }); err != nil {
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
	for b := (bus.Batch{From: 1, Entries: bus.PageEntries, Subject: bus.Subject(bus.StateIngest, name, ">")}); ; {
		page, err := c.read(ctx, stateStream, b)
		if err != nil || len(page) == 0 {
			return f.nodes[name], f.now, err
		}
		for _, s := range page {
			f.add(s)
			b.From = s.Sequence + 1
		}
	}
}

// A node's snapshots travel apart from its answer, so they get a moment to follow it. Real time.
const (
	catchUpTries = 20
	catchUpPause = 50 * time.Millisecond
)

// Fresh is [Client.Node] judged by the node's answer now, not by when it was last heard from.
func (c *Client) Fresh(ctx context.Context, name string) (Node, time.Time, error) {
	presence, away := c.Probe(ctx, name)
	if away != nil && !errors.Is(away, bus.ErrUnreachable) {
		return Node{}, time.Time{}, away
	}
	for try := 1; ; try++ {
		n, now, err := c.Node(ctx, name)
		if err != nil || away != nil {
			n.Standing = Silent
			return n, now, err
		}
		n.Presence, n.Heard = presence, now
		if n.Standing = n.judge(now, role.Services()); n.Standing != Behind || try == catchUpTries {
			return n, now, nil
		}
		time.Sleep(catchUpPause)
	}
}

// Forget takes a silent node off the list, until it is heard from again, and frees its reset slots.
// Its facts stay. It needs the admin's credential.
func (c *Client) Forget(ctx context.Context, name string) error {
	if err := c.require(AdminRole); err != nil {
		return err
	}
	held, err := c.Slots(ctx)
	if err != nil {
		return err
	}
	switch n, _, err := c.Node(ctx, name); {
	case err != nil:
		return err
	case n.Presence == nil && len(n.Snapshots) == 0 && len(held[name]) == 0:
		return fmt.Errorf("the hub has never heard of node %s", name)
	case n.Standing != Silent:
		return fmt.Errorf("node %s is still heard from: stop it, or revoke its credential", name)
	}
	for _, slot := range held[name] {
		if err := storeSlot(ctx, c.nc, name, slot, &pb.SlotRequest{}, nats.Header{}); err != nil {
			return fmt.Errorf("free a reset slot of node %s: %w", name, err)
		}
	}
	_, err = NewUplink(c.nc, name).Announce(ctx, &pb.Presence{Node: name, Leaving: true, Forgotten: true})
	return err
}
