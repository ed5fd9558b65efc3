package uplink

import (
	"context"
	"errors"
	"log/slog"
	"math/rand/v2"
	"sync/atomic"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/npuguard/npuguard/internal/bus"
	"github.com/npuguard/npuguard/internal/host/wakeup"
	"github.com/npuguard/npuguard/internal/hub"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// Sink is the hub's journal, as [hub.Uplink] has it.
type Sink interface {
	Append(ctx context.Context, storeID string, after uint64, entries ...*pb.JournalEntry) (uint64, error)
	Last(context.Context) (uint64, error)
}

// Pages reads the node's journal, as [bus.Conn.Page] does.
type Pages func(context.Context, *pb.JournalRequest) (*pb.JournalResponse, error)

// notebook keeps the position, as [positionFile] does.
type notebook interface {
	save(position) error
	close() error
}

// Copier sends each entry of the journal exactly once. One window is in flight at a time, which the hub stores
// whole or not at all, on condition that the node's last entry there is the one in the position. The position
// on disk names that window before it is sent, and names no other until the outcome is known. So if
// the hub has a later entry, it has that window, however long ago that was sent.
type Copier struct {
	page      Pages
	sink      Sink
	notes     notebook
	log       *slog.Logger
	forwarded *atomic.Uint64 // the last entry that the hub has acknowledged
	pace      pace

	position
	unsaved bool // the disk may have another position
	// inDoubt says that the position's window may have been sent without our hearing the answer. It is so after every start.
	inDoubt bool
}

// OpenCopier goes on from the position in the file, which it makes if there is none.
func OpenCopier(path string, page Pages, sink Sink, log *slog.Logger) (*Copier, error) {
	file, p, err := openPosition(path)
	if err != nil {
		return nil, err
	}
	return &Copier{page: page, sink: sink, notes: file, log: log, forwarded: new(atomic.Uint64), position: p, inDoubt: true}, nil
}

// Close closes the file.
func (c *Copier) Close() error { return c.notes.close() }

func (f *forwarder) forwardJournal(ctx context.Context) {
	var c *Copier
	if bus.Retry(ctx, f.Log, "cannot read how far the journal was forwarded", func() (err error) {
		c, err = OpenCopier(f.PositionFile, f.Bus.Page, f.Uplink, f.Log)
		return err
	}) != nil {
		return
	}
	defer c.Close()
	c.forwarded = &f.forwarded
	c.forwarded.Store(c.at.GetSequence())
	for c.Drain(ctx, f.journalGate) == nil {
		if !wakeup.Wait(ctx, f.facts) {
			return
		}
	}
}

// Drain returns once the hub has all of the journal. It fails only when the context ends.
func (c *Copier) Drain(ctx context.Context, gate *Gate) error {
	trouble := complaint{log: c.log, what: "cannot forward the journal to the hub"}
	for pause := time.Duration(0); gate.pass(ctx, pause); pause = c.pace.rest(rand.Float64()) {
		done, err := c.step(ctx)
		if trouble.note(ctx, err); done {
			return nil
		}
	}
	return ctx.Err()
}

// step sends one window, and reports whether that was the journal's end.
func (c *Copier) step(ctx context.Context) (done bool, err error) {
	if done, err = c.advance(ctx); err == nil {
		err = c.save()
	}
	if err != nil {
		c.pace.failed(err)
		return false, err
	}
	if done {
		c.pace.caughtUp(1) // a lone fact then waits for no sync
	}
	return done, nil
}

func (c *Copier) advance(ctx context.Context) (done bool, err error) {
	from, limit := c.at.GetSequence(), uint64(c.pace.window())
	if c.until > 0 {
		limit = c.until - from
	}
	page, err := c.page(ctx, &pb.JournalRequest{After: from, Limit: uint32(limit)})
	if err != nil {
		return false, err
	}
	switch store, first := page.GetStoreId(), page.GetFirst(); {
	case store != c.at.GetStoreId():
		return false, c.begin(ctx, &pb.Position{StoreId: store, Sequence: max(first, 1) - 1})
	case page.GetLast() < from:
		c.log.Warn("the journal has lost entries that the hub has", "last", page.GetLast(), "forwarded", from)
		return false, c.begin(ctx, &pb.Position{StoreId: store, Sequence: page.GetLast(), Seen: c.at.GetSeen()})
	case first > from+1:
		c.log.Warn("part of the journal expired before the hub had it", "entries", first-from-1)
		rest := &pb.Position{StoreId: store, Sequence: first - 1, Seen: c.at.GetSeen()}
		if first > c.until {
			return false, c.begin(ctx, rest)
		}
		c.at, c.unsaved = rest, true // the doubt stays, about what is left of the window
		return false, nil
	}
	window, next := c.window(page.GetEntries())
	switch {
	case len(window) > 0:
		err = c.send(ctx, window, next)
	case c.until > 0: // the journal has lost the window
		return false, c.begin(ctx, next)
	case next.GetSequence() > from:
		c.at, c.unsaved = next, true // a repeat is never in flight, so the doubt is about the entry after it
	}
	return len(page.GetEntries()) == 0 || c.at.GetSequence() >= page.GetLast(), err
}

// window picks what is to be sent, which is no repeat, and returns the place after it.
func (c *Copier) window(entries []*pb.JournalEntry) (window []*pb.JournalEntry, next *pb.Position) {
	next, bytes := proto.CloneOf(c.at), 0
	alone := c.inDoubt || c.pace.take(len(entries)) == 1
	for _, e := range entries {
		bytes += proto.Size(e)
		if c.until > 0 && e.GetSequence() > c.until || c.until == 0 && len(window) > 0 && (alone || bytes > hub.WindowBytes) {
			break
		}
		if bus.Advance(next, e) {
			window = append(window, e)
		}
	}
	return window, next
}

// begin goes on from a place that does not follow from the position, so nothing that the hub has is what comes next.
func (c *Copier) begin(ctx context.Context, at *pb.Position) error {
	atHub, err := c.sink.Last(ctx)
	if err == nil {
		c.settle(at, atHub)
	}
	return err
}

// settle notes that nothing is in flight.
func (c *Copier) settle(at *pb.Position, atHub uint64) {
	c.position, c.unsaved, c.inDoubt = position{at: at, atHub: atHub}, true, false
}

func (c *Copier) save() error {
	if !c.unsaved {
		return nil
	}
	if err := c.notes.save(c.position); err != nil {
		return err
	}
	c.unsaved = false
	c.forwarded.Store(c.at.GetSequence())
	return nil
}

func (c *Copier) send(ctx context.Context, window []*pb.JournalEntry, next *pb.Position) error {
	if len(window) > 1 && c.until == 0 {
		c.until, c.unsaved = next.GetSequence(), true
	}
	if err := c.save(); err != nil {
		return err
	}
	began := time.Now()
	atHub, err := c.sink.Append(ctx, next.GetStoreId(), c.atHub, window...)
	if errors.Is(err, hub.ErrNoWindows) && c.inDoubt {
		// The hub took windows once. Sending this one again cannot tell whether it has it.
		c.pace.failed(err)
		if atHub, err = c.sink.Last(ctx); err == nil {
			err = hub.ConflictError{Last: atHub}
		}
	}
	conflict, conflicts := errors.AsType[hub.ConflictError](err)
	switch {
	case err == nil:
		c.settle(next, atHub)
	case conflicts && c.inDoubt && conflict.Last > c.atHub:
		c.settle(next, conflict.Last)
	case conflicts: // the hub's copy has expired or been wiped, or something else has written as this node
		c.settle(c.at, conflict.Last)
	case errors.Is(err, bus.ErrUnsendable) && len(window) == 1:
		c.log.Error("a fact is left out of the fleet's journal", "sequence", window[0].GetSequence(), "cause", err)
		c.settle(next, c.atHub)
	case errors.Is(err, bus.ErrUnsendable), !c.inDoubt && (errors.Is(err, hub.ErrRefused) || errors.Is(err, hub.ErrNoWindows)):
		if c.until > 0 {
			c.settle(c.at, c.atHub) // so that a smaller window may follow
		}
		return err
	default:
		c.inDoubt = true
		return err
	}
	c.pace.answered(time.Since(began))
	return nil
}
