package resetter_test

import (
	"context"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/gofrs/flock"
	"github.com/google/go-cmp/cmp"

	"github.com/npuguard/npuguard/internal/driver"
	"github.com/npuguard/npuguard/internal/driver/call"
	"github.com/npuguard/npuguard/internal/driver/simulator"
	"github.com/npuguard/npuguard/internal/driver/worker"
	"github.com/npuguard/npuguard/internal/model/npu"
	"github.com/npuguard/npuguard/internal/model/role"
	"github.com/npuguard/npuguard/internal/model/tracespan"
	"github.com/npuguard/npuguard/internal/testkit/bustest"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
	"github.com/npuguard/npuguard/services/resetter/core"
)

// begin takes a node to the end of the idle wait.
func (n *node) begin() {
	n.serveHooks()
	n.start()
	n.raise()
	n.sitOutTheWait()
}

func TestAnIdleFaultyChipIsResetOnce(t *testing.T) {
	n := newNode(t)
	n.begin()
	end := n.awaitEnd(pb.Outcome_OUTCOME_SUCCEEDED, 1)
	n.awaitUnfenced()
	n.judge()
	n.awaitDriverClosed()

	if diff := cmp.Diff([]string{
		"fence [2 3]", "HOOK_PRE_RESET with driver resets: 0", "fence [2 3]", "HOOK_CUSTOM_RESET with driver resets: 1",
		"reread [2 3] with results: 0", "unfence",
	}, n.asked()); diff != "" {
		t.Error(diff)
	}
	if r := n.chips.State().Resets[0]; r.Target != target || r.OutOfBand || r.Busy {
		t.Errorf("the driver got %+v", r)
	}
	for _, f := range slices.Concat(n.Facts("reset.started"), n.Facts("reset.finished")) {
		if got := tracespan.Context(f.GetTraceparent()); got.TraceID() != tracespan.Root("fault").TraceID() || string(got) != end.GetInfo().GetTraceparent() {
			t.Errorf("%v is not in the fault's trace", f)
		}
	}
	if b := n.state().GetBudget(); b.GetNode().GetLeft() != 2 || b.GetChips()[target].GetLeft() != 2 || b.GetChips()[0].GetLeft() != 3 {
		t.Errorf("the budget is %v", b)
	}
}

func TestUseOfASiblingHoldsTheResetBack(t *testing.T) {
	n := newNode(t)
	n.serveHooks()
	bustest.Must(t, n.chips.SetProcesses(target, 4242))
	n.start()
	n.raise()
	n.awaitCause(pb.BlockCause_BLOCK_CAUSE_IN_USE)
	if h := n.state().GetBlocked()[0].GetHolders(); len(h) != 1 || h[0].GetChip() != target || h[0].GetPid() != 4242 {
		t.Errorf("the holders are %v", h)
	}

	bustest.Must(t, n.chips.Break(simulator.Trouble{Effect: simulator.Fail, Func: call.Processes, Chips: []npu.ChipID{target}}))
	bustest.Must(t, n.chips.SetProcesses(target))
	n.awaitCause(pb.BlockCause_BLOCK_CAUSE_USAGE_UNKNOWN)
	n.chips.Mend()
	n.awaitCause(pb.BlockCause_BLOCK_CAUSE_IDLE_WAIT)

	// A pod that no snapshot shows.
	due := n.state().GetBlocked()[0].GetUntilMs()
	n.advance(time.Minute)
	n.Publish(role.Allocator, &pb.Fact{Body: &pb.Fact_Usage{Usage: &pb.Usage{Holders: []*pb.Holder{{Chip: target, Pod: "train/job"}}}}})
	n.until("the wait to begin again", func(s *pb.ResetterState) bool {
		return s.GetBlocked()[0].GetUntilMs() >= due+time.Minute.Milliseconds()
	})
	if causes := n.AwaitFacts("reset.blocked", 3); len(causes) != 3 || len(n.asked()) > 0 {
		t.Errorf("got the causes %v and the calls %v", causes, n.asked())
	}
}

