package client

import (
	"context"
	"fmt"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/npuguard/npuguard/internal/bus"
	"github.com/npuguard/npuguard/internal/model/role"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// maxLimit is the most facts that the bus puts in a page.
const maxLimit = 1000

// Query asks for a page of the journal. The zero value asks for the oldest facts.
type Query struct {
	// After is where the page begins: usually the Next of the page before.
	After Position
	// Since, if After is the start, leaves out what was stored before this time.
	Since time.Time
	// Filter keeps the facts whose subject after the node matches, such as "reset.>" or "upgrade.escalated".
	Filter string
	// Limit is the most facts to return: up to 1000, which 0 stands for. A page also ends at about 512 KiB.
	Limit int
}

// Page is a run of facts, oldest first.
type Page struct {
	// Facts may be empty although More is true.
	Facts []*pb.Fact
	// Next is the position after the page. [Subscribe] can go on from it too.
	Next Position
	// More is false if the page reached what was the end of the journal when it was asked for.
	More bool
	// Gap says that part of the journal after [Query.After] is gone, as for [ErrGap].
	Gap bool
}

// History returns one page of the journal. Pages that follow each other miss nothing and repeat nothing.
func (c *Client) History(ctx context.Context, q Query) (Page, error) {
	if q.Limit < 0 || q.Limit > maxLimit {
		return Page{}, fmt.Errorf("the limit is %d, and must be from 0 to %d", q.Limit, maxLimit)
	}
	at := q.After.cursor()
	req := &pb.JournalRequest{After: at.GetSequence(), Filter: q.Filter, Limit: uint32(q.Limit)}
	if q.After.isStart() && !q.Since.IsZero() {
		req.SinceMs = max(q.Since.UnixMilli(), 0)
	}
	resp, err := c.conn.Page(ctx, req)
	if err != nil {
		return Page{}, c.explain(err)
	}
	page := Page{Next: Position{at: at}}
	if !q.After.isStart() {
		if resp.GetStoreId() != at.GetStoreId() {
			// The sequence that was asked for means nothing in this journal.
			at.StoreId, at.Sequence = resp.GetStoreId(), max(resp.GetFirst(), 1)-1
			page.Gap, page.More = true, true
			return page, nil
		}
		page.Gap = resp.GetFirst() > at.GetSequence()+1 || resp.GetLast() < at.GetSequence()
	}
	at.StoreId, at.Sequence = resp.GetStoreId(), resp.GetLast()
	for _, e := range resp.GetEntries() {
		if bus.Advance(at, e) {
			page.Facts = append(page.Facts, e.GetFact())
		}
	}
	page.More = at.GetSequence() < resp.GetLast()
	return page, nil
}

// Snapshot is the newest state that a service has saved. It is there even while the service is down.
type Snapshot[M proto.Message] struct {
	// Body is the service's state.
	Body M
	// Saved is when it was saved. A service saves only on change, so an old time is no sign of trouble.
	Saved time.Time
	// Position is as far as the service had read. Subscribe from it to miss no later change; the
	// first facts may tell of changes that Body shows already.
	Position Position
}

// State returns the snapshot of the service whose state is an M, such as *npuguardv1.UpgraderState
// for the health of the chips. It gives [ErrNoState] if there is none.
func State[M proto.Message](ctx context.Context, c *Client) (Snapshot[M], error) {
	field, err := bodyField[M](&pb.Snapshot{})
	if err != nil {
		return Snapshot[M]{}, err
	}
	s, err := c.conn.Snapshot(ctx, role.Role(field.Name()))
	if err != nil {
		return Snapshot[M]{}, c.explain(err)
	}
	if !s.ProtoReflect().Has(field) {
		return Snapshot[M]{}, fmt.Errorf("the %s: %w", field.Name(), ErrNoState)
	}
	return Snapshot[M]{
		Body:  s.ProtoReflect().Get(field).Message().Interface().(M),
		Saved: time.Unix(0, s.GetStamp().GetWallNanos()), Position: Position{at: s.GetPosition()},
	}, nil
}
