package hub

import (
	"context"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/npuguard/npuguard/internal/bus"
)

const (
	// liveBuffer bounds the messages held for a slow reader. Past it they are dropped, and read again by page.
	liveBuffer = 4096
	// checkEvery is how often a feed asks whether it has missed something, and what time it is at the hub.
	checkEvery = time.Second
)

// tail follows a stream as a node's feed does: live from a plain subscription, and by page
// where that leaves a hole. It keeps nothing on a server, so losing one costs it no set-up.
type tail struct {
	client *Client
	stream string
	at     uint64

	begun      bool      // begin has succeeded at least once
	reconnects uint64    // of the connection, before it last did
	leader     string    // of the stream, then
	failed     bool      // the last catch-up did
	storedAt   time.Time // of the last message that was taken; zero before the first

	// begin comes before each catch-up, and may move at. After a break the hub may have lost its last writes.
	begin   func(info *jetstream.StreamInfo, afterBreak bool) error
	visit   func(bus.Stored)
	passed  func(bus.Stored)            // if set, takes the place of visit for a node that the client does not want
	reached func(*jetstream.StreamInfo) // after each; with nil if it failed
}

// start subscribes to the kinds, and calls done once the context has ended.
func (t *tail) start(ctx context.Context, kinds []string, done func()) error {
	live := make(chan *nats.Msg, liveBuffer)
	return bus.StartFeed(ctx, t.client.nc, "*", kinds, live, func(ctx context.Context) {
		defer done()
		for bus.Retry(ctx, t.client.log, "waiting for the hub", func() error { return t.catchUp(ctx, live) }) == nil {
			t.follow(ctx, live)
		}
	})
}

func (t *tail) catchUp(ctx context.Context, live <-chan *nats.Msg) error {
	// The hub may have lost what is buffered, and the rest is read again anyway.
	for range len(live) {
		<-live
	}
	reconnects := t.client.nc.Stats().Reconnects
	info, err := t.client.info(ctx, t.stream)
	var broken bool
	if err == nil {
		broken, err = t.broken(ctx, info, reconnects)
	}
	if err == nil {
		err = t.begin(info, broken)
	}
	if err == nil {
		t.begun, t.reconnects, t.leader = true, reconnects, leaderOf(info)
		err = t.client.readTo(ctx, info, &t.at, t.take)
	}
	if t.failed = err != nil; t.failed {
		info = nil
	}
	t.reached(info)
	return err
}

// broken reports whether the hub may have lost writes that were read. A failure alone is no
// break: a hub that is slow would only get slower if all were read again.
func (t *tail) broken(ctx context.Context, info *jetstream.StreamInfo, reconnects uint64) (bool, error) {
	if !t.begun || reconnects != t.reconnects || leaderOf(info) != t.leader || info.State.LastSeq < t.at {
		return true, nil
	}
	if !t.failed || t.storedAt.IsZero() {
		return t.failed, nil
	}
	// The stream's server may have restarted, though ours did not. It gives the sequences of lost writes to newer ones.
	page, err := t.client.read(ctx, t.stream, bus.Batch{Since: new(t.storedAt.Add(time.Nanosecond)), Entries: 1})
	return len(page) > 0 && page[0].Sequence <= t.at, err
}

func leaderOf(info *jetstream.StreamInfo) string {
	if info.Cluster == nil {
		return ""
	}
	return info.Cluster.Leader
}

func (t *tail) take(s bus.Stored) {
	if t.storedAt = s.At; t.client.wants(s) {
		t.visit(s)
	} else if t.passed != nil {
		t.passed(s)
	}
}

// follow visits live messages until one may have been missed, or it is time to check.
func (t *tail) follow(ctx context.Context, live <-chan *nats.Msg) {
	check := time.After(checkEvery)
	for {
		select {
		case <-ctx.Done():
			return
		case <-check:
			return
		case msg := <-live:
			switch s := bus.AsStored(msg); {
			case s.Stream != t.stream || s.Sequence <= t.at:
			case s.Sequence > t.at+1 || t.client.nc.Stats().Reconnects != t.reconnects:
				return
			default:
				t.take(s)
				t.at = s.Sequence
			}
		}
	}
}
