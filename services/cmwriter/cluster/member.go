package cluster

import (
	"context"
	"errors"
	"log/slog"
	"maps"
	"sync"

	"github.com/npuguard/npuguard/internal/bus"
	"github.com/npuguard/npuguard/internal/host/wakeup"
	"github.com/npuguard/npuguard/internal/hub"
	"github.com/npuguard/npuguard/internal/model/role"
)

var errNotOurs = errors.New("the node does not leave its ConfigMap to the cluster's cmwriter")

// member is one node of the fleet, as the cluster's cmwriter has it. It is the link of that node's loop.
type member struct {
	shelf // belongs to the rounds
	log   *slog.Logger
	job   job

	// These belong to the dispatcher.
	left    bool     // whether the node has been left to its own cmwriter since the last loop
	silence *silence // nil unless the node should be heard from, and is not

	mu       sync.Mutex
	loop     *loop // nil while none runs; only the dispatcher sets it
	mustDrop bool  // whether the saved orders are to be dropped, before any loop goes on from them
	latest   hub.Node
	ours     *bool         // whether it is delegated; nil until its bus has said
	audible  chan struct{} // closed unless the node is silent

	inbox      []bus.Entry
	weight     int64 // of the inbox
	overflowed bool  // since the inbox was last emptied
}

func newMember(term context.Context, c *cluster, name string, saved hub.Saved) *member {
	m := &member{shelf: newShelf(c, name, saved), log: c.opts.Log.With("node", name), audible: make(chan struct{})}
	m.job.round = func() { m.round(term) }
	return m
}

// update takes what the hub now knows of the node, and starts or stops its loop.
func (m *member) update(ctx context.Context, n hub.Node) {
	m.mu.Lock()
	silent, wasSilent := n.Standing == hub.Silent, m.latest.Standing == hub.Silent
	if silent && !wasSilent {
		m.audible = make(chan struct{})
	} else if !silent && wasSilent {
		close(m.audible)
	}
	// Most updates say only that the node is still there. A detector that dies saves nothing, so no snapshot would tell of it.
	news := !maps.Equal(n.Snapshots, m.latest.Snapshots) || detecting(n) != detecting(m.latest) || (wasSilent && !silent)
	if m.latest = n; n.Service(role.Bus).GetStatus() != nil { // a busy bus may miss its own roll call
		m.ours = new(n.Delegated())
	}
	if m.unwanted() {
		m.takeInbox()
	}
	ours, unwanted := m.ours != nil && *m.ours, m.unwanted()
	m.mu.Unlock()

	if m.departed() {
		m.retire()
	} else {
		m.trackSilence(ctx, ours && silent, n.Heard)
	}
	switch {
	case ours && m.loop == nil && n.Standing == hub.Current:
		m.left = false
		m.replaceLoop(newLoop(ctx, m), false)
	case unwanted && !m.left:
		// This also serves when no loop has run, as the orders may be those of an earlier leader.
		if m.left = true; m.loop != nil {
			m.log.Info("leaving the node to its own cmwriter")
		}
		m.replaceLoop(nil, true)
	case news && m.loop != nil:
		m.wake(soon)
	}
}

func detecting(n hub.Node) bool { return n.Service(role.Detector).GetStatus() != nil }

// departed reports whether the node was forgotten at the hub, or is silent and gone from Kubernetes.
func (m *member) departed() bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.latest.Presence.GetForgotten() || (m.latest.Presence != nil && m.latest.Standing == hub.Silent && m.cluster.nodes.lacks(m.name))
}

// retire ends all work for a node that has departed. Its saved state stays, so that it can come back.
func (m *member) retire() {
	if m.loop != nil {
		m.log.Info("the node has left the fleet, so nothing more is written for it")
		m.replaceLoop(nil, false)
	}
	if m.silence != nil {
		m.silence.end()
		m.silence = nil
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.latest = hub.Node{Name: m.name, Standing: hub.Silent}
	m.takeInbox()
}

// unwanted reports whether the node is known to have a cmwriter of its own. The lock must be held.
func (m *member) unwanted() bool { return m.ours != nil && !*m.ours }

// replaceLoop stops the loop that runs, if any. The next, if any, begins once that one's last round has ended.
func (m *member) replaceLoop(next *loop, dropOrders bool) {
	if m.loop != nil {
		m.loop.stop()
	}
	m.mu.Lock()
	m.loop, m.mustDrop = next, m.mustDrop || dropOrders
	m.mu.Unlock()
	m.wake(later)
}

func (m *member) wake(h haste) { m.cluster.crew.wake(&m.job, h) }

func (m *member) round(term context.Context) {
	m.mu.Lock()
	l, drop := m.loop, m.mustDrop
	if m.mustDrop = false; l != nil && l.ctx.Err() != nil {
		m.takeInbox() // nothing will read it
	}
	m.mu.Unlock()
	if drop && term.Err() == nil {
		_ = bus.Retry(term, m.log, "cannot drop the node's orders", func() error { return m.dropOrders(term) }) // fails only when the term ends
	}
	if l == nil || l.ctx.Err() != nil {
		return
	}
	if err := l.round(); err != nil && l.ctx.Err() == nil {
		m.log.Error("cannot write for this node until the next leader", "cause", err)
		l.stop()
	}
}

func (m *member) heard() bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.latest.Standing != hub.Silent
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
