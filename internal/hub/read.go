package hub

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/npuguard/npuguard/internal/bus"
)

const (
	pageEntries = 1000
	pageBytes   = 2 << 20
	// liveBuffer bounds the messages held for a slow reader. Past it they are dropped, and read again by page.
	liveBuffer = 4096
	// checkEvery is how often a feed asks whether it has missed something, and what time it is at the hub.
	checkEvery = time.Second
)

// batch is a request for JetStream's batched direct get, which leaves no consumer behind.
type batch struct {
	From     uint64     `json:"seq,omitempty"`
	Since    *time.Time `json:"start_time,omitempty"`
	Subject  string     `json:"next_by_subj,omitempty"`
	Entries  int        `json:"batch"`
	MaxBytes int        `json:"max_bytes"`
}

// read returns one page. Any replica may answer, so it may lack the very newest messages.
func (c *Client) read(ctx context.Context, stream string, b batch) ([]stored, error) {
	b.MaxBytes = pageBytes
	body, err := json.Marshal(b)
	if err != nil {
		return nil, err
	}
	answers := make(chan *nats.Msg, b.Entries+1)
	sub, err := c.nc.ChanSubscribe(c.nc.NewInbox(), answers)
	if err != nil {
		return nil, unreachable(err)
	}
	defer func() { _ = sub.Unsubscribe() }()
	if err := c.nc.PublishRequest(directGet+stream, sub.Subject, body); err != nil {
		return nil, unreachable(err)
	}
	ctx, cancel := context.WithTimeout(ctx, ioTimeout)
	defer cancel()
	var page []stored
	for {
		select {
		case <-ctx.Done():
			return nil, unreachable(ctx.Err())
		case msg := <-answers:
			switch s, status := asStored(msg), msg.Header.Get("Status"); {
			case s.sequence != 0:
				page = append(page, s)
			case status == "204", status == "404": // end of batch; nothing to read
				return page, nil
			case status != "":
				return nil, unreachable(fmt.Errorf("read %s: %s %s", stream, status, msg.Header.Get("Description")))
			}
		}
	}
}

// readTo visits the messages after *at, moving it on, until it has reached the end that info tells of.
func (c *Client) readTo(ctx context.Context, info *jetstream.StreamInfo, at *uint64, visit func(stored)) error {
	if info.State.Msgs == 0 {
		*at = max(*at, info.State.LastSeq)
	}
	for began := time.Now(); *at < info.State.LastSeq; {
		page, err := c.read(ctx, info.Config.Name, batch{From: *at + 1, Entries: pageEntries})
		if err != nil {
			return err
		}
		for _, s := range page {
			visit(s)
			*at, began = s.sequence, time.Now()
		}
		if len(page) == 0 {
			if time.Since(began) > ioTimeout {
				return unreachable(errors.New("its replicas are behind"))
			}
			time.Sleep(5 * time.Millisecond) // a replica is about to apply what its leader has
		}
	}
	return nil
}

func storeID(info *jetstream.StreamInfo) string { return info.Config.Metadata[metaStoreID] }

// tail follows a stream as a node's feed does: live from a plain subscription, and by page
// where that leaves a hole. It keeps nothing on a server, so losing one costs it no set-up.
type tail struct {
	client *Client
	stream string
	at     uint64

	begin   func(*jetstream.StreamInfo) // before each catch-up; it may move at
	visit   func(stored)
	reached func(*jetstream.StreamInfo) // after each; with nil if it failed
}

// start subscribes to the kinds, and calls done once the context has ended.
func (t *tail) start(ctx context.Context, kinds []string, done func()) error {
	ctx, cancel := context.WithCancel(ctx)
	live := make(chan *nats.Msg, liveBuffer)
	for _, kind := range kinds {
		sub, err := t.client.nc.ChanSubscribe(bus.Subject(bus.Public, "*", kind), live)
		if err != nil {
			cancel()
			return fmt.Errorf("subscribe to %s: %w", kind, err)
		}
		context.AfterFunc(ctx, func() { _ = sub.Unsubscribe() })
	}
	go func() {
		defer cancel()
		defer done()
		for bus.Retry(ctx, t.client.log, "waiting for the hub", func() error { return t.catchUp(ctx) }) == nil {
			t.follow(ctx, live)
		}
	}()
	return nil
}

func (t *tail) catchUp(ctx context.Context) error {
	info, err := t.client.info(ctx, t.stream)
	if err == nil {
		t.begin(info)
		err = t.client.readTo(ctx, info, &t.at, t.visit)
	}
	if err != nil {
		info = nil
	}
	t.reached(info)
	return err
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
			switch s := asStored(msg); {
			case s.stream != t.stream || s.sequence <= t.at:
			case s.sequence > t.at+1:
				return
			default:
				t.visit(s)
				t.at = s.sequence
			}
		}
	}
}

func send[T any](ctx context.Context, out chan<- T, value T) {
	select {
	case out <- value:
	case <-ctx.Done():
	}
}
