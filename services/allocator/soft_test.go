package allocator_test

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/npuguard/npuguard/internal/model/role"
	"github.com/npuguard/npuguard/internal/model/unit"
	"github.com/npuguard/npuguard/internal/testkit/bustest"
	"github.com/npuguard/npuguard/internal/testkit/kubelettest"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
	"github.com/npuguard/npuguard/services/allocator/core"
	"github.com/npuguard/npuguard/services/allocator/quota"
)

const softKey = "huawei.com/scheduler.softShareDev."

func dieOf(chip uint32) string { return fmt.Sprintf("0123ABCD-00000000-00000000-00000000-%08X", chip) }

// sharing has the chips shared by quota. Each has 1000 MB, and the die id of chip 3 is not known.
func (m *member) sharing() *member {
	m.cfg.Volcano, m.cfg.SoftShareDir, m.cfg.SoftShareRoot = true, "/share", m.t.TempDir()
	m.cfg.Asked = unit.Asked{Division: pb.Division_DIVISION_SOFT_SHARES, Shares: unit.MaxShares}
	m.amend = func(inventory *pb.Inventory) {
		inventory.MemoryMib, inventory.Offering = 1000, &pb.Offering{Division: m.cfg.Asked.Division, Shares: m.cfg.Asked.Shares}
		for _, chip := range inventory.GetChips()[:3] {
			chip.Part = &pb.Part{DieId: dieOf(chip.GetId())}
		}
	}
	return m
}

// bindSharer places a pod of an elastic job, as Volcano does.
func (m *member) bindSharer(name, job, chip string, cores, memory int64, edits ...func(*corev1.Pod)) {
	m.t.Helper()
	m.bind(name, cores, append([]func(*corev1.Pod){
		m.placed(time.Now().UnixNano(), chip), labelled(volcanoJob, job), annotated(softKey+"policy", "elastic"),
		annotated(softKey+"aicoreQuota", fmt.Sprint(cores)), annotated(softKey+"hbmQuota", fmt.Sprint(memory)),
	}, edits...)...)
}

// share has a pod admitted, and returns its chip and its mounts.
func (m *member) share(name, job, chip string, cores, memory int64) string {
	m.t.Helper()
	m.bindSharer(name, job, chip, cores, memory)
	resp, err := m.kubelet.Admit(m.t.Context(), pod(name), int(cores))
	bustest.Must(m.t, err)
	m.report(name, corev1.PodRunning)
	got := resp.GetEnvs()["ASCEND_VISIBLE_DEVICES"]
	for _, mount := range resp.GetMounts() {
		got += fmt.Sprintf(" %s:%s:%t", mount.GetHostPath(), mount.GetContainerPath(), mount.GetReadOnly())
	}
	return got
}

func (m *member) end(name string) {
	m.t.Helper()
	m.forceDelete(name)
	m.kubelet.Release(pod(name))
}

func (m *member) quotaDirs(pattern string) string {
	found, _ := fs.Glob(os.DirFS(filepath.Join(m.cfg.SoftShareRoot, "etc/enpu")), pattern)
	return strings.Join(found, " ")
}

func (m *member) awaitQuotaDirs(pattern, dirs string) {
	m.t.Helper()
	bustest.Eventually(m.t, "the directories "+dirs, func() bool { m.advance(quota.Grace); return m.quotaDirs(pattern) == dirs })
}

func (m *member) awaitRoomy(chips ...uint32) {
	m.t.Helper()
	bustest.Eventually(m.t, fmt.Sprint("room on ", chips), func() bool {
		m.advance(time.Second)
		return slices.Equal(m.Snapshot(role.Allocator).GetAllocator().GetRoomy(), chips)
	})
}

