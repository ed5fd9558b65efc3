package core

import (
	"slices"
	"time"

	"github.com/npuguard/npuguard/internal/model/npu"
	"github.com/npuguard/npuguard/internal/model/pick"
	"github.com/npuguard/npuguard/internal/model/stamp"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

const (
	// BatchAfter is how many reports of events may come in a row before harmless ones wait. One more may each [BatchWait].
	BatchAfter = 8
	// BatchWait is the longest that an event waits. The ConfigMap shows each fault for as long, so one write can serve both.
	BatchWait = 2 * time.Second
	// MaxBatch bounds the events that wait. More than that are a message's worth.
	MaxBatch = 64
)

// Batch holds harmless events back while they keep coming, as each message wakes every service.
// It is ended by any other news, so it delays none and changes no order. The zero value knows no policy, and holds nothing back.
type Batch struct {
	Policy  *pb.Policy // the one in force; nil while that is not known
	pace    bucket
	crowded bool // the last report of events came too soon
	events  []*pb.FaultEvent
	state   *pb.DetectorState
	due     stamp.Stamp
}

// Resume takes a report that was held back before the start. It is due at once.
func (b *Batch) Resume(events []*pb.FaultEvent, state *pb.DetectorState) {
	b.events, b.state = append(b.events, events...), state
}

// Hold reports whether it has taken the report. The caller must then put that on disk, or else end the batch.
func (b *Batch) Hold(r Report, now stamp.Stamp) bool {
	if !r.OnlyEvents {
		return false
	}
	events := r.Faults.GetEvents()
	b.crowded = len(b.events) > 0 || !b.pace.take(now, BatchAfter, BatchWait)
	if !b.crowded || len(b.events)+len(events) > MaxBatch || slices.ContainsFunc(events, b.matters) {
		return false
	}
	if len(b.events) == 0 {
		b.due = now.Add(BatchWait)
	}
	b.events, b.state = append(b.events, events...), r.State
	return true
}

// matters reports whether the event could change a verdict, or is part of a flood, which is merged already.
func (b *Batch) matters(e *pb.FaultEvent) bool {
	code, rules := npu.Code(e.GetCode()), b.Policy.GetRules()
	entry := pick.ByKey(b.Policy.GetTable().GetEntries(), (*pb.CodeTable_Entry).GetCode, e.GetCode())
	return b.Policy == nil || e.GetRepeats() > 0 || code.Outage() || derived(code) || code.Level(entry, e.GetSeverity()) != pb.Level_LEVEL_NOT_HANDLE_FAULT ||
		slices.ContainsFunc(rules.GetFrequency(), func(r *pb.FrequencyRule) bool { return slices.Contains(r.GetCodes(), e.GetCode()) }) ||
		slices.ContainsFunc(rules.GetDuration(), func(r *pb.DurationRule) bool { return slices.Contains(r.GetCodes(), e.GetCode()) })
}

// LacksPolicy reports whether events come fast enough to wait, and it cannot tell which may.
func (b *Batch) LacksPolicy() bool { return b.crowded && b.Policy == nil }

// Due returns when the batch must end, if there is one.
func (b *Batch) Due() (stamp.Stamp, bool) { return b.due, len(b.events) > 0 }

// End puts what was held back into a report, which may be empty, ahead of that report's own news.
func (b *Batch) End(r Report, now stamp.Stamp) Report {
	switch {
	case len(b.events) == 0:
		return r
	case r.State == nil:
		r.State, r.Faults = b.state, &pb.FaultsObserved{Events: b.events}
	case r.OnlyEvents: // in one message, or bad news would wait for a second write
		r.Faults = &pb.FaultsObserved{Events: append(b.events, r.Faults.GetEvents()...)}
	default:
		r.Earlier = &pb.FaultsObserved{Events: b.events}
	}
	b.pace.take(now, BatchAfter, BatchWait)
	b.events, b.state, b.due = nil, nil, stamp.Stamp{}
	return r
}
