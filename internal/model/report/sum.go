package report

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/npuguard/npuguard/internal/model/outage"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// Longest is the longest period. The hub vouches for nothing older.
const Longest = 400 * 24 * time.Hour

const dayMs = 24 * 3600 * 1000

// Node is what is known of one node.
type Node struct {
	Name    string
	Entries []*pb.RecordEntry // all that [Sum.Request] asks for, in order of serial
	Losses  []*pb.RecordLoss
	// Live says that the record is up to date and the upgrader at work, so that each chip still is as the record left it.
	Live bool
	// Unknown is why the record could not be read, if it could not.
	Unknown string
}

// Sum adds up nodes, and keeps none of their entries. It counts whole milliseconds, so their order makes no difference.
type Sum struct {
	period
	nodes, chips int
	days         []daySum
	causes       map[causeKey]int64
	returns      map[int64]int // by whole seconds
	stillOut     []Out
	cures        map[string]ratio
	relapses     map[string]ratio
	parts        map[partKey]*partSum
	lacks        []Lack
}

// period is in Unix milliseconds, and does not include its end.
type period struct{ from, until int64 }

func (p period) has(ms int64) bool { return p.from <= ms && ms < p.until }

func (p period) within(q period) period { return period{max(p.from, q.from), min(p.until, q.until)} }

func (p period) empty() bool { return p.until <= p.from }

type daySum struct {
	available, lacking int64
	lost               map[pb.OutageCause]int64
	lackingNodes       int
}

type causeKey struct {
	cause pb.OutageCause
	code  string
}

type ratio struct{ of, hit int }

// NewSum begins a sum over a period of at most [Longest].
func NewSum(from, until time.Time) *Sum {
	s := &Sum{
		period: period{from.UnixMilli(), until.UnixMilli()}, causes: map[causeKey]int64{}, returns: map[int64]int{},
		cures: map[string]ratio{}, relapses: map[string]ratio{}, parts: map[partKey]*partSum{},
	}
	for ms := s.from; ms < s.until; ms = (ms/dayMs + 1) * dayMs {
		s.days = append(s.days, daySum{lost: map[pb.OutageCause]int64{}})
	}
	return s
}

// Request asks for what [Sum.Add] needs of a record. That includes stretches which ended before the period and still hold.
func (s *Sum) Request() *pb.RecordRequest {
	return &pb.RecordRequest{SinceMs: max(s.from-(outage.Silence+outage.Every).Milliseconds(), 0), Kinds: []pb.RecordKind{
		pb.RecordKind_RECORD_KIND_STRETCH, pb.RecordKind_RECORD_KIND_ISOLATION, pb.RecordKind_RECORD_KIND_ESCALATION, pb.RecordKind_RECORD_KIND_RESET,
	}}
}

// Add takes one node, once.
func (s *Sum) Add(n Node) {
	s.nodes++
	slots, before := s.slotsOf(n), s.chips
	var unknown []period
	for _, c := range slots.byID {
		unknown = append(unknown, s.addTime(slots, c)...)
	}
	s.addFacts(slots, n.Entries)
	s.addLacks(n, unknown, s.chips > before)
}

// eachDay divides a part of the period among its days.
func (s *Sum) eachDay(p period, visit func(day *daySum, ms int64)) {
	for at := p.from; at < p.until; {
		end := min((at/dayMs+1)*dayMs, p.until)
		visit(&s.days[at/dayMs-s.from/dayMs], end-at)
		at = end
	}
}

// Returned gives how many chips returned after each number of seconds.
func (s *Sum) Returned() map[int64]int { return maps.Clone(s.returns) }

