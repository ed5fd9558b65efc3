package history

import (
	"context"
	"fmt"
	"time"

	"github.com/npuguard/npuguard/internal/bus"
	"github.com/npuguard/npuguard/internal/model/stamp"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// Journal is one node's journal, or a fleet's, that can be read by page.
type Journal interface {
	// Node is empty for a fleet.
	Node() string
	Page(context.Context, *pb.JournalRequest) (*pb.JournalResponse, error)
}

// Locate returns a sequence after which the journal holds all that was stamped since the given time.
func Locate(ctx context.Context, conn Journal, since time.Time) (after uint64, err error) {
	if since.UnixMilli() <= 0 {
		return 0, nil
	}
	page, err := conn.Page(ctx, &pb.JournalRequest{SinceMs: since.UnixMilli(), Limit: 1})
	if after = page.GetLast(); len(page.GetEntries()) > 0 {
		after = page.GetEntries()[0].GetSequence() - 1
	}
	// The bus goes by the time of storing. Stamps run ahead of that under a test clock, as in the demo.
	for step := uint64(1); err == nil && after >= max(page.GetFirst(), 1); step *= 2 {
		page, err = conn.Page(ctx, &pb.JournalRequest{After: after - 1, Limit: 1})
		if before := page.GetEntries(); len(before) == 0 || stamp.From(before[0].GetFact().GetStamp()).Wall.Before(since) {
			break
		}
		after -= min(step, after)
	}
	if err != nil {
		return 0, fmt.Errorf("read the journal: %w", err)
	}
	return after, nil
}

// Scan visits each entry from the given place to last, the end of the journal when the scan began.
// It leaves out entries that were published twice, and returns the position that it reached.
func Scan(ctx context.Context, conn Journal, from *pb.JournalRequest, visit func(e *pb.JournalEntry, last uint64) error) (*pb.Position, error) {
	page, err := conn.Page(ctx, from)
	at, last := &pb.Position{StoreId: page.GetStoreId()}, page.GetLast()
	for ; err == nil; page, err = conn.Page(ctx, &pb.JournalRequest{After: at.GetSequence(), Filter: from.GetFilter(), Limit: from.GetLimit()}) {
		if page.GetStoreId() != at.GetStoreId() {
			return nil, fmt.Errorf("the journal of %s was replaced while it was being read", conn.Node())
		}
		for _, e := range page.GetEntries() {
			if conn.Node() == "" {
				at.Seen = nil // serials are each node's own, and a hub is sent no repeats
			}
			if e.GetSequence() <= last && bus.Advance(at, e) {
				if err := visit(e, last); err != nil {
					return nil, err
				}
			}
		}
		if n := len(page.GetEntries()); n == 0 || page.GetEntries()[n-1].GetSequence() >= last {
			at.Sequence = last
			return at, nil
		}
	}
	return nil, fmt.Errorf("read the journal: %w", err)
}
