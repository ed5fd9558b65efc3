package hub

import (
	"cmp"
	"context"
	"strconv"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/npuguard/npuguard/internal/bus"
	"github.com/npuguard/npuguard/internal/host/wakeup"
	"github.com/npuguard/npuguard/internal/model/fact"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// entry has no fact if the message is none, or claims to be another node's.
func entry(s bus.Stored) bus.Entry {
	node, kind := bus.Split(s.Origin)
	e := bus.Entry{JournalEntry: &pb.JournalEntry{Sequence: s.Sequence, Subject: kind}, NodeStore: s.Header.Get(headerStore)}
	e.NodeSequence, _ = strconv.ParseUint(s.Header.Get(headerSequence), 10, 64)
	if f, err := decode[*pb.Fact](s.Msg); err == nil && f.GetNode() == node {
		e.Fact = f
	}
	return e
}

// End returns the position after the newest entry of the fleet's journal.
func (c *Client) End(ctx context.Context) (*pb.Position, error) {
	info, err := c.info(ctx, journalStream)
	if err != nil {
		return nil, err
	}
	return &pb.Position{StoreId: storeID(info), Sequence: info.State.LastSeq}, nil
}

// Follow delivers one node's facts after from, or with node "" the fleet's, once and in order, across any
// number of disconnects. A nil position is the start. The channel is closed when the context ends.
//
// Every entry has a fact, whose Node is vouched for. Repeats were dropped on the node, and [bus.Advance] knows only one node.
func (c *Client) Follow(ctx context.Context, node string, from *pb.Position) (<-chan bus.Update, error) {
	out := make(chan bus.Update, bus.PageEntries)
	store, caughtUp := from.GetStoreId(), false
	t := &tail{client: c, stream: journalStream, at: from.GetSequence()}
	var seen time.Time // when the entry at t.at was stored; zero if that is not known
	jump := func(to uint64, lost bool) {
		t.at, seen = to, time.Time{}
		wakeup.Send[bus.Update](ctx, out, bus.Jump{StoreID: store, Sequence: to, Lost: lost})
	}
	t.begin = func(info *jetstream.StreamInfo, afterBreak bool) error {
		switch start, was := max(info.State.FirstSeq, 1)-1, store; {
		case storeID(info) != store:
			store = storeID(info)
			jump(start, was != "")
		case t.at < start:
			jump(start, true)
		case afterBreak:
			kept, err := c.keptUpTo(ctx, info, t.at, seen)
			if err != nil {
				return err
			}
			if kept < t.at {
				jump(kept, true)
			}
		}
		if seen.IsZero() && t.at >= max(info.State.FirstSeq, 1) {
			page, err := c.read(ctx, journalStream, bus.Batch{From: t.at, Entries: 1})
			if len(page) > 0 && page[0].Sequence == t.at {
				seen = page[0].At
			}
			return err
		}
		return nil
	}
	t.passed = func(s bus.Stored) { seen = s.At }
	t.visit = func(s bus.Stored) {
		seen = s.At
		if e := entry(s); e.Fact != nil && (node == "" || e.Fact.GetNode() == node) {
			wakeup.Send[bus.Update](ctx, out, e)
		}
	}
	t.reached = func(info *jetstream.StreamInfo) {
		if now := info != nil; now != caughtUp {
			caughtUp = now
			wakeup.Send[bus.Update](ctx, out, bus.CaughtUp(now))
		}
	}
	return out, t.start(ctx, fact.Families(), func() { close(out) })
}

// keptUpTo returns how far the journal is still what a reader saw, whose last entry had the given sequence and
// time of storing. A hub that has lost its last writes gives their sequences to new entries.
func (c *Client) keptUpTo(ctx context.Context, info *jetstream.StreamInfo, sequence uint64, storedAt time.Time) (uint64, error) {
	state := info.State
	kept := min(sequence, state.LastSeq)
	if storedAt.IsZero() || state.Msgs == 0 {
		return kept, nil
	}
	page, err := c.read(ctx, journalStream, bus.Batch{From: sequence, Entries: 1})
	switch {
	case err != nil || len(page) > 0 && page[0].At.Equal(storedAt):
		return sequence, err
	case len(page) == 0 && sequence <= state.LastSeq:
		return 0, unreachable(errBehind)
	case !state.LastTime.After(storedAt):
		return kept, nil
	}
	if page, err = c.read(ctx, journalStream, bus.Batch{Since: new(storedAt.Add(time.Nanosecond)), Entries: 1}); len(page) == 0 {
		return 0, cmp.Or(err, unreachable(errBehind))
	}
	return min(kept, page[0].Sequence-1), nil
}

// Page returns a page of one node's facts, or with node "" of the fleet's. Its sequences and
// store are the hub's, and SinceMs is compared with the time at which the hub stored an entry.
func (c *Client) Page(ctx context.Context, node string, req *pb.JournalRequest) (*pb.JournalResponse, error) {
	if node != "" {
		if err := CheckName(node); err != nil {
			return nil, err
		}
	}
	node = cmp.Or(node, "*")
	b, err := bus.PageBatch(node, req)
	if err != nil {
		return nil, err
	}
	b.Subject = cmp.Or(b.Subject, bus.Subject(bus.JournalIngest, node, ">"))
	info, err := c.info(ctx, journalStream)
	if err != nil {
		return nil, err
	}
	page, err := c.read(ctx, journalStream, b)
	if err != nil {
		return nil, err
	}
	resp := &pb.JournalResponse{StoreId: storeID(info), First: info.State.FirstSeq, Last: info.State.LastSeq}
	for _, s := range page {
		resp.Entries = append(resp.Entries, entry(s).JournalEntry)
	}
	return resp, nil
}
