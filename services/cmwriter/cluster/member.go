package cluster

import (
	"context"
	"errors"
	"log/slog"
	"sync"

	"github.com/npuguard/npuguard/internal/bus"
	"github.com/npuguard/npuguard/internal/bus/shell"
	"github.com/npuguard/npuguard/internal/host/wakeup"
	"github.com/npuguard/npuguard/internal/hub"
	"github.com/npuguard/npuguard/internal/model/role"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
	"github.com/npuguard/npuguard/services/cmwriter"
)

var (
	errNotOurs  = errors.New("the node does not leave its ConfigMap to the cluster's cmwriter")
	errDeparted = errors.New("the node has left the fleet")
)

// member is one node of the fleet, as the cluster's cmwriter has it. It is the link of that node's loop.
type member struct {
	shelf
	log *slog.Logger

	// These belong to the dispatcher.
	stop    context.CancelFunc      // of the loop; nil while none runs
	stopped chan struct{}           // closed when the last user of the shelf has ended
	left    bool                    // whether the node has been left to its own cmwriter since the last loop
	silence context.CancelCauseFunc // ends the report of a silence; nil if there is none

	news    wakeup.Signal
	mu      sync.Mutex
	latest  hub.Node
	ours    *bool // whether it is delegated; nil until its bus has said
	inbox   []bus.Entry
	audible chan struct{} // closed unless the node is silent
}

func newMember(c *cluster, name string, saved hub.Saved) *member {
	m := &member{
		shelf: shelf{cluster: c, name: name, saved: saved}, log: c.opts.Log.With("node", name),
		stopped: make(chan struct{}), news: wakeup.New(), audible: make(chan struct{}),
	}
	close(m.stopped)
	return m
}

// update takes what the hub now knows of the node, and starts or stops its loop.
func (m *member) update(ctx context.Context, n hub.Node) {
	m.mu.Lock()
	if silent := n.Standing == hub.Silent; silent && m.latest.Standing != hub.Silent {
		m.audible = make(chan struct{})
	} else if !silent && m.latest.Standing == hub.Silent {
		close(m.audible)
	}
	if m.latest = n; n.Service(role.Bus).GetStatus() != nil { // a busy bus may miss its own roll call
		m.ours = new(n.Delegated())
	}
	if m.unwanted() {
		m.inbox = nil
	}
	ours, unwanted := m.ours != nil && *m.ours, m.unwanted()
	m.mu.Unlock()
	m.news.Raise()

	if m.departed() {
		m.retire()
	} else {
		m.trackSilence(ctx, ours && n.Standing == hub.Silent, n.Heard)
	}
	switch {
	case ours && m.stop == nil && n.Standing == hub.Current:
		m.start(ctx)
	case unwanted && !m.left:
		m.leave(ctx)
	}
}

// departed reports whether the node was forgotten at the hub, or is silent and gone from Kubernetes.
func (m *member) departed() bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.latest.Presence.GetForgotten() || (m.latest.Presence != nil && m.latest.Standing == hub.Silent && m.cluster.nodes.lacks(m.name))
}

// retire ends all work for a node that has departed. Its saved state stays, so that it can come back.
func (m *member) retire() {
	if m.stop != nil {
		m.log.Info("the node has left the fleet, so nothing more is written for it")
		m.stop()
	}
	if m.silence != nil {
		m.silence(errDeparted)
	}
	m.stop, m.silence = nil, nil
	m.mu.Lock()
	defer m.mu.Unlock()
	m.latest, m.inbox = hub.Node{Name: m.name, Standing: hub.Silent}, nil
}

// unwanted reports whether the node is known to have a cmwriter of its own. The lock must be held.
func (m *member) unwanted() bool { return m.ours != nil && !*m.ours }

func (m *member) start(term context.Context) {
	ctx, stop := context.WithCancel(term)
	m.stop, m.left = stop, false
	m.next(func() {
		c := m.cluster
		loop := cmwriter.Remote(m.name, cmwriter.Ports{
			Kube: c.kube, ConfigMap: m.configMapWatch(), Node: m.watchNode, Confirm: m.confirm, Detecting: m.detecting, Admit: c.admit,
			Probe: m.probe, Send: m.send,
		})
		if err := shell.RunLinked(ctx, m, shell.Options{Clock: c.opts.Clock, Log: m.log}, c.tracer, loop); err != nil {
			m.log.Error("cannot write for this node until the next leader", "cause", err)
		}
	})
}

// leave also serves when no loop has run, as the orders may be those of an earlier leader.
func (m *member) leave(term context.Context) {
	if m.stop != nil {
		m.log.Info("leaving the node to its own cmwriter")
		m.stop()
	}
	m.stop, m.left = nil, true
	m.next(func() {
		_ = bus.Retry(term, m.log, "cannot drop the node's orders", func() error { return m.dropOrders(term) }) // fails only when the term ends
	})
}

// next runs work once the last user of the shelf has ended.
func (m *member) next(work func()) {
	previous, stopped := m.stopped, make(chan struct{})
	m.stopped = stopped
	m.cluster.running.Go(func() {
		defer close(stopped)
		<-previous
		work()
	})
}

// confirm waits for the node's turn before it asks, so that what is written is as new as the turn.
func (m *member) confirm(ctx context.Context) (*pb.Presence, error) {
	if err := m.awaitHeard(ctx); err != nil {
		return nil, err
	}
	if err := m.cluster.writes.wait(ctx); err != nil {
		return nil, err
	}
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

func (m *member) detecting() bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.latest.Service(role.Detector).GetStatus() != nil
}

func (m *member) awaitHeard(ctx context.Context) error {
	m.mu.Lock()
	audible := m.audible
	m.mu.Unlock()
	if !wakeup.Wait(ctx, audible) {
		return ctx.Err()
	}
	return nil
}
