//go:build bench

package bench

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/npuguard/npuguard/internal/driver/simulator"
	"github.com/npuguard/npuguard/internal/model/deviceinfo"
	"github.com/npuguard/npuguard/internal/model/switches"
	"github.com/npuguard/npuguard/internal/testkit/bustest"
)

// TestSwitchLatency times from the library's call of the handler. Huawei's library may hold an event for 300 ms before that.
func TestSwitchLatency(t *testing.T) {
	const portDown, rounds = "[0x08520003,na,npu,na]", 50
	n := newNodeOf(t, simulator.A3)
	n.start()
	await, updateBare := n.watch(n.ConfigMapName()), n.bareUpdates("bare-for-switches")
	shown := func(status string) time.Time {
		return await(func(cm *corev1.ConfigMap) bool {
			info, err := deviceinfo.Object{Data: cm.Data}.SwitchInfo()
			return err == nil && info.NodeStatus == status
		})
	}
	shown(switches.Healthy)
	time.Sleep(quiet)
	var toConfigMap, bare samples
	measure := func(change func(string, simulator.SwitchPlace) error, status string) {
		began := time.Now()
		bustest.Must(t, change(portDown, simulator.SwitchPlace{Chip: 2, PeerID: 3}))
		toConfigMap = append(toConfigMap, shown(status).Sub(began))
		bare = append(bare, updateBare())
	}
	for range rounds {
		measure(n.Chips.RaiseSwitch, switches.UnHealthy)
		measure(n.Chips.ClearSwitch, switches.Healthy)
	}
	reportToConfigMap("switch event to ConfigMap", toConfigMap, bare)
}
