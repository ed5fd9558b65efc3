package history

import (
	"context"
	"fmt"

	"github.com/npuguard/npuguard/internal/bus"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// Read returns a node's history, and the position from which [bus.Conn.Follow] would go on.
func Read(ctx context.Context, conn *bus.Conn, q Query) (History, *pb.Position, error) {
	log, from := NewLog(conn.Node(), q), &pb.JournalRequest{}
	if !q.Since.IsZero() {
		from.SinceMs = max(q.Since.UnixMilli(), 0)
	}
	end, err := Scan(ctx, conn, from, func(e *pb.JournalEntry, _ uint64) error { log.Add(e); return nil })
	return log.History(), end, err
}

// Scan visits each entry from the given place to last, the end of the journal when the scan began.
// It leaves out entries that were published twice, and returns the position that it reached.
func Scan(ctx context.Context, conn *bus.Conn, from *pb.JournalRequest, visit func(e *pb.JournalEntry, last uint64) error) (*pb.Position, error) {
	page, err := conn.Page(ctx, from)
	at, last := &pb.Position{StoreId: page.GetStoreId()}, page.GetLast()
	for ; err == nil; page, err = conn.Page(ctx, &pb.JournalRequest{After: at.GetSequence(), Filter: from.GetFilter()}) {
		if page.GetStoreId() != at.GetStoreId() {
			return nil, fmt.Errorf("the journal of %s was replaced while it was being read", conn.Node())
		}
		for _, e := range page.GetEntries() {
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
