package hookrunner

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"strings"
	"time"

	"github.com/npuguard/npuguard/internal/narrate"
	"github.com/npuguard/npuguard/internal/pluginrun"
	"github.com/npuguard/npuguard/internal/shell"
	"github.com/npuguard/npuguard/internal/span"
	"github.com/npuguard/npuguard/internal/stamp"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// maxAttempts is how often an AfterReset is begun, so that one which brings the hookrunner down cannot do so for ever.
const maxAttempts = 3

var errMovedOn = errors.New("the reset went on while it ran")

// attempt is the plugin that is running.
type attempt struct {
	reset  *pb.HookedReset
	stage  *stage
	cancel context.CancelCauseFunc
}

// begin runs a stage's next plugin, once that is on disk.
func (s *service) begin(step *shell.Step, r *pb.HookedReset, st *stage) {
	now, plugin := step.Now(), st.GetTodo()[0]
	st.RunningSince, s.dirty = now.Proto(), true
	st.Attempts++
	limit := limitOf(plugin, st.GetHook())
	if st.GetDeadline() != nil {
		limit = min(limit, now.Until(stamp.From(st.GetDeadline())))
	}
	req := &pb.PluginRequest{
		Hook: st.GetHook(), Node: s.sh.Bus.Node(), Info: r.GetInfo(), Result: st.GetResult(), FinishedMs: r.GetFinishedMs(),
		Traceparent: string(spanOf(r, st)), LimitMs: uint32(limit.Milliseconds()), Deadline: now.Add(limit).Proto(),
		Attempt: st.GetAttempts(),
	}
	wanted, cancel := context.WithCancelCause(context.Background())
	s.running = &attempt{reset: r, stage: st, cancel: cancel}
	step.After(func() {
		s.sh.Go(func(service context.Context) error {
			defer cancel(nil)
			defer context.AfterFunc(service, func() { cancel(nil) })()
			ctx, stop := s.sh.Clock.WithDeadline(wanted, now.Add(limit))
			defer stop()
			resp := s.plugins.run(ctx, plugin, req)
			if err := service.Err(); err != nil {
				return err // the next start finds it begun and not recorded
			}
			if errors.Is(context.Cause(ctx), errMovedOn) && resp.GetOutcome() == pb.HookOutcome_HOOK_OUTCOME_TIMED_OUT {
				resp.Outcome, resp.Error = pb.HookOutcome_HOOK_OUTCOME_INTERRUPTED, errMovedOn.Error()
			}
			took := s.sh.Clock.Now().Sub(now)
			return s.sh.Do(service, func(step *shell.Step) {
				s.running = nil
				s.record(step, r, st, resp, took)
			})
		})
	})
}

// skip records each plugin that a stage has left as not run.
func (s *service) skip(step *shell.Step, r *pb.HookedReset, st *stage, why string) {
	for len(st.GetTodo()) > 0 {
		s.record(step, r, st, pluginrun.Failure(pb.HookOutcome_HOOK_OUTCOME_SKIPPED, "%s", why), 0)
	}
}

// record publishes how a stage's next plugin ended, and moves past it.
func (s *service) record(step *shell.Step, r *pb.HookedReset, st *stage, resp *pb.PluginResponse, took time.Duration) {
	ran := &pb.HookRan{
		ResetId: r.GetInfo().GetId(), Hook: st.GetHook(), Plugin: st.GetTodo()[0].GetName(), Outcome: resp.GetOutcome(),
		Error: resp.GetError(), DurationNanos: int64(took), Output: resp.GetOutput(), Events: resp.GetEvents(),
	}
	hookName := narrate.Hook(ran.GetHook())
	outcome := strings.ToLower(strings.TrimPrefix(ran.GetOutcome().String(), "HOOK_OUTCOME_"))
	sp := span.Span{
		Context: spanOf(r, st), Parent: span.Context(r.GetInfo().GetTraceparent()), Name: hookName + " " + ran.GetPlugin(), Start: step.Now().Wall,
		Attributes: map[string]string{
			"npuguard.reset.id": ran.GetResetId(), "npuguard.hook": hookName, "npuguard.plugin": ran.GetPlugin(), "npuguard.hook.outcome": outcome,
		},
	}
	if st.GetRunningSince() != nil {
		sp.Start = stamp.From(st.GetRunningSince()).Wall
	}
	sp.End = sp.Start.Add(took)
	level, details := slog.LevelInfo, []any{"reset", ran.GetResetId(), "hook", hookName, "plugin", ran.GetPlugin(),
		"outcome", outcome, "took", took.Round(time.Millisecond), "trace_id", sp.Context.TraceID()}
	if ran.GetOutcome() != pb.HookOutcome_HOOK_OUTCOME_OK {
		sp.Error = cmp.Or(ran.GetError(), outcome)
		level, details = slog.LevelWarn, append(details, "cause", sp.Error)
	}
	step.Publish(&pb.Fact{Traceparent: string(sp.Context), Body: &pb.Fact_HookRan{HookRan: ran}})
	step.Trace(sp)
	step.After(func() { s.sh.Log.Log(context.Background(), level, "hook ended", details...) })

	if st.GetHook() == pb.Hook_HOOK_CUSTOM_RESET {
		takeResult(st, resp)
	}
	st.Todo, st.RunningSince, st.Attempts, s.dirty = st.GetTodo()[1:], nil, 0, true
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
func spanOf(r *pb.HookedReset, st *stage) span.Context {
	return span.Context(r.GetInfo().GetTraceparent()).Child(st.GetHook().String() + "/" + st.GetTodo()[0].GetName())
}
