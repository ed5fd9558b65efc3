// Package cluster is the one cmwriter of a whole fleet, or of a shard of it. It runs the loop of package cmwriter for
// each node, and gives it other ports: the hub for a bus, and watches, rate limits and goroutines that all nodes share.
package cluster

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"sync"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	coordinationv1 "k8s.io/client-go/kubernetes/typed/coordination/v1"

	"github.com/npuguard/npuguard/internal/bus"
	"github.com/npuguard/npuguard/internal/bus/shell"
	"github.com/npuguard/npuguard/internal/host/healthz"
	"github.com/npuguard/npuguard/internal/host/telemetry"
	"github.com/npuguard/npuguard/internal/host/wakeup"
	"github.com/npuguard/npuguard/internal/hub"
	"github.com/npuguard/npuguard/internal/kube"
	"github.com/npuguard/npuguard/internal/model/role"
	"github.com/npuguard/npuguard/internal/model/shard"
	"github.com/npuguard/npuguard/internal/model/words"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
	"github.com/npuguard/npuguard/services/cmwriter"
)

// markEvery is how often the place in the fleet's journal is saved. The saved place is one such
// period old, so that every node's loop has long since saved what it made of the facts before it.
const markEvery = time.Minute

// maxCause bounds, in bytes, what the health probe quotes of an error.
const maxCause = 1024

// congestedPause is how long, in real time, the journal is left unread before it is asked again whether the loops have caught up.
const congestedPause = 10 * time.Millisecond

// Run runs the one cmwriter of a shard, or a standby, until the context ends.
func Run(ctx context.Context, opts shell.Options, api *kube.Client, access hub.Access, terms shard.Terms) error {
	leases, err := coordinationv1.NewForConfig(api.Config())
	if err != nil {
		return shell.BadStart(err)
	}
	var leading atomic.Pointer[cluster]
	var dialled atomic.Bool
	if _, err := healthz.Serve(ctx, opts.HTTPListen, nil, healthz.Handler(func(context.Context) []string {
		if !dialled.Load() {
			return []string{"the hub"}
		}
		return leading.Load().waitingFor()
	})); err != nil {
		return shell.BadStart(err)
	}
	tracer, err := telemetry.Open(ctx, role.Cmwriter, "", opts.Log)
	if err != nil {
		return shell.BadStart(err)
	}
	defer tracer.Close()
	var client *hub.Client
	if bus.Retry(ctx, opts.Log, "waiting for the hub", func() (err error) {
		client, err = hub.Dial(access, opts.Log)
		return err
	}) != nil {
		return nil // it was told to stop
	}
	defer client.Close()
	client.Narrow(terms.Shard.Has)
	dialled.Store(true)

	host, _ := os.Hostname()
	election := &Election{
		Leases: leases, Shard: terms.Shard, Holder: cmp.Or(os.Getenv("POD_NAME"), host) + "_" + rand.Text()[:8], Duration: terms.Lease, Log: opts.Log,
	}
	election.Run(ctx, func(term context.Context) {
		c := &cluster{
			opts: opts, kube: api, hub: client, tracer: tracer, members: map[string]*member{},
			configMaps: watchConfigMaps(api, terms.Shard), nodes: watchNodes(api, terms.Shard), election: election, someLost: wakeup.New(),
		}
		c.crew.tasks, c.turns, c.nodes.lost = &c.tasks, newTurns(opts.Clock, &c.tasks, terms.WriteRate, terms.WriteBurst), c.noteLost
		leading.Store(c)
		defer leading.Store(nil)
		if err := c.lead(term); term.Err() == nil {
			opts.Log.Error("giving up the Lease", "cause", err)
		}
	})
	return nil
}

// cluster is one term as the leader.
type cluster struct {
	opts     shell.Options
	kube     *kube.Client
	hub      *hub.Client
	tracer   *telemetry.Tracer
	election *Election

	configMaps *watch[*corev1.ConfigMap]
	nodes      *watch[*corev1.Node]
	turns      *turns
	crew       crew
	tasks      tasks

	caughtUp atomic.Bool
	position atomic.Pointer[pb.Position] // in the fleet's journal
	resign   context.CancelCauseFunc
	waiting  atomic.Int64 // the weight of all inboxes

	lost     sync.Map // the names that the watch of the Nodes has told of, and dispatch has yet to look at
	someLost wakeup.Signal

	// These belong to the goroutine of dispatch.
	members map[string]*member
	saved   map[string]hub.Saved
}

// waitingFor gives nothing for a standby, which is nil.
func (c *cluster) waitingFor() (waits []string) {
	if c == nil {
		return nil
	}
	if !c.caughtUp.Load() {
		waits = append(waits, "the hub")
	}
	if err := c.configMaps.problem(); err != nil {
		waits = append(waits, "a read of the ConfigMaps: "+words.Clip(err.Error(), maxCause))
	}
	return waits
}

var (
	errDeposed  = errors.New("another cmwriter has saved its state at the hub")
	errCutOff   = errors.New("the hub has been out of reach for too long; a standby may do better")
	errNoLonger = errors.New("this cmwriter no longer holds the Lease")
)

