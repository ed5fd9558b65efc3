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
		cmp.Compare(b.Resets, a.Resets), cmp.Compare(b.Faults, a.Faults))
}

func (l *Log) count(it Item) {
	if it.Chip == nil {
		return
	}
	o := l.records[*it.Chip]
	if o == nil {
		o = &Offender{Node: l.node, Chip: *it.Chip}
		l.records[*it.Chip] = o
	}
	switch {
	case it.Fault != nil && it.Fault.Event != "recover" && !l.explained(it):
		o.occurred(it)
	case it.Escalation != nil && it.Escalation.Kind != status.ByPerson && !it.Escalation.Adopted:
		o.Escalations++
		if it.Escalation.Level == pb.Level_LEVEL_MANUALLY_SEPARATE_NPU.Label() {
			o.Isolations++
		}
	case it.Reset != nil && it.Reset.Outcome == "":
		l.resetting = it.Reset.Group
	case it.Reset != nil:
		l.resetting = nil
		if it.Reset.Outcome != "aborted" {
			o.Resets++
		}
		if it.Reset.Outcome == "failed" || it.Reset.Outcome == "interrupted" {
			o.FailedResets++
		}
	}
}

// explained reports whether a fault is only a reset's doing: its chips drop off the bus and lose their links.
func (l *Log) explained(it Item) bool {
	if !slices.Contains(l.resetting, *it.Chip) {
		return false
	}
	code, _ := npu.ParseCode(it.Fault.Code)
	return code.Outage()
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
