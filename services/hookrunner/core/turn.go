package core

import (
	"slices"
	"time"

	"github.com/npuguard/npuguard/internal/model/stamp"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// maxAttempts is how often an AfterReset is begun, so that one which brings the hookrunner down cannot do so for ever.
const maxAttempts = 3

// Run is one hook of one plugin, to be begun once the state is saved. It gets one [Machine.Ran] unless the process dies.
type Run struct {
	Plugin  *pb.PluginList_Plugin
	Request *pb.PluginRequest // holds the deadline
	Began   stamp.Stamp
}

// turn says whose plugin is running.
type turn struct {
	reset *pb.HookedReset
	stage *stage
}

// advance works through the oldest reset's hooks until a plugin is running or there is nothing to do.
func (m *Machine) advance() {
	for m.running == nil && len(m.state.GetResets()) > 0 {
		r := m.state.GetResets()[0]
		i := slices.IndexFunc(r.GetStages(), func(st *stage) bool { return len(st.GetTodo()) > 0 })
		switch {
		case i >= 0:
			if !m.advanceStage(r, r.GetStages()[i]) {
				return
			}
		case ended(r) || len(m.state.GetResets()) > 1:
			// Should the end of a reset that was overtaken come after all, it makes a new entry.
			m.forget(r)
		default:
			return
		}
	}
}

// advanceStage deals with a stage's next plugin, and reports whether it could.
func (m *Machine) advanceStage(r *pb.HookedReset, st *stage) bool {
	after := st.GetHook() == pb.Hook_HOOK_AFTER_RESET
	switch {
	case m.outlives(r, st):
		return false
	case st.GetRunningSince() != nil && (!after || st.GetAttempts() >= maxAttempts || m.cfg.DryRun):
		m.record(r, st, &pb.PluginResponse{
			Outcome: pb.HookOutcome_HOOK_OUTCOME_INTERRUPTED, Error: "the hookrunner stopped while it ran",
		}, 0)
	case m.cfg.DryRun:
		m.skip(r, st, "this is a dry run")
	case m.movedOn(r, st.GetHook()) || (!after && m.expired(st.GetDeadline())):
		m.skip(r, st, "the reset had gone on before its turn came")
	case after || slices.ContainsFunc(m.calls, func(c *call) bool { return c.stage == st }):
		m.begin(r, st)
	default:
		// The call died with the last hookrunner. Unless it is made again, the chips may be down already.
		return false
	}
	return true
}

// outlives reports whether a CustomReset that the last hookrunner began may be at work still, as a remote
// one is until its limit. To answer the resetter sooner would lift the fence under a plugin that may yet reset.
func (m *Machine) outlives(r *pb.HookedReset, st *stage) bool {
	plugin := st.GetTodo()[0]
	if st.GetRunningSince() == nil || st.GetHook() != pb.Hook_HOOK_CUSTOM_RESET || !m.cfg.Catalog.Remote(plugin.GetName()) {
		return false
	}
	end := stamp.From(st.GetRunningSince()).Add(limitOf(plugin, st.GetHook()))
	if m.movedOn(r, st.GetHook()) || m.now.Until(end) == 0 {
		return false
	}
	m.wakeAt(end)
	return true
}

func (m *Machine) begin(r *pb.HookedReset, st *stage) {
	plugin := st.GetTodo()[0]
	st.RunningSince, m.dirty = m.now.Proto(), true
	st.Attempts++
	limit := limitOf(plugin, st.GetHook())
	if st.GetDeadline() != nil {
		limit = min(limit, m.now.Until(stamp.From(st.GetDeadline())))
	}
	req := &pb.PluginRequest{
		Hook: st.GetHook(), Node: m.cfg.Node, Info: r.GetInfo(), Result: st.GetResult(), FinishedMs: r.GetFinishedMs(),
		Traceparent: string(spanOf(r, st)), LimitMs: uint32(limit.Milliseconds()), Deadline: m.now.Add(limit).Proto(),
		Attempt: st.GetAttempts(),
	}
	m.running, m.out.Run = &turn{r, st}, &Run{Plugin: plugin, Request: req, Began: m.now}
}

// Ran takes the end of the plugin that was running.
func (m *Machine) Ran(resp *pb.PluginResponse, took time.Duration) Record {
	t := m.running
	m.running, m.out = nil, Output{}
	m.record(t.reset, t.stage, resp, took)
	return m.out.Records[0]
}
