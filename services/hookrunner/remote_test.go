package hookrunner_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/npuguard/npuguard/hook"
	"github.com/npuguard/npuguard/internal/bus"
	"github.com/npuguard/npuguard/internal/model/role"
	"github.com/npuguard/npuguard/internal/plugin/pluginrun"
	"github.com/npuguard/npuguard/internal/testkit/bustest"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// customFunc is a plugin with only a CustomReset.
type customFunc struct {
	hook.Base
	run func(context.Context, *hook.Call, error) error
}

func (p customFunc) CustomReset(ctx context.Context, call *hook.Call, soFar error) error {
	return p.run(ctx, call, soFar)
}

// steppedClock puts a remote plugin on the rig's clock, as one in another process would be by its environment.
type steppedClock struct {
	hook.Plugin
	r *rig
}

func (p steppedClock) CustomReset(ctx context.Context, call *hook.Call, soFar error) error {
	call.Clock = pluginrun.Clock{Clock: p.r.Clock.Clock}
	return p.Plugin.CustomReset(ctx, call, soFar)
}

func TestTheResultPassesThroughRemotePlugins(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.serve("passes", hook.Base{}, nil)
	r.serve("repairs", customFunc{run: func(_ context.Context, call *hook.Call, soFar error) error {
		fmt.Fprintln(call.Output, soFar, call.Reset.Node, call.Reset.Faulty.Name, call.Reset.Product, call.Reset.Codes)
		call.Events = append(call.Events, hook.Event{Reason: "Repaired"})
		return nil
	}}, nil)
	r.serve("panics", customFunc{run: func(context.Context, *hook.Call, error) error { panic("bad \xff") }}, nil)
	r.serve("checks", customFunc{run: func(ctx context.Context, call *hook.Call, soFar error) error {
		if call.Reset.ID == "a" {
			return soFar
		}
		return errors.Unwrap(hook.CheckIdle(ctx, call.Driver, call.Reset.Group))
	}}, nil)
	r.list("passes", "repairs", "panics", "checks")
	r.start()

	if resp := r.call(r.begin("a"), custom, failed("x")); !proto.Equal(resp, &pb.RunHooksResponse{Result: succeeded(), RepairClaimed: true}) {
		t.Errorf("the answer is %v", resp)
	}
	records := r.wantRecords("a CustomReset passes OK", "a CustomReset repairs OK", "a CustomReset panics CRASHED", "a CustomReset checks OK")
	if h := records[1]; h.GetOutput() != "x node-1 Ascend910-0 A2 [80E01801]\n" || len(h.GetEvents()) != 1 {
		t.Errorf("the record is %v", h)
	}
	if h := records[2]; h.GetError() != `panic: bad \xff` || !strings.Contains(h.GetOutput(), "remote_test.go") {
		t.Errorf("the record is %v", h)
	}

	r.StopBus()
	r.StartBus()
	r.AwaitReady(role.Hookrunner)
	for _, name := range []string{"passes", "repairs", "panics", "checks"} {
		bustest.Eventually(t, name+" to reconnect", func() bool {
			_, err := bus.Plugin(name).Ask(t.Context(), r.Conn(role.Hookrunner), &pb.PluginRequest{})
			return err == nil
		})
	}
	if resp := r.call(r.begin("b"), custom, failed("x")); !proto.Equal(resp, &pb.RunHooksResponse{Result: failed(hook.ErrNoDriver.Error())}) {
		t.Errorf("a plugin that refused the repair left %v", resp)
	}
}

func TestARemotePluginThatHangsOrStopsChangesNothing(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	began := make(chan struct{})
	stop := r.serve("hangs", customFunc{run: func(ctx context.Context, _ *hook.Call, _ error) error {
		began <- struct{}{}
		<-ctx.Done()
		return nil // too late to claim a repair
	}}, nil)
	r.list("hangs")
	r.start()
	for _, c := range []struct {
		id  string
		end func()
	}{{"a", func() { r.advance(5 * time.Minute) }}, {"b", stop}} {
		answer := r.ask(r.begin(c.id), custom, failed("x"), time.Hour)
		<-began
		c.end()
		if resp := answer(); !proto.Equal(resp, &pb.RunHooksResponse{Result: failed("x")}) {
			t.Errorf("the answer is %v", resp)
		}
	}
	bustest.Eventually(t, "the bus to see the plugin go", func() bool {
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		_, err := bus.Plugin("hangs").Ask(ctx, r.Conn(role.Hookrunner), &pb.PluginRequest{})
		return errors.Is(err, bus.ErrUnreachable)
	})
	r.call(r.begin("c"), custom, failed("x"))
	r.wantRecords("a CustomReset hangs TIMED_OUT", "b CustomReset hangs CRASHED", "c CustomReset hangs UNREACHABLE")
}

