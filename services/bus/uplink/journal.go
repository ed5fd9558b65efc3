package uplink

import (
	"context"
	"errors"
	"log/slog"

	"google.golang.org/protobuf/proto"

	"github.com/npuguard/npuguard/internal/bus"
	"github.com/npuguard/npuguard/internal/host/wakeup"
	"github.com/npuguard/npuguard/internal/hub"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// sink is the hub's journal, as [hub.Uplink] has it.
type sink interface {
	Append(ctx context.Context, storeID string, e *pb.JournalEntry, after uint64) (uint64, error)
	Last(context.Context) (uint64, error)
}

// copier sends each entry of the journal exactly once. One is in flight at a time, on condition
// that the node's last entry at the hub is the one on record, and the record is synced before
// the next. So if the hub has a later one, it is the one in flight, however long ago that was sent.
type copier struct {
	page  func(context.Context, *pb.JournalRequest) (*pb.JournalResponse, error)
	sink  sink
	save  func(position) error
	log   *slog.Logger
	saved position
	// inDoubt says that the next entry may have been sent without our hearing the answer. It is so after every start.
	inDoubt bool
}

func (f *forwarder) forwardJournal(ctx context.Context) {
	c := &copier{page: f.Bus.Page, sink: f.Uplink, log: f.Log, inDoubt: true}
	var file *positionFile
	if bus.Retry(ctx, f.Log, "cannot read how far the journal was forwarded", func() (err error) {
		file, c.saved, err = openPosition(f.PositionFile)
		return err
	}) != nil {
		return
	}
	defer file.file.Close()
	f.forwarded.Store(c.saved.at.GetSequence())
	c.save = func(p position) error {
		err := file.save(p)
		if err == nil {
			f.forwarded.Store(p.at.GetSequence())
		}
		return err
	}
	for bus.Retry(ctx, f.Log, "cannot forward the journal to the hub", func() error {
		if f.Link() == 0 {
			return errNoLink
		}
		return c.catchUp(ctx)
	}) == nil {
		if !wakeup.Wait(ctx, f.facts) {
			return
		}
	}
}

func (c *copier) record(p position) error {
	if err := c.save(p); err != nil {
		return err
	}
	c.saved, c.inDoubt = p, false
	return nil
}

func (c *copier) catchUp(ctx context.Context) error {
	for {
		at := c.saved.at
		page, err := c.page(ctx, &pb.JournalRequest{After: at.GetSequence()})
		if err != nil {
			return err
		}
		entries := page.GetEntries()
		switch {
		case page.GetStoreId() != at.GetStoreId():
			err = c.begin(ctx, &pb.Position{StoreId: page.GetStoreId(), Sequence: max(page.GetFirst(), 1) - 1})
		case page.GetLast() < at.GetSequence():
			c.log.Warn("the journal has lost entries that the hub has", "last", page.GetLast(), "forwarded", at.GetSequence())
			err = c.begin(ctx, &pb.Position{StoreId: page.GetStoreId(), Sequence: page.GetLast(), Seen: at.GetSeen()})
		case page.GetFirst() > at.GetSequence()+1:
			c.log.Warn("part of the journal expired before the hub had it", "entries", page.GetFirst()-at.GetSequence()-1)
			err = c.begin(ctx, &pb.Position{StoreId: page.GetStoreId(), Sequence: page.GetFirst() - 1, Seen: at.GetSeen()})
		default:
			for i := 0; i < len(entries) && err == nil; i++ {
				err = c.send(ctx, entries[i])
			}
			if len(entries) == 0 || c.saved.at.GetSequence() >= page.GetLast() {
				return err
			}
		}
		if err != nil {
			return err
		}
	}
}

// begin goes on from a place that does not follow from the record, so nothing that the hub has is what comes next.
func (c *copier) begin(ctx context.Context, at *pb.Position) error {
	atHub, err := c.sink.Last(ctx)
	if err != nil {
		return err
	}
	return c.record(position{at, atHub})
}

func (c *copier) send(ctx context.Context, e *pb.JournalEntry) error {
	next := proto.CloneOf(c.saved.at)
	if !bus.Advance(next, e) {
		// A repeat is never in flight, so the doubt is about the entry after it.
		doubt := c.inDoubt
		defer func() { c.inDoubt = doubt }()
		return c.record(position{next, c.saved.atHub})
	}
	for {
		atHub, err := c.sink.Append(ctx, next.GetStoreId(), e, c.saved.atHub)
		var conflict hub.ConflictError
		switch refused := errors.As(err, &conflict); {
		case refused && c.inDoubt && conflict.Last > c.saved.atHub:
			atHub = conflict.Last
		case refused:
			// The hub's copy has expired or been wiped, or something else has written as this node.
			if err := c.record(position{c.saved.at, conflict.Last}); err != nil {
				return err
			}
			continue
		case errors.Is(err, bus.ErrUnsendable):
			c.log.Error("a fact is left out of the fleet's journal", "sequence", e.GetSequence(), "cause", err)
			atHub = c.saved.atHub
		case err != nil:
			c.inDoubt = true
			return err
		}
		c.inDoubt = true // until the record is on disk
		return c.record(position{next, atHub})
	}
}
