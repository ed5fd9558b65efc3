package core

import (
	"slices"
	"time"

	"github.com/npuguard/npuguard/internal/model/occasion"
	"github.com/npuguard/npuguard/internal/model/stamp"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// maxAttempts is how often a hook after the fact is begun, so that one which brings the hookrunner down cannot do so for ever.
const maxAttempts = 3

// Run is one hook of one plugin, to be begun once the state is saved. It gets one [Machine.Ran] unless the process dies.
type Run struct {
	Plugin  *pb.PluginList_Plugin
	Request *pb.PluginRequest // holds the deadline
	Began   stamp.Stamp
}

// turn says whose plugin is running.
type turn struct {
	entry *entry
	stage *stage
}

// advance works on the oldest occasion of each kind, until a plugin is running or there is nothing to do.
func (m *Machine) advance() {
	waiting := map[pb.OccasionKind]bool{}
	for _, e := range slices.Clone(m.state.GetResets()) {
		if kind := occasion.Of(e).GetKind(); !waiting[kind] {
			waiting[kind] = !m.advanceEntry(e)
		}
	}
}

// advanceEntry works through an occasion's hooks, and reports whether it has left the queue.
func (m *Machine) advanceEntry(e *entry) bool {
	for _, st := range e.GetStages() {
		for len(st.GetTodo()) > 0 {
			if m.running != nil || !m.advanceStage(e, st) {
				return false
			}
		}
	}
	if !ended(e) && !m.overtaken(e) {
		return false
	}
	// Should the end of an occasion that was overtaken come after all, it makes a new entry.
	m.forget(e)
	return true
}

// advanceStage deals with a stage's next plugin, and reports whether it could.
func (m *Machine) advanceStage(e *entry, st *stage) bool {
	after := m.hookOf(st).After
	switch {
	case m.outlives(e, st):
		return false
	case st.GetRunningSince() != nil && (!after || st.GetAttempts() >= maxAttempts || m.cfg.DryRun):
		m.record(e, st, &pb.PluginResponse{
			Outcome: pb.HookOutcome_HOOK_OUTCOME_INTERRUPTED, Error: "the hookrunner stopped while it ran",
		}, 0)
	case m.cfg.DryRun:
		m.skip(e, st, "this is a dry run")
	case m.movedOn(e, st.GetHook()) || (!after && m.expired(st.GetDeadline())):
		m.skip(e, st, "the "+occasion.Noun(e)+" had gone on before its turn came")
	case after || slices.ContainsFunc(m.calls, func(c *call) bool { return c.stage == st }):
		m.begin(e, st)
	default:
		// The call died with the last hookrunner. Unless it is made again, the chips may be down already.
		return false
	}
	return true
}

// outlives reports whether a repair that the last hookrunner began may be at work still, as a remote
// one is until its limit. To answer the resetter sooner would lift the fence under a plugin that may yet reset.
func (m *Machine) outlives(e *entry, st *stage) bool {
	plugin := st.GetTodo()[0]
	if st.GetRunningSince() == nil || !m.hookOf(st).Repairs || !m.catalog.Remote(plugin.GetName()) {
		return false
	}
	end := stamp.From(st.GetRunningSince()).Add(limitOf(plugin, m.hookOf(st)))
	if m.movedOn(e, st.GetHook()) || m.now.Until(end) == 0 {
		return false
	}
	m.wakeAt(end)
	return true
}

func (m *Machine) begin(e *entry, st *stage) {
	plugin := st.GetTodo()[0]
	st.RunningSince, m.dirty = m.now.Proto(), true
	st.Attempts++
	limit := limitOf(plugin, m.hookOf(st))
	if st.GetDeadline() != nil {
		limit = min(limit, m.now.Until(stamp.From(st.GetDeadline())))
	}
	req := &pb.PluginRequest{
		Hook: st.GetHook(), Node: m.cfg.Node, Info: e.GetInfo(), Result: st.GetResult(), FinishedMs: e.GetFinishedMs(),
		Traceparent: string(spanOf(e, st)), LimitMs: uint32(limit.Milliseconds()), Deadline: m.now.Add(limit).Proto(),
		Attempt: st.GetAttempts(), Occasion: e.GetOccasion(),
	}
	m.running, m.out.Run = &turn{e, st}, &Run{Plugin: plugin, Request: req, Began: m.now}
}

// Ran takes the end of the plugin that was running.
func (m *Machine) Ran(resp *pb.PluginResponse, took time.Duration) Record {
	t := m.running
	m.running, m.out = nil, Output{}
	m.record(t.entry, t.stage, resp, took)
	return m.out.Records[0]
}
