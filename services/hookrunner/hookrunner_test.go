package hookrunner_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/npuguard/npuguard/internal/bus"
	"github.com/npuguard/npuguard/internal/model/role"
	"github.com/npuguard/npuguard/internal/model/tracespan"
	"github.com/npuguard/npuguard/internal/testkit/bustest"
	"github.com/npuguard/npuguard/internal/testkit/scripttest"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

const (
	hang       = "exec sleep 600"
	allHooks   = `"hooks":["PreReset","CustomReset","AfterReset"]`
	customOnly = `"hooks":["CustomReset"]`
)

func TestWithNoFileAResetIsRecorded(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.start()
	if s := r.state(); s.GetPreResetLimitSeconds() != 10 || s.GetCustomResetLimitSeconds() != 300 {
		t.Errorf("the limits are %v", s)
	}
	info := r.begin("a")
	r.call(info, pre, nil)
	r.wantRecords("a PreReset resetRecord OK")
	if resp := r.call(info, custom, succeeded()); !proto.Equal(resp, &pb.RunHooksResponse{Result: succeeded()}) {
		t.Errorf("CustomReset gave %v", resp)
	}
	r.finish(info, succeeded())
	r.settle(info)
	records := r.wantRecords("a PreReset resetRecord OK", "a CustomReset outbandReset OK", "a AfterReset resetRecord OK")

	trace := tracespan.Context(info.GetTraceparent()).TraceID()
	if e := records[2].GetEvents()[0]; e.GetReason() != "HotResetComplete" || !strings.HasSuffix(e.GetMessage(), trace) {
		t.Errorf("the Event is %v", e)
	}
	for _, f := range r.Facts("reset.hook") {
		if tracespan.Context(f.GetTraceparent()).TraceID() != trace {
			t.Errorf("%v is not in the reset's trace", f)
		}
	}
	lines, err := os.ReadFile(filepath.Join(r.Dir.Service(role.Hookrunner), "plugins/resetRecord/resets.jsonl"))
	if err != nil || strings.Count(string(lines), "\n") != 2 {
		t.Errorf("the file holds %q (%v)", lines, err)
	}
}

func TestTheScriptInTheManualWorks(t *testing.T) {
	t.Parallel()
	page, err := os.ReadFile("../../docs/reference/plugins.md")
	bustest.Must(t, err)
	blocks := strings.Split(string(page), "```")
	r := newRig(t)
	scripttest.WriteFile(t, filepath.Join(r.cfg.HooksDir, "mine"), []byte(strings.TrimPrefix(blocks[1], "sh\n")))
	r.writeList(strings.TrimPrefix(blocks[3], "json"))
	r.start()
	info := r.begin("a")
	r.finish(info, succeeded())
	r.settle(info)
	if got := r.wantRecords("a AfterReset mine OK", "a AfterReset resetRecord OK")[0].GetOutput(); got != "AfterReset of Ascend910-0, outcome: succeeded\n" {
		t.Errorf("it printed %q", got)
	}
	_, err = os.Stat(filepath.Join(r.Dir.Service(role.Hookrunner), "output/a/mine/AfterReset.json"))
	bustest.Must(t, err)
}

func TestExecutablesAndTheResult(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.script("collect", "exit 0")
	r.script("tries", `echo "so far: $NPUGUARD_ERROR"; exit 3`)
	r.script("crashes", "kill -KILL $$")
	r.script("repairs", `[ "$NPUGUARD_RESET_ID" = b ]`)
	r.list("collect", "tries "+customOnly, "crashes "+customOnly, "absent "+customOnly, "repairs "+customOnly)
	r.start()

	a := r.begin("a")
	if resp := r.call(a, custom, failed("no boot")); !proto.Equal(resp, &pb.RunHooksResponse{Result: failed("no boot")}) {
		t.Errorf("failures changed the result to %v", resp)
	}
	records := r.wantRecords("a CustomReset tries FAILED", "a CustomReset crashes CRASHED", "a CustomReset absent UNREACHABLE", "a CustomReset repairs FAILED")
	if got := records[0]; got.GetOutput() != "so far: no boot\n" || got.GetError() != "exit status 3" {
		t.Errorf("the record is %v", got)
	}
	r.finish(a, failed("no boot"))
	if resp := r.call(r.begin("b"), custom, failed("no boot")); !proto.Equal(resp, &pb.RunHooksResponse{Result: succeeded(), RepairClaimed: true}) {
		t.Errorf("exit 0 gave %v", resp)
	}
}

