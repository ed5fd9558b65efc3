package e2e

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"google.golang.org/protobuf/proto"

	"github.com/npuguard/npuguard/internal/bus"
	"github.com/npuguard/npuguard/internal/cli/demo/tracesink"
	"github.com/npuguard/npuguard/internal/config/configfile"
	"github.com/npuguard/npuguard/internal/driver/simulator"
	"github.com/npuguard/npuguard/internal/model/npu"
	"github.com/npuguard/npuguard/internal/model/role"
	"github.com/npuguard/npuguard/internal/model/tracespan"
	"github.com/npuguard/npuguard/internal/testkit/bustest"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
	"github.com/npuguard/npuguard/test/rig"
)

// withProbe makes the script the node's only plugin, on all three hooks.
func withProbe(n *rig.Node, script string) {
	n.WriteHook("probe", script)
	n.WriteConfig(configfile.PluginsName, `[{"pluginName": "probe", "state": "ON", "hooks": ["PreReset", "CustomReset", "AfterReset"], "timeoutSeconds": 120}]`)
}

// awaitTrace waits until the reset's trace holds spans that satisfy the condition.
func awaitTrace(t *testing.T, n *rig.Node, info *pb.Reset, what string, holds func([]tracesink.Span) bool) (spans []tracesink.Span) {
	t.Helper()
	bustest.Eventually(t, "a trace with "+what, func() bool {
		spans = n.Traces.Trace(tracespan.Context(info.GetTraceparent()).TraceID())
		return holds(spans)
	})
	return spans
}

func TestFaultyIdleChipIsResetInFullView(t *testing.T) {
	t.Parallel()
	n := bench.NewNode(t, rig.Options{Kube: true, Huawei: true, Resets: true})
	n.WriteHook("probe", fmt.Sprintf(`%q sim list --json --state-dir %q | grep -c '"target"'; [ "$1" != CustomReset ]`, bench.Binary, n.Dir))
	n.WriteConfig(configfile.PluginsName, `[
		{"pluginName": "probe", "state": "ON", "hooks": ["PreReset", "CustomReset", "AfterReset"], "timeoutSeconds": 120},
		{"pluginName": "resetRecord", "state": "ON"}]`)
	n.Start()

	cred, err := bus.ReadCredential(n.Dir.Credential(role.Observer))
	bustest.Must(t, err)
	if _, err := nats.Connect(cred.URL); !errors.Is(err, nats.ErrAuthorization) {
		t.Errorf("a client with no credential got %v", err)
	}
	nc, err := nats.Connect(cred.URL, nats.UserInfo(cred.User, cred.Password))
	bustest.Must(t, err)
	defer nc.Close()
	sub, err := nc.SubscribeSync("npuguard.v1.*.reset.>")
	bustest.Must(t, errors.Join(err, nc.Flush()))

	bustest.Must(t, n.Chips.Raise(1, stuck))

	// The probe prints how many reset calls the driver has had, which places each hook around the call.
	want := []string{
		"started", "HOOK_PRE_RESET probe 0", "HOOK_PRE_RESET resetRecord", "HOOK_CUSTOM_RESET probe 1",
		"finished OUTCOME_SUCCEEDED", "HOOK_AFTER_RESET probe 1", "HOOK_AFTER_RESET resetRecord",
	}
	var got []string
	var info *pb.Reset
	for len(got) < len(want) {
		msg, err := sub.NextMsg(bustest.Patience)
		bustest.Must(t, err)
		f := &pb.Fact{}
		bustest.Must(t, proto.Unmarshal(msg.Data, f))
		switch body := f.GetBody().(type) {
		case *pb.Fact_ResetStarted:
			got, info = append(got, "started"), body.ResetStarted.GetInfo()
		case *pb.Fact_HookRan:
			line := fmt.Sprint(body.HookRan.GetHook(), " ", body.HookRan.GetPlugin())
			if body.HookRan.GetPlugin() == "probe" {
				line += " " + strings.TrimSpace(body.HookRan.GetOutput())
			}
			got = append(got, line)
		case *pb.Fact_ResetFinished:
			got = append(got, fmt.Sprint("finished ", body.ResetFinished.GetResult().GetOutcome()))
		default:
			continue
		}
		if trace := tracespan.Context(msg.Header.Get("traceparent")).TraceID(); trace != tracespan.Context(info.GetTraceparent()).TraceID() {
			t.Errorf("%s is in trace %q", msg.Subject, trace)
		}
	}
	if !slices.Equal(got, want) {
		t.Errorf("the observer saw\n%q, want\n%q", got, want)
	}

	n.AwaitConfigMap("eight healthy chips", func(v rig.View) bool {
		return strings.Count(v.Lists[""], "Ascend910-") == 8 && v.Lists["Recovering"] == ""
	})
	if resets := n.Chips.State().Resets; len(resets) != 1 || len(resets[0].Down) != 8 {
		t.Errorf("the driver saw %+v", resets)
	}
	trace := tracespan.Context(info.GetTraceparent()).TraceID()
	for _, reason := range []string{"HotResetStart", "HotResetComplete"} {
		if e := n.AwaitEvent(reason); !strings.Contains(e.Message, trace) {
			t.Errorf("%s does not name the trace: %q", reason, e.Message)
		}
	}
	if !strings.Contains(n.Log(), trace) {
		t.Error("the log does not name the trace")
	}

	five := []string{"npuguard-cmwriter", "npuguard-detector", "npuguard-hookrunner", "npuguard-resetter", "npuguard-upgrader"}
	awaitTrace(t, n, info, "all five services under one root", func(spans []tracesink.Span) bool {
		orphans := slices.DeleteFunc(slices.Clone(spans), func(sp tracesink.Span) bool {
			return slices.ContainsFunc(spans, func(parent tracesink.Span) bool { return parent.ID == sp.Parent })
		})
		return slices.Equal(tracesink.Services(spans), five) && len(orphans) == 1 && orphans[0].Parent == ""
	})
}

