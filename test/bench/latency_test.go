//go:build bench

package bench

import (
	"fmt"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/npuguard/npuguard/internal/config/configfile"
	"github.com/npuguard/npuguard/internal/model/npu"
	"github.com/npuguard/npuguard/internal/testkit/bustest"
	"github.com/npuguard/npuguard/internal/testkit/kubelettest"
)

func TestFaultLatency(t *testing.T) {
	n := newNode(t)
	n.Args = append(n.Args, "--reset-idle-wait=1h") // the gaps between the faults are too short to count as recoveries
	n.start()
	// A free group would be held at its first fault, and kubelet would have no chip left to lose.
	bustest.Must(t, n.Chips.SetProcesses(7, 4242))
	ours, updateBare := n.watch(n.ConfigMapName()), n.bareUpdates("bare")
	var toConfigMap, toKubelet, bareUpdate samples
	for range 25 { // enough that the 99th percentile is not just the worst
		for chip := range 8 {
			began := time.Now()
			bustest.Must(t, n.Chips.Raise(npu.ChipID(chip), severe))
			toConfigMap = append(toConfigMap, ours(unhealthy(chip+1)).Sub(began))
			told := n.kubelet.Await("the fault", func(v kubelettest.View) bool { return len(v.Healthy()) == 7-chip })
			toKubelet = append(toKubelet, told.At.Sub(began))
			bareUpdate = append(bareUpdate, updateBare())
		}
		for chip := range npu.ChipID(8) {
			bustest.Must(t, n.Chips.Clear(chip, severe))
		}
		ours(unhealthy(0))
		time.Sleep(quiet)
	}
	reportToConfigMap("driver event to ConfigMap", toConfigMap, bareUpdate)
	reportMedian("driver event to kubelet", toKubelet, 10*time.Millisecond)
}

func TestReleaseLatency(t *testing.T) {
	n := newNode(t)
	n.WriteConfig(configfile.RulesName, fmt.Sprintf(`{"FaultFrequency": [
		{"EventId": [%q], "TimeWindow": 60, "Times": 1, "FaultHandling": "ManuallySeparateNPU", "ReleaseTimeWindow": 4}]}`, harmless))
	n.start()
	await := n.watch(n.ConfigMapName())
	edit := func(list string) {
		patch := fmt.Appendf(nil, `{"data": {"ManuallySeparateNPU": %q}}`, list)
		_, err := n.Kube.Client.CoreV1().ConfigMaps(metav1.NamespaceSystem).Patch(t.Context(), n.ConfigMapName(), types.MergePatchType, patch, metav1.PatchOptions{})
		bustest.Must(t, err)
	}
	var late, edited samples
	for range 9 {
		bustest.Must(t, n.Chips.Burst(1, harmless, 1))
		await(unhealthy(1))
		due := time.UnixMilli(n.Verdict(1).GetReasons()[0].GetReleaseDueMs())
		late = append(late, await(unhealthy(0)).Sub(due))
		time.Sleep(quiet)

		edit("Ascend910-2")
		await(unhealthy(1))
		time.Sleep(quiet)
		began := time.Now()
		edit("")
		edited = append(edited, await(unhealthy(0)).Sub(began))
		time.Sleep(quiet)
	}
	reportMedian("release after its deadline", late, 25*time.Millisecond)
	reportMedian("hand edit to healthy", edited, 50*time.Millisecond)
}
