package hub

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

const (
	pageEntries = 1000
	pageBytes   = 2 << 20
)

// batch is a request for JetStream's batched direct get, which leaves no consumer behind.
type batch struct {
	From     uint64     `json:"seq,omitempty"`
	Since    *time.Time `json:"start_time,omitempty"`
	Subject  string     `json:"next_by_subj,omitempty"`
	Entries  int        `json:"batch"`
	MaxBytes int        `json:"max_bytes"`
}

var errBehind = errors.New("its replicas are behind")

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
				return unreachable(errBehind)
			}
			time.Sleep(5 * time.Millisecond) // a replica is about to apply what its leader has
		}
	}
	return nil
}

func storeID(info *jetstream.StreamInfo) string { return info.Config.Metadata[metaStoreID] }
