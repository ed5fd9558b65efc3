package metrics

import (
	"context"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/npuguard/npuguard/internal/bus"
	"github.com/npuguard/npuguard/internal/model/npu"
	"github.com/npuguard/npuguard/internal/model/occasion"
	"github.com/npuguard/npuguard/internal/view/nodelink"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// events counts the journal's facts. Every series exists from the start, or Prometheus would miss its first rise.
type events struct {
	escalations, releases, resets, hooks *prometheus.CounterVec
	resetSeconds, hookSeconds            *prometheus.HistogramVec

	mu        sync.Mutex
	chips     map[npu.ChipID]tally
	resetting []*pb.Chip // the group of the reset under way
}

type tally struct{ faults, isolations uint64 }

func newEvents() *events {
	counter := func(name, help string, labels ...string) *prometheus.CounterVec {
		return prometheus.NewCounterVec(prometheus.CounterOpts{Name: prefix + name, Help: help}, labels)
	}
	histogram := func(name, help, label string, buckets ...float64) *prometheus.HistogramVec {
		return prometheus.NewHistogramVec(prometheus.HistogramOpts{Name: prefix + name, Help: help, Buckets: buckets}, []string{label})
	}
	e := &events{
		escalations:  counter("escalations_total", "Times that a chip was raised to a level, isolations included.", "kind"),
		releases:     counter("releases_total", "Escalations that ended.", "kind"),
		resets:       counter("resets_total", "Resets that ended.", "outcome"),
		hooks:        counter("hooks_total", "Runs of a plugin's hook that ended.", "hook", "outcome"),
		resetSeconds: histogram("reset_duration_seconds", "Time from the start of a reset to its result, without the idle wait.", "outcome", 10, 20, 40, 60, 90, 150, 300, 600, 1200),
		hookSeconds:  histogram("hook_duration_seconds", "Time that one plugin's hook ran.", "hook", 0.1, 1, 10, 60, 300),
		chips:        map[npu.ChipID]tally{},
	}
	for _, kind := range []string{"frequency", "duration", "manual", "adopted"} {
		e.escalations.WithLabelValues(kind)
	}
	for _, kind := range valuesOf[pb.ReleaseKind]() {
		e.releases.WithLabelValues(label(kind))
	}
	for _, outcome := range valuesOf[pb.Outcome]() {
		e.resets.WithLabelValues(label(outcome))
		e.resetSeconds.WithLabelValues(label(outcome))
	}
	for _, hook := range valuesOf[pb.Hook]() {
		e.hookSeconds.WithLabelValues(occasion.HookName(hook))
		for _, outcome := range valuesOf[pb.HookOutcome]() {
			e.hooks.WithLabelValues(occasion.HookName(hook), label(outcome))
		}
	}
	return e
}

func (e *events) collectors() []prometheus.Collector {
	return []prometheus.Collector{e.escalations, e.releases, e.resets, e.hooks, e.resetSeconds, e.hookSeconds}
}

func (e *events) tally(id npu.ChipID) tally {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.chips[id]
}

// follow counts the facts stored since a real time. It does not begin at the journal's start: entries
// expire, so after a restart the totals could be lower, which Prometheus would take for as many new events.
func (e *events) follow(ctx context.Context, o *nodelink.Observer, since time.Time) {
	conn, err := o.Await(ctx)
	if err != nil {
		return
	}
	var position *pb.Position
	var updates <-chan bus.Update
	// The services log a missing bus.
	if bus.Retry(ctx, slog.New(slog.DiscardHandler), "", func() error {
		page, err := conn.Page(ctx, &pb.JournalRequest{SinceMs: since.UnixMilli(), Limit: 1})
		if err != nil {
			return err
		}
		position = &pb.Position{StoreId: page.GetStoreId(), Sequence: page.GetLast()}
		if first := page.GetEntries(); len(first) > 0 {
			position.Sequence = first[0].GetSequence() - 1
		}
		updates, err = conn.Follow(ctx, position)
		return err
	}) != nil {
		return
	}
	for u := range updates {
		if entry, ok := u.(bus.Entry); ok && bus.Advance(position, entry.JournalEntry) {
			e.count(entry.GetFact())
		}
	}
}

func (e *events) count(f *pb.Fact) {
	e.mu.Lock()
	defer e.mu.Unlock()
	switch body := f.GetBody().(type) {
	case *pb.Fact_Faults:
		for _, event := range body.Faults.GetEvents() {
			if event.GetAssertion() != pb.Assertion_ASSERTION_RECOVER && !e.causedByReset(event) {
				e.add(event.GetChip(), tally{faults: uint64(event.GetRepeats()) + 1})
			}
		}
	case *pb.Fact_Escalated:
		reason := body.Escalated.GetReason()
		e.escalations.WithLabelValues(escalationKind(reason)).Inc()
		if reason.GetLevel() == pb.Level_LEVEL_MANUALLY_SEPARATE_NPU && !reason.GetAdopted() {
			e.add(body.Escalated.GetChip(), tally{isolations: 1})
		}
	case *pb.Fact_Released:
		e.releases.WithLabelValues(label(body.Released.GetRelease().GetKind())).Inc()
	case *pb.Fact_ResetStarted:
		e.resetting = body.ResetStarted.GetInfo().GetGroup()
	case *pb.Fact_ResetFinished:
		e.resetting = nil
		outcome := label(body.ResetFinished.GetResult().GetOutcome())
		e.resets.WithLabelValues(outcome).Inc()
		// Both times are of the wall clock, which may have stepped back between them.
		took := max(body.ResetFinished.GetFinishedMs()-body.ResetFinished.GetInfo().GetStartedMs(), 0)
		e.resetSeconds.WithLabelValues(outcome).Observe(float64(took) / 1000)
	case *pb.Fact_HookRan:
		ran := body.HookRan
		e.hooks.WithLabelValues(occasion.HookName(ran.GetHook()), label(ran.GetOutcome())).Inc()
		if ran.GetOutcome() != pb.HookOutcome_HOOK_OUTCOME_SKIPPED {
			e.hookSeconds.WithLabelValues(occasion.HookName(ran.GetHook())).Observe(time.Duration(ran.GetDurationNanos()).Seconds())
		}
	}
}

func (e *events) add(id uint32, more tally) {
	t := e.chips[npu.ChipID(id)]
	e.chips[npu.ChipID(id)] = tally{t.faults + more.faults, t.isolations + more.isolations}
}

func (e *events) causedByReset(event *pb.FaultEvent) bool {
	return npu.Code(event.GetCode()).Outage() &&
		slices.ContainsFunc(e.resetting, func(c *pb.Chip) bool { return c.GetId() == event.GetChip() })
}

func escalationKind(r *pb.Reason) string {
	switch {
	case r.GetAdopted():
		return "adopted"
	case r.GetKind() == pb.ReasonKind_REASON_KIND_AUTOFILL:
		return "manual"
	}
	return label(r.GetKind())
}