func testSoftSharing(t *testing.T, m *member) {
	m.sharing().ready()
	want(t, m.share("soft-a", "one", "Ascend910-2", 50, 600),
		"2 /share/2/"+dieOf(2)+":/dev/shm/"+dieOf(2)+":false /etc/enpu/default.one/2_0:/etc/enpu/vcann-rt/:true")
	got := m.awaitAnnotations("soft-a")
	want(t, got[realChips]+" "+got["huawei.com/kltDev"], "Ascend910-2 Ascend910-2")
	m.awaitRoomy(2)
	m.share("soft-b", "one", "Ascend910-2", 20, 400)
	m.awaitRoomy()
	text, err := os.ReadFile(filepath.Join(m.cfg.SoftShareRoot, "etc/enpu/default.one/2_1/npu_info.config"))
	bustest.Must(t, err)
	want(t, string(text), "physical-npu-id=2\nvirtual-npu-id=1\naicore-quota=20\nmemory-quota=400\nshm-id="+dieOf(2)+"\nscheduling-policy=2")
	m.share("soft-c", "two", "Ascend910-0", 100, 1)
	want(t, m.fence("r", 1, 2), "2:soft-a 2:soft-b")
	m.unfence("r")

	// One pod ends while the allocator is away, and kubelet restarts.
	m.stop()
	m.end("soft-a")
	m.kubelet.Stop()
	m.kubelet.Start()
	m.start()
	m.awaitReady()
	m.awaitQuotaDirs("*/*", "default.one/2_1 default.two/0_0")
	m.awaitRoomy(2)

	m.awaitAnnotations("soft-b")
	m.stop()
	m.end("soft-c")
	m.Save(role.Allocator, &pb.Snapshot{Epoch: "WIPED", Body: &pb.Snapshot_Allocator{Allocator: &pb.AllocatorState{}}})
	bustest.Must(t, os.RemoveAll(m.Dir.Service(role.Allocator)))
	m.start()
	m.awaitReady()
	m.awaitQuotaDirs("*", "default.one")
	m.awaitRoomy(2)
	m.share("soft-d", "three", "Ascend910-2", 80, 100)
	m.awaitRoomy()
	want(t, m.quotaDirs("*/*"), "default.one/2_1 default.three/2_0")

	m.end("soft-b")
	m.report("soft-d", corev1.PodSucceeded)
	m.kubelet.Release(pod("soft-d"))
	m.awaitQuotaDirs("*", "")
	want(t, m.fence("after", 0, 2), "free")
}

func testSoftRefusals(t *testing.T, m *member) {
	m.sharing().ready()
	m.share("soft-first", "first", "Ascend910-0", 60, 600)
	bustest.Must(t, os.WriteFile(filepath.Join(m.cfg.SoftShareRoot, "share/1"), nil, 0o600))
	drop := func(keys ...string) func(*corev1.Pod) {
		return func(p *corev1.Pod) {
			for _, key := range keys {
				delete(p.Annotations, softKey+key)
			}
		}
	}
	for i, c := range []struct {
		why, chip     string
		cores, memory int64
		edit          func(*corev1.Pod)
	}{
		{"no label names its job", "2", 10, 1, func(p *corev1.Pod) { p.Labels = nil }},
		{"it has no quotas", "2", 10, 1, drop("aicoreQuota", "hbmQuota", "policy")},
		{"aicoreQuota is missing", "2", 10, 1, drop("aicoreQuota")},
		{`hbmQuota is "0"`, "2", 10, 0, drop()},
		{`policy is "fair"`, "2", 10, 1, annotated(softKey+"policy", "fair")},
		{"aicoreQuota is 90, and it asks for 10", "2", 10, 1, annotated(softKey+"aicoreQuota", "90")},
		{"Volcano chose 2", "1,Ascend910-2", 10, 1, drop()},
		{"default/soft-first, whose policy is elastic", "0", 10, 1, annotated(softKey+"policy", "best-effort")},
		{"aicoreQuota is 41, and Ascend910-0 has 40 left", "0", 41, 1, drop()},
		{"hbmQuota is 401 MB, and Ascend910-0 has 400 left", "0", 10, 401, drop()},
		{"has not told the die id of Ascend910-3", "3", 10, 1, drop()},
		{"make the chip's file in /share: 1 is not a directory", "1", 10, 1, drop()},
	} {
		name := fmt.Sprint("soft-refused-", i)
		m.bindSharer(name, "refused", "Ascend910-"+c.chip, c.cores, c.memory, c.edit)
		_, err := m.kubelet.Admit(t.Context(), pod(name), int(c.cores))
		if got := fmt.Sprint(err); !strings.Contains(got, "default/"+name+": ") || !strings.Contains(got, c.why) {
			t.Errorf("got %s, want a refusal with %q", got, c.why)
		}
		want(t, m.quotaDirs("*"), "default.first")
		if grants := m.Snapshot(role.Allocator).GetAllocator().GetMemory().GetGrants(); len(grants) > 0 {
			t.Errorf("%s: %d grants are left", c.why, len(grants))
		}
		m.report(name, corev1.PodFailed)
	}
	m.share("soft-last", "last", "Ascend910-0", 40, 400)
	m.awaitUsage("0:soft-first 0:soft-last")
}

