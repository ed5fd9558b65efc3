package core

import (
	"cmp"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/npuguard/npuguard/internal/model/occasion"
	"github.com/npuguard/npuguard/internal/model/stamp"
	"github.com/npuguard/npuguard/internal/model/tracespan"
	"github.com/npuguard/npuguard/internal/model/words"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// Record is how one hook of one plugin ended, for the journal and for the trace.
type Record struct {
	Of   occasion.Message
	Ran  *pb.HookRan
	Span tracespan.Span
}

// skip records each plugin that a stage has left as not run.
func (m *Machine) skip(e *entry, st *stage, why string) {
	for len(st.GetTodo()) > 0 {
		m.record(e, st, &pb.PluginResponse{Outcome: pb.HookOutcome_HOOK_OUTCOME_SKIPPED, Error: why}, 0)
	}
}

// recordOf puts the end of one plugin's hook on the record.
func recordOf(of occasion.Message, h occasion.Hook, plugin string, resp *pb.PluginResponse, span tracespan.Context, began time.Time, took time.Duration) Record {
	ran := &pb.HookRan{
		ResetId: of.GetInfo().GetId(), Hook: h.ID, Plugin: plugin, Outcome: resp.GetOutcome(),
		Error: resp.GetError(), DurationNanos: int64(took), Output: resp.GetOutput(), Events: resp.GetEvents(), Occasion: of.GetOccasion(),
	}
	outcome := words.Tag(ran.GetOutcome(), "HOOK_OUTCOME_")
	sp := tracespan.Span{
		Context: span, Parent: tracespan.Context(occasion.Of(of).GetTraceparent()), Name: h.Name + " " + plugin, Start: began, End: began.Add(took),
		Attributes: map[string]string{
			"npuguard." + occasion.Noun(of) + ".id": idOf(of), "npuguard.hook": h.Name, "npuguard.plugin": plugin, "npuguard.hook.outcome": outcome,
		},
	}
	if ran.GetOutcome() != pb.HookOutcome_HOOK_OUTCOME_OK {
		sp.Error = cmp.Or(ran.GetError(), outcome)
	}
	return Record{of, ran, sp}
}

// record notes how a stage's next plugin ended, and moves past it.
func (m *Machine) record(e *entry, st *stage, resp *pb.PluginResponse, took time.Duration) {
	plugin, h, began := st.GetTodo()[0], m.hookOf(st), m.now
	h.Judges = h.Judges && m.catalog.judges(plugin)
	resp = heeded(resp, plugin, h)
	if st.GetRunningSince() != nil {
		began = stamp.From(st.GetRunningSince())
	}
	m.out.Records = append(m.out.Records, recordOf(e, h, plugin.GetName(), resp, spanOf(e, st), began.Wall, took))

	if h.Repairs {
		takeResult(st, resp)
	}
	if h.Judges {
		takeVerdict(st, resp)
	}
	if resp.GetOutcome() == pb.HookOutcome_HOOK_OUTCOME_DEFERRED {
		st.DeferredBy, st.Error = plugin.GetName(), resp.GetError()
	}
	st.Todo, st.RunningSince, st.Attempts, m.dirty = st.GetTodo()[1:], nil, 0, true
}

// heeded returns what an answer counts as, given what the plugin may and must say.
func heeded(resp *pb.PluginResponse, p *pb.PluginList_Plugin, h occasion.Hook) *pb.PluginResponse {
	resp = proto.CloneOf(resp)
	switch outcome := resp.GetOutcome(); {
	case outcome == pb.HookOutcome_HOOK_OUTCOME_DEFERRED && (!h.Defers || !p.GetMayDefer()):
		resp.Outcome = pb.HookOutcome_HOOK_OUTCOME_FAILED
	case outcome == pb.HookOutcome_HOOK_OUTCOME_OK && h.Judges && resp.GetVerdict() != pb.CheckVerdict_CHECK_VERDICT_PASSED:
		resp.Outcome = pb.HookOutcome_HOOK_OUTCOME_UNREACHABLE
		resp.Error = "it answered with neither a pass nor a failure, as a plugin does that was built before " + h.Name + " existed"
	}
	return resp
}

// takeResult lets only a hook that ran to its end change the result, and only to success or failure.
func takeResult(st *stage, resp *pb.PluginResponse) {
	ok := resp.GetOutcome() == pb.HookOutcome_HOOK_OUTCOME_OK
	switch outcome := resp.GetResult().GetOutcome(); {
	case ok && outcome == pb.Outcome_OUTCOME_SUCCEEDED:
		st.Result, st.RepairClaimed = &pb.ResetResult{Outcome: outcome}, true
	case (ok || resp.GetOutcome() == pb.HookOutcome_HOOK_OUTCOME_FAILED) && outcome == pb.Outcome_OUTCOME_FAILED:
		cause := cmp.Or(resp.GetResult().GetError(), "failed by the plugin "+st.GetTodo()[0].GetName())
		st.Result, st.RepairClaimed = &pb.ResetResult{Outcome: outcome, Error: cause}, false
	}
}

// spanOf names the span of a stage's next plugin. It is the same after a restart.
func spanOf(e *entry, st *stage) tracespan.Context {
	return tracespan.Context(occasion.Of(e).GetTraceparent()).Child(st.GetHook().String() + "/" + st.GetTodo()[0].GetName())
}
