package fleet

import (
	"strings"
	"testing"

	"github.com/npuguard/npuguard/internal/driver/simulator"
	"github.com/npuguard/npuguard/internal/model/deviceinfo"
	"github.com/npuguard/npuguard/internal/model/role"
	"github.com/npuguard/npuguard/internal/model/switches"
	"github.com/npuguard/npuguard/internal/testkit/bustest"
	"github.com/npuguard/npuguard/internal/testkit/hubtest"
	"github.com/npuguard/npuguard/test/rig"
)

// testSwitchFaults follows a port of an A3 to the cluster's cmwriter and the commands, and then to a cmwriter on the node.
func testSwitchFaults(t *testing.T, h *hubtest.Hub, n *written) {
	const portDown = "[0x08520003,na,npu,na]"
	place := simulator.SwitchPlace{Chip: 2, Ports: []uint16{9}, PeerID: 3}
	await := func(by deviceinfo.Writer, status string, faults int) {
		t.Helper()
		n.AwaitConfigMap("switches that are "+status, func(v rig.View) bool {
			info, err := deviceinfo.Object{Data: v.Object.Data}.SwitchInfo()
			return err == nil && info.NodeStatus == status && len(info.FaultCode) == faults && v.Object.Annotations[deviceinfo.AnnotationWriter] == string(by)
		})
	}
	await(deviceinfo.WriterCluster, switches.Healthy, 0)
	bustest.Must(t, n.Chips.RaiseSwitch(portDown, place))
	await(deviceinfo.WriterCluster, switches.UnHealthy, 1)
	bustest.Eventually(t, "an Event for the switches", func() bool { return len(events(t, n.Kube, n.Name, "NPUSwitchFault")) == 1 })
	flags := hubtest.Flags(h.Access(role.Observer, "switches"))
	for command, want := range map[string]string{
		"status --all":                           "switches unhealthy",
		"why switches --node " + n.Name:          "switch chip 2 port 9, towards NPU 3: the port is down",
		"why 0 --json --node " + n.Name:          `"level": "Separate"`,
		"history --kind switch --node " + n.Name: "switch fault " + portDown + " occurred",
	} {
		bustest.Eventually(t, command+" to say "+want, func() bool {
			out, err := bench.Command(append(strings.Fields(command), flags...)...).Output()
			return err == nil && strings.Contains(string(out), want)
		})
	}

	runUntilCleanup(t, n.Command("cmwriter", "--http-listen=", "--kubeconfig", n.Kube.Kubeconfig))
	await(deviceinfo.WriterNode, switches.UnHealthy, 1)
	bustest.Must(t, n.Chips.ClearSwitch(portDown, place))
	await(deviceinfo.WriterNode, switches.Healthy, 0)
}
