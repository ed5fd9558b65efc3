package cluster

import (
	"context"
	"sync/atomic"

	"github.com/npuguard/npuguard/internal/bus"
	"github.com/npuguard/npuguard/internal/bus/shell"
	"github.com/npuguard/npuguard/internal/model/role"
	"github.com/npuguard/npuguard/internal/model/stamp"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
	"github.com/npuguard/npuguard/services/cmwriter"
	"github.com/npuguard/npuguard/services/cmwriter/core"
)

// loop is one spell of writing for a node.
type loop struct {
	member *member
	ctx    context.Context
	stop   context.CancelFunc

	configMap *reader
	node      *reader
	keptPlace atomic.Pointer[func()] // frees the place that the last turn took
	replies   []cmwriter.Reply       // under the member's lock

	// These belong to the rounds.
	remote    *cmwriter.Remote           // nil before the first
	snapshots map[role.Role]*pb.Snapshot // that it has been given
	blind     bool                       // whether the last read of the ConfigMap failed
	question  *core.Request              // that waits for the node to be heard from
	ticket    *ticket                    // of the last question
	stopTimer func()
}

func newLoop(term context.Context, m *member) *loop {
	ctx, cancel := context.WithCancel(term)
	c := m.cluster
	l := &loop{member: m, ctx: ctx, configMap: c.configMaps.follow(m.name, m.wake), node: c.nodes.follow(m.name, m.wake), stopTimer: func() {}}
	l.stop = func() {
		cancel()
		c.configMaps.unfollow(m.name, l.configMap)
		c.nodes.unfollow(m.name, l.node)
	}
	return l
}

func (l *loop) round() (err error) {
	m, c := l.member, l.member.cluster
	if l.remote == nil {
		if l.remote, err = cmwriter.RestoreRemote(l.ctx, m.name, m, shell.Options{Clock: c.opts.Clock, Log: m.log}, c.tracer); err != nil {
			return err
		}
	}
	out, err := l.remote.Round(l.ctx, l.news())
	if err != nil {
		return err
	}
	for _, r := range out.Requests {
		l.begin(r)
	}
	l.putQuestion(out.Routine)
	if out.Reread && l.blind {
		c.configMaps.hurry(l.configMap)
	} else if out.Reread {
		c.configMaps.relist.Raise()
	}
	l.wakeAt(out.Wake)
	return nil
}

func (l *loop) news() (news cmwriter.News) {
	m := l.member
	m.mu.Lock()
	snapshots, entries := m.latest.Snapshots, m.takeInbox()
	news.Replies, l.replies = l.replies, nil
	news.Detecting = detecting(m.latest)
	m.mu.Unlock()
	for _, r := range cmwriter.Watched() {
		if s := snapshots[r]; s != nil && s != l.snapshots[r] {
			news.Updates = append(news.Updates, bus.Peer{Snapshot: s})
		}
	}
	l.snapshots = snapshots
	// The facts get their places in the node's own journal, to which its snapshots refer.
	store, sequence := l.remote.Position()
	for _, e := range entries {
		if e.NodeStore != store {
			news.Updates = append(news.Updates, bus.Jump{StoreID: e.NodeStore, Lost: store != ""})
			store, sequence = e.NodeStore, 0
		}
		if e.NodeSequence > sequence {
			sequence = e.NodeSequence
			news.Updates = append(news.Updates, bus.Entry{JournalEntry: &pb.JournalEntry{Sequence: sequence, Fact: e.GetFact()}})
		}
	}
	news.ConfigMap, news.Node = m.cluster.configMaps.read(m.name, l.configMap), m.cluster.nodes.read(m.name, l.node)
	if news.ConfigMap != nil {
		l.blind = news.ConfigMap.Err != nil
	}
	return news
}

// wakeAt sets the one timer that a node has.
func (l *loop) wakeAt(due *stamp.Stamp) {
	l.stopTimer()
	if due != nil {
		l.stopTimer = at(l.ctx, l.member.cluster.opts.Clock, *due, func() { l.member.wake(soon) })
	}
}
