package history

import (
	"cmp"
	"slices"
	"time"

	"github.com/npuguard/npuguard/internal/model/npu"
	"github.com/npuguard/npuguard/internal/view/status"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// Query says which part of a node's history is wanted.
type Query struct {
	Since time.Time   // zero for all that the journal holds
	Chip  *npu.ChipID // nil for every chip
	Limit int         // the newest items to keep, or 0 for all; offenders are counted over all
}

// History is what happened on one node, or in a fleet.
type History struct {
	Node      string     `json:"node"`
	Since     time.Time  `json:"since,omitzero"`
	Items     []Item     `json:"items"`   // in the journal's order, each reset at its start
	Omitted   int        `json:"omitted"` // older items beyond the limit
	Offenders []Offender `json:"offenders"`
}

// Log gathers entries into a [History]. It is not safe for concurrent use.
type Log struct {
	node  string // empty for a fleet
	query Query
	nodes map[string]*nodeLog
}

type nodeLog struct {
	Reader
	query   Query
	items   []Item
	omitted int
	records map[npu.ChipID]*Offender
	other   string // the id of the last reset that the query leaves out
	sight   string // the text of the last item of blindness
}

// NewLog returns an empty log of the node, or with no name of a fleet.
func NewLog(node string, q Query) *Log { return &Log{node, q, map[string]*nodeLog{}} }

// Add takes the next entry, which must not be a repeat, and returns those of its [Items] that the query wants.
func (l *Log) Add(e *pb.JournalEntry) (wanted []Item) {
	node := cmp.Or(l.node, e.GetFact().GetNode())
	if l.nodes[node] == nil {
		l.nodes[node] = &nodeLog{query: l.query, records: map[npu.ChipID]*Offender{}}
	}
	n := l.nodes[node]
	for _, it := range n.Items(e) {
		if !n.wants(it) {
			continue
		}
		if wanted = append(wanted, it); it.Chip != nil {
			n.records[*it.Chip] = cmp.Or(n.records[*it.Chip], &Offender{Node: node, Chip: *it.Chip})
			n.records[*it.Chip].count(it)
		}
		if !n.join(it) {
			n.items = append(n.items, it)
		}
	}
	n.items, n.omitted = l.query.newest(n.items, n.omitted)
	return wanted
}

// newest applies the limit, and adds what it leaves out to omitted.
func (q Query) newest(items []Item, omitted int) ([]Item, int) {
	if extra := len(items) - q.Limit; q.Limit > 0 && extra > 0 {
		return items[extra:], omitted + extra
	}
	return items, omitted
}

func (l *nodeLog) wants(it Item) bool {
	if id := l.query.Chip; id != nil && !it.Concerns(*id) {
		if it.Reset != nil {
			l.other = it.Reset.ID
		}
		return false
	}
	if it.Hook != nil && it.Hook.ResetID == l.other || it.Time.Before(l.query.Since) {
		return false
	}
	if it.Kind == KindBlindness {
		// The detector tells it again at each start, and whenever it is asked.
		repeated := it.Text == cmp.Or(l.sight, allReadable) && it.Chip == nil
		l.sight = it.Text
		return !repeated
	}
	return true
}

// join puts a hook or a result into the item of its reset, if that is there.
func (l *nodeLog) join(it Item) bool {
	var id string
	switch {
	case it.Hook != nil:
		id = it.Hook.ResetID
	case it.Reset != nil && it.Reset.Ended():
		id = it.Reset.ID
	default:
		return false
	}
	for i, known := range slices.Backward(l.items) {
		if known.Reset == nil || known.Reset.ID != id {
			continue
		}
		joined := *known.Reset // a copy, as the old one has been handed out
		if it.Hook != nil {
			joined.Hooks = append(slices.Clip(joined.Hooks), *it.Hook)
		} else {
			joined.Reset, l.items[i].Text = it.Reset.Reset, it.Text
		}
		l.items[i].Reset = &joined
		return true
	}
	return false
}

// History returns what has been gathered. Later entries do not change it.
func (l *Log) History() History {
	h := History{Node: l.node, Since: status.Exact(l.query.Since), Items: []Item{}, Offenders: []Offender{}}
	for _, n := range l.nodes {
		h.Items, h.Omitted = append(h.Items, n.items...), h.Omitted+n.omitted
		for id, record := range n.records {
			if o := *record; o.repeated() && (l.query.Chip == nil || *l.query.Chip == id) {
				o.Codes = slices.SortedStableFunc(slices.Values(o.Codes), func(a, b CodeCount) int { return cmp.Compare(b.Count, a.Count) })
				h.Offenders = append(h.Offenders, o)
			}
		}
	}
	if l.node == "" { // by the nodes' own clocks, as one that was cut off reports late
		slices.SortStableFunc(h.Items, func(a, b Item) int { return cmp.Or(a.Time.Compare(b.Time), cmp.Compare(a.Sequence, b.Sequence)) })
	}
	slices.SortFunc(h.Offenders, worse)
	h.Items, h.Omitted = l.query.newest(h.Items, h.Omitted)
	return h
}
