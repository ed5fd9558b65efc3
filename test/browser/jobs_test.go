//go:build browser

package browser

import (
	"fmt"
	"testing"

	"github.com/npuguard/npuguard/internal/driver/simulator"
	"github.com/npuguard/npuguard/internal/model/npu"
	"github.com/npuguard/npuguard/internal/testkit/bustest"
	"github.com/npuguard/npuguard/internal/testkit/kubelettest"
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
	n := bench.NewNode(t, rig.Options{SimDriver: true, Resets: true, Args: []string{"--kubelet-dir", kubelet.Dir, "--chip-access=env", "--reset-budget=2"}})
	n.Start()
	bustest.Must(t, n.Chips.Raise(1, stuck))
	b := open(t, n.URL())
	b.awaitText(`.tile[data-chip="4"]`, "in use")
	b.awaitText("#details [data-key='Held by']", "team/train-0")
	b.awaitText("#details [data-key='To do']", "team/train-0")
	b.await(`[...document.querySelectorAll("#details dd, .events li")].every((e) => e.innerText.split("train-0").length <= 2)`)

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
}