func TestMainJobOnEveryProduct(t *testing.T) {
	t.Parallel()
	// How many chips one reset takes down, and what the last chip of the node is called.
	products := map[simulator.Hardware]struct {
		down int
		last string
	}{
		simulator.Ascend310: {4, "Ascend310-7"}, simulator.Ascend310B: {1, "Ascend310-0"}, simulator.Ascend310P: {1, "Ascend310P-3"},
		simulator.Duo: {2, "Ascend310P-7"}, simulator.Ascend910: {4, "Ascend910-7"}, simulator.A2: {8, "Ascend910-7"},
		simulator.A2x16: {16, "Ascend910-15"}, simulator.A2Cards: {1, "Ascend910-7"}, simulator.A3: {4, "Ascend910-15"},
		simulator.A3NoBrother: {2, "Ascend910-15"}, simulator.A5: {1, "npu-7"}, simulator.Atlas350: {4, "npu-7"}, simulator.Unknown: {0, ""},
	}
	for _, hardware := range simulator.AllHardware() {
		t.Run(string(hardware), func(t *testing.T) {
			t.Parallel()
			product, known := products[hardware]
			if !known {
				t.Fatal("this test does not know the product")
			}
			n := bench.NewNode(t, rig.Options{Chips: simulator.Config{Hardware: hardware, Sparse: true}, Resets: true})
			// A harmless code, so that no reset begins while it is being counted.
			n.WriteConfig(configfile.RulesName, `{"FaultFrequency": [
				{"EventId": ["80E21007"], "TimeWindow": 3600, "Times": 2, "FaultHandling": "ManuallySeparateNPU", "ReleaseTimeWindow": 3600}]}`)
			n.Start()
			chip := npu.ChipID(len(n.Chips.State().Chips) - 1)
			name := n.Verdict(chip).GetChip().GetName()
			if product.last != "" && name != product.last {
				t.Errorf("the chip is called %s", name)
			}

			// The 310 family is only polled, seconds apart.
			bustest.Must(t, n.Clock.SetRate(20))
			n.Flap(chip, harmless)
			n.Flap(chip, harmless)
			n.AwaitConfigMap("the isolation", isolates(name))
			bustest.Must(t, n.Clock.Advance(2*time.Hour))
			n.AwaitConfigMap("the release", isolates(""))
			bustest.Must(t, n.Clock.SetRate(2))

			bustest.Must(t, n.Chips.Raise(chip, stuck))
			if product.down == 0 {
				awaitBlocked(t, n, pb.BlockCause_BLOCK_CAUSE_UNKNOWN_GROUP)
				n.AwaitConfigMap("the fault", func(v rig.View) bool { return v.Lists["Unhealthy"] == name })
				if resets := n.Chips.State().Resets; len(resets) != 0 {
					t.Errorf("an unknown product was reset: %+v", resets)
				}
				return
			}
			if result := n.AwaitFacts("reset.finished", 1)[0].GetResetFinished().GetResult(); result.GetOutcome() != pb.Outcome_OUTCOME_SUCCEEDED {
				t.Errorf("the result is %v", result)
			}
			n.AwaitConfigMap("the recovery", func(v rig.View) bool { return v.Lists["Unhealthy"]+v.Lists["Recovering"] == "" })
			if resets := n.Chips.State().Resets; len(resets) != 1 || len(resets[0].Down) != product.down || !slices.Contains(resets[0].Down, chip) {
				t.Errorf("the driver saw %+v", resets)
			}
		})
	}
}

func awaitBlocked(t *testing.T, n *rig.Node, cause pb.BlockCause) {
	t.Helper()
	bustest.Eventually(t, cause.String(), func() bool {
		return slices.ContainsFunc(n.Snapshot(role.Resetter).GetResetter().GetBlocked(), func(b *pb.ResetBlocked) bool { return b.GetCause() == cause })
	})
}
