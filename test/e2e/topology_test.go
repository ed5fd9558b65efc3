package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/npuguard/npuguard/internal/driver/simulator"
	"github.com/npuguard/npuguard/internal/host/durable"
	"github.com/npuguard/npuguard/internal/testkit/bustest"
	"github.com/npuguard/npuguard/test/rig"
)

func TestAnA5NodePublishesItsLevels(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	nicMap := filepath.Join(dir, "npu-nic-mapping.json")
	bustest.Must(t, os.WriteFile(filepath.Join(dir, "atlas_350_3.json"), []byte(`{"edge_list":[]}`), 0o600))
	n := bench.NewNode(t, rig.Options{
		Chips: simulator.Config{Hardware: simulator.Atlas350, Sparse: true}, Kube: true, Args: []string{"--topology-dir", dir, "--nic-map", nicMap},
	})
	nodes := n.Kube.Client.CoreV1().Nodes()
	// report plays kubelet, with the count of a plugin that has gone.
	report := func(address, count string) {
		resources := `{"cpu":"4","huawei.com/Ascend910":"` + count + `"}`
		_, err := nodes.Patch(t.Context(), n.Name, types.MergePatchType, []byte(`{"status":{"capacity":`+resources+`,"allocatable":`+resources+
			`,"addresses":[{"type":"Hostname","address":"a"},{"type":"InternalIP","address":"`+address+`"}]}}`), metav1.PatchOptions{}, "status")
		bustest.Must(t, err)
	}
	await := func(address string, resources int) (node *corev1.Node) {
		item := func(end, port, plane string) string {
			return `{"addr_type":"EID","addr":"000000000000000000100000000104` + end + `","ports":["` + port + `"],"plane_id":"` + plane + `"}`
		}
		entry := `"npu-1":{"DeviceID":6,"IP":"","SuperDeviceID":0,"levelList":[{"level":0,"info":{"UB":{"net_layer":0,"net_instance_id":"` + address +
			`","net_type":"TOPO_FILE_DESC","net_attr":"","rank_addr_list":[` + item("21", "1/4", "1") + "," + item("29", "1/5", "0") + "," + item("31", "1/6", "1") + `]}}}]}`
		bustest.Eventually(t, "the Node to have "+entry, func() bool {
			var err error
			node, err = nodes.Get(t.Context(), n.Name, metav1.GetOptions{})
			bustest.Must(t, err)
			return strings.Contains(node.Annotations["baseDeviceInfos"], entry) && len(node.Status.Capacity) == resources && len(node.Status.Allocatable) == resources
		})
		return node
	}
	report("192.0.2.1", "8")
	n.Start()
	if got := await("192.0.2.1", 1).Annotations["cardType"]; got != "300I-Atlas350-4p" {
		t.Errorf("cardType is %q", got)
	}
	report("192.0.2.2", "8") // a count that kubelet puts back is not fought over
	await("192.0.2.2", 2)
	report("192.0.2.2", "0")
	await("192.0.2.2", 1)

	operate(t, n, 0, "rank tables lack level 3 (ROCE) of chips 0-7: there is no NIC map", "status")
	bustest.Must(t, durable.WriteFile(nicMap, []byte(`{"npuNics":[{"npuId":1,"nicNames":["lo"]}]}`), 0o600))
	bustest.Eventually(t, "the map to be read", func() bool {
		return strings.Contains(string(operate(t, n, 0, "", "status")), "of chip 1: no NIC that the map names has an address")
	})
}