func TestEachHookIsStoppedAtItsLimit(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.script("stuck", "trap '' TERM INT HUP\nsleep 600")
	r.script("slow", hang)
	r.list("stuck "+allHooks, `slow "hooks":["PreReset"],"timeoutSeconds":90`)
	r.start()
	if s := r.state(); s.GetPreResetLimitSeconds() != 100 || s.GetCustomResetLimitSeconds() != 300 {
		t.Errorf("the limits are %v", s)
	}
	limits := []time.Duration{10 * time.Second, 90 * time.Second, 5 * time.Minute, 10 * time.Second}
	outlast := func(run int) {
		r.awaitRuns(run + 1)
		r.advance(limits[run] - time.Millisecond)
		time.Sleep(50 * time.Millisecond) // lets a limit that is too short strike, which its duration would show
		r.advance(time.Millisecond)
	}
	info := r.begin("a")
	answer := r.ask(info, pre, nil, time.Hour)
	outlast(0)
	outlast(1)
	answer()
	answer = r.ask(info, custom, succeeded(), time.Hour)
	outlast(2)
	if resp := answer(); !proto.Equal(resp.GetResult(), succeeded()) {
		t.Errorf("a time-out changed the result to %v", resp)
	}
	r.finish(info, succeeded())
	outlast(3)
	r.settle(info)
	for i, h := range r.wantRecords("a PreReset stuck TIMED_OUT", "a PreReset slow TIMED_OUT", "a CustomReset stuck TIMED_OUT", "a AfterReset stuck TIMED_OUT") {
		if took := time.Duration(h.GetDurationNanos()); took != limits[i] {
			t.Errorf("%v ran for %s, want %s", h, took, limits[i])
		}
	}
}

func TestAScriptThatFillsTheDiskIsStopped(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.cfg.OutputBytes = 1 << 20
	r.script("greedy", `[ "$1" = PreReset ] || exec sleep 0.6`+"\nmkdir deep; head -c 2000000 /dev/zero >deep/dump\n"+hang)
	r.list("greedy")
	r.start()
	info := r.begin("a")
	r.call(info, pre, nil)
	r.finish(info, succeeded())
	r.settle(info)
	// What an earlier hook left does not count against the next.
	if h := r.wantRecords("a PreReset greedy FAILED", "a AfterReset greedy OK")[0]; !strings.Contains(h.GetError(), "--hook-output-mib") {
		t.Errorf("the record is %v", h)
	}
}

func TestNothingRunsPastTheDeadline(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.script("first", hang)
	r.script("second", "")
	r.list("first", "second")
	r.start()
	info := r.begin("a")
	if r.ask(info, pre, nil, -time.Second)() == nil {
		t.Fatal("a late call had no answer")
	}
	r.wantRecords()
	answer := r.ask(info, pre, nil, 3*time.Second)
	r.awaitRuns(1)
	r.advance(3 * time.Second)
	answer()
	r.wantRecords("a PreReset first TIMED_OUT", "a PreReset second SKIPPED")
	r.wantRuns("a PreReset first")
}

func TestAskingAgainRunsNothingTwice(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.script("repairs", `until [ -e "$S/go" ]; do sleep 0.02; done`)
	r.list("repairs " + customOnly)
	r.start()
	info := r.begin("a")
	first, second := r.ask(info, custom, failed("x"), time.Hour), r.ask(info, custom, failed("x"), time.Hour)
	r.awaitRuns(1)
	bustest.Must(t, os.WriteFile(filepath.Join(r.scratch, "go"), nil, 0o644))
	answers := []*pb.RunHooksResponse{first(), second()}
	r.stop()
	r.start()
	for _, resp := range append(answers, r.call(info, custom, failed("x"))) {
		if !resp.GetRepairClaimed() {
			t.Errorf("an answer was %v", resp)
		}
	}
	r.wantRecords("a CustomReset repairs OK")
	r.wantRuns("a CustomReset repairs")
}

