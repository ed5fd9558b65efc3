//go:build browser

package browser

import (
	"fmt"
	"testing"
	"time"

	"github.com/npuguard/npuguard/internal/driver/simulator"
	"github.com/npuguard/npuguard/internal/model/npu"
	"github.com/npuguard/npuguard/internal/testkit/bustest"
	"github.com/npuguard/npuguard/internal/testkit/kubelettest"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
	"github.com/npuguard/npuguard/test/rig"
)

func TestPageNamesAPodOnceAndTellsResetsApart(t *testing.T) {
	t.Parallel()
	kubelet, pod := kubelettest.New(t), kubelettest.Pod{Namespace: "team", Name: "train-0"}
	var all []string
	for id := range 8 {
		all = append(all, fmt.Sprint("Ascend910-", id))
	}
	kubelet.Hold(pod, "huawei.com/Ascend910", all...)
	n := bench.NewNode(t, rig.Options{SimDriver: true, Resets: true, Args: []string{"--kubelet-dir", kubelet.Dir, "--chip-access=env", "--reset-budget=2", "--reset-drain=hold", "--reset-hold-limit=1h"}})
	n.Start()
	bustest.Must(t, n.Chips.Raise(1, stuck))
	b := open(t, n.URL())
	b.awaitText(`.tile[data-chip="4"]`, "in use")
	b.awaitText("#details [data-key='Used by']", "team/train-0")
	b.awaitText("#details [data-key='Not reset']", "team/train-0")
	b.awaitText("#chips .badges", "7 held")
	b.awaitText("#details [data-key=Next]", "drain by npuguard, ending in")
	b.awaitText(".notice", "Holding chips 0–7, for the reset of chip 1. If still in use, they are left to a person in")
	b.await(`document.querySelectorAll(".lane [data-kind=held]").length === 8`)
	b.screenshot("held")
	b.await(`[...document.querySelectorAll("#details dd, .events li")].every((e) => e.innerText.split("train-0").length <= 2)`)

	bustest.Must(t, n.Clock.Advance(61*time.Minute))
	b.awaitText(".notice", "Gave up freeing chips 0–7, for the reset of chip 1. End or move the jobs on them.")
	b.awaitText("#details [data-key=Next]", "drain by a person")
	b.await(`document.querySelectorAll(".lane [data-kind=note]").length === 8`)

	n.Chips.Hold(simulator.Booting)
	kubelet.Release(pod)
	b.awaitText(".step", "boot…")
	bustest.Must(t, n.Chips.Raise(1, npu.CodeLinkDown))
	b.awaitText(".events .muted", "as expected in a reset")
	b.await(`document.querySelectorAll('.lane[data-key$="-1"] [data-kind=fault]').length === 1`)
	n.Chips.Release(simulator.Booting)
	b.awaitText(".reset summary", "succeeded")

	bustest.Must(t, n.Chips.SetResetOutcome(simulator.FaultSurvives))
	bustest.Must(t, n.Chips.Raise(1, stuck))
	b.awaitText(".reset summary", "failed")
	b.awaitText("#details [data-key=Repair]", "Marked means")
	b.awaitText(".events", "reset failed")
	sign := func(kind string) string {
		return evaluate[string](b, fmt.Sprintf(`getComputedStyle(document.querySelector(".lane [data-kind=reset-%s]"), "::after").content`, kind))
	}
	if good, bad := sign("succeeded"), sign("failed"); good != `"✓"` || bad != `"✕"` {
		t.Errorf("a reset that succeeded is drawn with %s, and one that failed with %s", good, bad)
	}
	b.awaitElement(`.track[aria-label*="reset succeeded: 1, reset failed: 1"]`)
	b.screenshot("resets")
	aPersonStepsIn(b, n)

	bustest.Must(t, n.Chips.Split(6, 2))
	bustest.Must(t, n.Clock.Advance(time.Minute))
	b.awaitText("#details [data-key=Units]", "2 vNPUs: 0 in use, 0 on offer") // it is in maintenance
	b.awaitText("header", "offers the vNPUs of each split chip")
}

// aPersonStepsIn begins where chip 1 has spent its resets in vain.
func aPersonStepsIn(b *tab, n *rig.Node) {
	const why = "<b id=made>cables</b>"
	b.awaitText("#details [data-key=Next]", "reboot by a person")
	b.awaitText(".notice", "The node asks for a reboot, for chip 1.")
	b.awaitElement(".lane [data-kind=reboot]")

	order(n, &pb.Command{Who: "ana", Why: why, Action: &pb.Command_Maintain_{Maintain: &pb.Command_Maintain{Chips: []uint32{6}, Seconds: 7200}}})
	b.awaitText(`.tile[data-chip="6"]`, "maintenance")
	b.awaitText(".notice", "The node needs a reboot and does not ask")
	b.awaitElement(`.lane[data-key$="-6"] [data-kind=maintenance]`)
	b.visit("#chip=6")
	b.awaitText("#details [data-key='Worked on']", "by ana: "+why)

	if out, err := n.Command("reset", "1", "--over-budget", "--reason", why, "--state-dir", string(n.Dir)).CombinedOutput(); err == nil {
		b.t.Fatalf("the fault did not survive: %s", out)
	}
	b.awaitText(".reset summary:has([data-state=failed])", ": "+why)
	b.await(`!document.querySelector("#made") && document.querySelectorAll(".lane [data-kind=maintenance]").length === 1`)
	for _, scheme := range []string{"dark", "light"} {
		b.prefer(scheme)
		if faint := evaluate[[]string](b, faintText); len(faint) > 0 {
			b.t.Errorf("too faint in the %s scheme: %q", scheme, faint)
		}
	}
	b.screenshot("person")
}
