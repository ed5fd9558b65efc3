package e2e

import (
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/npuguard/npuguard/internal/driver/simulator"
	"github.com/npuguard/npuguard/internal/model/npu"
	"github.com/npuguard/npuguard/internal/model/role"
	"github.com/npuguard/npuguard/internal/testkit/bustest"
	"github.com/npuguard/npuguard/internal/testkit/kubelettest"
	"github.com/npuguard/npuguard/test/rig"
)

func TestASplitChipIsResetOnceIdleAndItsLostVNPUsAreReported(t *testing.T) {
	t.Parallel()
	const resource, name = "huawei.com/Ascend910-5c.1cpu.16g", "Ascend910-5c.1cpu.16g-148-3"
	// A /proc of the host's in which nothing runs, whoever runs the test and in whatever container.
	proc, kubelet := t.TempDir(), kubelettest.New(t)
	bustest.Must(t, os.MkdirAll(filepath.Join(proc, "self/ns"), 0o755))
	bustest.Must(t, os.Symlink("pid:[4026531836]", filepath.Join(proc, "self/ns/pid")))
	n := offering{bench.NewNode(t, rig.Options{
		Chips: simulator.Config{VNPUs: map[npu.ChipID][]string{3: {"vir05_1c_16g"}}}, Kube: true, Resets: true,
		Args: []string{"--kubelet-dir", kubelet.Dir, "--chip-access=env", "--proc-dir", proc},
	}), t, kubelet}
	bustest.Must(t, n.Chips.SetDriver(simulator.Driver{ResetDropsVNPUs: true}))
	bustest.Must(t, n.Chips.UseVNPU(3, 148, true))
	n.Start()
	offers := func(v kubelettest.View) bool { return slices.Contains(v.Of(resource).Healthy(), name) }
	whole := func(v kubelettest.View) []string { return v.Of("huawei.com/Ascend910").Healthy() }
	kubelet.Await("the vNPU", offers)

	bustest.Must(t, n.Chips.Raise(3, stuck))
	awaitOutput(t, n.Node, "why 3", "a container has its vNPU 148")
	kubelet.Await("the vNPU to be withdrawn", func(v kubelettest.View) bool { return !offers(v) })
	told := len(kubelet.History())

	n.Chips.Hold(simulator.Booting)
	bustest.Must(t, n.Chips.UseVNPU(3, 148, false))
	bustest.Eventually(t, "the reset call", func() bool { return len(n.Chips.State().Resets) > 0 })
	n.Kill(role.Detector)
	n.Chips.Release(simulator.Booting)
	n.AwaitFacts("reset.finished", 1)
	n.wantEvent("NPUVNPUsGone", "Ascend910-3: 1 vNPU did not outlive the reset: 148 (vir05_1c_16g)")
	kubelet.Await("the other chips", func(v kubelettest.View) bool { return slices.Equal(whole(v), chipNames(allBut(3))) })
	n.wantEvent("NPUWithheld", "Ascend910-3: a reset took its vNPUs")
	awaitOutput(t, n.Node, "history 3", "1 vNPU did not outlive the reset")
	if slices.ContainsFunc(kubelet.History()[told:], func(v kubelettest.View) bool { return offers(v) || slices.Contains(whole(v), "Ascend910-3") }) {
		t.Error("kubelet was offered the vNPU that is gone, or its chip")
	}
	if resets := n.Chips.State().Resets; len(resets) != 1 || resets[0].Busy {
		t.Errorf("the resets are %+v", resets)
	}

	operate(t, n.Node, 1, "lacks no vNPU", "dismiss", "2")
	if sent := n.Facts("command.dismiss"); len(sent) > 0 {
		t.Errorf("%v was sent, which an older detector would never answer", sent)
	}
	operate(t, n.Node, 0, "Dismissed the vNPUs that Ascend910-3 lost", "dismiss", "3")
	kubelet.Await("every chip", func(v kubelettest.View) bool { return len(whole(v)) == 8 })
}