func (c *cluster) lead(term context.Context) error {
	ctx, resign := context.WithCancelCause(term)
	c.resign = resign
	c.tasks.start(func() { c.configMaps.run(ctx, c.opts.Clock, c.opts.Log.With("kind", "ConfigMap")) })
	c.tasks.start(func() { c.nodes.run(ctx, c.opts.Clock, c.opts.Log.With("kind", "Node")) })
	c.tasks.start(func() { c.resignIfCutOff(ctx) })
	c.tasks.start(func() { c.turns.run(ctx) })
	resign(c.followHub(ctx))
	c.tasks.finish()
	return context.Cause(ctx)
}

// resignIfCutOff keeps a leader that reaches Kubernetes, and not the hub, from holding the Lease for ever.
// One that is only behind stays, as a standby would have to read everything from the start.
func (c *cluster) resignIfCutOff(ctx context.Context) {
	for wasCut := false; c.opts.Clock.Sleep(ctx, 2*c.election.Duration) == nil; {
		cut := !c.caughtUp.Load()
		if cut {
			_, err := c.hub.Now(ctx)
			cut = err != nil
		}
		if cut && wasCut {
			c.resign(errCutOff)
		}
		wasCut = cut
	}
}

func (c *cluster) followHub(ctx context.Context) error {
	var from *pb.Position
	markName := hub.MarkName(c.election.Shard.Index)
	if err := bus.Retry(ctx, c.opts.Log, "cannot read the saved state from the hub", func() (err error) {
		if c.saved, err = c.hub.LoadWriter(ctx); err != nil {
			return err
		}
		if from = lastMark(c.saved, markName); from == nil {
			from, err = c.hub.End(ctx)
		}
		return err
	}); err != nil {
		return err
	}
	c.position.Store(from)
	facts, err := c.hub.Follow(ctx, "", from)
	if err != nil {
		return fmt.Errorf("follow the journal: %w", err)
	}
	nodes, err := c.hub.WatchTrimmed(ctx, cmwriter.Trim, cmwriter.Watched()...)
	if err != nil {
		return fmt.Errorf("watch the nodes: %w", err)
	}
	mark := newShelf(c, markName, c.saved[markName])
	c.tasks.start(func() { c.markPosition(ctx, &mark, from) })
	c.dispatch(ctx, nodes, facts)
	return ctx.Err()
}

// lastMark returns a shard's saved place in the fleet's journal. A new shard goes on from the first one's.
func lastMark(saved map[string]hub.Saved, name string) *pb.Position {
	return cmp.Or(saved[name].Snapshot.GetPosition(), saved[hub.MarkName(0)].Snapshot.GetPosition())
}

// dispatch never waits for a member, so no node can hold up another. A backlog of facts holds up only the facts behind it.
func (c *cluster) dispatch(ctx context.Context, nodes <-chan hub.NodeUpdate, facts <-chan bus.Update) {
	for {
		unread, relieved := facts, (<-chan time.Time)(nil)
		if c.congested() {
			unread, relieved = nil, time.After(congestedPause)
		}
		select {
		case <-ctx.Done():
			return
		case <-relieved:
		case u := <-nodes:
			if c.caughtUp.Store(u.CaughtUp); u.Node != nil {
				c.member(ctx, u.Node.Name).update(ctx, *u.Node)
			}
		case <-c.someLost:
			c.retireLost()
		case u := <-unread:
			switch u := u.(type) {
			case bus.Jump:
				if c.position.Store(&pb.Position{StoreId: u.StoreID, Sequence: u.Sequence}); u.Lost {
					c.opts.Log.Warn("part of the fleet's journal is gone unread, and with it some Events")
				}
			case bus.Entry:
				c.member(ctx, u.GetFact().GetNode()).deliver(u)
				c.position.Store(&pb.Position{StoreId: c.position.Load().GetStoreId(), Sequence: u.GetSequence()})
			}
		}
	}
}

func (c *cluster) noteLost(node string) {
	c.lost.Store(node, true)
	c.someLost.Raise()
}

// retireLost looks at every member only after a list.
func (c *cluster) retireLost() {
	look := func(m *member) {
		if m != nil && m.departed() {
			m.retire()
		}
	}
	for key := range c.lost.Range {
		c.lost.Delete(key)
		if name, _ := key.(string); name != "" {
			look(c.members[name])
			continue
		}
		for _, m := range c.members {
			look(m)
		}
	}
}

func (c *cluster) member(term context.Context, name string) *member {
	if c.members[name] == nil {
		c.members[name] = newMember(term, c, name, c.saved[name])
		delete(c.saved, name)
	}
	return c.members[name]
}

func (c *cluster) markPosition(ctx context.Context, mark *shelf, next *pb.Position) {
	for saved := (*pb.Position)(nil); ; {
		if next != saved {
			if bus.Retry(ctx, c.opts.Log, "cannot save the place in the fleet's journal", func() error {
				return mark.Save(ctx, &pb.Snapshot{Position: next})
			}) != nil {
				return
			}
		}
		saved, next = next, c.position.Load()
		if c.opts.Clock.Sleep(ctx, markEvery) != nil {
			return
		}
	}
}