// The resetter lifts the fence soon after the answer, so none may come while the plugin can still reset chips.
func TestARemoteCustomResetThatIsCutOffGetsAllItsTime(t *testing.T) {
	t.Parallel()
	for outcome, cut := range map[string]func(*rig){
		"INTERRUPTED": func(r *rig) { r.stop(); r.start() },
		"TIMED_OUT":   func(r *rig) { r.StopBus(); r.StartBus(); r.AwaitReady(role.Hookrunner) },
	} {
		t.Run(outcome, func(t *testing.T) {
			t.Parallel()
			r := newRig(t)
			began := make(chan struct{})
			r.serve("slow", customFunc{run: func(ctx context.Context, _ *hook.Call, soFar error) error {
				close(began)
				<-ctx.Done()
				return soFar
			}}, nil)
			r.list("slow")
			r.start()
			info := r.begin("a")
			r.ask(info, custom, failed("x"), time.Hour)
			<-began
			cut(r)
			// Once the new deadline is saved, the hookrunner has decided on this call.
			answer := r.ask(info, custom, failed("x"), 2*time.Hour)
			deadline := r.Clock.Now().Add(2 * time.Hour).Proto()
			bustest.Eventually(t, "the call to be taken", func() bool {
				return r.state().GetResets()[0].GetStages()[0].GetDeadline().GetBootNanos() == deadline.GetBootNanos()
			})
			if todo := r.state().GetResets()[0].GetStages()[0].GetTodo(); len(todo) != 1 {
				t.Fatal("the plugin was given up before its limit")
			}
			r.advance(5 * time.Minute)
			if resp := answer(); !proto.Equal(resp, &pb.RunHooksResponse{Result: failed("x")}) {
				t.Errorf("the answer is %v", resp)
			}
			r.wantRecords("a CustomReset slow " + outcome)
		})
	}
}

func TestAfterResetWaitsForARemotePluginThatIsAway(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.list("late", "never")
	r.start()
	info := r.begin("a")
	r.finish(info, succeeded())
	awaitTurn := func(left int) {
		bustest.Eventually(t, "the plugin's turn", func() bool {
			resets := r.state().GetResets()
			return len(resets) == 1 && len(resets[0].GetStages()) == 1 && len(resets[0].GetStages()[0].GetTodo()) == left
		})
	}
	awaitTurn(2)
	r.serve("late", hook.Base{}, nil)
	awaitTurn(1)
	r.advance(10 * time.Second)
	r.settle(info)
	// The limit can fall between two tries, or during one.
	if records := r.records(); len(records) != 2 || records[0].GetOutcome() != pb.HookOutcome_HOOK_OUTCOME_OK ||
		records[1].GetOutcome() == pb.HookOutcome_HOOK_OUTCOME_OK {
		t.Errorf("the records are %v", records)
	}
}

func TestARemoteAnswerIsNotTakenOnTrust(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	huge := strings.Repeat("x", 1<<20)
	for name, resp := range map[string]*pb.PluginResponse{
		"empty":   {},
		"aborts":  {Outcome: pb.HookOutcome_HOOK_OUTCOME_OK, Result: &pb.ResetResult{Outcome: pb.Outcome_OUTCOME_ABORTED}},
		"muddled": {Outcome: pb.HookOutcome_HOOK_OUTCOME_FAILED, Result: succeeded(), Error: huge, Output: huge},
	} {
		bustest.Must(t, bus.Plugin(name).Serve(t.Context(), r.Conn(role.Plugin),
			func(context.Context, *pb.PluginRequest) (*pb.PluginResponse, error) { return resp, nil }))
	}
	r.list("empty", "aborts", "muddled")
	r.start()
	if resp := r.call(r.begin("a"), custom, failed("x")); !proto.Equal(resp, &pb.RunHooksResponse{Result: failed("x")}) {
		t.Errorf("the answer is %v", resp)
	}
	records := r.wantRecords("a CustomReset empty CRASHED", "a CustomReset aborts OK", "a CustomReset muddled FAILED")
	if size := proto.Size(records[2]); size > 20<<10 {
		t.Errorf("the record takes %d bytes", size)
	}
}
