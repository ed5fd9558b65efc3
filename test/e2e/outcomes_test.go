package e2e

import (
	"net"
	"slices"
	"strings"
	"testing"

	"github.com/npuguard/npuguard/internal/cli/demo/tracesink"
	"github.com/npuguard/npuguard/internal/config/configfile"
	"github.com/npuguard/npuguard/internal/driver/call"
	"github.com/npuguard/npuguard/internal/driver/simulator"
	"github.com/npuguard/npuguard/internal/model/role"
	"github.com/npuguard/npuguard/internal/model/tracespan"
	"github.com/npuguard/npuguard/internal/testkit/bustest"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
	"github.com/npuguard/npuguard/test/rig"
)

func TestOutOfBandResetFollowsItsSwitch(t *testing.T) {
	t.Parallel()
	n := bench.NewNode(t, rig.Options{Chips: simulator.Config{Hardware: simulator.A3}, Resets: true, Args: []string{"--reset-budget=2"}})
	bustest.Must(t, n.Chips.SetResetOutcome(simulator.OnlyOutOfBand))
	n.Start()
	resetOnce := func(count int) (result *pb.ResetResult, outOfBand []bool) {
		bustest.Must(t, n.Chips.Raise(5, stuck))
		result = n.AwaitFacts("reset.finished", count)[count-1].GetResetFinished().GetResult()
		for _, reset := range n.Chips.State().Resets {
			outOfBand = append(outOfBand, reset.OutOfBand)
		}
		return result, outOfBand
	}

	if result, calls := resetOnce(1); result.GetOutcome() != pb.Outcome_OUTCOME_SUCCEEDED || !slices.Equal(calls, []bool{false, true}) {
		t.Fatalf("with no plugin file: %v, after calls that were out of band: %v", result, calls)
	}
	n.AwaitConfigMap("the recovery", func(v rig.View) bool { return v.Lists["Unhealthy"]+v.Lists["Recovering"] == "" })

	n.WriteConfig(configfile.PluginsName, `[{"pluginName": "outbandReset", "state": "OFF"}]`)
	bustest.Eventually(t, "the switch to be read", func() bool { return len(n.Snapshot(role.Hookrunner).GetHookrunner().GetPlugins().GetPlugins()) == 0 })
	if result, calls := resetOnce(2); result.GetOutcome() != pb.Outcome_OUTCOME_FAILED || !slices.Equal(calls, []bool{false, true, false}) {
		t.Errorf("switched off: %v, after calls that were out of band: %v", result, calls)
	}
}

// The driver's process dies at each rescan, so the reset lock is free while the cards are off the bus.
func TestDetachedCardsStayFenced(t *testing.T) {
	t.Parallel()
	n := resetting{t: t, Node: bench.NewNode(t, rig.Options{
		Chips: simulator.Config{Hardware: simulator.A3}, Resets: true, Args: []string{"--reset-budget=1", "--reset-boot-timeout=1s"},
	})}
	bustest.Must(t, n.Chips.SetResetOutcome(simulator.OnlyOutOfBand))
	bustest.Must(t, n.Chips.Break(simulator.Trouble{Effect: simulator.Crash, Func: call.Rescan}))
	n.startWithKubelet()
	n.raise()
	end := n.AwaitFacts("reset.finished", 1)[0].GetResetFinished()
	bustest.Eventually(t, "the group's fence to lift", func() bool {
		return !slices.ContainsFunc(n.fences(), func(f *pb.Fence) bool { return f.GetResetId() == end.GetInfo().GetId() })
	})
	if fences := n.fences(); end.GetResult().GetOutcome() != pb.Outcome_OUTCOME_FAILED || len(fences) != 4 {
		t.Fatalf("the result is %v, and the fences are %v", end.GetResult(), fences)
	}
	for _, chip := range end.GetInfo().GetGroup() {
		if _, err := n.kubelet.Allocate(t.Context(), chip.GetName()); err == nil {
			t.Errorf("%s was given out", chip.GetName())
		}
	}

	n.Chips.Mend()
	n.Kill(role.Hookrunner) // the next one rescans
	bustest.Must(t, n.Clock.SetRate(5))
	n.awaitAllOffered()
}

func TestAFaultDuringAfterResetGetsItsOwnReset(t *testing.T) {
	t.Parallel()
	n := newResetting(t, rig.Options{})
	n.Start()
	open := n.holdInHook("AfterReset")
	bustest.Must(t, n.Chips.Raise(2, stuck))
	n.AwaitFacts("reset.started", 2)
	if hooks, calls := n.Facts("reset.hook"), n.Chips.State().Resets; len(calls) != 1 || len(hooks) > 2 {
		t.Fatalf("the second reset did not wait for the hook: %v, %+v", hooks, calls)
	}
	open()
	if got := n.record(2); !slices.Equal(got, []string{whole, whole}) || len(n.Chips.State().Resets) != 2 {
		t.Errorf("the record is %q, after the calls %+v", got, n.Chips.State().Resets)
	}
}