func TestAVerdictOnAnotherJournalStartsNoReset(t *testing.T) {
	n := newNode(t)
	n.serveHooks()
	n.start()
	n.raise()
	n.awaitCause(pb.BlockCause_BLOCK_CAUSE_IDLE_WAIT)
	verdict := n.Snapshot(role.Upgrader)
	verdict.Position = &pb.Position{StoreId: "a journal that was lost", Sequence: 1000}
	n.Save(role.Upgrader, verdict)
	// A command is read after the verdict, so its answer shows that the resetter has both.
	n.Publish(role.Operator, &pb.Fact{Body: &pb.Fact_Command{Command: &pb.Command{Action: &pb.Command_Resume_{Resume: &pb.Command_Resume{}}}}})
	bustest.Eventually(t, "the command", func() bool { return len(n.state().GetCommands()) == 1 })

	n.advance(n.cfg.IdleWait)
	n.until("a decision", func(s *pb.ResetterState) bool {
		return len(n.asked()) > 0 || len(s.GetBlocked()) == 1 && s.GetBlocked()[0].GetCause() == pb.BlockCause_BLOCK_CAUSE_STALE_HEALTH
	})
	if calls := n.asked(); len(calls) > 0 {
		t.Fatalf("a reset began: %v", calls)
	}
	n.judge()
	n.awaitEnd(pb.Outcome_OUTCOME_SUCCEEDED, 1)
}

func TestADroppedChipIsResetThoughItCannotListItsProcesses(t *testing.T) {
	n := newNode(t)
	bustest.Must(t, n.chips.Raise(faultyChip, faultCode))
	n.judge()
	bustest.Must(t, n.chips.Lose(faultyChip, simulator.NotReady))
	n.serveHooks()
	n.start()
	n.sitOutTheWait()
	n.awaitEnd(pb.Outcome_OUTCOME_SUCCEEDED, 1)
}

func TestAProcessThatAppearsDuringPreResetAbortsIt(t *testing.T) {
	n := newNode(t)
	n.onHook = func(context.Context, *pb.RunHooksRequest) *pb.RunHooksResponse {
		bustest.Must(t, n.chips.SetProcesses(target, 4242))
		return nil
	}
	n.begin()
	n.awaitEnd(pb.Outcome_OUTCOME_ABORTED, 0)
	n.awaitUnfenced()
	if left := n.state().GetBudget().GetNode().GetLeft(); left != 3 {
		t.Errorf("%d tokens are left", left)
	}
}

func TestAResetThatCuresNothingFails(t *testing.T) {
	for outcome, want := range map[simulator.Outcome]string{
		simulator.CallFails:     "the reset call failed",
		simulator.NoEffect:      "still has fault 8C084E00",
		simulator.FaultSurvives: "still has fault 8C084E00",
	} {
		t.Run(string(outcome), func(t *testing.T) {
			n := newNode(t)
			bustest.Must(t, n.chips.SetResetOutcome(outcome))
			n.begin()
			if got := n.awaitEnd(pb.Outcome_OUTCOME_FAILED, 1).GetResult().GetError(); !strings.Contains(got, want) {
				t.Errorf("the error is %q", got)
			}
			n.awaitUnfenced()
		})
	}
}

func TestChipsThatDoNotBootStayFenced(t *testing.T) {
	n := newNode(t)
	bustest.Must(t, n.chips.SetResetOutcome(simulator.BootSticks))
	n.begin()
	n.awaitPhase(pb.ResetPhase_RESET_PHASE_BOOT)
	n.advance(n.cfg.BootTimeout)
	n.awaitEnd(pb.Outcome_OUTCOME_FAILED, 1)
	n.until("the wide fence to lift", func(*pb.ResetterState) bool { return slices.Contains(n.asked(), "unfence") })
	if got := n.state().GetResetting(); !n.fenced() || !slices.Equal(got, []uint32{target, faultyChip}) {
		t.Fatalf("chips %v are out of service after the calls %v", got, n.asked())
	}
	bustest.Must(t, n.chips.Restore(target))
	bustest.Must(t, n.chips.Restore(faultyChip))
	n.awaitUnfenced()
}

