package cluster

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/npuguard/npuguard/internal/bus"
	"github.com/npuguard/npuguard/internal/host/wakeup"
	"github.com/npuguard/npuguard/internal/hub"
	"github.com/npuguard/npuguard/internal/model/fact"
	"github.com/npuguard/npuguard/internal/model/role"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
	"github.com/npuguard/npuguard/services/cmwriter/core"
)

// maxInbox bounds the facts that wait for one node's loop. Faults, which come in storms, may take half.
const maxInbox = 1024

func (m *member) Publish(ctx context.Context, f *pb.Fact) error {
	if err := m.awaitHeard(ctx); err != nil {
		return err
	}
	m.mu.Lock()
	unwanted := m.unwanted()
	m.mu.Unlock()
	if unwanted {
		return errNotOurs // it is back with a cmwriter of its own, and this loop is about to be stopped
	}
	f.Node, f.Source = m.name, string(role.Cmwriter)
	_, err := m.cluster.hub.Send(ctx, m.name, f)
	return err
}

// probe takes no turn, as no write rests on it.
func (m *member) probe(ctx context.Context) (*pb.Presence, error) {
	if err := m.awaitHeard(ctx); err != nil {
		return nil, err
	}
	return m.cluster.hub.Probe(ctx, m.name)
}

func (m *member) send(ctx context.Context, f *pb.Fact) error {
	err := m.Publish(ctx, f)
	// A node's error comes as its text alone. The second is the first release's for a command that it lacks.
	if remote, ok := errors.AsType[bus.RemoteError](err); ok &&
		(strings.Contains(string(remote), hub.ErrForbidden.Error()) || strings.Contains(string(remote), "of no kind that this version knows")) {
		return fmt.Errorf("%w: %w", core.ErrForbidden, err)
	}
	return err
}

// deliver keeps a fact for the loop, if the loop has a use for it.
func (m *member) deliver(e bus.Entry) {
	_, endsOrder := core.EndsOrder(e.GetFact())
	if kind := fact.KindOf(e.GetFact()); !kind.Event && !kind.Order() && !endsOrder {
		return
	}
	room := maxInbox
	switch body := e.GetFact().GetBody().(type) {
	case *pb.Fact_Faults:
		if room /= 2; len(body.Faults.GetEvents()) == 0 {
			return
		}
	case *pb.Fact_Policy:
		body.Policy = &pb.Policy{Problems: body.Policy.GetProblems()}
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.unwanted() || len(m.inbox) >= room {
		return
	}
	if m.inbox = append(m.inbox, e); len(m.inbox) == room {
		m.log.Warn("the node's facts come faster than they are read, so some get no Event")
	}
	m.news.Raise()
}

// Follow gives the facts their places in the node's own journal, to which its snapshots refer.
func (m *member) Follow(ctx context.Context, from *pb.Position, watch ...role.Role) (<-chan bus.Update, error) {
	out := make(chan bus.Update, 16)
	send := func(u bus.Update) { wakeup.Send(ctx, out, u) }
	store, sequence := from.GetStoreId(), from.GetSequence()
	m.cluster.running.Go(func() {
		sent := map[role.Role]*pb.Snapshot{}
		for first, detecting := true, false; ctx.Err() == nil; first = false {
			m.mu.Lock()
			snapshots, entries := m.latest.Snapshots, m.inbox
			m.inbox = nil
			m.mu.Unlock()
			for _, r := range watch {
				if s := snapshots[r]; s != sent[r] {
					sent[r] = s
					send(bus.Peer{Snapshot: s})
				}
			}
			for _, e := range entries {
				if e.NodeStore != store {
					send(bus.Jump{StoreID: e.NodeStore, Lost: store != ""})
					store, sequence = e.NodeStore, 0
				}
				if e.NodeSequence > sequence {
					sequence = e.NodeSequence
					send(bus.Entry{JournalEntry: &pb.JournalEntry{Sequence: sequence, Fact: e.GetFact()}})
				}
			}
			// A detector that dies saves nothing, so no snapshot would have the loop look.
			was := detecting
			if detecting = m.detecting(); first || detecting != was {
				send(bus.CaughtUp(true))
			}
			wakeup.Wait(ctx, m.news)
		}
	})
	return out, nil
}
