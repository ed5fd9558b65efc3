package core

import (
	"cmp"
	"slices"

	"github.com/npuguard/npuguard/internal/model/npu"
	"github.com/npuguard/npuguard/internal/model/stamp"
	"github.com/npuguard/npuguard/internal/model/tracespan"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

func (u *Upgrader) observe(seen *pb.FaultsObserved) {
	for _, e := range seen.GetEvents() {
		c := u.chip(npu.ChipID(e.GetChip()))
		at := u.place(stamp.From(e.GetStamp()))
		if code := npu.Code(e.GetCode()); e.GetAssertion() != pb.Assertion_ASSERTION_RECOVER && !c.isActive(code) {
			u.faultInCheck(c, code) // even an echo, which no rule counts
		}
		if !u.holdBack(c, e, at) {
			u.event(c, e, at)
		}
		c.expire(at)
	}
	for _, r := range seen.GetReadings() {
		u.reading(u.chip(npu.ChipID(r.GetChip())), r, u.place(stamp.From(r.GetStamp())))
	}
}

func (u *Upgrader) event(c *chip, e *pb.FaultEvent, at stamp.Moment) {
	t := c.track(npu.Code(e.GetCode()))
	t.muted = false
	switch e.GetAssertion() {
	case pb.Assertion_ASSERTION_OCCUR:
		u.occur(c, t, e, at)
	case pb.Assertion_ASSERTION_NOTICE:
		// A notice disappears at once, but does not end an episode that was already open.
		wasActive := t.active
		u.occur(c, t, e, at)
		if !wasActive {
			u.end(c, t, at, true)
		}
	case pb.Assertion_ASSERTION_RECOVER:
		if t.active {
			u.end(c, t, at, e.GetSource() != pb.FaultSource_FAULT_SOURCE_CATCH_UP)
		}
	default:
	}
}

func (u *Upgrader) occur(c *chip, t *track, e *pb.FaultEvent, at stamp.Moment) {
	t.severity = e.GetSeverity()
	if !t.active {
		u.begin(c, t, at)
		u.traceDecision(c, t, tracespan.Context(e.GetTraceparent()))
	}
	excused := u.excuses(c, t.code, at) || u.maintained(c)
	u.tellOccurred(c, t, at, int(min(e.GetRepeats(), maxOccurrences-1))+1, excused)
	if !excused {
		for range min(e.GetRepeats(), maxOccurrences-1) + 1 {
			t.occurrences = append(t.occurrences, occurrence{at: at})
		}
		u.pinDown(c, t.code)
		u.blame(c, t.code, uint64(e.GetRepeats())+1, at)
		t.occurrences = latest(t.occurrences, maxOccurrences)
		for _, r := range c.standing() {
			if r.code == t.code {
				r.timeMs = at.Wall.UnixMilli()
			}
		}
		if u.rules.duration[t.code] == nil {
			u.judgeFrequency(c, t, at)
		}
	}
	t.sighted(at)
}

func (u *Upgrader) begin(c *chip, t *track, at stamp.Moment) {
	u.faultInCheck(c, t.code)
	u.episodes++
	t.active, t.faded, t.putDown, t.episode, t.trace = true, false, false, u.episodes, ""
	t.since, t.onset, t.seen = at, at, at
	if t.excused = u.excuses(c, t.code, at); t.excused {
		t.onset = u.reset.Until
	}
}

// end closes the open episode. If it was not witnessed, the fault went at some unknown
// time before, and only the part that was seen may count towards a duration rule.
func (u *Upgrader) end(c *chip, t *track, at stamp.Moment, witnessed bool) {
	if witnessed {
		t.sighted(at)
		u.judgeDuration(c, t)
	}
	t.active, t.seen = false, at
	excused := t.excused && at.Elapsed <= u.reset.Until.Elapsed
	if u.watcher != nil {
		u.watcher.Ended(c.id(), t.code, at.Elapsed, excused)
	}
	for _, r := range c.standing() {
		if r.concerns(t.code) && !excused {
			r.quietSince = &at
		}
	}
}

// reading brings the chip in step with the driver, and fires the deadlines that lie before it.
func (u *Upgrader) reading(c *chip, r *pb.ChipReading, at stamp.Moment) {
	c.read = true
	u.letThrough(c, at)
	for _, t := range c.tracks {
		listed := slices.ContainsFunc(r.GetActive(), func(a *pb.ActiveCode) bool { return npu.Code(a.GetCode()) == t.code })
		if until, ending := c.mutedUntil(); !listed || (ending && at.Elapsed > until.Elapsed) {
			t.muted = false
		}
		if t.active && !listed && !c.holds(t.code) {
			u.end(c, t, at, false)
		}
	}
	for _, a := range r.GetActive() {
		// Its event was lost with part of the journal. It may have been counted before, so it is not counted now.
		if t := c.track(npu.Code(a.GetCode())); !t.active && !t.muted && !c.holds(t.code) {
			t.severity = a.GetSeverity()
			u.begin(c, t, at)
		} else if t.active {
			t.severity = cmp.Or(a.GetSeverity(), t.severity) // a poll only guesses the severity, which is corrected here
		}
	}
	for _, t := range c.tracks {
		if t.active && c.visible(t.code) {
			u.countCarriedOver(c, t, at)
			t.sighted(at)
			u.judgeDuration(c, t)
		}
	}
	u.readForCheck(c, r, at)
	if !r.GetUnasked() {
		u.releaseQuiet(c, at)
		u.lapseWaiting(c, at)
	}
}

// visible reports whether a reading says anything of the code. A chip that is off the bus lists no codes.
func (c *chip) visible(code npu.Code) bool {
	return code == npu.CodeDropped || !c.isActive(npu.CodeDropped)
}

func (u *Upgrader) traceDecision(c *chip, t *track, fault tracespan.Context) {
	if t.trace = fault.Child("decide"); t.trace == "" {
		return
	}
	u.effects.Spans = append(u.effects.Spans, tracespan.Span{
		Context: t.trace, Parent: fault, Name: "decide", Start: t.since.Wall,
		Attributes: map[string]string{
			"npuguard.chip":  c.info.GetName(),
			"npuguard.code":  t.code.String(),
			"npuguard.level": u.rules.level(t.code, t.severity).Label(),
		},
	})
}
