package history

import (
	"cmp"
	"slices"
	"time"

	"github.com/npuguard/npuguard/internal/model/npu"
	"github.com/npuguard/npuguard/internal/view/status"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// maxCodes bounds the codes that are listed for one chip. Faults of further ones are only counted.
const maxCodes = 256

// Offender is the record of a chip with more than one fault or reset, an escalation by a rule, or a failed reset.
type Offender struct {
	Node         string      `json:"node"`
	Chip         npu.ChipID  `json:"chip"`
	Faults       uint64      `json:"faults"`
	Escalations  int         `json:"escalations"` // by a rule, isolations included
	Isolations   int         `json:"isolations"`  // by a rule
	Resets       int         `json:"resets"`      // that ended, and were not aborted
	FailedResets int         `json:"failedResets"`
	Codes        []CodeCount `json:"codes"` // most frequent first
}

// CodeCount is how often one code occurred on a chip.
type CodeCount struct {
	Code  string    `json:"code"`
	Count uint64    `json:"count"`
	First time.Time `json:"first"`
	Last  time.Time `json:"last"`
}

func (o Offender) repeated() bool {
	return o.Faults > 1 || o.Escalations > 0 || o.Resets > 1 || o.FailedResets > 0
}

func worse(a, b Offender) int {
	return cmp.Or(cmp.Compare(b.Isolations, a.Isolations), cmp.Compare(b.FailedResets, a.FailedResets),
		cmp.Compare(b.Resets, a.Resets), cmp.Compare(b.Faults, a.Faults), cmp.Compare(a.Node, b.Node), cmp.Compare(a.Chip, b.Chip))
}

// Reader is [Items] for one node's entries in their order, so it can tell which faults are only a reset's doing:
// its chips drop off the bus and lose their links. The zero value is ready.
type Reader struct{ last *Reset }

// Items returns what the next entry says.
func (r *Reader) Items(e *pb.JournalEntry) []Item {
	items := Items(e)
	for i, it := range items {
		if it.Reset != nil {
			r.last = it.Reset
		} else if f := it.Fault; f != nil && f.Occurred() && f.outage && r.last != nil && !r.last.Ended() && r.last.Covers(*it.Chip) {
			f.excused, items[i].Text = true, it.Text+", as expected in a reset"
		}
	}
	return items
}

func (o *Offender) count(it Item) {
	switch {
	case it.Fault != nil && it.Fault.Offends():
		o.occurred(it)
	case it.Escalation != nil && it.Escalation.Kind != status.ByPerson && !it.Escalation.Adopted:
		if o.Escalations++; it.Escalation.Isolates() {
			o.Isolations++
		}
	case it.Reset != nil:
		switch it.Reset.Outcome.Value {
		case pb.Outcome_OUTCOME_SUCCEEDED:
			o.Resets++
		case pb.Outcome_OUTCOME_FAILED, pb.Outcome_OUTCOME_INTERRUPTED:
			o.Resets, o.FailedResets = o.Resets+1, o.FailedResets+1
		case pb.Outcome_OUTCOME_ABORTED, pb.Outcome_OUTCOME_UNSPECIFIED:
		}
	}
}

func (o *Offender) occurred(it Item) {
	o.Faults += it.Fault.Count
	i := slices.IndexFunc(o.Codes, func(c CodeCount) bool { return c.Code == it.Fault.Code })
	switch {
	case i >= 0:
		o.Codes[i].Count, o.Codes[i].Last = o.Codes[i].Count+it.Fault.Count, it.Time
	case len(o.Codes) < maxCodes:
		o.Codes = append(o.Codes, CodeCount{Code: it.Fault.Code, Count: it.Fault.Count, First: it.Time, Last: it.Time})
	}
}
