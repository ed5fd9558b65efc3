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

	entry *entry
	stage *stage
}

// Recall reports whether the run is no hook, and only tells a remote plugin to stop the one that the last hookrunner began.
func (r *Run) Recall() bool { return r.Request.GetHook() == pb.Hook_HOOK_UNSPECIFIED }

// advance works on the oldest occasion of each kind, until a plugin is running in its lane or there is nothing to do.
func (m *Machine) advance() {
	waiting := map[pb.OccasionKind]bool{}
	for _, e := range slices.Clone(m.state.GetResets()) {
		if kind := kindOf(e); !waiting[kind] {
			waiting[kind] = !m.advanceEntry(e)
		}
	}
}

// advanceEntry works through an occasion's hooks, and reports whether it has left the queue.
func (m *Machine) advanceEntry(e *entry) bool {
	for _, st := range e.GetStages() {
		for len(st.GetTodo()) > 0 {
			if slices.ContainsFunc(m.running, func(r *Run) bool { return kindOf(r.entry) == kindOf(e) }) || !m.advanceStage(e, st) {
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
	case st.GetRunningSince() != nil && m.hookOf(st).Judges && m.catalog.Remote(st.GetTodo()[0].GetName()):
		// It would go on testing chips that are about to lose their fence.
		m.start(e, st, &pb.PluginRequest{Node: m.cfg.Node, Occasion: e.GetOccasion()})
	case st.GetRunningSince() != nil && (!after || st.GetAttempts() >= maxAttempts || m.cfg.DryRun):
		m.record(e, st, cutShort(), 0)
	case m.cfg.DryRun:
		m.skip(e, st, "this is a dry run")
	case m.movedOn(e, st.GetHook()) || (!after && m.expired(st.GetDeadline())):
		m.skip(e, st, "the "+occasion.Noun(e)+" had gone on before its turn came")
	case st.GetDeferredBy() != "":
		m.skip(e, st, st.GetDeferredBy()+" had put the "+occasion.Noun(e)+" off")
	case m.hookOf(st).Judges && st.GetTodo()[0].GetNeedsIdleGroup() && !wholeGroup(e.GetOccasion()):
		// The plugin file changed as the check began.
		m.record(e, st, &pb.PluginResponse{Outcome: pb.HookOutcome_HOOK_OUTCOME_SKIPPED, Error: "it needs the whole group, and only a part was locked"}, 0)
	case after || slices.ContainsFunc(m.calls, func(c *call) bool { return c.stage == st }):
		m.begin(e, st)
	default:
		// The call died with the last hookrunner. Unless it is made again, the chips may be down already.
		return false
	}
	return true
}

func cutShort() *pb.PluginResponse {
	return &pb.PluginResponse{Outcome: pb.HookOutcome_HOOK_OUTCOME_INTERRUPTED, Error: "the hookrunner stopped while it ran"}
}

// outlives reports whether a repair that the last hookrunner began may be at work still, as a remote
// one is until its limit. To answer the resetter sooner would lift the fence under a plugin that may yet reset.
func (m *Machine) outlives(e *entry, st *stage) bool {
	plugin := st.GetTodo()[0]
	if st.GetRunningSince() == nil || !m.hookOf(st).Repairs || !m.catalog.Remote(plugin.GetName()) {
		return false
	}
	end := stamp.From(st.GetRunningSince()).Add(m.hookOf(st).LimitOf(plugin))
	if m.movedOn(e, st.GetHook()) || m.now.Until(end) == 0 {
		return false
	}
	m.wakeAt(end)
	return true
}

func (m *Machine) begin(e *entry, st *stage) {
	st.RunningSince, m.dirty = m.now.Proto(), true
	st.Attempts++
	limit := m.hookOf(st).LimitOf(st.GetTodo()[0])
	if st.GetDeadline() != nil {
		limit = min(limit, m.now.Until(stamp.From(st.GetDeadline())))
	}
	m.start(e, st, &pb.PluginRequest{
		Hook: st.GetHook(), Node: m.cfg.Node, Info: e.GetInfo(), Result: st.GetResult(), FinishedMs: e.GetFinishedMs(),
		Traceparent: string(spanOf(e, st)), LimitMs: uint32(limit.Milliseconds()), Deadline: m.now.Add(limit).Proto(),
		Attempt: st.GetAttempts(), Occasion: e.GetOccasion(), CheckCause: e.GetCheckCause(),
	})
}

func (m *Machine) start(e *entry, st *stage, req *pb.PluginRequest) {
	run := &Run{Plugin: st.GetTodo()[0], Request: req, Began: m.now, entry: e, stage: st}
	m.running, m.out.Runs, m.dirty = append(m.running, run), append(m.out.Runs, run), true
}

// Ran takes the end of a run. A recall has no answer.
func (m *Machine) Ran(run *Run, resp *pb.PluginResponse, took time.Duration) Record {
	m.running, m.out = slices.DeleteFunc(m.running, func(r *Run) bool { return r == run }), Output{}
	if run.Recall() {
		resp, took = cutShort(), 0
	}
	m.record(run.entry, run.stage, resp, took)
	return m.out.Records[0]
}
