package allocator_test

import (
	"fmt"
	"log/slog"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	quantity "k8s.io/apimachinery/pkg/api/resource"

	"github.com/npuguard/npuguard/internal/model/role"
	"github.com/npuguard/npuguard/internal/model/unit"
	"github.com/npuguard/npuguard/internal/testkit/bustest"
	"github.com/npuguard/npuguard/internal/testkit/kubelettest"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
	"github.com/npuguard/npuguard/services/allocator/core"
)

const (
	whole310P = "huawei.com/Ascend310P"
	twoCores  = whole310P + "-2c"
	fourCores = whole310P + "-4c"
)

// splitInto gives each of the first chips vNPUs of those templates, with ids from 100, 116 and so on.
func (n *node) splitInto(chips ...[]string) {
	n.amend = func(inventory *pb.Inventory) {
		for i, templates := range chips {
			chip := inventory.GetChips()[i]
			for j, template := range templates {
				chip.Vnpus, chip.VnpuList = chip.GetVnpus()+1, append(chip.VnpuList, &pb.Vnpu{Id: uint32(100 + 16*i + j), Template: template})
			}
		}
	}
}

// shareAmong makes it a node of 310P chips with plain sharing.
func (n *node) shareAmong(pods uint32) *node {
	n.product, n.cfg.Asked = pb.Product_PRODUCT_310P, unit.Asked{Division: pb.Division_DIVISION_SHARES, Shares: pods}
	n.amend = func(inventory *pb.Inventory) {
		inventory.Offering = &pb.Offering{Division: pb.Division_DIVISION_SHARES, Shares: pods}
	}
	return n
}

func (n *node) wantRefusalOf(resource, why string, ids ...string) {
	n.t.Helper()
	if resp, err := n.kubelet.AllocateOf(n.t.Context(), resource, ids...); err == nil || !strings.Contains(err.Error(), why) {
		n.t.Fatalf("asking for %q gave %v, %v; want a refusal with %q", ids, resp, err, why)
	}
}

func (n *node) restartBoth() {
	n.t.Helper()
	n.restart()
	n.kubelet.Stop()
	n.kubelet.Start()
}

func TestVNPUsThatWereMadeByHandComeAndGo(t *testing.T) {
	t.Parallel()
	n := newNode(t, "node")
	n.product, n.chips = pb.Product_PRODUCT_310P, 3
	n.splitInto([]string{"vir02", "vir02", "vir04"}, []string{"vir99"})
	const (
		free = whole310P + "[Ascend310P-2] "
		twos = twoCores + "[Ascend310P-2c-100-0 Ascend310P-2c-101-0]"
		all  = free + twos + " " + fourCores + "[Ascend310P-4c-102-0]"
	)
	n.ready().awaitOffer(all)
	_, err := os.Stat(filepath.Join(n.kubelet.Dir, "device-plugins", "Ascend310P-2c.sock"))
	bustest.Must(t, err)
	n.wantRefusalOf(whole310P, "is not a chip of this node", "Ascend310P-0")
	n.wantRefusalOf(whole310P, "is not a chip of this node", "Ascend310P-1")
	n.wantRefusalOf(twoCores, "a container can use one vNPU", "Ascend310P-2c-100-0", "Ascend310P-2c-101-0")
	n.awaitUsage("")

	resp, err := n.kubelet.AdmitOf(t.Context(), twoCores, pod("small"), 1)
	bustest.Must(t, err)
	want(t, fmt.Sprint(resp.GetEnvs()), "map[ASCEND_RUNTIME_OPTIONS:VIRTUAL ASCEND_VISIBLE_DEVICES:100]")
	n.awaitUsage("0:small")
	n.restartBoth()
	n.awaitOffer(all)
	want(t, n.fence("r", 0, 1), "0:small")
	n.awaitOffer(free + twoCores + "[] " + fourCores + "[]")
	n.unfence("r")
	want(t, n.Snapshot(role.Allocator).GetAllocator().GetUsage().GetHolders()[0].GetUnit(), "Ascend310P-2c-100-0")

	n.judge(0)
	n.awaitOffer(free + twoCores + "[] " + fourCores + "[]")
	n.wantRefusalOf(twoCores, "Ascend310P-0 is unhealthy", "Ascend310P-2c-101-0")
	n.judge()
	n.awaitOffer(all)

	since := len(n.kubelet.History())
	n.splitInto([]string{"vir02", "vir02"})
	n.judge()
	n.awaitOffer(whole310P + "[Ascend310P-1 Ascend310P-2] " + twos)
	if !slices.ContainsFunc(n.kubelet.History()[since:], func(v kubelettest.View) bool {
		devices, connected := v.All[fourCores]
		return connected && len(devices) == 0
	}) {
		t.Error("kubelet was not told that the last vNPU of a size had gone")
	}

	// With nothing to offer it still stands in for the chips, or no reset could be fenced.
	n.kubelet.Release(pod("small"))
	n.splitInto([]string{"vir99"}, []string{"vir99"}, []string{"vir99"})
	n.judge()
	n.awaitOffer(whole310P + "[]")
	want(t, n.fence("last", 0), "free")
}

