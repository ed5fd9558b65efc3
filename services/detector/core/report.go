package core

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/npuguard/npuguard/internal/model/npu"
	"github.com/npuguard/npuguard/internal/model/pick"
	"github.com/npuguard/npuguard/internal/model/stamp"
	"github.com/npuguard/npuguard/internal/model/tracespan"
	"github.com/npuguard/npuguard/internal/model/words"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

const (
	// maxReported is the events of one report, give or take a run for each chip: about 300 KiB.
	maxReported = 2000
	// maxRecoveries bounds the recent recoveries that are saved for one chip.
	maxRecoveries = 16

	// SpanBurst is how many of one chip's episodes get a span before spanInterval applies.
	SpanBurst = 50
	// spanInterval is the steady rate of one chip's spans.
	spanInterval = time.Second
)

// Report is one step's news. Publish what is not nil, in this order, and save State with it.
type Report struct {
	Earlier   *pb.FaultsObserved // see [Batch.End]
	Inventory *pb.Inventory
	Blindness *pb.Blindness
	Switches  *pb.SwitchesObserved
	Parts     *pb.PartsRead
	VNPUsGone []*pb.VnpusGone
	Faults    *pb.FaultsObserved
	Spans     []tracespan.Span
	State     *pb.DetectorState // nil if it has not changed
	// OnlyEvents says that there are events, and no news but them and what they do to the state.
	OnlyEvents bool
}

// reported is what the last [Report] left the journal knowing.
type reported struct {
	state    *pb.DetectorState // nil if all must be said again
	episodes uint64
	started  bool
}

// Urgency is how soon a report is needed.
type Urgency uint8

// The urgencies.
const (
	Never  Urgency = iota // there is nothing to tell
	Soon                  // only merged repeats wait, and more may join them
	AtOnce                // anything else
)

// Start ends the first round of looks. Readings are held back until then, so that they come in one message.
func (t *Tracker) Start() { t.started = true }

// Announce has the next report repeat the inventory, the blindness and the parts.
func (t *Tracker) Announce() {
	t.state = nil
	t.repeatParts()
}

// ReadingWaits reports whether a reading of the chip has yet to be reported.
func (t *Tracker) ReadingWaits(id npu.ChipID) bool {
	c := t.chip(id)
	return c != nil && c.out.reading != nil
}

// HasEvents reports whether events wait that are not merged repeats.
func (t *Tracker) HasEvents() bool {
	return slices.ContainsFunc(t.chips, func(c *chip) bool { return len(c.out.queue) > 0 })
}

// Urgency says whether there is anything to report.
func (t *Tracker) Urgency() Urgency {
	switch {
	case !t.tried():
		return Never
	case t.HasEvents():
		return AtOnce
	}
	if other := t.otherUrgency(); other != Never {
		return other
	}
	if slices.ContainsFunc(t.chips, func(c *chip) bool { return !c.out.empty() }) ||
		!pick.Same(t.state.GetUnlisted(), t.unlisted()) {
		return Soon
	}
	return Never
}

// otherUrgency is that of all news but events.
func (t *Tracker) otherUrgency() Urgency {
	switch {
	case t.state == nil, t.hangNews, t.splitNews, t.switches.Urgency() == AtOnce, t.state.GetPollingOnly() != t.pollingOnly, !pick.Same(t.state.GetProblems(), t.problems),
		t.started && slices.ContainsFunc(t.chips, func(c *chip) bool { return c.out.reading != nil || c.news != nil }),
		t.state.GetDiePolicyProblem() != t.dieProblem, !proto.Equal(t.state.GetInventory(), t.inventory), !proto.Equal(t.state.GetBlindness(), t.blindness()):
		return AtOnce
	case t.state.GetDiscardedEvents() != t.discarded, !pick.Same(t.state.GetContests(), t.contests()), t.switches.Urgency() == Soon:
		return Soon
	}
	return Never
}

// Report hands over what the journal has not been told, or as much as fits one message.
func (t *Tracker) Report(now stamp.Stamp) (r Report) {
	if t.Urgency() == Never {
		return r
	}
	onlyEvents := t.otherUrgency() == Never
	r.State = &pb.DetectorState{Inventory: t.inventory, Blindness: t.blindness(), PollingOnly: t.pollingOnly, DiscardedEvents: t.discarded, Unlisted: t.unlisted()}
	r.State.Problems, r.State.DiePolicyProblem = t.problems, t.dieProblem
	if !proto.Equal(t.state.GetInventory(), t.inventory) {
		r.Inventory = t.inventory
	}
	if t.state == nil || !proto.Equal(t.state.GetBlindness(), r.State.GetBlindness()) {
		r.Blindness = r.State.GetBlindness()
	}
	r.Switches, r.State.Switches = t.switches.Report()
	t.reportHangs(r.State)
	t.reportSplits(&r)
	r.State.Contests = t.contests()
	r.Parts = t.takeParts()
	waiting := len(pick.All(t.chips, func(c *chip) bool { return !c.out.empty() }))
	faults := &pb.FaultsObserved{}
	for _, c := range t.chips {
		// Equal shares, so that a flood on one chip holds up no other.
		for _, e := range c.out.take(maxReported / max(waiting, 1)) {
			if _, told := c.out.told[e.code]; !told && e.assertion == recovered {
				continue // it ended before the reading that was to make it active again
			}
			faults.Events = append(faults.Events, t.publish(c, e, now, &r))
		}
		if t.started && c.out.reading != nil && c.out.empty() {
			c.out.told = c.activeCodes()
			reading := c.reading(c.out.told)
			reading.Stamp, reading.Unasked = c.out.reading.Proto(), !c.out.requested
			faults.Readings = append(faults.Readings, reading)
			c.out.reading, c.out.requested = nil, false
		}
		r.State.Chips = append(r.State.Chips, c.reading(c.out.told))
		r.State.RecentRecoveries = append(r.State.RecentRecoveries, c.recoveries(now)...)
	}
	if len(faults.Events)+len(faults.Readings) > 0 {
		r.Faults, r.OnlyEvents = faults, onlyEvents && r.Parts == nil // before the start, parts are not urgent and yet go along
	}
	t.state = r.State
	return r
}

