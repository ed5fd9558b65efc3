package record

import (
	"cmp"
	"fmt"
	"slices"

	"google.golang.org/protobuf/proto"

	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// The bounds of a page, and of a request.
const (
	PageEntries = 1000
	pageBytes   = 512 << 10
	maxKinds    = 64
)

// Check refuses a request that makes no sense. A kind of a later version is no mistake: there is nothing of it.
func Check(req *pb.RecordRequest) error {
	if n := len(req.GetKinds()); n > maxKinds {
		return fmt.Errorf("%d kinds were asked for, and the limit is %d", n, maxKinds)
	}
	if req.GetUntilMs() != 0 && req.GetUntilMs() < req.GetSinceMs() {
		return fmt.Errorf("the time asked for ends at %d ms, before it begins at %d ms", req.GetUntilMs(), req.GetSinceMs())
	}
	return nil
}

// Matches reports whether the entry is of the chip, the kinds and the time that are asked for.
func Matches(req *pb.RecordRequest, e *pb.RecordEntry) bool {
	return asks(req, e.GetKind(), chipsOf(e)) &&
		(req.GetSinceMs() == 0 || e.GetTimeMs() >= req.GetSinceMs()) && (req.GetUntilMs() == 0 || BeginsMs(e) < req.GetUntilMs())
}

// BeginsMs returns the start of a day or a stretch, which stays as that grows, or the time of a fact.
func BeginsMs(e *pb.RecordEntry) int64 {
	switch {
	case e.GetDay() != nil:
		return e.GetDay().GetStartMs()
	case e.GetStretch() != nil:
		return e.GetStretch().GetStartMs()
	}
	return e.GetTimeMs()
}

// Concerns reports whether the loss is of the chip and the kinds that are asked for.
func Concerns(req *pb.RecordRequest, loss *pb.RecordLoss) bool {
	return asks(req, loss.GetKind(), loss.GetChips())
}

func asks(req *pb.RecordRequest, kind pb.RecordKind, chips []uint32) bool {
	return (len(req.GetKinds()) == 0 || kind == pb.RecordKind_RECORD_KIND_UNSPECIFIED || slices.Contains(req.GetKinds(), kind)) &&
		(req.Chip == nil || len(chips) == 0 || slices.Contains(chips, req.GetChip()))
}

// Label is what can be told of a shelf without its entries.
type Label struct {
	kind              pb.RecordKind
	chips             []uint32
	first, last       uint64 // serials
	latest, wholeFrom int64  // Unix milliseconds
}

// Page gathers the answer to one request, a shelf at a time.
type Page struct {
	req  *pb.RecordRequest
	resp *pb.RecordResponse
}

// Wants notes what the shelf has lost, and reports whether [Page.Take] must be given it.
func (p *Page) Wants(l Label) bool {
	if !asks(p.req, l.kind, l.chips) {
		return false
	}
	if l.wholeFrom != 0 {
		p.lost(&pb.RecordLoss{Kind: l.kind, Chips: l.chips, UntilMs: l.wholeFrom})
	}
	return (p.ahead(l.first) || p.ahead(l.last)) && (p.fits(l.first) || p.fits(l.last)) && (p.req.GetSinceMs() == 0 || l.latest >= p.req.GetSinceMs())
}

func (p *Page) lost(loss *pb.RecordLoss) {
	p.resp.Losses, p.resp.WholeSinceMs = append(p.resp.Losses, loss), max(p.resp.GetWholeSinceMs(), loss.GetUntilMs())
}

func (p *Page) order(a, b uint64) int {
	if p.req.GetNewestFirst() {
		return cmp.Compare(b, a)
	}
	return cmp.Compare(a, b)
}

// ahead reports whether the serial lies past the page before.
func (p *Page) ahead(serial uint64) bool {
	return p.req.GetAfter() == 0 || p.order(p.req.GetAfter(), serial) < 0
}

// fits reports whether the serial may still come in. None may that lies past an entry which was dropped.
func (p *Page) fits(serial uint64) bool {
	entries := p.resp.GetEntries()
	return !p.resp.GetMore() || p.order(serial, entries[len(entries)-1].GetSerial()) <= 0
}

// Take adds what the shelf has for the page, and drops what no longer fits.
func (p *Page) Take(s *Shelf) {
	entries, limit := p.resp.GetEntries(), min(cmp.Or(int(p.req.GetLimit()), PageEntries), PageEntries)
	for _, e := range s.saved.GetEntries() {
		if p.ahead(e.GetSerial()) && p.fits(e.GetSerial()) && Matches(p.req, e) {
			entries = append(entries, e)
		}
	}
	slices.SortStableFunc(entries, func(a, b *pb.RecordEntry) int { return p.order(a.GetSerial(), b.GetSerial()) })
	size := 0
	for i, e := range entries {
		if (i >= limit || size >= pageBytes) && e.GetSerial() != entries[i-1].GetSerial() {
			entries, p.resp.More = slices.Delete(entries, i, len(entries)), true
			break
		}
		size += proto.Size(e)
	}
	p.resp.Entries = entries
}

// Response returns the page, which shares nothing with the shelves.
func (p *Page) Response() *pb.RecordResponse { return proto.CloneOf(p.resp) }
