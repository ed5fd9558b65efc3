package hub

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/npuguard/npuguard/internal/bus"
	"github.com/npuguard/npuguard/internal/model/record"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

const (
	// fleetPageEntries is large, as each page of the fleet's record takes a pass over the nodes.
	fleetPageEntries = 10_000
	// maxLosses bounds those of a page. The ones that end last are kept.
	maxLosses = 100
)

// Record returns a page of one node's record, or with node "" of the fleet's. A node's includes the records
// that it had before it was wiped. Entries and losses name their node. If none has sent its record, BeginsMs is 0.
//
// The serials are the hub's. For the fleet they are the entries' times, and a request
// with no limit gets 10,000 entries. It gives [ErrNoRecord] if the hub has no stream for the record.
func (c *Client) Record(ctx context.Context, node string, req *pb.RecordRequest) (*pb.RecordResponse, error) {
	if node != "" {
		if err := CheckName(node); err != nil {
			return nil, err
		}
	}
	if err := record.Check(req); err != nil {
		return nil, err
	}
	info, err := c.recordInfo(ctx)
	if err != nil {
		return nil, err
	}
	p := &recordPage{
		RecordResponse: &pb.RecordResponse{RecordId: storeID(info)}, req: req,
		want: &pb.RecordRequest{Chip: req.Chip, Kinds: req.GetKinds(), SinceMs: req.GetSinceMs(), UntilMs: req.GetUntilMs()},
	}
	if node == "" {
		err = c.fleetRecord(ctx, p)
	} else {
		err = c.nodeRecord(ctx, p, node)
	}
	if err != nil {
		return nil, err
	}
	return p.finish(info.TimeStamp.Add(-recordAge).UnixMilli()), nil
}

func (c *Client) recordInfo(ctx context.Context) (*jetstream.StreamInfo, error) {
	info, err := c.info(ctx, recordStream)
	if errors.Is(err, ErrNoStreams) {
		return nil, ErrNoRecord
	}
	return info, err
}

// KeepsRecord gives [ErrNoRecord] if the hub has no stream for the record.
func (c *Client) KeepsRecord(ctx context.Context) error {
	_, err := c.recordInfo(ctx)
	return err
}

func (c *Client) nodeRecord(ctx context.Context, p *recordPage, node string) error {
	held, err := c.readCopies(ctx, node, p.want, span{from: p.req.GetSinceMs()})
	if err == nil {
		p.limitTo(record.PageEntries)
		held.describe(p.RecordResponse, p.want)
		p.add(held.entries())
	}
	return err
}

// WholeRecord is [Client.Record] for one node in one page of any size, which takes a single reading.
// It does not ask whether the hub keeps records: [Client.KeepsRecord] does.
func (c *Client) WholeRecord(ctx context.Context, node string, req *pb.RecordRequest) (*pb.RecordResponse, error) {
	if err := CheckName(node); err != nil {
		return nil, err
	}
	held, err := c.readCopies(ctx, node, req, span{from: req.GetSinceMs(), kinds: req.GetKinds()})
	if err != nil {
		return nil, err
	}
	all := &pb.RecordResponse{Entries: held.entries()}
	held.describe(all, req)
	return all, nil
}

// readCopies asks for the last message of each subject, which the server finds in its index. A
// filter would have it look through every block that was written between the node's first and last.
func (c *Client) readCopies(ctx context.Context, node string, want *pb.RecordRequest, times span) (*copies, error) {
	held := newCopies(node)
	for b := (bus.Batch{LastOf: []string{bus.Subject(bus.StateIngest, node, recordKind+">")}, Entries: bus.PageEntries}); ; {
		page, err := c.read(ctx, recordStream, b)
		size := 0
		for _, s := range page {
			b.From, size = s.Sequence+1, size+s.Size()
			s.Data = times.narrow(s.Data)
			held.add(s, want)
		}
		if err != nil || size < pageBytes {
			return held, err
		}
	}
}

// Recorded returns the nodes that have sent a record.
func (c *Client) Recorded(ctx context.Context) (map[string]bool, error) {
	heads, err := c.readHeads(ctx)
	sent := map[string]bool{}
	for node := range heads {
		sent[node] = true
	}
	return sent, err
}

