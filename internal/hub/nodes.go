package hub

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/npuguard/npuguard/internal/bus"
	"github.com/npuguard/npuguard/internal/model/role"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// Nodes returns every node that the hub has heard of, in order of name, with the newest
// snapshots of the given services or of all, but not the upgrader's memory. It also returns the hub's time.
func (c *Client) Nodes(ctx context.Context, roles ...role.Role) ([]Node, time.Time, error) {
	return Survey(ctx, c, func(n Node, _ time.Time) Node { return n }, roles...)
}

// Node is [Client.Nodes] for one node, whose snapshots are whole. One that the hub has never heard of is silent, and has nothing but its name.
func (c *Client) Node(ctx context.Context, name string) (Node, time.Time, error) {
	if err := CheckName(name); err != nil {
		return Node{}, time.Time{}, err
	}
	f := newFleet(nil)
	f.nodes[name], f.whole = Node{Name: name}, true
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