// kubelet admits pods as they are bound, and Volcano binds them in no order.
func testSoftSharesGoToTheirOwnPods(t *testing.T, m *member) {
	m.sharing().ready()
	m.bindSharer("soft-early", "early", "Ascend910-0", 25, 900)
	want(t, m.share("soft-late", "late", "Ascend910-1", 25, 100),
		"1 /share/1/"+dieOf(1)+":/dev/shm/"+dieOf(1)+":false /etc/enpu/default.late/1_0:/etc/enpu/vcann-rt/:true")

	// A container that asks for half of its pod's quota looks like the pod that waits.
	m.bindSharer("soft-split", "split", "Ascend910-2", 50, 1)
	if _, err := m.kubelet.Admit(t.Context(), pod("soft-split"), 25); !strings.Contains(fmt.Sprint(err), "one container must ask for the whole aicoreQuota") {
		t.Errorf("half a quota got %v", err)
	}
	want(t, m.quotaDirs("*/*"), "default.late/1_0")
	m.share("soft-behind", "behind", "Ascend910-1", 50, 100)

	_, err := m.kubelet.Admit(t.Context(), pod("soft-early"), 25)
	bustest.Must(t, err)
	want(t, m.quotaDirs("*/*"), "default.behind/1_1 default.early/0_0 default.late/1_0")
}

func testSoftSharingByLogicID(t *testing.T, m *member) {
	m.product = pb.Product_PRODUCT_A5
	m.sharing().ready()
	want(t, m.share("soft-a5", "job", "npu-1", 5, 5), "1 /share/2/"+dieOf(2)+":/dev/shm/"+dieOf(2)+":false /etc/enpu/default.job/2_0:/etc/enpu/vcann-rt/:true")
	want(t, m.awaitAnnotations("soft-a5")[realChips], "npu-2")
	m.awaitRoomy(2)
}

func testSoftTakeover(t *testing.T, m *member) {
	m.sharing()
	for _, dir := range []string{"default.kept/1_0", "default.leaked/1_1"} {
		bustest.Must(t, os.MkdirAll(filepath.Join(m.cfg.SoftShareRoot, "etc/enpu", dir), 0o755))
	}
	m.bindSharer("soft-old", "kept", "Ascend910-1", 2, 900, annotated("predicate-time", servedMark), annotated(realChips, "Ascend910-1"))
	m.report("soft-old", corev1.PodRunning)
	m.kubelet.Hold(pod("soft-old"), resource, "Ascend910-0-7", "Ascend910-3-99")

	m.cfg.DryRun = true
	m.ready()
	m.awaitRoomy(1)
	for range 3 {
		m.advance(quota.Grace)
		want(t, m.fence("r", 1), "1:soft-old unknown")
	}
	m.unfence("r")
	m.stop()
	want(t, m.quotaDirs("*/*"), "default.kept/1_0 default.leaked/1_1")

	m.cfg.DryRun = false
	m.ready()
	m.awaitQuotaDirs("*/*", "default.kept/1_0")
	m.share("soft-new", "kept", "Ascend910-1", 10, 100)
	m.awaitRoomy()
	m.end("soft-old")
	m.awaitQuotaDirs("*/*", "default.kept/1_1")
}

// A pod that Volcano has placed is a holder already, so its share is booked if the fence counts its percent.
func testAShareRacesTheFence(t *testing.T, m *member) {
	const races = 24
	m.sharing().ready()
	var granted int
	lag := 10 * time.Millisecond // of the fence; it homes in on the moment of the grant
	for round := range races {
		name := fmt.Sprint("soft-race-", round)
		m.bindSharer(name, name, "Ascend910-0", 1, 1)
		m.kubelet.Await("the last fence to be lifted", func(v kubelettest.View) bool { return len(v.Healthy()) == 400 })
		var gave, booked bool
		var both sync.WaitGroup
		both.Go(func() {
			_, err := m.kubelet.Admit(t.Context(), pod(name), 1)
			if gave = err == nil; !gave && !strings.Contains(err.Error(), core.ErrFenced.Error()) {
				t.Error(err)
			}
		})
		both.Go(func() {
			time.Sleep(lag)
			resp, err := m.tryFence(name, time.Hour, 0)
			if err != nil {
				t.Error(err)
			}
			booked = slices.ContainsFunc(resp.GetHolders(), func(h *pb.Holder) bool { return h.GetPod() == "default/"+name && h.GetUnits() == 1 })
		})
		both.Wait()
		if written := m.quotaDirs("default."+name) != ""; gave != booked || gave != written {
			t.Fatalf("round %d: given %t, seen by the fence %t, written %t", round, gave, booked, written)
		}
		if gave {
			granted, lag = granted+1, lag*2/3
		} else {
			lag = min(lag*3/2, 200*time.Millisecond)
		}
		m.unfence(name)
	}
	t.Logf("the share won %d races and the fence %d", granted, races-granted)
}