func TestANodeThatStartsWithNoUnitCanBeFenced(t *testing.T) {
	t.Parallel()
	n := newNode(t, "node")
	n.product, n.chips = pb.Product_PRODUCT_310P, 1
	n.splitInto([]string{"vir99"})
	n.judge()
	n.start()
	n.awaitOffer(whole310P + "[]")
	want(t, n.fence("r", 0), "free")
}

func TestTheLongestKubeletDirHoldsAVNPUsSocket(t *testing.T) {
	t.Parallel()
	n := newNode(t, "node")
	const longest = 76
	n.product, n.chips, n.cfg.KubeletDir = pb.Product_PRODUCT_310P, 2, (n.kubelet.Dir + "/" + strings.Repeat("k", longest))[:longest]
	bustest.Must(t, os.Symlink(n.kubelet.Dir, n.cfg.KubeletDir))
	n.splitInto([]string{"vir02", "vir04"})
	n.judge()
	n.start()
	n.awaitOffer(whole310P + "[Ascend310P-1] " + twoCores + "[Ascend310P-2c-100-0] " + fourCores + "[Ascend310P-4c-101-0]")
	want(t, n.fence("r", 0), "free")
}

func TestAVNPUIsGivenAsIfItWereAChip(t *testing.T) {
	t.Parallel()
	n := newNode(t, "node")
	n.product, n.chips, n.cfg.DevDir = pb.Product_PRODUCT_310P, 1, t.TempDir()
	bustest.Must(t, os.WriteFile(filepath.Join(n.cfg.DevDir, "davinci_manager"), nil, 0o600))
	n.splitInto([]string{"vir02"})
	resp, err := n.ready().kubelet.Admit(t.Context(), pod("job"), 1)
	bustest.Must(t, err)
	got := fmt.Sprint(resp.GetEnvs())
	for _, d := range resp.GetDevices() {
		got += " " + d.GetHostPath() + ":" + d.GetContainerPath()
	}
	want(t, got, "map[] /dev/davinci_manager:/dev/davinci_manager /dev/vdavinci100:/dev/davinci100")

	split := n.amend
	n.amend = func(inventory *pb.Inventory) { split(inventory); inventory.GetChips()[0].VnpusUnknown = true }
	n.judge()
	n.awaitOffer(twoCores + "[]")
}

func TestAChipIsSharedAndThenWholeAgain(t *testing.T) {
	t.Parallel()
	n := newNode(t, "node").shareAmong(3)
	n.chips = 2
	const second = "Ascend310P-1-0 Ascend310P-1-1 Ascend310P-1-2]"
	n.ready().awaitOffer(whole310P + "[Ascend310P-0-0 Ascend310P-0-1 Ascend310P-0-2 " + second)
	want(t, n.admit("both", 2), "0")
	n.wantRefusal("twice", "Ascend310P-1-0", "Ascend310P-1-0")
	n.awaitUsage("0:both")
	n.holdChips(0)
	const held = whole310P + "[Ascend310P-0-0 Ascend310P-0-1 " + second
	n.awaitOffer(held)
	n.wantRefusal("it is held for the reset", "Ascend310P-0-2")
	n.restartBoth()
	n.awaitOffer(held)
	n.advance(holdLease)
	n.awaitOffer(whole310P + "[Ascend310P-0-0 Ascend310P-0-1 Ascend310P-0-2 " + second)
	want(t, n.admit("across", 2), "0,1")
	n.awaitUsage("0:across 0:both 1:across")
	n.kubelet.Release(pod("across"))

	n.stop()
	n.amend, n.cfg.Asked = nil, unit.Asked{}
	n.judge()
	n.start()
	n.awaitOffer(whole310P + "[Ascend310P-1]")
	n.wantRefusal("Ascend310P-0 is taken by default/both, which got it as Ascend310P-0-0", "Ascend310P-0")
	n.kubelet.Release(pod("both"))
	n.awaitUsage("")
	n.awaitOffer(whole310P + "[Ascend310P-0 Ascend310P-1]")
}

func asking(resource string) func(*corev1.Pod) {
	return func(p *corev1.Pod) {
		p.Spec.Containers[0].Resources.Limits = corev1.ResourceList{corev1.ResourceName(resource): quantity.MustParse("1")}
	}
}

