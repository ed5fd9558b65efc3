package hub

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/npuguard/npuguard/internal/bus"
	"github.com/npuguard/npuguard/internal/model/record"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// rankShift puts a copy's rank above a node's own serials.
const rankShift = 60

// copies joins the records that one node has had into one.
type copies struct {
	node     string
	byNumber map[string]*recordCopy
}

type recordCopy struct {
	head     *pb.RecordPart
	sequence uint64 // of the head, at the hub
	parts    map[string]*pb.RecordPart
}

func newCopies(node string) *copies { return &copies{node, map[string]*recordCopy{}} }

// add takes a head or a part, and keeps only the entries that are wanted.
func (c *copies) add(s bus.Stored, want *pb.RecordRequest) {
	_, kind := bus.Split(s.Origin)
	number, kind, ok := strings.Cut(strings.TrimPrefix(kind, recordKind), ".")
	part, err := decode[*pb.RecordPart](s.Msg)
	if !ok || err != nil {
		return
	}
	if c.byNumber[number] == nil {
		c.byNumber[number] = &recordCopy{parts: map[string]*pb.RecordPart{}}
	}
	if held := c.byNumber[number]; kind == headKind {
		held.head, held.sequence, part.Entries = part, s.Sequence, nil
	} else {
		part.Entries = slices.DeleteFunc(part.Entries, func(e *pb.RecordEntry) bool { return !record.Matches(want, e) })
		held.parts[kind] = part
	}
}

// inOrder returns the copies, oldest first, without what is left of a record whose place one has taken.
func (c *copies) inOrder() (all []*recordCopy) {
	for _, held := range c.byNumber {
		if held.head != nil {
			maps.DeleteFunc(held.parts, func(_ string, p *pb.RecordPart) bool { return p.GetRecordId() != held.head.GetRecordId() })
			all = append(all, held)
		}
	}
	slices.SortFunc(all, func(a, b *recordCopy) int { return cmp.Compare(a.sequence, b.sequence) })
	return all
}

// newest returns the time of the node's latest entry, in Unix milliseconds.
func (c *copies) newest() (ms int64) {
	for _, held := range c.byNumber {
		ms = max(ms, held.head.GetNewestMs())
	}
	return ms
}

// describe adds to a page from when the node is known, and what may be lacking.
func (c *copies) describe(page *pb.RecordResponse, want *pb.RecordRequest) {
	known, behind := int64(0), uint64(0) // known is the last time that an earlier copy vouches for
	for _, held := range c.inOrder() {
		losses, begins := slices.Clone(held.head.GetLosses()), held.head.GetBeginsMs()
		for _, p := range held.parts {
			losses = append(losses, p.GetLosses()...)
		}
		if known != 0 && known < begins {
			losses = append(losses, &pb.RecordLoss{FromMs: known, UntilMs: begins})
		}
		for _, loss := range losses {
			if loss.Node = c.node; record.Concerns(want, loss) {
				page.Losses = append(page.Losses, loss)
			}
		}
		if begins != 0 && (page.GetBeginsMs() == 0 || begins < page.GetBeginsMs()) {
			page.BeginsMs = begins
		}
		if known, behind = max(known, begins), held.head.GetBehind(); behind == 0 { // else its entries may never have arrived
			known = max(known, held.head.GetNewestMs())
		}
	}
	page.Behind += behind
}

// entries returns each entry once, in order. Two records may have read the same journal, and a day may span two.
func (c *copies) entries() []*pb.RecordEntry {
	type identity struct {
		kind pb.RecordKind
		chip uint32
		fact string
		ms   int64 // a fact's time, or a day's start
	}
	var all []*pb.RecordEntry
	index := map[identity]int{}
	for rank, held := range slices.Backward(c.inOrder()) {
		for _, name := range slices.Sorted(maps.Keys(held.parts)) {
			for _, e := range held.parts[name].GetEntries() {
				// The subject says whose it is, whatever the message claims.
				e.Node, e.Serial = c.node, uint64(rank)<<rankShift|e.GetSerial()&(1<<rankShift-1)
				if f := e.GetFact(); f != nil {
					f.Node = c.node
				}
				if e.GetStretch() != nil { // of two that overlap, readers believe the later
					all = append(all, e)
					continue
				}
				id := identity{e.GetKind(), e.GetChip(), e.GetFact().GetId(), record.BeginsMs(e)}
				switch i, seen := index[id]; {
				case !seen:
					all, index[id] = append(all, e), len(all)
				case all[i].GetDay() != nil && e.GetDay() != nil:
					joinDays(all[i], e)
				default: // a fact keeps the place that it first had
					all[i] = e
				}
			}
		}
	}
	slices.SortStableFunc(all, bySerial)
	return all
}

func bySerial(a, b *pb.RecordEntry) int { return cmp.Compare(a.GetSerial(), b.GetSerial()) }

// joinDays puts what an earlier record has counted of a day in the entry of the later ones.
// Counts whose times overlap are taken to be of the same faults, so that none is counted twice.
func joinDays(into, earlier *pb.RecordEntry) {
	join := func(sum, c *pb.FaultDay_Code) {
		if c.GetFirstMs() <= sum.GetLastMs() && sum.GetFirstMs() <= c.GetLastMs() {
			sum.Count, sum.Excused = max(sum.GetCount(), c.GetCount()), max(sum.GetExcused(), c.GetExcused())
			sum.PutDown = max(sum.GetPutDown(), c.GetPutDown())
		} else {
			sum.Count, sum.Excused = sum.GetCount()+c.GetCount(), sum.GetExcused()+c.GetExcused()
			sum.PutDown += c.GetPutDown()
		}
		sum.FirstMs, sum.LastMs = min(sum.GetFirstMs(), c.GetFirstMs()), max(sum.GetLastMs(), c.GetLastMs())
	}
	day, byCode := into.GetDay(), map[uint64]*pb.FaultDay_Code{}
	for _, c := range day.GetCodes() {
		byCode[c.GetCode()] = c
	}
	for _, c := range earlier.GetDay().GetCodes() {
		if sum := byCode[c.GetCode()]; sum != nil {
			join(sum, c)
		} else {
			day.Codes = append(day.Codes, c)
		}
	}
	if others := earlier.GetDay().GetOthers(); day.GetOthers() == nil {
		day.Others = others
	} else if others != nil {
		join(day.GetOthers(), others)
	}
	into.TimeMs = max(into.GetTimeMs(), earlier.GetTimeMs())
}
