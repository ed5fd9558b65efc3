package allocator_test

import (
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/npuguard/npuguard/internal/model/role"
	"github.com/npuguard/npuguard/internal/testkit/bustest"
	"github.com/npuguard/npuguard/internal/testkit/kubelettest"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

func TestAnIsolatedChipIsNeverOnOffer(t *testing.T) {
	t.Parallel()
	n := newNode(t, "node")
	n.Save(role.Upgrader, &pb.Snapshot{Body: &pb.Snapshot_Upgrader{Upgrader: &pb.UpgraderState{}}})
	n.start()
	n.awaitUsage("")
	n.awaitWaiting("the upgrader to report the chips' health")
	if v := n.kubelet.View(); v.Registrations > 0 {
		t.Fatal("it registered without a verdict")
	}

	n.judge(1)
	v := n.kubelet.AwaitHealthy(names(0, 2, 3)...)
	want(t, v.Resource, resource)
	if numa := v.Devices[3].GetTopology().GetNodes(); len(numa) != 1 || numa[0].GetID() != 1 {
		t.Errorf("chip 3 is near %v", numa)
	}
	info, err := os.Stat(filepath.Join(n.kubelet.Dir, "device-plugins", "Ascend910.sock"))
	bustest.Must(t, err)
	want(t, info.Mode().Perm().String(), "-rw-------")
	n.wantRefusal("Ascend910-1 is unhealthy", names(0, 1)...)

	n.restart()
	n.kubelet.Stop()
	n.awaitUsage("unknown")
	n.kubelet.Start()
	n.kubelet.AwaitHealthy(names(0, 2, 3)...)
	n.awaitUsage("")
	for _, v := range n.kubelet.History() {
		if slices.Contains(v.Healthy(), "Ascend910-1") {
			t.Fatalf("registration %d offered the isolated chip", v.Registrations)
		}
	}

	n.judge()
	n.kubelet.AwaitHealthy(names(0, 1, 2, 3)...)
	want(t, n.admit("job", 2), "0,1")
}

func TestBadRequestsGiveOutNothing(t *testing.T) {
	t.Parallel()
	n := newNode(t, "node").ready()
	for _, id := range []string{"Ascend910-9", "Ascend310-0", "Ascend910-01", "", strings.Repeat("x", 1<<20)} {
		n.wantRefusal("is not a chip of this node", "Ascend910-0", id)
	}
	n.wantRefusal("twice", names(0, 0)...)
	n.wantRefusal("1 to 25600 devices")
	want(t, n.fence("r", 0, 1, 2, 3), "free")
}

func TestWhatAContainerIsGiven(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		name    string
		product pb.Product
		nodes   []string
		want    string
	}{
		{"A2 with the runtime", pb.Product_PRODUCT_A2, nil, "map[ASCEND_RUNTIME_OPTIONS: ASCEND_VISIBLE_DEVICES:0,1]"},
		{"A5 with the runtime", pb.Product_PRODUCT_A5, nil, "map[ASCEND_RUNTIME_OPTIONS: ASCEND_VISIBLE_DEVICES:3,2]"},
		{"310B with the runtime", pb.Product_PRODUCT_310B, nil, "map[ASCEND_ALLOW_LINK:True ASCEND_RUNTIME_OPTIONS: ASCEND_VISIBLE_DEVICES:0,1]"},
		{"A2", pb.Product_PRODUCT_A2, []string{"hisi_hdc", "devmm_svm", "vdec"}, "map[] davinci_manager hisi_hdc devmm_svm davinci0 davinci1"},
		{"A5", pb.Product_PRODUCT_A5, []string{"uburma/udma0", "ummu/tid"}, "map[] davinci_manager uburma/udma0 ummu/tid davinci3 davinci2"},
		{"310B", pb.Product_PRODUCT_310B, []string{"vdec"}, "map[] davinci_manager vdec davinci0 davinci1"},
		{"310B with a manager for containers", pb.Product_PRODUCT_310B, []string{"davinci_manager_docker"}, "map[] davinci_manager_docker:/dev/davinci_manager davinci0 davinci1"},
		{"A2 with a manager for containers", pb.Product_PRODUCT_A2, []string{"davinci_manager_docker"}, "map[] davinci_manager davinci0 davinci1"},
		{"200I SoC", pb.Product_PRODUCT_310P, []string{"xsmem_dev", "vdec"}, "map[] davinci_manager xsmem_dev vdec davinci0 davinci1"},
	} {
		t.Run(c.name, func(t *testing.T) {
			n := newNode(t, "node")
			if n.product = c.product; c.nodes != nil {
				n.cfg.DevDir = t.TempDir()
			}
			n.judge()
			n.start()
			if c.nodes != nil {
				n.awaitWaiting("davinci_manager")
				for _, node := range append(c.nodes, "davinci_manager") {
					path := filepath.Join(n.cfg.DevDir, node)
					bustest.Must(t, os.MkdirAll(filepath.Dir(path), 0o700))
					bustest.Must(t, os.WriteFile(path, nil, 0o600))
				}
			}
			n.awaitReady()
			resp, err := n.kubelet.Admit(t.Context(), pod("job"), 2)
			bustest.Must(t, err)
			got := fmt.Sprint(resp.GetEnvs())
			for _, d := range resp.GetDevices() {
				want(t, d.GetPermissions(), "rw")
				got += " " + strings.TrimPrefix(d.GetHostPath(), "/dev/")
				if d.GetContainerPath() != d.GetHostPath() {
					got += ":" + d.GetContainerPath()
				}
			}
			want(t, got, c.want)
		})
	}
}