// Report gives the result, with at most top parts and chips that are still out, or with 0 all.
func (s *Sum) Report(top int) Report {
	r := Report{
		From: utc(s.from), Until: utc(s.until), Nodes: s.nodes, Chips: s.chips, Returns: s.timeToReturn(), Parts: first(s.ranking(), top),
		Causes: []Cause{}, Days: []Day{}, Cures: []Cure{}, Relapses: []Relapse{}, Lacks: append([]Lack{}, s.lacks...),
	}
	all := daySum{lost: map[pb.OutageCause]int64{}}
	for i, d := range s.days {
		day := Day{Date: utc(s.from + int64(i)*dayMs).Format(time.DateOnly), Hours: d.hours(), ByCause: map[string]float64{}, LackingNodes: d.lackingNodes}
		for cause, ms := range d.lost {
			day.ByCause[outage.Name(cause)] = hours(ms)
			all.lost[cause] += ms
		}
		r.Days, all.available, all.lacking = append(r.Days, day), all.available+d.available, all.lacking+d.lacking
	}
	r.Hours = all.hours()
	for k, ms := range s.causes {
		r.Causes = append(r.Causes, Cause{outage.Name(k.cause), k.code, outage.Neighbour(k.cause), hours(ms)})
	}
	slices.SortFunc(r.Causes, func(a, b Cause) int {
		return cmp.Or(cmp.Compare(b.Hours, a.Hours), cmp.Compare(a.Cause, b.Cause), cmp.Compare(a.Code, b.Code))
	})
	for _, code := range commonestFirst(s.cures) {
		n := s.cures[code]
		r.Cures = append(r.Cures, Cure{code, n.of, n.hit, n.share()})
	}
	for _, code := range commonestFirst(s.relapses) {
		n := s.relapses[code]
		r.Relapses = append(r.Relapses, Relapse{code, n.of, n.hit, n.share()})
	}
	slices.SortFunc(s.stillOut, func(a, b Out) int { return cmp.Or(cmp.Compare(b.Seconds, a.Seconds), a.compare(b.Slot)) })
	r.StillOut = first(s.stillOut, top)
	slices.SortStableFunc(r.Lacks, func(a, b Lack) int { return cmp.Or(cmp.Compare(a.Node, b.Node), a.From.Compare(b.From)) })
	return r
}

func (d daySum) hours() Hours {
	var lost, neighbours int64
	for cause, ms := range d.lost {
		if lost += ms; outage.Neighbour(cause) {
			neighbours += ms
		}
	}
	h := Hours{Available: hours(d.available), Lost: hours(lost), Neighbours: hours(neighbours), Lacking: hours(d.lacking)}
	if known := d.available + lost; known > 0 {
		h.Availability = new(float64(d.available) / float64(known))
	}
	return h
}

// timeToReturn takes percentiles by nearest rank.
func (s *Sum) timeToReturn() Returns {
	r := Returns{StillOut: len(s.stillOut)}
	for _, n := range s.returns {
		r.Count += n
	}
	below := 0
	for _, seconds := range slices.Sorted(maps.Keys(s.returns)) {
		if 2*below < r.Count {
			r.MedianSeconds = float64(seconds)
		}
		if 10*below < 9*r.Count {
			r.P90Seconds = float64(seconds)
		}
		r.MaxSeconds, below = float64(seconds), below+s.returns[seconds]
	}
	return r
}

func (r ratio) share() float64 { return float64(r.hit) / float64(r.of) }

func commonestFirst(byCode map[string]ratio) []string {
	return slices.SortedFunc(maps.Keys(byCode), func(a, b string) int { return cmp.Or(cmp.Compare(byCode[b].of, byCode[a].of), cmp.Compare(a, b)) })
}

// first never returns nil, so that JSON has a list.
func first[T any](items []T, n int) []T {
	return append([]T{}, items[:min(cmp.Or(n, len(items)), len(items))]...)
}

func (s Slot) compare(other Slot) int {
	return cmp.Or(cmp.Compare(s.Node, other.Node), cmp.Compare(s.Chip, other.Chip))
}

func hours(ms int64) float64 { return float64(ms) / float64(time.Hour.Milliseconds()) }

func utc(ms int64) time.Time { return time.UnixMilli(ms).UTC() }
