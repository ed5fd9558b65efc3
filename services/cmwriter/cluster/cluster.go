// Package cluster is the one cmwriter of a whole fleet. It runs the loop of package cmwriter for each node,
// and gives it other ports: the hub for a bus, and watches and rate limits that all nodes share.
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
	"github.com/npuguard/npuguard/internal/hub"
	"github.com/npuguard/npuguard/internal/kube"
	"github.com/npuguard/npuguard/internal/model/role"
	"github.com/npuguard/npuguard/internal/model/words"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
	"github.com/npuguard/npuguard/services/cmwriter"
)

// markEvery is how often the place in the fleet's journal is saved. The saved place is one such
// period old, so that every node's loop has long since saved what it made of the facts before it.
const markEvery = time.Minute

// maxCause bounds, in bytes, what the health probe quotes of an error.
const maxCause = 1024

// Run runs the one cmwriter of a cluster, or a standby, until the context ends. It writes
// at most writeRate ConfigMaps a second. Events and Nodes share a quarter as many again.
func Run(ctx context.Context, opts shell.Options, api *kube.Client, access hub.Access, lease time.Duration, writeRate int) error {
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
	dialled.Store(true)

	host, _ := os.Hostname()
	election := &Election{Leases: leases, Holder: cmp.Or(os.Getenv("POD_NAME"), host) + "_" + rand.Text()[:8], Duration: lease, Log: opts.Log}
	election.Run(ctx, func(term context.Context) {
		c := &cluster{
			opts: opts, kube: api, hub: client, tracer: tracer, members: map[string]*member{},
			configMaps: watchConfigMaps(api), nodes: watchNodes(api), election: election,
			writes: newTurns(opts.Clock, writeRate), extras: newTurns(opts.Clock, (writeRate+3)/4), digests: newTurns(opts.Clock, (writeRate+3)/4),
		}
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

	configMaps     *watch[*corev1.ConfigMap]
	nodes          *watch[*corev1.Node]
	writes, extras *turns // for ConfigMaps, and for Events and Nodes, so that a storm of the latter delays none of the former
	digests        *turns // come before those of writes, and are too few to make a queue there

	caughtUp atomic.Bool
	position atomic.Pointer[pb.Position] // in the fleet's journal
	resign   context.CancelCauseFunc
	running  sync.WaitGroup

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
	if _, err := c.configMaps.get(""); err != nil {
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
	c.running.Go(func() { c.configMaps.run(ctx, c.opts.Clock, c.opts.Log.With("kind", "ConfigMap")) })
	c.running.Go(func() { c.nodes.run(ctx, c.opts.Clock, c.opts.Log.With("kind", "Node")) })
	c.running.Go(func() { c.resignIfCutOff(ctx) })
	resign(c.followHub(ctx))
	c.running.Wait()
	return context.Cause(ctx)
}

// resignIfCutOff keeps a leader that reaches Kubernetes, and not the hub, from holding the Lease for ever.
func (c *cluster) resignIfCutOff(ctx context.Context) {
	for wasCut := false; c.opts.Clock.Sleep(ctx, 2*c.election.Duration) == nil; {
		cut := !c.caughtUp.Load()
		if cut && wasCut {
			c.resign(errCutOff)
		}
		wasCut = cut
	}
}

func (c *cluster) followHub(ctx context.Context) error {
	var from *pb.Position
	if err := bus.Retry(ctx, c.opts.Log, "cannot read the saved state from the hub", func() (err error) {
		if c.saved, err = c.hub.LoadWriter(ctx); err != nil {
			return err
		}
		if from = c.saved[""].Snapshot.GetPosition(); from == nil {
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
	mark := &shelf{cluster: c, saved: c.saved[""]}
	c.running.Go(func() { c.markPosition(ctx, mark, from) })
	c.dispatch(ctx, nodes, facts)
	return ctx.Err()
}

// dispatch never waits for a member, so no node can hold up another.
func (c *cluster) dispatch(ctx context.Context, nodes <-chan hub.NodeUpdate, facts <-chan bus.Update) {
	for {
		select {
		case <-ctx.Done():
			return
		case u := <-nodes:
			if c.caughtUp.Store(u.CaughtUp); u.Node != nil {
				c.member(u.Node.Name).update(ctx, *u.Node)
			}
		case <-c.nodes.shrunk:
			for _, m := range c.members {
				if m.departed() {
					m.retire()
				}
			}
		case u := <-facts:
			switch u := u.(type) {
			case bus.Jump:
				if c.position.Store(&pb.Position{StoreId: u.StoreID, Sequence: u.Sequence}); u.Lost {
					c.opts.Log.Warn("part of the fleet's journal is gone unread, and with it some Events")
				}
			case bus.Entry:
				c.member(u.GetFact().GetNode()).deliver(u)
				c.position.Store(&pb.Position{StoreId: c.position.Load().GetStoreId(), Sequence: u.GetSequence()})
			}
		}
	}
}

func (c *cluster) member(name string) *member {
	if c.members[name] == nil {
		c.members[name] = newMember(c, name, c.saved[name])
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