func TestACallThatHangsIsGivenUp(t *testing.T) {
	n := newNode(t)
	bustest.Must(t, n.chips.Break(simulator.Trouble{Effect: simulator.Hang, Func: call.Reset}))
	n.begin()
	n.chips.Await("the call to hang", func(s simulator.State) bool { return s.Hung == 1 })
	n.advance(core.CallLimit)
	n.until("the reset to end", func(s *pb.ResetterState) bool { return s.GetLast() != nil })
	if got := n.state().GetLast().GetResult(); got.GetOutcome() != pb.Outcome_OUTCOME_FAILED || !strings.Contains(got.GetError(), "did not return within 3m") {
		t.Errorf("the result is %v", got)
	}
	n.awaitUnfenced()
}

func TestAPluginsRepairIsConfirmed(t *testing.T) {
	n := newNode(t)
	bustest.Must(t, n.chips.SetResetOutcome(simulator.CallFails))
	n.onHook = func(ctx context.Context, req *pb.RunHooksRequest) *pb.RunHooksResponse {
		if req.GetResult().GetOutcome() != pb.Outcome_OUTCOME_FAILED {
			return nil
		}
		bustest.Must(t, n.chips.SetResetOutcome(simulator.Cures))
		bustest.Must(t, n.chips.Driver(worker.Sim).Reset(ctx, target, driver.InBand))
		return &pb.RunHooksResponse{Result: &pb.ResetResult{Outcome: pb.Outcome_OUTCOME_SUCCEEDED}, RepairClaimed: true}
	}
	n.begin()
	n.awaitEnd(pb.Outcome_OUTCOME_SUCCEEDED, 2)
}

func TestTheFenceOutlivesACallInAnotherProcess(t *testing.T) {
	n := newNode(t)
	lock := flock.New(n.Dir.ResetLock())
	t.Cleanup(func() { _ = lock.Close() })
	n.onHook = func(_ context.Context, req *pb.RunHooksRequest) *pb.RunHooksResponse {
		if req.GetHook() == pb.Hook_HOOK_CUSTOM_RESET {
			bustest.Must(t, lock.Lock())
		}
		return nil
	}
	n.begin()
	n.until("the wait for the lock", func(s *pb.ResetterState) bool {
		return s.GetPhase() == pb.ResetPhase_RESET_PHASE_DRAIN && lock.Locked()
	})
	bustest.Eventually(t, "the reset to be given up", func() bool {
		n.advance(time.Second)
		return n.state().GetLast() != nil
	})
	n.awaitEnd(pb.Outcome_OUTCOME_FAILED, 1)
	n.judge()
	n.stop()
	n.start()
	n.AwaitReady(role.Resetter)
	if s := n.state(); len(s.GetRepairs()) != 2 || len(s.GetResetting()) != 2 || slices.Contains(n.asked(), "unfence") {
		t.Fatalf("the state is %v after the calls %v", s, n.asked())
	}
	bustest.Must(t, lock.Unlock())
	n.awaitUnfenced()
	n.until("the marks to go", func(s *pb.ResetterState) bool { return len(s.GetRepairs()) == 0 })
}

func TestTheDriverIsNotCalledBehindAPluginsCall(t *testing.T) {
	n := newNode(t)
	lock := flock.New(n.Dir.ResetLock())
	t.Cleanup(func() { _ = lock.Close() })
	n.onHook = func(context.Context, *pb.RunHooksRequest) *pb.RunHooksResponse {
		bustest.Must(t, lock.Lock())
		return nil
	}
	n.begin()
	n.awaitPhase(pb.ResetPhase_RESET_PHASE_DRAIN)
	bustest.Must(t, n.chips.SetProcesses(target, 4242))
	bustest.Must(t, lock.Unlock())
	n.advance(core.Poll)
	n.awaitEnd(pb.Outcome_OUTCOME_FAILED, 0)
	n.awaitUnfenced()
	if left := n.state().GetBudget().GetNode().GetLeft(); left != 2 || strings.Contains(strings.Join(n.asked(), " "), "CUSTOM") {
		t.Errorf("%d tokens are left after the calls %v", left, n.asked())
	}
}

