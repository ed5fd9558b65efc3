package metrics

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/npuguard/npuguard/internal/bus"
	"github.com/npuguard/npuguard/internal/model/npu"
	"github.com/npuguard/npuguard/internal/model/occasion"
	"github.com/npuguard/npuguard/internal/model/role"
	"github.com/npuguard/npuguard/internal/view/history"
	"github.com/npuguard/npuguard/internal/view/nodelink"
	"github.com/npuguard/npuguard/internal/view/status"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// withdrawn is the kind of a release that took its escalation back. On the wire that is automatic, but no quiet time led to it.
const withdrawn = "withdrawn"

// brought is the kind of an escalation that came with its part. It was counted as an isolation where it was made.
const brought = "brought"

// events counts the journal's facts. Every series exists from the start, or Prometheus would miss its first rise.
type events struct {
	escalations, releases, resets, hooks *prometheus.CounterVec
	ordered, drainSteps, checks          *prometheus.CounterVec
	evicted                              prometheus.Counter
	resetSeconds, hookSeconds            *prometheus.HistogramVec

	mu    sync.Mutex
	chips map[npu.ChipID]tally
}

type tally struct{ faults, putDown, isolations, withdrawn, parts uint64 }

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
		ordered:      counter("ordered_resets_total", "Those of the resets that a person had asked for.", "outcome"),
		drainSteps:   counter("drain_steps_total", "Times that a hold on a group in use began, evicted pods, gave up, or ended with no reset.", "step"),
		checks:       counter("checks_total", "Tries of a check that ended, and checks that a chip was let off.", "result"),
		evicted:      prometheus.NewCounter(prometheus.CounterOpts{Name: prefix + "pods_evicted_total", Help: "Pods that were evicted to free a group for its reset."}),
		hooks:        counter("hooks_total", "Runs of a plugin's hook that ended.", "hook", "outcome"),
		resetSeconds: histogram("reset_duration_seconds", "Time from the start of a reset to its result, without the idle wait.", "outcome", 10, 20, 40, 60, 90, 150, 300, 600, 1200),
		hookSeconds:  histogram("hook_duration_seconds", "Time that one plugin's hook ran.", "hook", 0.1, 1, 10, 60, 300),
		chips:        map[npu.ChipID]tally{},
	}
	for _, kind := range []string{"frequency", "duration", "manual", "adopted", brought} {
		e.escalations.WithLabelValues(kind)
	}
	e.releases.WithLabelValues(withdrawn)
	for _, kind := range status.Values[pb.ReleaseKind]() {
		e.releases.WithLabelValues(label(kind))
	}
	for _, outcome := range status.Values[pb.Outcome]() {
		e.resets.WithLabelValues(label(outcome))
		e.ordered.WithLabelValues(label(outcome))
		e.resetSeconds.WithLabelValues(label(outcome))
	}
	for _, step := range status.Values[pb.DrainStep_Kind]() {
		e.drainSteps.WithLabelValues(label(step))
	}
	for _, end := range status.Values[pb.CheckEnd]() {
		e.checks.WithLabelValues(label(end))
	}
	for _, hook := range status.Values[pb.Hook]() {
		e.hookSeconds.WithLabelValues(hook.String())
		for _, outcome := range status.Values[pb.HookOutcome]() {
			if outcome.Value != pb.HookOutcome_HOOK_OUTCOME_DEFERRED || occasion.Hooks().Get(hook.Value).Defers {
				e.hooks.WithLabelValues(hook.String(), label(outcome))
			}
		}
	}
	return e
}

func (e *events) collectors() []prometheus.Collector {
	return []prometheus.Collector{e.escalations, e.releases, e.resets, e.ordered, e.drainSteps, e.checks, e.evicted, e.hooks, e.resetSeconds, e.hookSeconds}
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
	var upgrader *pb.Snapshot
	// The services log a missing bus.
	if bus.Retry(ctx, slog.New(slog.DiscardHandler), "", func() error {
		if upgrader, err = conn.Snapshot(ctx, role.Upgrader); err != nil {
			return err
		}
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
	var reader history.Reader
	for _, order := range upgrader.GetUpgrader().GetMaintenance() { // which began before the first entry that is read
		began := &pb.Fact{Stamp: upgrader.GetStamp(), Body: &pb.Fact_Maintenance{Maintenance: &pb.MaintenanceChanged{Order: order, Adopted: true}}}
		reader.Items(&pb.JournalEntry{Fact: began})
	}
	for u := range updates {
		if entry, ok := u.(bus.Entry); ok && bus.Advance(position, entry.JournalEntry) {
			for _, it := range reader.Items(entry.JournalEntry) {
				e.count(it)
			}
		}
	}
}

func (e *events) count(it history.Item) {
	switch r := it.Reset; {
	case it.Fault != nil && it.Fault.Offends():
		e.add(*it.Chip, tally{faults: it.Fault.Count})
	case it.PartEvent != nil && it.PartEvent.Before != nil:
		e.add(*it.Chip, tally{parts: 1})
	case it.Brought:
		e.escalations.WithLabelValues(brought).Inc()
	case it.Escalation != nil:
		e.escalations.WithLabelValues(escalationKind(it.Escalation)).Inc()
		if it.Escalation.Isolates() && !it.Escalation.Adopted {
			e.add(*it.Chip, tally{isolations: 1})
		}
	case it.Release != nil && it.Release.Withdrawn:
		e.releases.WithLabelValues(withdrawn).Inc()
		if it.Release.Reason.Isolates() {
			e.add(*it.Chip, tally{withdrawn: 1})
		}
	case it.Release != nil:
		e.releases.WithLabelValues(label(it.Release.Kind)).Inc()
	case it.Burst != nil && !it.Burst.Counted:
		e.add(*it.Chip, tally{putDown: it.Burst.Count})
	case it.Check != nil && it.Check.Result != nil:
		e.checks.WithLabelValues(label(it.Check.Result.End)).Inc()
	case it.Drain != nil:
		e.drainSteps.WithLabelValues(label(it.Drain.Step)).Inc()
		if it.Drain.Step.Value == pb.DrainStep_KIND_EVICTED {
			e.evicted.Add(float64(len(it.Drain.Pods)))
		}
	case r != nil && r.Ended():
		e.resets.WithLabelValues(label(r.Outcome)).Inc()
		if r.Order != nil {
			e.ordered.WithLabelValues(label(r.Outcome)).Inc()
		}
		// Both times are of the wall clock, which may have stepped back between them.
		e.resetSeconds.WithLabelValues(label(r.Outcome)).Observe(max(r.Finished.Sub(r.Started), 0).Seconds())
	case it.Hook != nil:
		e.hooks.WithLabelValues(it.Hook.Hook.String(), label(it.Hook.Outcome)).Inc()
		if it.Hook.Outcome.Value != pb.HookOutcome_HOOK_OUTCOME_SKIPPED {
			e.hookSeconds.WithLabelValues(it.Hook.Hook.String()).Observe(it.Hook.Took.Seconds())
		}
	}
}

func (e *events) add(id npu.ChipID, more tally) {
	e.mu.Lock()
	defer e.mu.Unlock()
	had := e.chips[id]
	e.chips[id] = tally{had.faults + more.faults, had.putDown + more.putDown, had.isolations + more.isolations, had.withdrawn + more.withdrawn, had.parts + more.parts}
}

func escalationKind(r *status.Reason) string {
	switch {
	case r.Adopted:
		return "adopted"
	case r.Kind == status.Unexplained:
		return string(status.ByPerson)
	}
	return string(r.Kind)
}