func testAVNPUsPodIsRankedAndVolcanoHasNoSay(t *testing.T, m *member) {
	const size = resource + "-5c.1cpu.16g"
	m.cfg.Volcano = true
	m.splitInto(nil, []string{"vir05_1c_16g"})
	m.ready()
	p := m.bind("vnpu-ranked", 1, asking(size), annotated(size, "Ascend910-3"), annotated("predicate-time", "1"))
	resp, err := m.kubelet.AdmitOf(t.Context(), size, pod("vnpu-ranked"), 1)
	bustest.Must(t, err)
	want(t, resp.GetEnvs()["ASCEND_VISIBLE_DEVICES"], "116")
	m.report("vnpu-ranked", corev1.PodRunning)
	m.awaitUsage("1:vnpu-ranked")
	bustest.Eventually(t, "the pod to be seen with its rank entry", func() bool {
		return slices.ContainsFunc(m.Snapshot(role.Allocator).GetAllocator().GetMemory().GetPods(), (*core.Pod).GetAnnotated)
	})
	all := m.annotations("vnpu-ranked")
	want(t, all[realChips]+all["huawei.com/kltDev"]+all["predicate-time"], "1")
	want(t, all[rankTable], `{"pod_name":"vnpu-ranked","server_id":"`+string(p.UID)+`","host_ip":"192.0.2.1","super_pod_id":-2,`+
		`"devices":[{"device_id":"1","device_ip":"127.0.0.1"}],"rack_id":0,"server_index":"-2","server_ip":"192.0.2.1"}`)

	// A kubelet that has just started lists no pod, and no annotation names this one's chip.
	m.kubelet.Release(pod("vnpu-ranked"))
	m.restart()
	want(t, m.fence("r", 1), "1:vnpu-ranked")
}

func testSharesAreNamedOnTheirPod(t *testing.T, m *member) {
	m.shareAmong(4).ready()
	m.bind("sharer-a", 1)
	m.bind("sharer-b", 2)
	want(t, m.admit("sharer-a", 1)+m.admit("sharer-b", 2), "00")
	all := m.awaitAnnotations("sharer-b")
	want(t, all["huawei.com/kltDev"]+" "+all[realChips], "Ascend310P-0-1,Ascend310P-0-2 Ascend310P-0-1,Ascend310P-0-2")
	m.awaitAnnotations("sharer-a")
	m.bind("sharer-c", 1, annotated(realChips, "Ascend310P-3-1"))
	m.awaitUsage("0:sharer-a 0:sharer-b 3:sharer-c")
}

// TestAllocateOfPartsRacesTheFence sets one Allocate for each part against one fence for each chip, in a random order.
func TestAllocateOfPartsRacesTheFence(t *testing.T) {
	t.Parallel()
	const rounds, chips, parts = 40, 4, 4
	for name, divide := range map[string]func(*node){
		"shares": func(n *node) { n.shareAmong(parts) },
		"vNPUs": func(n *node) {
			n.splitInto(slices.Repeat([][]string{slices.Repeat([]string{"vir05_1c_16g"}, parts)}, chips)...)
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			n := newNode(t, "node")
			n.Log = slog.New(slog.DiscardHandler)
			divide(n)
			devices, granted := n.ready().kubelet.View().Devices, 0
			for round := range rounds {
				id := fmt.Sprint("r", round)
				var gave [chips * parts]uint32
				var reported [chips]uint32
				var calls []func()
				for i, d := range devices {
					calls = append(calls, func() {
						if _, err := n.kubelet.Allocate(t.Context(), d.GetID()); err == nil {
							gave[i] = 1
						} else if !strings.Contains(err.Error(), core.ErrFenced.Error()) {
							t.Error(err)
						}
					})
				}
				for chip := range uint32(chips) {
					calls = append(calls, func() {
						resp, err := n.tryFence(id, time.Hour, chip)
						if err != nil || resp.GetFree() != (len(resp.GetHolders()) == 0) {
							t.Errorf("the fence gave %v, %v", resp, err)
						}
						for _, h := range resp.GetHolders() {
							reported[chip] += h.GetUnits()
						}
					})
				}
				var all sync.WaitGroup
				for _, i := range rand.Perm(len(calls)) {
					all.Go(calls[i])
					time.Sleep(rand.N(100 * time.Microsecond))
				}
				all.Wait()
				var given [chips]uint32
				for i, won := range gave {
					given[i/parts], granted = given[i/parts]+won, granted+int(won)
				}
				if given != reported {
					t.Fatalf("round %d: %v parts of the chips were given out, and the fences reported %v", round, given, reported)
				}
				n.advance(core.GrantLife)
				n.unfence(id)
			}
			if granted == 0 || granted == rounds*len(devices) {
				t.Error("one side never won, so nothing was raced")
			}
		})
	}
}
