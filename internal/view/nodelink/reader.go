package nodelink

import (
	"context"
	"fmt"

	"github.com/npuguard/npuguard/internal/bus"
	"github.com/npuguard/npuguard/internal/model/role"
	"github.com/npuguard/npuguard/internal/model/words"
	"github.com/npuguard/npuguard/internal/view/status"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// Reader is an observer's node, for readers who have shown no credential. It hides a reset's cause where that may quote
// a plugin. Its journal still holds what each hook said, so that the page can tell which have output to ask for.
type Reader struct {
	conn     *bus.Conn
	observer *Observer
	lang     words.Lang // of the status
}

// Reader fails if the bus has never been reached.
func (o *Observer) Reader(l words.Lang) (Reader, error) {
	conn := o.Conn()
	if conn == nil {
		return Reader{}, fmt.Errorf("the bus is %w", bus.ErrUnreachable)
	}
	return Reader{conn, o, l}, nil
}

// Status is [Observer.Look], so callers share the answer and must not change it.
func (r Reader) Status(context.Context) (*status.Node, error) {
	view, err := r.observer.Look()
	if err == nil && r.lang.Tag != "" {
		view.Input.Lang = r.lang
		view.Node = status.Build(view.Input, view.Input.Clocks.Wall)
	}
	if words.QuotesPlugin(view.Input.Snapshots[role.Resetter].GetResetter().GetLast()) {
		last := *view.Node.Resets.Last
		last.Error, view.Node.Resets.Last = r.lang.Saved(words.HiddenCause), &last
	}
	return withoutSaid(&view.Node), err
}

// Node returns its name.
func (r Reader) Node() string { return r.conn.Node() }

// Page returns a page of the journal.
func (r Reader) Page(ctx context.Context, req *pb.JournalRequest) (*pb.JournalResponse, error) {
	page, err := r.conn.Page(ctx, req)
	for _, e := range page.GetEntries() {
		words.HideCause(e.GetFact().GetResetFinished())
	}
	return page, err
}

// Record returns a page of the record.
func (r Reader) Record(ctx context.Context, req *pb.RecordRequest) (*pb.RecordResponse, error) {
	page, err := r.conn.Record(ctx, req)
	for _, e := range page.GetEntries() {
		words.HideCause(e.GetFact().GetResetFinished())
	}
	return page, err
}
