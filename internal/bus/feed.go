package bus

import (
	"context"
	"fmt"
	"strconv"
	"strings"

	"github.com/nats-io/nats.go"

	"github.com/npuguard/npuguard/internal/host/wakeup"
	"github.com/npuguard/npuguard/internal/model/fact"
	"github.com/npuguard/npuguard/internal/model/role"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// liveBuffer bounds the messages held for a slow reader. Past it they are dropped, and read again by page.
const liveBuffer = 256

// Update is one thing that a feed delivers: an [Entry], a [Peer], a [Jump] or a [CaughtUp].
type Update interface{ update() }

// Entry is the next entry of the journal.
type Entry struct {
	*pb.JournalEntry
	// Only a hub's feed sets these, as Sequence is then the hub's.
	NodeStore    string // names the journal of the fact's node
	NodeSequence uint64 // the entry's place there, to which that node's snapshots refer
}

// Peer is a newer snapshot of a watched service.
type Peer struct{ *pb.Snapshot }

// Jump moves the reader to another place: the first entry that follows is Sequence+1 of StoreID.
type Jump struct {
	StoreID  string
	Sequence uint64
	Lost     bool // entries that the reader never saw have expired, or its journal is gone
}

// CaughtUp is true when all that the bus held has been delivered, and false when that is no longer known.
type CaughtUp bool

func (Entry) update()    {}
func (Peer) update()     {}
func (Jump) update()     {}
func (CaughtUp) update() {}

// Follow delivers every journal entry after from, once and in order, and the newest
// snapshots of the watched services, across any number of disconnects. A nil position
// is the start of the journal. The channel is closed when the context ends.
//
// It needs no JetStream permission: live messages come from a plain subscription,
// and whatever that misses is asked of the bus by page.
func (c *Conn) Follow(ctx context.Context, from *pb.Position, watch ...role.Role) (<-chan Update, error) {
	return c.FollowWithout(ctx, from, nil, watch...)
}

// FollowWithout is [Conn.Follow] for a reader that has no use for some kinds of fact, and is not woken by them.
// It may leave out their entries, and those of unknown kinds in their families. That is no [Jump].
func (c *Conn) FollowWithout(ctx context.Context, from *pb.Position, ignored []string, watch ...role.Role) (<-chan Update, error) {
	f := &feed{
		conn: c, watch: watch, sparse: len(ignored) > 0, store: from.GetStoreId(), sequence: from.GetSequence(),
		newest: map[string]version{}, live: make(chan *nats.Msg, liveBuffer), out: make(chan Update, liveBuffer),
	}
	kinds := fact.AllBut(ignored)
	for _, r := range watch {
		kinds = append(kinds, StateKind(r))
	}
	return f.out, startFeed(ctx, c.nc, c.node, kinds, f.live, func(ctx context.Context, subs []*nats.Subscription) {
		f.subs = subs
		f.run(ctx)
	})
}

// StartFeed subscribes live to the kinds of a node, or of all for "*", and starts run. The subscriptions end with run.
func StartFeed(ctx context.Context, nc *nats.Conn, node string, kinds []string, live chan *nats.Msg, run func(context.Context)) error {
	return startFeed(ctx, nc, node, kinds, live, func(ctx context.Context, _ []*nats.Subscription) { run(ctx) })
}

func startFeed(ctx context.Context, nc *nats.Conn, node string, kinds []string, live chan *nats.Msg, run func(context.Context, []*nats.Subscription)) error {
	ctx, cancel := context.WithCancel(ctx)
	var subs []*nats.Subscription
	for _, kind := range kinds {
		sub, err := nc.ChanSubscribe(Subject(Public, node, kind), live)
		if err != nil {
			cancel()
			return fmt.Errorf("subscribe to %s: %w", kind, err)
		}
		subs = append(subs, sub)
		context.AfterFunc(ctx, func() { _ = sub.Unsubscribe() })
	}
	go func() {
		defer cancel()
		run(ctx, subs)
	}()
	return nil
}

type version struct {
	epoch    string
	revision uint64
}

type feed struct {
	conn     *Conn
	watch    []role.Role
	sparse   bool // some kinds are not subscribed to, so a hole in the sequence need be no loss
	subs     []*nats.Subscription
	decoder  SnapshotDecoder
	store    string
	sequence uint64
	newest   map[string]version
	live     chan *nats.Msg
	out      chan Update
}

func (f *feed) run(ctx context.Context) {
	defer close(f.out)
	for {
		var session context.Context
		var mishaps uint64
		if Retry(ctx, f.conn.log, "waiting for the bus", func() error {
			session, mishaps = f.conn.currentSession(), f.mishaps()
			return f.catchUp(ctx)
		}) != nil {
			return
		}
		f.send(ctx, CaughtUp(true))
		f.stream(ctx, session, mishaps)
		f.send(ctx, CaughtUp(false))
	}
}

// mishaps grows whenever a live message may be lost, and before any later one is received. The session ends only some time after.
func (f *feed) mishaps() uint64 {
	count := f.conn.nc.Stats().Reconnects
	for _, sub := range f.subs {
		dropped, _ := sub.Dropped() // fails only once the feed has ended
		count += uint64(dropped)
	}
	return count
}

// stream delivers live messages until one may have been missed. The mishaps are those before the feed caught up.
func (f *feed) stream(ctx, session context.Context, mishaps uint64) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-session.Done():
			return
		case msg := <-f.live:
			if strings.HasPrefix(msg.Subject, Subject(Public, f.conn.node, "state.")) {
				s, _ := f.decoder.Decode(msg.Data)
				f.peer(ctx, s)
				continue
			}
			sequence, _ := strconv.ParseUint(msg.Header.Get(nats.JSSequence), 10, 64)
			if sequence > f.sequence+1 && (!f.sparse || f.mishaps() != mishaps) {
				return
			}
			if sequence > f.sequence {
				decoded, _ := Decode[*pb.Fact](msg.Data)
				_, kind := Split(msg.Subject)
				f.sequence = sequence
				f.send(ctx, Entry{JournalEntry: &pb.JournalEntry{Sequence: sequence, Fact: decoded, Subject: kind}})
			}
		}
	}
}

