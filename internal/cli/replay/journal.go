package replay

import (
	"context"
	"errors"
	"fmt"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/npuguard/npuguard/internal/bus"
	"github.com/npuguard/npuguard/internal/host/wakeup"
	"github.com/npuguard/npuguard/internal/model/stamp"
	"github.com/npuguard/npuguard/internal/view/history"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

const (
	// checkpointGap is a little more than a running upgrader ever leaves between checkpoints.
	checkpointGap = 25 * time.Hour
	// lookBack is how many entries before the start are read, to know a fact that is published again after it.
	lookBack = 2048
	// aheadFacts is a few pages of the largest batches of events.
	aheadFacts = 32
)

// ErrNoStart means that the journal's beginning has expired, and that no checkpoint can stand in for it.
var ErrNoStart = errors.New("the journal holds neither its start nor a checkpoint to replay from: the upgrader makes one daily while it runs")

var errFound = errors.New("found")

// FromJournal returns the node's journal up to now, from the last starting point before since, or else the oldest.
func FromJournal(ctx context.Context, conn *bus.Conn, since time.Time, now stamp.Stamp) (Recording, error) {
	head, err := conn.Page(ctx, &pb.JournalRequest{Filter: "input.policy", Limit: 1})
	if err != nil {
		return Recording{}, fmt.Errorf("read the journal: %w", err)
	}
	start, err := findStart(ctx, conn, head, since)
	if err != nil {
		return Recording{}, err
	}
	facts := func(visit func(*pb.Fact, float64) error) error {
		h := hindsight{visit: visit}
		return h.end(readFrom(ctx, conn, head.GetStoreId(), start, h.take))
	}
	return Recording{Node: conn.Node(), Start: start.GetFact(), End: now.Proto(), Facts: facts}, nil
}

// readFrom visits the facts that the start does not reflect. It reads ahead, so that the bus prepares the next page while this one is replayed.
func readFrom(ctx context.Context, conn *bus.Conn, store string, start *pb.JournalEntry, visit func(*pb.Fact, float64) error) error {
	type item struct {
		fact *pb.Fact
		done float64
	}
	from, queue := start.GetFact().GetCheckpoint().GetSequence(), make(chan item, aheadFacts)
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error {
		defer close(queue)
		end, err := history.Scan(ctx, conn, &pb.JournalRequest{After: from - min(from, lookBack)}, func(e *pb.JournalEntry, last uint64) error {
			// The upgrader publishes in order, so its decisions before the checkpoint's own entry are part of that state.
			if e.GetSequence() <= from || decision(e.GetFact()) && e.GetSequence() < start.GetSequence() {
				return nil
			}
			if !wakeup.Send(ctx, queue, item{e.GetFact(), float64(e.GetSequence()-from) / float64(last-from)}) {
				return ctx.Err()
			}
			return nil
		})
		if err == nil && end.GetStoreId() != store {
			return errors.New("the journal was replaced while it was being read")
		}
		return err
	})
	group.Go(func() error {
		for next := range queue {
			if err := visit(next.fact, next.done); err != nil {
				return err
			}
		}
		return nil
	})
	return group.Wait()
}

// findStart returns a checkpoint's entry, or nil for the start of the journal. The page is that of its first policy.
func findStart(ctx context.Context, conn *bus.Conn, page *pb.JournalResponse, since time.Time) (*pb.JournalEntry, error) {
	var start *pb.JournalEntry
	// search keeps the checkpoints whose following entries are all there, for as long as more says so.
	search := func(after uint64, more func(next *pb.JournalEntry) bool) error {
		_, err := history.Scan(ctx, conn, &pb.JournalRequest{After: after, Filter: "input.checkpoint"}, func(e *pb.JournalEntry, _ uint64) error {
			if !more(e) {
				return errFound
			}
			c := e.GetFact().GetCheckpoint()
			if (c.GetStoreId() == "" || c.GetStoreId() == page.GetStoreId()) && c.GetSequence()+1 >= page.GetFirst() {
				start = e
			}
			return nil
		})
		if errors.Is(err, errFound) {
			return nil
		}
		return err
	}
	if !since.IsZero() {
		after, err := history.Locate(ctx, conn, since.Add(-checkpointGap))
		if err == nil {
			err = search(after, func(e *pb.JournalEntry) bool { return stamp.From(e.GetFact().GetStamp()).Wall.Before(since) })
		}
		if err != nil || start != nil {
			return start, err
		}
	}
	if err := search(0, func(*pb.JournalEntry) bool { return start == nil }); err != nil {
		return nil, err
	}
	// An upgrader that outlived its journal has a checkpoint there before any policy.
	policies := page.GetEntries()
	if page.GetFirst() <= 1 && (start == nil || len(policies) > 0 && policies[0].GetSequence() < start.GetSequence()) {
		return nil, nil
	}
	if start == nil {
		return nil, ErrNoStart
	}
	return start, nil
}
