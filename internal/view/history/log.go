package history

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/npuguard/npuguard/internal/model/npu"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// Query says which part of a node's history is wanted.
type Query struct {
	Since time.Time   // zero for all that the journal holds
	Chip  *npu.ChipID // nil for every chip
	Limit int         // the newest items to keep, or 0 for all; offenders are counted over all
}

// History is what happened on one node.
type History struct {
	Node      string     `json:"node"`
	Since     time.Time  `json:"since,omitzero"`
	Items     []Item     `json:"items"`   // in the journal's order, each reset at its start
	Omitted   int        `json:"omitted"` // older items beyond the limit
	Offenders []Offender `json:"offenders"`
}

// Log gathers one node's entries into a [History]. It is not safe for concurrent use.
type Log struct {
	node    string
	query   Query
	items   []Item
	omitted int
	records map[npu.ChipID]*Offender
	other   string // the id of the last reset that the query leaves out
	sight   string // the text of the last item of blindness

	resetting []npu.ChipID // the group of the reset under way
}

// NewLog returns an empty log.
func NewLog(node string, q Query) *Log {
	return &Log{node: node, query: q, records: map[npu.ChipID]*Offender{}}
}

// Add takes the next entry, which must not be a repeat, and returns those of its [Items] that the query wants.
func (l *Log) Add(e *pb.JournalEntry) (wanted []Item) {
	for _, it := range Items(e) {
		if !l.wants(it) {
			continue
		}
		if it.Fault != nil && it.Fault.Event != "recover" && l.explained(it) {
			it.Text += ", as expected in a reset"
		}
		wanted = append(wanted, it)
		l.count(it)
		if !l.join(it) {
			l.items = append(l.items, it)
		}
	}
	if extra := len(l.items) - l.query.Limit; l.query.Limit > 0 && extra > 0 {
		l.items, l.omitted = l.items[extra:], l.omitted+extra
	}
	return wanted
}

func (l *Log) wants(it Item) bool {
	if chip := l.query.Chip; chip != nil && !it.Concerns(*chip) {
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
func (l *Log) join(it Item) bool {
	var id string
	switch {
	case it.Hook != nil:
		id = it.Hook.ResetID
	case it.Reset != nil && it.Reset.Outcome != "":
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
	h := History{Node: l.node, Since: exact(l.query.Since), Items: append([]Item{}, l.items...), Omitted: l.omitted, Offenders: []Offender{}}
	for _, id := range slices.Sorted(maps.Keys(l.records)) {
		if o := *l.records[id]; o.repeated() && (l.query.Chip == nil || *l.query.Chip == id) {
			o.Codes = slices.SortedStableFunc(slices.Values(o.Codes), func(a, b CodeCount) int { return cmp.Compare(b.Count, a.Count) })
			h.Offenders = append(h.Offenders, o)
		}
	}
	slices.SortStableFunc(h.Offenders, worse)
	return h
}
