package history

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/npuguard/npuguard/internal/bus"
	"github.com/npuguard/npuguard/internal/hub"
	"github.com/npuguard/npuguard/internal/model/excuse"
	"github.com/npuguard/npuguard/internal/model/npu"
	"github.com/npuguard/npuguard/internal/model/pick"
	"github.com/npuguard/npuguard/internal/model/stamp"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// Source is the journal and the record of one node, or of a fleet.
type Source interface {
	Journal
	Record(context.Context, *pb.RecordRequest) (*pb.RecordResponse, error)
}

// Fleet is a [Source] of many nodes. A hub drops each node's oldest faults by themselves, so each is asked where they begin.
type Fleet interface {
	Source
	Member(node string) Journal
	// Recorded returns the nodes that have sent a record.
	Recorded(context.Context) (map[string]bool, error)
}

// leadIn is read before the period, as a reset that began then may explain its first faults.
const leadIn = 2 * time.Hour

// record is the part of the long-term record that a query is about.
type record struct {
	source Source
	query  Query
	first  *pb.RecordResponse // nil if the source keeps no record
}

func openRecord(ctx context.Context, source Source, q Query) (r *record, err error) {
	r = &record{source: source, query: q}
	r.first, err = r.page(ctx, 0)
	if errors.Is(err, bus.ErrNoRecord) || errors.Is(err, hub.ErrNoRecord) {
		return r, nil
	}
	return r, err
}

func (r *record) page(ctx context.Context, after uint64) (*pb.RecordResponse, error) {
	req := &pb.RecordRequest{SinceMs: max(r.query.Since.Add(-leadIn).UnixMilli(), 0), After: after}
	if len(r.query.Chips) == 1 { // several are sieved from the whole
		req.Chip = new(uint32(r.query.Chips[0]))
	}
	page, err := r.source.Record(ctx, req)
	if err != nil {
		return nil, fmt.Errorf("read the record: %w", err)
	}
	return page, nil
}

// begins is zero if there is no record, or it has read nothing.
func (r *record) begins() time.Time { return stamp.Millis(r.first.GetBeginsMs()) }

// covers reports whether the record has read all that the journal holds from the given time on.
func (r *record) covers(from time.Time) bool {
	return !r.begins().IsZero() && !r.begins().After(from) && r.first.GetBehind() == 0
}

// standsIn reports whether the record can answer the query in place of the older part of a journal that begins at the given time.
func (r *record) standsIn(from time.Time) bool {
	q := r.query
	if q.Limit == 0 || r.source.Node() == "" || !r.covers(from) { // a fleet may have nodes that send no record
		return false
	}
	// A program is promised every item, so the record must have each of them.
	return q.Fold || len(q.Kinds) > 0 && !slices.ContainsFunc(q.Kinds, func(k Kind) bool { return !k.recorded() }) &&
		r.first.GetWholeSinceMs() <= from.UnixMilli()
}

// lacking returns those of a fleet's nodes that have sent no record.
func (r *record) lacking(ctx context.Context) ([]string, error) {
	fleet, ok := r.source.(Fleet)
	if !ok || len(r.query.Nodes) == 0 {
		return nil, nil
	}
	sent, err := fleet.Recorded(ctx)
	if err != nil {
		return nil, fmt.Errorf("read the record: %w", err)
	}
	return pick.All(r.query.Nodes, func(node string) bool { return !sent[node] }), nil
}

// each visits the entries in the record's order.
func (r *record) each(ctx context.Context, visit func(*pb.RecordEntry) error) (err error) {
	for page := r.first; ; {
		entries := page.GetEntries()
		for _, e := range entries {
			if e.GetStretch() != nil {
				continue
			}
			if err := visit(e); err != nil {
				return err
			}
		}
		if !page.GetMore() || len(entries) == 0 {
			return nil
		}
		if page, err = r.page(ctx, entries[len(entries)-1].GetSerial()); err != nil {
			return err
		}
		if page.GetRecordId() != r.first.GetRecordId() {
			return errors.New("the record was replaced while it was being read")
		}
	}
}

// earlierOrders visits the commands from before [leadIn], as a maintenance that one began may explain faults of the period.
func (r *record) earlierOrders(ctx context.Context, visit func(*pb.JournalEntry)) error {
	until := r.query.Since.Add(-leadIn)
	if r.first == nil || !r.begins().Before(until) {
		return nil
	}
	req := &pb.RecordRequest{
		Kinds: []pb.RecordKind{pb.RecordKind_RECORD_KIND_COMMAND}, SinceMs: max(until.Add(-excuse.LongestMaintenance).UnixMilli(), 0), UntilMs: until.UnixMilli(),
	}
	for more := true; more; {
		page, err := r.source.Record(ctx, req)
		if err != nil {
			return fmt.Errorf("read the record: %w", err)
		}
		for _, e := range page.GetEntries() {
			if f := e.GetFact(); f.GetMaintenance() != nil || f.GetCommand().GetMaintain() != nil {
				f.Node = r.nodeOf(e)
				visit(&pb.JournalEntry{Fact: f})
			}
			req.After = e.GetSerial()
		}
		more = page.GetMore() && len(page.GetEntries()) > 0
	}
	return nil
}

func (r *record) nodeOf(e *pb.RecordEntry) string { return cmp.Or(r.source.Node(), e.GetNode()) }

// dailies returns an item for each code of a day that reaches into the query's period. What a reset, a maintenance or a job explains is in no count.
func (r *record) dailies(e *pb.RecordEntry) (items []Item) {
	day := e.GetDay()
	l := r.query.Lang
	add := func(c *pb.FaultDay_Code, code, what string) {
		count := &CodeCount{
			Code: code, Count: c.GetCount(),
			First: stamp.Millis(day.GetStartMs() + int64(c.GetFirstMs())), Last: stamp.Millis(day.GetStartMs() + int64(c.GetLastMs())),
		}
		if count.Count > 0 && !count.Last.Before(r.query.Since) {
			items = append(items, Item{
				Node: r.nodeOf(e), Time: count.First, Kind: KindDaily, Chip: chip(e.GetChip()), Daily: count,
				Text: l.N(int(min(count.Count, 2)), "%s occurred %d time in all that day", "%s occurred %d times in all that day", what, count.Count),
			})
		}
	}
	for _, c := range day.GetCodes() {
		code := npu.Code(c.GetCode()).String()
		add(c, code, l.F("fault %s", code))
	}
	add(day.GetOthers(), "", l.T("faults of further codes"))
	return items
}
