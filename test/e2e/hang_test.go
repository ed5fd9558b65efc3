package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/npuguard/npuguard/internal/config/configfile"
	"github.com/npuguard/npuguard/internal/driver/simulator"
	"github.com/npuguard/npuguard/internal/model/hang"
	"github.com/npuguard/npuguard/internal/model/npu"
	"github.com/npuguard/npuguard/internal/model/role"
	"github.com/npuguard/npuguard/internal/testkit/bustest"
	"github.com/npuguard/npuguard/internal/testkit/kubelettest"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
	"github.com/npuguard/npuguard/test/rig"
)

func TestAHangIsNamedAndItsCodeIsAnOrdinaryFault(t *testing.T) {
	t.Parallel()
	kubelet := kubelettest.New(t)
	n := bench.NewNode(t, rig.Options{
		Kube: true, Chips: simulator.Config{Hardware: simulator.Ascend310B}, Args: []string{"--kubelet-dir", kubelet.Dir, "--chip-access=env"},
	})
	n.WriteConfig(configfile.HangName, `{"HangDetection":{"Enabled":true,"Threshold":{"AICoreUtilization":5,"TrafficDelta":1,"CPUTimeDelta":5,"DetectDuration":1}}}`)
	n.WriteConfig(configfile.RulesName, `{"FaultFrequency":[{"EventId":["200001002"],"TimeWindow":86400,"Times":2,"FaultHandling":"ManuallySeparateNPU"}]}`)
	n.Start()
	kubelet.Await("the chip", func(v kubelettest.View) bool { return len(v.Healthy()) == 1 })
	_, err := kubelet.Admit(t.Context(), kubelettest.Pod{Namespace: "train", Name: "job-0"}, 1)
	bustest.Must(t, err)
	job := exec.CommandContext(t.Context(), "sleep", "600")
	bustest.Must(t, job.Start())
	t.Cleanup(func() { _ = job.Wait() }) // it is killed
	becomes := func(hung bool) {
		t.Helper()
		bustest.Must(t, n.Chips.SetProcesses(0, int32(job.Process.Pid)))
		if hung {
			bustest.Must(t, n.Command("sim", "still", "0", "--state-dir", string(n.Dir)).Run())
		}
		bustest.Eventually(t, "a sample to tell", func() bool {
			if slices.ContainsFunc(n.Verdict(0).GetFaults(), func(f *pb.Fault) bool { return npu.Code(f.GetCode()) == npu.CodeHang }) == hung {
				return true
			}
			bustest.Must(t, n.Clock.Advance(hang.Interval/4))
			return false
		})
	}

	// The table does not list the code.
	becomes(true)
	n.AwaitConfigMap("the harmless fault", func(v rig.View) bool {
		return strings.Contains(v.Lists["Fault"], "200001002") && strings.Contains(v.Lists["Fault"], "NotHandleFault") && v.Lists["Unhealthy"] == ""
	})
	bustest.Eventually(t, "the pod to be listed", func() bool {
		return slices.ContainsFunc(n.Snapshot(role.Allocator).GetAllocator().GetUsage().GetHolders(), func(h *pb.Holder) bool { return h.GetPod() != "" })
	})
	// The process is the host's, so the pod that has the chip is not to blame.
	operate(t, n, 0, fmt.Sprintf("process %d hangs", job.Process.Pid), "why", "0")
	operate(t, n, 0, "have stopped working", "history", "0")

	becomes(false)
	becomes(true)
	n.AwaitConfigMap("the isolation", isolates("Ascend310-0"))
	if e := n.AwaitEvent("EventUpgradeFault"); !strings.Contains(e.Message, "200001002") {
		t.Errorf("the Event says %q", e.Message)
	}

	// A node that has lost its disk adopts the reason, with all of the code's bits.
	n.Stop()
	bustest.Must(t, os.RemoveAll(n.Dir.Service(role.Bus)))
	n.Start()
	if reasons := n.Verdict(0).GetReasons(); len(reasons) != 1 || npu.Code(reasons[0].GetCode()) != npu.CodeHang {
		t.Errorf("the adopted reasons are %v", reasons)
	}
}