func TestUsageWithNoAPIServer(t *testing.T) {
	t.Parallel()
	n := newNode(t, "node")
	n.kubelet.Hold(pod("old"), resource, "Ascend910-0")
	n.kubelet.Hold(pod("other"), "example.com/fpga", "fpga-3")
	n.ready().awaitUsage("0:old")
	want(t, n.admit("new", 2), "1,2")
	n.awaitUsage("0:old 1:new 2:new")
	n.kubelet.Release(pod("old"))
	n.kubelet.Release(pod("new"))
	n.awaitUsage("")

	// An idle node writes nothing, however much time passes.
	n.restart()
	want(t, n.fence("settle", 0), "free")
	n.unfence("settle")
	facts, revision := len(n.Facts("input.usage")), n.Snapshot(role.Allocator).GetRevision()
	n.advance(time.Hour)
	n.judge(3)
	n.kubelet.AwaitHealthy(names(0, 1, 2)...)
	if len(n.Facts("input.usage")) != facts || n.Snapshot(role.Allocator).GetRevision() != revision {
		t.Error("it wrote though nothing had changed")
	}
}

func TestUsageIsToldAgainWhenTheJournalIsLost(t *testing.T) {
	t.Parallel()
	n := newNode(t, "node")
	n.kubelet.Hold(pod("job"), resource, "Ascend910-2")
	n.ready().awaitUsage("2:job")
	n.stop()
	saved := n.Snapshot(role.Allocator)
	saved.Position.StoreId = "an earlier journal"
	n.Save(role.Allocator, saved)
	before := len(n.Facts("input.usage"))
	n.start()
	want(t, describe(n.AwaitFacts("input.usage", before+1)[before].GetUsage()), "2:job")
}

func TestItWaitsForAnotherPluginToLeave(t *testing.T) {
	t.Parallel()
	n := newNode(t, "node")
	path := filepath.Join(n.kubelet.Dir, "device-plugins", "Ascend910.sock")
	other, err := net.Listen("unix", path)
	bustest.Must(t, err)
	defer other.Close()
	n.judge()
	n.start()
	n.awaitWaiting("another device plugin serves")
	want(t, n.fence("r", 0), "unknown")

	other.(*net.UnixListener).SetUnlinkOnClose(false)
	bustest.Must(t, other.Close())
	n.awaitReady()
	want(t, n.fence("r", 0), "free")

	before := n.kubelet.View().Registrations
	bustest.Must(t, os.Remove(path))
	n.kubelet.Await("another registration", func(v kubelettest.View) bool { return v.Registrations > before && v.Devices != nil })
}

// BenchmarkHealthToKubelet times a verdict from before the upgrader's synced write until kubelet has it.
func BenchmarkHealthToKubelet(b *testing.B) {
	b.Run("4 chips", func(b *testing.B) { newNode(b, "node").ready().timeFaults(b) })
	b.Run("1600 shares, each with a pod", func(b *testing.B) {
		n := newNode(b, "node").shareAmong(100)
		n.chips = 16
		for i := range 1600 {
			n.kubelet.Hold(pod(fmt.Sprint("inference-", i)), whole310P, fmt.Sprintf("Ascend310P-%d-%d", i/100, i%100))
		}
		n.ready().timeFaults(b)
	})
}

// timeFaults moves a fault to and fro between the first two chips.
func (n *node) timeFaults(b *testing.B) {
	var took []time.Duration
	all := n.kubelet.View().Healthy()
	each := len(all) / int(n.chips)
	for i := 0; b.Loop(); i++ {
		healthy := slices.Delete(slices.Clone(all), i%2*each, (i%2+1)*each)
		began := time.Now()
		n.judge(uint32(i % 2))
		took = append(took, n.kubelet.AwaitHealthy(healthy...).At.Sub(began))
	}
	slices.Sort(took)
	b.ReportMetric(took[len(took)/2].Seconds()*1e3, "p50-ms")
	b.ReportMetric(took[len(took)*99/100].Seconds()*1e3, "p99-ms")
}