func TestLateCallsDoNothing(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.script("p", "")
	r.list("p " + allHooks)
	r.start()
	a := r.begin("a")
	r.call(a, custom, succeeded())
	r.call(a, pre, nil) // the chips have been down since
	r.finish(a, succeeded())
	b := r.begin("b")
	r.finish(b, succeeded())
	if resp := r.call(b, custom, failed("x")); !proto.Equal(resp, &pb.RunHooksResponse{Result: failed("x")}) {
		t.Errorf("a late call gave %v", resp)
	}
	r.settle(b)
	r.call(b, pre, nil)
	r.call(r.reset("never-started"), pre, nil)
	r.wantRuns("a CustomReset p", "a AfterReset p", "b AfterReset p")
}

func TestBadRequestsAreRefused(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.start()
	deadline := r.Clock.Now().Add(time.Hour).Proto()
	for _, req := range []*pb.RunHooksRequest{
		{Info: r.reset("a"), Hook: pb.Hook_HOOK_AFTER_RESET, Deadline: deadline},
		{Info: r.reset("a"), Hook: pre},
		{Hook: pre, Deadline: deadline},
	} {
		if _, err := bus.RunHooks.Ask(t.Context(), r.Conn(role.Resetter), req); !errors.As(err, new(bus.RemoteError)) {
			t.Errorf("%v gave %v", req, err)
		}
	}
}

func TestAPluginCutByARestartIsNotRunAgain(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.script("cut", hang)
	r.script("next", "exit 1")
	r.list("cut "+allHooks, "next "+allHooks)
	r.start()
	info := r.begin("a")
	r.ask(info, pre, nil, time.Hour)
	r.awaitRuns(1)
	r.stop()
	r.start()
	// Nobody has asked again, so the reset may have gone on.
	r.wantRecords("a PreReset cut INTERRUPTED")
	r.wantRuns("a PreReset cut")

	r.ask(info, custom, failed("x"), time.Hour)
	r.awaitRuns(2)
	r.stop()
	r.start()
	if resp := r.call(info, custom, failed("x")); !proto.Equal(resp.GetResult(), failed("x")) {
		t.Errorf("the result became %v", resp)
	}
	r.wantRecords("a PreReset cut INTERRUPTED", "a PreReset next SKIPPED", "a CustomReset cut INTERRUPTED", "a CustomReset next FAILED")
	r.wantRuns("a PreReset cut", "a CustomReset cut", "a CustomReset next")
}

func TestAnAfterResetCutByARestartIsBegunAgainTwice(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.script("once", `[ "$NPUGUARD_ATTEMPT" = 2 ] || `+hang)
	r.script("always", hang)
	r.list("once", "always")
	r.start()
	info := r.begin("a")
	r.finish(info, succeeded())
	for _, runs := range []int{1, 3, 4, 5} {
		r.awaitRuns(runs)
		r.stop()
		r.start()
	}
	r.settle(info)
	r.wantRecords("a AfterReset once OK", "a AfterReset always INTERRUPTED")
	r.wantRuns("a AfterReset once", "a AfterReset once", "a AfterReset always", "a AfterReset always", "a AfterReset always")
}

func TestAfterResetCatchesUpInOrderAndOnce(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.script("p", `echo "$NPUGUARD_OUTCOME"`)
	r.script("q", "")
	r.list("p", "q")
	a := r.begin("a")
	r.finish(a, &pb.ResetResult{Outcome: pb.Outcome_OUTCOME_ABORTED, Error: "busy"})
	r.finish(r.reset("b"), succeeded()) // whose start has expired from the journal
	c := r.begin("c")
	r.start()
	r.call(c, pre, nil)
	r.finish(a, succeeded())
	r.StopBus()
	r.StartBus()
	r.finish(c, failed("x"))
	r.settle(c)
	records := r.wantRecords("a AfterReset p OK", "a AfterReset q OK", "b AfterReset p OK", "b AfterReset q OK",
		"c PreReset p OK", "c PreReset q OK", "c AfterReset p OK", "c AfterReset q OK")
	if got := records[0].GetOutput() + records[2].GetOutput() + records[6].GetOutput(); got != "aborted\nsucceeded\nfailed\n" {
		t.Errorf("the outcomes were %q", got)
	}
}