func (f *feed) catchUp(ctx context.Context) error {
	// What is buffered may be from a journal that has since been wiped, and all of it is read again anyway.
	for range len(f.live) {
		<-f.live
	}
	for _, r := range f.watch {
		s, err := f.conn.Snapshot(ctx, r)
		if err != nil {
			return err
		}
		f.peer(ctx, s)
	}
	for {
		page, err := f.conn.Page(ctx, &pb.JournalRequest{After: f.sequence})
		if err != nil {
			return err
		}
		if page.GetStoreId() != f.store || page.GetLast() < f.sequence {
			lost := f.store != ""
			if page.GetStoreId() != f.store {
				f.store, f.sequence = page.GetStoreId(), 0
			} else {
				f.sequence = page.GetLast() // the journal lost its tail
			}
			f.send(ctx, Jump{f.store, f.sequence, lost})
			continue
		}
		for _, e := range page.GetEntries() {
			f.skipTo(ctx, e.GetSequence()-1)
			f.sequence = e.GetSequence()
			f.send(ctx, Entry{JournalEntry: e})
		}
		if len(page.GetEntries()) == 0 {
			f.skipTo(ctx, page.GetLast())
		}
		if f.sequence >= page.GetLast() {
			return nil
		}
	}
}

func (f *feed) skipTo(ctx context.Context, sequence uint64) {
	if sequence > f.sequence {
		f.sequence = sequence
		f.send(ctx, Jump{f.store, sequence, true})
	}
}

func (f *feed) peer(ctx context.Context, s *pb.Snapshot) {
	seen := f.newest[s.GetSource()]
	if s == nil || (seen.epoch == s.GetEpoch() && seen.revision > s.GetRevision()) {
		return
	}
	f.newest[s.GetSource()] = version{s.GetEpoch(), s.GetRevision()}
	f.send(ctx, Peer{s})
}

func (f *feed) send(ctx context.Context, u Update) { wakeup.Send(ctx, f.out, u) }