// readHeads returns each node's copies, without their parts.
func (c *Client) readHeads(ctx context.Context) (map[string]*copies, error) {
	heads := map[string]*copies{}
	for b := (bus.Batch{From: 1, Entries: bus.PageEntries, Subject: bus.Subject(bus.StateIngest, "*", recordKind+"*."+headKind)}); ; {
		page, err := c.read(ctx, recordStream, b)
		if err != nil || len(page) == 0 {
			return heads, err
		}
		for _, s := range page {
			node, _ := bus.Split(s.Origin)
			if heads[node] == nil {
				heads[node] = newCopies(node)
			}
			heads[node].add(s, &pb.RecordRequest{})
			b.From = s.Sequence + 1
		}
	}
}

// fleetRecord reads the heads, and then the parts of those nodes that may have something for the page.
func (c *Client) fleetRecord(ctx context.Context, p *recordPage) error {
	p.limitTo(fleetPageEntries)
	heads, err := c.readHeads(ctx)
	if err != nil {
		return err
	}
	for _, held := range slices.SortedFunc(maps.Values(heads), func(a, b *copies) int {
		return cmp.Or(cmp.Compare(b.newest(), a.newest()), strings.Compare(a.node, b.node))
	}) {
		if times, newest := p.span(), held.newest(); newest > 0 && newest >= times.from {
			if held, err = c.readCopies(ctx, held.node, p.want, times); err != nil {
				return err
			}
		}
		held.describe(p.RecordResponse, p.want)
		entries := held.entries()
		for _, e := range entries {
			e.Serial = uint64(max(e.GetTimeMs(), 1))
		}
		p.add(entries)
	}
	return nil
}

// recordPage picks the entries of one page out of any number, and holds little more than those.
type recordPage struct {
	*pb.RecordResponse
	req   *pb.RecordRequest
	want  *pb.RecordRequest // the request, without its paging
	limit int
	edge  uint64 // once there are more, the serial at which the page ends
}

func (p *recordPage) limitTo(most int) {
	p.limit = int(min(cmp.Or(p.req.GetLimit(), uint32(most)), uint32(most)))
}

// span returns the times that can still get on a page of the fleet's, whose serials are times.
func (p *recordPage) span() span {
	from, until := p.req.GetAfter(), p.edge
	if p.req.GetNewestFirst() {
		from, until = until, from
	}
	return span{from: max(int64(from), p.req.GetSinceMs()), until: int64(until)}
}

func (p *recordPage) add(entries []*pb.RecordEntry) {
	after, down := p.req.GetAfter(), p.req.GetNewestFirst()
	for _, e := range entries {
		if after == 0 || down && e.GetSerial() < after || !down && e.GetSerial() > after {
			p.Entries = append(p.Entries, e)
		}
	}
	if len(p.Entries) > p.limit+p.limit/2 || len(p.Losses) > 2*maxLosses {
		p.trim()
	}
}

// trim leaves the entries in rising order. Those of one serial are never parted.
func (p *recordPage) trim() {
	slices.SortStableFunc(p.Losses, func(a, b *pb.RecordLoss) int {
		return cmp.Or(cmp.Compare(a.GetUntilMs(), b.GetUntilMs()), cmp.Compare(a.GetKind().String(), b.GetKind().String()), slices.Compare(a.GetChips(), b.GetChips()))
	})
	p.Losses = slices.Delete(p.Losses, 0, max(len(p.Losses)-maxLosses, 0))
	slices.SortStableFunc(p.Entries, bySerial)
	had := len(p.Entries)
	if had <= p.limit {
		return
	}
	down := p.req.GetNewestFirst()
	edge := p.Entries[p.limit-1].GetSerial()
	if down {
		edge = p.Entries[had-p.limit].GetSerial()
	}
	p.Entries = slices.DeleteFunc(p.Entries, func(e *pb.RecordEntry) bool { return down && e.GetSerial() < edge || !down && e.GetSerial() > edge })
	if len(p.Entries) < had {
		p.More, p.edge = true, edge
	}
}

// finish takes the time before which the hub may have let entries expire.
func (p *recordPage) finish(expiredMs int64) *pb.RecordResponse {
	if p.GetBeginsMs() != 0 && p.GetBeginsMs() < expiredMs {
		p.Losses = append(p.Losses, &pb.RecordLoss{UntilMs: expiredMs})
	}
	p.trim()
	p.WholeSinceMs = p.GetBeginsMs()
	for _, loss := range p.GetLosses() {
		p.WholeSinceMs = max(p.GetWholeSinceMs(), loss.GetUntilMs())
	}
	if p.req.GetNewestFirst() {
		slices.Reverse(p.Entries)
	}
	return p.RecordResponse
}