func TestARestartDuringTheCallDoesNotRepeatIt(t *testing.T) {
	n := newNode(t)
	bustest.Must(t, n.chips.SetResetOutcome(simulator.FaultSurvives))
	n.chips.Hold(simulator.InCall)
	n.begin()
	n.chips.Await("the call", func(s simulator.State) bool { return len(s.Resets) == 1 })
	n.stop()
	n.chips.Release(simulator.InCall)
	n.start()
	n.awaitEnd(pb.Outcome_OUTCOME_INTERRUPTED, 1)
	n.awaitUnfenced()
	if slices.ContainsFunc(n.asked(), func(call string) bool { return strings.Contains(call, "CUSTOM") }) {
		t.Errorf("the calls were %v", n.asked())
	}
}

func TestHooksAreAskedForAgainAfterTheBusRestarts(t *testing.T) {
	n := newNode(t)
	taken := make(chan struct{})
	var first sync.Once
	n.onHook = func(ctx context.Context, _ *pb.RunHooksRequest) *pb.RunHooksResponse {
		lost := false
		first.Do(func() { lost = true })
		if lost {
			close(taken)
			<-ctx.Done()
		}
		return nil
	}
	n.begin()
	<-taken
	n.StopBus()
	n.StartBus()
	if notes := n.awaitEnd(pb.Outcome_OUTCOME_SUCCEEDED, 1).GetNotes(); len(notes) > 0 {
		t.Errorf("the notes are %q", notes)
	}
}

func TestWithNoHookrunnerTheResetGoesAhead(t *testing.T) {
	n := newNode(t)
	n.cfg.Fence = false
	n.start()
	n.raise()
	n.sitOutTheWait()
	n.awaitPhase(pb.ResetPhase_RESET_PHASE_PRE_RESET)
	n.advance(12 * time.Second)
	n.awaitPhase(pb.ResetPhase_RESET_PHASE_CUSTOM_RESET)
	n.advance(5*time.Minute + 2*time.Second)
	notes := n.awaitEnd(pb.Outcome_OUTCOME_SUCCEEDED, 1).GetNotes()
	if len(notes) != 2 || !strings.Contains(notes[0], "without PreReset") || !strings.Contains(notes[1], "without CustomReset") || len(n.asked()) != 1 {
		t.Errorf("the notes are %q, and the calls %v", notes, n.asked())
	}
}

func TestADryRunTouchesNothing(t *testing.T) {
	n := newNode(t)
	n.cfg.DryRun = true
	n.begin()
	n.awaitCause(pb.BlockCause_BLOCK_CAUSE_DRY_RUN)
	n.awaitDriverClosed()
	if s := n.state(); s.GetMode() != pb.ResetMode_RESET_MODE_DRY_RUN || len(s.GetResetting())+len(n.asked())+len(n.Facts("reset.started"))+len(n.chips.State().Resets) > 0 {
		t.Errorf("the state is %v after the calls %v", s, n.asked())
	}
}

func TestAPauseOutlastsARestartAndEndsByItself(t *testing.T) {
	n := newNode(t)
	n.start()
	id := n.Publish(role.Operator, &pb.Fact{Body: &pb.Fact_Command{Command: &pb.Command{
		Who: "on-call", Why: strings.Repeat("固", 1000), Action: &pb.Command_Pause_{Pause: &pb.Command_Pause{Seconds: 86400}},
	}}})
	n.raise()
	n.awaitCause(pb.BlockCause_BLOCK_CAUSE_PAUSED)
	n.stop()
	n.start()
	n.AwaitReady(role.Resetter)
	if s := n.state(); len(s.GetCommands()) != 1 || s.GetCommands()[0].GetId() != id || s.GetPause().GetWho() != "on-call" ||
		len(s.GetPause().GetWhy()) > 1024 || s.GetPause().GetUntilMs()-s.GetPause().GetSinceMs() != 86400_000 {
		t.Fatalf("the state is %v", s)
	}
	n.advance(24 * time.Hour)
	n.awaitCause(pb.BlockCause_BLOCK_CAUSE_IDLE_WAIT)
}