// publish gives an event its wire form, and its trace if it begins an episode.
func (t *Tracker) publish(c *chip, e event, now stamp.Stamp, r *Report) *pb.FaultEvent {
	out := &pb.FaultEvent{
		Chip: uint32(c.id), Code: uint64(e.code), Assertion: e.assertion, Severity: e.severity,
		Stamp: e.at.Proto(), Repeats: e.repeats, Source: e.source, Text: e.text,
	}
	if !c.out.tell(e) {
		return out
	}
	t.episodes++
	seed, parent := fmt.Sprintf("%s/fault/%d", t.config.Seed, t.episodes), t.resetBehind(c.id, e.code)
	trace := cmp.Or(parent.Child(seed), tracespan.Root(seed))
	out.Traceparent = string(trace)
	if c.out.traces.take(now, SpanBurst, spanInterval) {
		r.Spans = append(r.Spans, tracespan.Span{
			Context: trace, Parent: parent, Name: "fault", Start: e.at.Wall, End: e.at.Wall.Add(now.Sub(e.at)),
			Attributes: map[string]string{
				"npuguard.chip":      npu.Name(t.inventory, c.id),
				"npuguard.code":      e.code.String(),
				"npuguard.assertion": words.Tag(e.assertion, "ASSERTION_"),
				"npuguard.severity":  words.Tag(e.severity, "SEVERITY_"),
				"npuguard.source":    words.Tag(e.source, "FAULT_SOURCE_"),
				"npuguard.repeats":   strconv.FormatUint(uint64(e.repeats), 10),
			},
		})
	}
	return out
}

// Resetting takes the reset that is under way; nil if none is.
func (t *Tracker) Resetting(reset *pb.Reset) {
	// A boot may fall between two polls, and its event may be lost or never sent.
	if reset.GetId() != t.reset.GetId() {
		for _, member := range t.reset.GetGroup() {
			if c := t.chip(npu.ChipID(member.GetId())); c != nil {
				c.doubt()
			}
		}
	}
	t.reset = reset
}

// resetBehind returns the span of the reset that takes the chip or its link away, if that is what the code tells.
func (t *Tracker) resetBehind(id npu.ChipID, code npu.Code) tracespan.Context {
	if !code.Outage() || !slices.ContainsFunc(t.reset.GetGroup(), func(c *pb.Chip) bool { return c.GetId() == uint32(id) }) {
		return ""
	}
	return tracespan.Context(t.reset.GetTraceparent())
}

// reading lists a set of active codes.
func (c *chip) reading(active map[npu.Code]pb.Severity) *pb.ChipReading {
	r := &pb.ChipReading{Chip: uint32(c.id)}
	for _, code := range slices.Sorted(maps.Keys(active)) {
		r.Active = append(r.Active, &pb.ActiveCode{Code: uint64(code), Severity: active[code]})
	}
	return r
}

// ActiveNow lists the chips that have active faults, whether or not those have been reported.
func (t *Tracker) ActiveNow() (chips []*pb.ChipReading) {
	for _, c := range t.chips {
		if active := c.activeCodes(); len(active) > 0 {
			chips = append(chips, c.reading(active))
		}
	}
	return chips
}

// recoveries lists the ended faults that the code list may still show.
func (c *chip) recoveries(now stamp.Stamp) (events []*pb.FaultEvent) {
	var codes []npu.Code
	for code, f := range c.faults {
		if _, told := c.out.told[code]; !f.active && !told && now.Until(f.trusted) > 0 {
			codes = append(codes, code)
		}
	}
	slices.Sort(codes)
	for _, code := range codes[:min(len(codes), maxRecoveries)] {
		at := c.faults[code].trusted.Add(-lagWindow)
		events = append(events, &pb.FaultEvent{Chip: uint32(c.id), Code: uint64(code), Assertion: recovered, Stamp: at.Proto()})
	}
	return events
}

func (t *Tracker) blindness() *pb.Blindness {
	b := &pb.Blindness{WatchesSwitches: t.switches != nil}
	if t.listFailure != "" && !t.sighted() {
		b.Driver = t.listFailure
		return b
	}
	for _, c := range t.chips {
		if c.blind != "" {
			b.Chips = append(b.Chips, &pb.Blindness_Chip{Chip: uint32(c.id), Cause: c.blind})
		}
	}
	return b
}

// WaitingFor completes "waiting for ..." with whatever keeps the detector from seeing all that the driver lists.
func (t *Tracker) WaitingFor() (waits []string) {
	b := t.blindness()
	if b.GetDriver() != "" {
		return []string{words.Save("the driver: %v", b.GetDriver())}
	}
	if !t.started || t.state == nil {
		return []string{words.Save("the driver's first answers")}
	}
	byCause := map[string][]string{}
	for _, c := range t.chips {
		// A chip that was taken out for good must not keep the service from ever being ready.
		if c.listed && c.blind != "" {
			byCause[c.blind] = append(byCause[c.blind], npu.Name(t.inventory, c.id))
		}
	}
	for _, cause := range slices.Sorted(maps.Keys(byCause)) {
		waits = append(waits, words.Save("%s to answer: %v", strings.Join(byCause[cause], ", "), cause))
	}
	return waits
}
