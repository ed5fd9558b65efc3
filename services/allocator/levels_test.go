package allocator_test

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/npuguard/npuguard/internal/testkit/bustest"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

func testTheRankEntryWaitsForLevels(t *testing.T, m *member) {
	const key = "ascend.kubectl.kubernetes.io/ascend-npu-configuration"
	m.product, m.amend = pb.Product_PRODUCT_A5, func(inventory *pb.Inventory) { inventory.GetChips()[0].LevelsPending = true }
	m.ready().judge(1, 2, 3)
	m.kubelet.AwaitHealthy("npu-0")
	p := m.bind("ranked", 1)
	want(t, m.admit("ranked", 1), "3") // the logic id
	m.report("ranked", corev1.PodRunning)
	got := m.awaitAnnotations("ranked")
	want(t, got[realChips]+" "+got[key], "npu-0 ")

	m.restart()
	m.amend = func(inventory *pb.Inventory) {
		chip := inventory.GetChips()[0]
		chip.Ip, chip.Levels = "", []*pb.NetworkLevel{{
			Network: "UB", Addresses: []*pb.NetworkLevel_Address{{Type: "EID", Address: "00000000000205000010000000000001", Ports: []string{"0/2"}, Plane: "0"}},
		}}
	}
	m.judge()
	bustest.Eventually(t, "the rank entry", func() bool {
		m.advance(time.Second)
		return m.annotations("ranked")[key] != ""
	})
	want(t, m.annotations("ranked")[key], `{"pod_name":"ranked","server_id":"`+string(p.UID)+`","host_ip":"192.0.2.1","super_pod_id":-2,"devices":[`+
		`{"device_id":"0","device_ip":"","super_device_id":"100","levelList":[{"level":0,"info":{"UB":{"net_layer":0,"net_instance_id":"192.0.2.1",`+
		`"net_type":"TOPO_FILE_DESC","net_attr":"","rank_addr_list":[{"addr_type":"EID","addr":"00000000000205000010000000000001","ports":["0/2"],"plane_id":"0"}]}}}]}],`+
		`"rack_id":0,"server_index":"-2","server_ip":"192.0.2.1"}`)
}

func TestEachAllocationNamesTheTopologyFile(t *testing.T) {
	t.Parallel()
	const file = "/usr/local/Ascend/driver/topo/950/atlas_850_1.json"
	for access, devDir := range map[string]string{"env": "", "devices": t.TempDir()} {
		t.Run(access, func(t *testing.T) {
			t.Parallel()
			n := newNode(t, access)
			n.product, n.cfg.DevDir = pb.Product_PRODUCT_A5, devDir
			if devDir != "" {
				bustest.Must(t, os.WriteFile(filepath.Join(devDir, "davinci_manager"), nil, 0o600))
			}
			n.ready()
			// The kind of node becomes known after the registration.
			n.amend = func(inventory *pb.Inventory) { inventory.TopologyFile = file }
			n.judge()
			bustest.Eventually(t, "the variable", func() bool {
				resp, err := n.kubelet.Allocate(t.Context(), "npu-1")
				bustest.Must(t, err)
				return resp.GetEnvs()["HCCL_TOPO_FILE_PATH"] == file
			})
		})
	}
}
