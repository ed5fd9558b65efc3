package hub

import (
	"context"
	"errors"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/npuguard/npuguard/internal/bus"
)

const pageBytes = 2 << 20

var errBehind = errors.New("its replicas are behind")

// read returns one page. Any replica may answer, so it may lack the very newest messages.
func (c *Client) read(ctx context.Context, stream string, b bus.Batch) ([]bus.Stored, error) {
	ctx, cancel := context.WithTimeout(ctx, ioTimeout)
	defer cancel()
	b.MaxBytes = pageBytes
	page, err := b.Read(ctx, c.nc, directGet+stream)
	return page, unreachable(err)
}

// readTo visits the messages after *at, moving it on, until it has reached the end that info tells of.
func (c *Client) readTo(ctx context.Context, info *jetstream.StreamInfo, at *uint64, visit func(bus.Stored)) error {
	if info.State.Msgs == 0 {
		*at = max(*at, info.State.LastSeq)
	}
	for began := time.Now(); *at < info.State.LastSeq; {
		page, err := c.read(ctx, info.Config.Name, bus.Batch{From: *at + 1, Entries: bus.PageEntries})
		if err != nil {
			return err
		}
		for _, s := range page {
			visit(s)
			*at, began = s.Sequence, time.Now()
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