func TestTheNextResetWaitsForAfterReset(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.script("p", `[ "$1" = PreReset ] || `+hang)
	r.list("p")
	r.start()
	r.finish(r.begin("a"), succeeded())
	r.awaitRuns(1)
	if got := r.state().GetPreResetLimitSeconds(); got != 20 {
		t.Errorf("the resetter is told to wait %d s, which leaves no time for the AfterReset", got)
	}
	answer := r.ask(r.begin("b"), pre, nil, time.Hour)
	bustest.Eventually(t, "the call to be taken", func() bool {
		resets := r.state().GetResets()
		return len(resets) == 2 && len(resets[1].GetStages()) == 1
	})
	r.wantRuns("a AfterReset p")
	r.advance(10 * time.Second)
	answer()
	r.wantRecords("a AfterReset p TIMED_OUT", "b PreReset p OK")
}

func TestTheEndOfAResetStopsItsHook(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.script("p", `[ "$1" = AfterReset ] || `+hang)
	r.script("q", "")
	r.list("p "+allHooks, "q "+customOnly)
	r.start()
	info := r.begin("a")
	answer := r.ask(info, custom, failed("x"), time.Hour)
	r.awaitRuns(1)
	r.finish(info, failed("x"))
	answer()
	r.settle(info)
	r.wantRecords("a CustomReset p INTERRUPTED", "a CustomReset q SKIPPED", "a AfterReset p OK")
}

func TestAnEditAppliesFromTheNextReset(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.script("old", "")
	r.script("new", "")
	r.list(`old "timeoutSeconds":60`)
	r.start()
	a := r.begin("a")
	r.call(a, pre, nil)
	r.list("new")
	bustest.Eventually(t, "the edit", func() bool { return r.state().GetPlugins().GetPlugins()[0].GetName() == "new" })
	if got := r.state().GetPreResetLimitSeconds(); got != 60 {
		t.Errorf("the limit is %d s during a reset with the old list", got)
	}
	r.writeList(`[{"pluginName": `)
	bustest.Eventually(t, "the problem", func() bool { return len(r.state().GetProblems()) > 0 })
	r.stop()
	r.start()
	r.finish(a, succeeded())
	r.call(r.begin("b"), pre, nil)
	r.wantRuns("a PreReset old", "a AfterReset old", "b PreReset new")

	r.list()
	bustest.Eventually(t, "the problem to go", func() bool { return len(r.state().GetProblems()) == 0 })
}

func TestAPluginThatCannotRunIsReportedBeforeAnyReset(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.list("resetRecord")
	r.start()
	awaitProblem := func(want string) {
		t.Helper()
		bustest.Eventually(t, "the problem "+want, func() bool {
			problems := r.state().GetProblems()
			return len(problems) == min(len(want), 1) && (want == "" || strings.Contains(problems[0].GetMessage(), want))
		})
	}
	r.list("late", "resetRecord")
	awaitProblem("there is no file")
	path := filepath.Join(r.cfg.HooksDir, "late")
	bustest.Must(t, os.WriteFile(path, []byte("#!/bin/sh\r\n"), 0o644))
	awaitProblem("not executable")
	bustest.Must(t, os.Chmod(path, 0o755))
	awaitProblem("CRLF")
	if plugins := r.state().GetPlugins().GetPlugins(); len(plugins) != 2 {
		t.Errorf("the list in force is %v", plugins)
	}
	r.script("late", "")
	awaitProblem("")
}

func TestADryRunRunsNoHook(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.script("p", "")
	r.list("p "+allHooks, "resetRecord")
	r.cfg.DryRun = true
	r.start()
	info := r.begin("a")
	r.call(info, pre, nil)
	r.call(info, custom, failed("x"))
	r.finish(info, failed("x"))
	r.settle(info)
	r.stop()
	r.cfg.DryRun = false
	r.start()
	r.wantRecords()
	r.wantRuns()
}

func TestAnOverlongBacklogIsRecordedAsSkipped(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.script("p", hang)
	r.list("p")
	for i := range 258 {
		r.finish(r.reset(fmt.Sprint("r", i)), succeeded())
	}
	r.start()
	r.wantRecords("r1 AfterReset p SKIPPED", "r2 AfterReset p SKIPPED")
	if s := r.state(); len(s.GetResets()) != 256 || s.GetPreResetLimitSeconds() != 610 {
		t.Errorf("%d resets wait, and the limit is %d s", len(s.GetResets()), s.GetPreResetLimitSeconds())
	}
}
