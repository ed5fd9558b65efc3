//go:build bench

package bench

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/npuguard/npuguard/internal/driver/simulator"
	"github.com/npuguard/npuguard/internal/model/deviceinfo"
	"github.com/npuguard/npuguard/internal/model/npu"
	"github.com/npuguard/npuguard/internal/model/switches"
	"github.com/npuguard/npuguard/internal/testkit/bustest"
	"github.com/npuguard/npuguard/internal/testkit/kubelettest"
)

// latency has three nodes and the bare updates take turns. Each node rests for [quiet] after its event, and the machine for a fifth of that.
func (r *run) latency(t *testing.T) {
	first, second, a3 := newNode(t, r.binary), newNode(t, r.binary), newNodeOf(t, r.binary, simulator.A3)
	for _, n := range []node{first, second} {
		n.Args = append(n.Args, "--reset-idle-wait=1h") // the gaps between the faults are too short to count as recoveries
	}
	start(first, second, a3)
	var toConfigMap, toKubelet, ofSwitch, bare samples
	updateBare, flipSwitch := first.bareUpdates("bare"), a3.switchEvents()
	bareTurn := func() { bare = append(bare, updateBare()) }
	turns := []func(){
		first.chipFaults(&toConfigMap, &toKubelet), bareTurn,
		second.chipFaults(&toConfigMap, &toKubelet), func() { ofSwitch = append(ofSwitch, flipSwitch()) }, bareTurn,
	}
	time.Sleep(sized(settle, quiet))
	for len(toConfigMap) < sized(200, 20) { // enough that the 99th percentile is not just the worst
		for _, turn := range turns {
			turn()
			time.Sleep(quiet / time.Duration(len(turns)))
		}
	}
	r.reportToConfigMap("driver event to ConfigMap", toConfigMap)
	r.reportOverBare(toConfigMap, bare, 2.5)
	r.reportMedian("driver event to kubelet", toKubelet, 10*time.Millisecond)
	r.reportOverBare(toKubelet, bare, 1.2)
	r.reportToConfigMap("switch event to ConfigMap", ofSwitch)
	r.reportOverBare(ofSwitch, bare, 3)
}

// chipFaults returns what breaks the next chip and times that, or mends them all once none is left.
func (n node) chipFaults(toConfigMap, toKubelet *samples) func() {
	// A free group would be held at its first fault, and kubelet would have no chip left to lose.
	bustest.Must(n.t, n.Chips.SetProcesses(7, 4242))
	await, broken := n.watch(n.ConfigMapName()), 0
	mending := false
	return func() {
		switch {
		case mending: // the last recoveries may have had to wait for a second write, after which the node needs its rest
			await(unhealthy(0))
			mending, broken = false, 0
		case broken == 8:
			for chip := range npu.ChipID(8) {
				bustest.Must(n.t, n.Chips.Clear(chip, severe))
			}
			mending = true
		default:
			began := time.Now()
			bustest.Must(n.t, n.Chips.Raise(npu.ChipID(broken), severe))
			broken++
			*toConfigMap = append(*toConfigMap, await(unhealthy(broken)).Sub(began))
			told := n.kubelet.Await("the fault", func(v kubelettest.View) bool { return len(v.Healthy()) == 8-broken })
			*toKubelet = append(*toKubelet, told.At.Sub(began))
		}
	}
}

// switchEvents returns what takes a port down, or up again, and times that from the library's call of the handler.
// Huawei's library may hold an event for 300 ms before that.
func (n node) switchEvents() func() time.Duration {
	const portDown = "[0x08520003,na,npu,na]"
	await := n.watch(n.ConfigMapName())
	shown := func(status string) time.Time {
		return await(func(cm *corev1.ConfigMap) bool {
			info, err := deviceinfo.Object{Data: cm.Data}.SwitchInfo()
			return err == nil && info.NodeStatus == status
		})
	}
	shown(switches.Healthy)
	down := false
	return func() time.Duration {
		change, status := n.Chips.ClearSwitch, switches.Healthy
		if down = !down; down {
			change, status = n.Chips.RaiseSwitch, switches.UnHealthy
		}
		began := time.Now()
		bustest.Must(n.t, change(portDown, simulator.SwitchPlace{Chip: 2, PeerID: 3}))
		return shown(status).Sub(began)
	}
}
