package core

import (
	"cmp"
	"fmt"
	"strconv"
	"time"

	"github.com/npuguard/npuguard/internal/model/deviceinfo"
	"github.com/npuguard/npuguard/internal/model/stamp"
	"github.com/npuguard/npuguard/internal/model/tracespan"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// resetAftermath is how long after a reset's end a change of health still counts as its result.
const resetAftermath = 10 * time.Second

// ShowsReset reports whether the ConfigMap has a reset's chips in -Recovering and its tokens in the ledger.
// A reset waits a moment for that. An error says that the wait is in vain.
func (m *Machine) ShowsReset(id string) (bool, error) {
	if m.target.content().Resets().GetRunning().GetId() == id {
		return true, nil
	}
	if failure := cmp.Or(m.target.failure, m.writes.failure); failure != nil {
		return false, fmt.Errorf("the ConfigMap cannot be written: %w", failure)
	}
	return false, nil
}

// traceResets gives the write that has just ended a span in the reset that was under way, and in one whose end it is the first to report.
func (m *Machine) traceResets(resets *pb.ResetterState, began stamp.Stamp, updateTime int64) {
	trace := func(reset *pb.Reset, phase string) {
		parent, name := tracespan.Context(reset.GetTraceparent()), strconv.FormatInt(updateTime, 10)
		if parent.Valid() {
			m.out.Spans = append(m.out.Spans, tracespan.Span{
				Context: parent.Child("write " + name), Parent: parent, Name: "write ConfigMap", Start: began.Wall, End: m.now.Wall,
				Attributes: map[string]string{"configmap": deviceinfo.Name(m.cfg.Node), "update_time": name, "reset.id": reset.GetId(), "reset.phase": phase},
			})
		}
	}
	trace(resets.GetCurrent(), "under way")
	if last := resets.GetLast().GetInfo(); last != nil && last.GetId() != m.state.ReportedReset {
		m.state.ReportedReset = last.GetId()
		trace(last, "finished")
	}
}

// skipOldReset keeps a later, unrelated write out of the trace of a reset that changed nothing.
func (m *Machine) skipOldReset() {
	last := m.resetter.GetLast()
	if id := last.GetInfo().GetId(); last != nil && id != m.state.ReportedReset {
		left := min(time.UnixMilli(last.GetFinishedMs()).Add(resetAftermath).Sub(m.now.Wall), resetAftermath)
		if m.reached(m.now.Add(left)) {
			m.state.ReportedReset, m.out.Changed = id, true
		}
	}
}