func TestAHooksDaemonCannotKeepTheResetLock(t *testing.T) {
	t.Parallel()
	n := newResetting(t, rig.Options{})
	withProbe(n.Node, `[ "$1" = PreReset ] || exec [ "$1" = AfterReset ]
setsid -f flock "$NPUGUARD_RESET_LOCK" sh -c 'touch locked; sleep 120'
until [ -e locked ]; do sleep 0.01; done`)
	n.Start()
	n.raise()
	if got := n.record(1); !slices.Equal(got, []string{whole}) {
		t.Errorf("the record is %q", got)
	}
}

func TestEachBadOutcomeIsOneTraceThatShowsWhere(t *testing.T) {
	t.Parallel()
	for outcome, c := range map[pb.Outcome]struct {
		cause  func(resetting)
		failed string // the span
	}{
		pb.Outcome_OUTCOME_FAILED: {func(n resetting) {
			bustest.Must(n.t, n.Chips.SetResetOutcome(simulator.CallFails))
			n.raise()
		}, "driver call"},
		pb.Outcome_OUTCOME_ABORTED: {func(n resetting) {
			open := n.holdInHook("PreReset")
			bustest.Must(n.t, n.Chips.SetProcesses(6, 4242))
			open()
		}, "recheck processes"},
		pb.Outcome_OUTCOME_INTERRUPTED: {func(n resetting) {
			bustest.Must(n.t, n.Chips.SetResetOutcome(simulator.FaultSurvives))
			letGo := n.holdAt("boot")
			n.Kill(role.Resetter)
			letGo()
		}, "verify"},
	} {
		t.Run(outcome.String(), func(t *testing.T) {
			t.Parallel()
			n := newResetting(t, rig.Options{Args: []string{"--reset-budget=1"}})
			n.Start()
			c.cause(n)
			end := n.AwaitFacts("reset.finished", 1)[0].GetResetFinished()
			if end.GetResult().GetOutcome() != outcome {
				t.Fatalf("the result is %v", end.GetResult())
			}
			spans := awaitTrace(t, n.Node, end.GetInfo(), "the fault, the reset and its last hook", func(spans []tracesink.Span) bool {
				return !slices.ContainsFunc([]string{"fault", "reset", c.failed, "AfterReset probe"}, func(name string) bool {
					return !slices.ContainsFunc(spans, func(sp tracesink.Span) bool { return sp.Name == name })
				})
			})
			for _, sp := range spans {
				if (sp.Name == "reset" || sp.Name == c.failed) && !sp.Failed || sp.Name == "idle wait" && sp.Failed {
					t.Errorf("the span %q has error status: %v", sp.Name, sp.Failed)
				}
			}
			// What the script was given is its own span, under which it can hang others.
			given := tracespan.Context(strings.TrimSpace(n.Facts("reset.hook")[0].GetHookRan().GetOutput()))
			if !slices.ContainsFunc(spans, func(sp tracesink.Span) bool {
				return sp.Name == "PreReset probe" && string(given) == "00-"+sp.Trace+"-"+sp.ID+"-01"
			}) {
				t.Errorf("TRACEPARENT was %q", given)
			}
			if slices.ContainsFunc(n.Chips.State().Resets, func(r simulator.Reset) bool { return r.Busy }) {
				t.Error("a busy chip was reset")
			}
		})
	}
}

// An export that anything waited for would hold the reset up for an hour, far past the test's patience.
func TestCollectorThatNeverAnswersDelaysNothing(t *testing.T) {
	t.Parallel()
	mute, err := net.Listen("tcp", "127.0.0.1:0")
	bustest.Must(t, err)
	defer mute.Close()
	n := newResetting(t, rig.Options{})
	n.Env = append(n.Env, "OTEL_EXPORTER_OTLP_ENDPOINT=http://"+mute.Addr().String(), "OTEL_EXPORTER_OTLP_TIMEOUT=3600000", "OTEL_BSP_EXPORT_TIMEOUT=3600000")
	n.Start()
	n.raise()
	export, err := mute.Accept()
	bustest.Must(t, err)
	defer export.Close()
	if record := n.record(1); !strings.HasPrefix(record[0], "succeeded") {
		t.Errorf("the record is %q", record)
	}
	n.Stop()
}
