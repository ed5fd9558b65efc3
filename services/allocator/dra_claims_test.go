package allocator_test

import (
	"fmt"
	"log/slog"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	resourceapi "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	specs "tags.cncf.io/container-device-interface/specs-go"

	"github.com/npuguard/npuguard/internal/kube"
	"github.com/npuguard/npuguard/internal/model/role"
	"github.com/npuguard/npuguard/internal/testkit/bustest"
	"github.com/npuguard/npuguard/internal/testkit/kubetest"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
	"github.com/npuguard/npuguard/services/allocator/core"
)

func testAPreparedClaimHoldsItsChips(t *testing.T, d *draNode) {
	d.serve()
	claim := d.launch("first", 0, 1)
	ids := d.prepare(claim)
	want(t, fmt.Sprint(ids), fmt.Sprintf("[ascend.com/npu=%[1]s-0 ascend.com/npu=%[1]s-1]", claim.UID))
	want(t, fmt.Sprint(d.cdiDevices().GetDevice(ids[1]).ContainerEdits.Env), "[ASCEND_VISIBLE_DEVICES=0,1]")
	d.bindClaimant("sharer", claim) // kubelet does not ask again for it
	d.awaitUsage("0:first 0:sharer 1:first 1:sharer")
	second := d.claim("second", 1)
	d.wantUnprepared(second, "Ascend910-1 is taken by the ResourceClaim default/first")

	d.judge(1)
	d.awaitSlice("0 1:unhealthy 2 3")
	want(t, d.fence("r", 1), "1:first 1:sharer")
	d.halt()
	bustest.Must(t, os.RemoveAll(d.cfg.CDIDir))
	d.resume()
	d.awaitCDI(ids...)
	d.kubelet.Stop()
	d.kubelet.Release(pod("first")) // one that has just started lists no pod
	d.kubelet.Start()
	d.manager.Restart()
	d.manager.AwaitDriver(true)
	want(t, d.fence("r", 1), "1:first 1:sharer")
	want(t, fmt.Sprint(d.prepare(claim)), fmt.Sprint(ids))

	for range 2 {
		bustest.Must(t, d.manager.Unprepare(t.Context(), claim))
	}
	want(t, d.fence("r", 1), "free")
	d.awaitCDI()
	d.wantUnprepared(second, "held back for a reset")
	d.judge()
	d.unfence("r")
	d.awaitSlice("0 1 2 3")
	d.prepare(second)
}

func testWhatAClaimsContainerGets(t *testing.T, d *draNode) {
	d.cfg.DevDir = filepath.Join(d.cfg.HostRoot, "dev")
	const list = "etc/ascend-docker-runtime.d/base.list"
	write := func(path, text string) {
		path = filepath.Join(d.cfg.HostRoot, path)
		bustest.Must(t, os.MkdirAll(filepath.Dir(path), 0o750))
		bustest.Must(t, os.WriteFile(path, []byte(text), 0o600))
	}
	for _, path := range []string{"dev/davinci_manager", "dev/hisi_hdc", "usr/local/Ascend/driver/lib64/driver/lib.so", "usr/local/bin/npu-smi"} {
		write(path, "")
	}
	write(list, strings.Repeat("#", 100_000))
	d.amend = func(inventory *pb.Inventory) { inventory.TopologyFile = "/topo.json" }
	d.serve()
	claim := d.claim("edits", 2)
	d.wantUnprepared(claim, "base.list has more than")
	want(t, d.fence("r", 2), "free")
	d.unfence("r")

	write(list, "/usr/local/Ascend/driver/lib64/\n\n# a note\nusr\n/absent\n /usr/local/bin/npu-smi\r\n")
	id := d.prepare(claim)[0]
	device := d.cdiDevices().GetDevice(id)
	show := func(e specs.ContainerEdits) string {
		words := e.Env
		for _, n := range e.DeviceNodes {
			words = append(words, n.Path)
		}
		for _, m := range e.Mounts {
			words = append(words, m.HostPath+fmt.Sprint(m.Options))
		}
		return strings.Join(words, " ")
	}
	want(t, device.GetSpec().Version, "0.5.0")
	want(t, show(device.ContainerEdits), "/dev/davinci2")
	want(t, show(device.GetSpec().ContainerEdits), "HCCL_TOPO_FILE_PATH=/topo.json LD_LIBRARY_PATH=/usr/local/Ascend/driver/lib64/driver "+
		"/dev/davinci_manager /dev/hisi_hdc /usr/local/Ascend/driver/lib64[rbind nosuid ro] /usr/local/bin/npu-smi[rbind nosuid ro]")
	d.wantUnprepared(d.server.AllocateClaim(t, "another-node", "foreign", "ascend910-0"), `"ascend910-0" of the pool "another-node" is not a chip`)
}

func testAdminAccess(t *testing.T, d *draNode) {
	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: "monitoring", Labels: map[string]string{resourceapi.DRAAdminNamespaceLabelKey: "true"}}}
	_, err := d.server.Client.CoreV1().Namespaces().Create(t.Context(), namespace, metav1.CreateOptions{})
	bustest.Must(t, err)
	model, api := d.claim("admin-model", 0, 1, 2), d.server.Client.ResourceV1().ResourceClaims(namespace.Name)
	model.Spec.Devices.Requests[0].Exactly.AdminAccess = new(true)
	monitor, err := api.Create(t.Context(), &resourceapi.ResourceClaim{ObjectMeta: metav1.ObjectMeta{Name: "monitor"}, Spec: model.Spec}, metav1.CreateOptions{})
	bustest.Must(t, err)
	monitor.Status = model.Status
	for i := range monitor.Status.Allocation.Devices.Results {
		monitor.Status.Allocation.Devices.Results[i].AdminAccess = new(true)
	}
	monitor, err = api.UpdateStatus(t.Context(), monitor, metav1.UpdateOptions{})
	bustest.Must(t, err)

	d.serve(1)
	d.launch("watched", 0)
	want(t, d.fence("before", 2), "free")
	d.wantUnprepared(monitor, "held back for a reset")
	d.unfence("before")
	want(t, fmt.Sprint(len(d.prepare(monitor))), "3")
	d.kubelet.HoldClaim(pod("monitor"), monitor)
	d.launch("beside", 2)
	want(t, d.fence("after", 0, 1, 2), "0:watched 2:beside")
}

func testAClaimLapsesWithItsPods(t *testing.T, d *draNode) {
	d.serve()
	claim := d.claim("lapse", 0)
	d.bindClaimant("initializing", claim)
	ids := d.prepare(claim) // and kubelet never lists it
	d.awaitUsage("0:initializing")
	for range 2 {
		d.advance(core.GrantLife)
		want(t, d.fence("r", 0), "0:initializing")
	}
	d.awaitCDI(ids...)
	bustest.Must(t, d.Clock.SetRate(0))
	d.forceDelete("initializing")
	d.awaitUsage("0:")
	d.advance(core.GrantLife - 10*time.Second)
	d.awaitUsage("")
	d.awaitCDI()
}

func testClaimsAcrossAReboot(t *testing.T, d *draNode) {
	d.serve()
	sound, broken := d.launch("rebooted-sound", 0), d.launch("rebooted-broken", 1)
	d.awaitUsage("0:rebooted-sound 1:rebooted-broken")
	d.halt()
	bustest.Must(t, os.RemoveAll(d.cfg.CDIDir))
	bustest.Must(t, d.Clock.Reboot(time.Minute))
	d.serve(1)
	d.wantUnprepared(broken, "is unhealthy")
	d.awaitCDI(d.prepare(sound)...)
	// The pod waits for its chip, which a reset must be able to bring back. kubelet still lists the claim.
	want(t, d.fence("r", 0, 1), "0:rebooted-sound")
	d.unfence("r")
	d.judge()
	d.awaitSlice("0 1 2 3")
	d.prepare(broken)
	want(t, d.fence("again", 1), "1:rebooted-broken")
}

func testHuaweisDriverPreparesARefusedClaim(t *testing.T, d *draNode) {
	d.serve()
	claim := d.launch("refused", 0)
	d.halt()
	bustest.Must(t, os.RemoveAll(d.cfg.CDIDir))
	bustest.Must(t, d.Clock.Reboot(time.Minute))
	d.serve(0)
	d.wantUnprepared(claim, "is unhealthy")
	d.halt()
	bustest.Must(t, os.MkdirAll(d.cfg.CDIDir, 0o750))
	const text = `{"cdiVersion":"0.8.0","kind":"ascend.com/npu","devices":[{"name":"0","containerEdits":{"env":["A=1"]}}]}`
	bustest.Must(t, os.WriteFile(filepath.Join(d.cfg.CDIDir, "ascend.com-npu_"+string(claim.UID)+".yaml"), []byte(text), 0o600))
	d.resume()
	want(t, d.fence("r", 0), "0:refused")
}

// The books are empty here, as they are after the state directory was wiped.
func testTakingOverFromHuaweisDriver(t *testing.T, d *draNode) {
	theirs, ours, over := d.claim("theirs", 0), d.claim("ours", 1), d.claim("over", 2)
	bustest.Must(t, os.MkdirAll(d.cfg.CDIDir, 0o750))
	for file, device := range map[string]string{string(theirs.UID) + ".yaml": "0", string(ours.UID) + ".json": string(ours.UID) + "-1", string(over.UID) + ".yaml": "2"} {
		text := fmt.Appendf(nil, `{"cdiVersion":"0.8.0","kind":"ascend.com/npu","devices":[{"name":%q,"containerEdits":{"env":["A=1"]}}]}`, device)
		bustest.Must(t, os.WriteFile(filepath.Join(d.cfg.CDIDir, "ascend.com-npu_"+file), text, 0o600))
	}
	d.bindClaimant("theirs", theirs)
	d.bindClaimant("ours", ours)
	d.bindClaimant("waiting", d.claim("waiting", 3))
	_, err := d.server.Client.ResourceV1().ResourceSlices().Create(t.Context(), &resourceapi.ResourceSlice{
		ObjectMeta: metav1.ObjectMeta{GenerateName: "huawei-"},
		Spec: resourceapi.ResourceSliceSpec{
			Driver: "npu.huawei.com", NodeName: &d.Name, Pool: resourceapi.ResourcePool{Name: d.Name, ResourceSliceCount: 1}, Devices: []resourceapi.Device{{Name: "ascend910-0"}},
		},
	}, metav1.CreateOptions{})
	bustest.Must(t, err)

	d.serve(0, 1)
	d.awaitSlice("0:unhealthy 1:unhealthy 2 3")
	want(t, d.fence("r", 0, 1, 2, 3), "0:theirs 1:ours")
	d.awaitCDI(d.prepare(theirs)[0], d.prepare(ours)[0], "ascend.com/npu=0")

	d.unfence("r")
	d.halt()
	bustest.Must(t, os.RemoveAll(d.cfg.CDIDir))
	bustest.Must(t, d.Clock.Reboot(time.Minute))
	d.serve()
	d.awaitCDI(d.prepare(theirs)[0], "ascend.com/npu=0")
}

func testEvictionOfAClaimsPods(t *testing.T, d *draNode) {
	var err error
	d.cfg.Kube, err = kube.Connect(d.server.AddUser(t, "evictor", kubetest.Admins).Kubeconfig)
	bustest.Must(t, err)
	d.serve(0)
	d.bindClaimant("evicted-b", d.launch("evicted-a", 1))
	d.launch("spared", 3)
	d.awaitUsage("1:evicted-a 1:evicted-b 3:spared")
	d.drain(&pb.Drain{Group: group(), EvictMs: 1, HoldLapses: d.Clock.Now().Add(time.Hour).Proto()})
	var answer string
	bustest.Eventually(t, "the hold to be known", func() bool {
		answer = d.evict(time.Minute)
		return !strings.Contains(answer, core.ErrNotHeld.Error())
	})
	want(t, answer, "[evicted-a evicted-b]")
	want(t, offered(d.slices()...), "0:unhealthy 1:held 2:held 3")
}

// testPrepareRacesTheFence sets one claim for each chip against one fence for each group, in a random order.
func testPrepareRacesTheFence(t *testing.T, d *draNode) {
	const races, chips, groupSize = 600, 20, 10
	d.chips, d.Log = chips, slog.New(slog.DiscardHandler)
	d.serve()
	var claims [chips]*resourceapi.ResourceClaim
	for chip := range uint32(chips) {
		claims[chip] = d.claim(fmt.Sprint("race-", chip), chip)
	}
	var prepared int
	for round := range races / chips {
		id := fmt.Sprint("r", round)
		var gave, reported [chips]bool
		var calls []func()
		var group []uint32
		answered := make(chan struct{}, chips)
		for chip := range uint32(chips) {
			calls = append(calls, func() {
				_, err := d.manager.Prepare(t.Context(), claims[chip])
				if gave[chip] = err == nil; err != nil && !strings.Contains(err.Error(), core.ErrFenced.Error()) {
					t.Error(err)
				}
				answered <- struct{}{}
			})
			if group = append(group, chip); len(group) < groupSize {
				continue
			}
			members := group
			group, calls = nil, append(calls, func() {
				for range rand.N(groupSize) { // or it would always win, as a claim is first read from the API server
					<-answered
				}
				resp, err := d.tryFence(id, time.Hour, members...)
				if err != nil || resp.GetFree() != (len(resp.GetHolders()) == 0) {
					t.Errorf("the fence gave %v, %v", resp, err)
				}
				for _, h := range resp.GetHolders() {
					reported[h.GetChip()] = true
				}
			})
		}
		var all sync.WaitGroup
		for _, i := range rand.Perm(len(calls)) {
			if all.Go(calls[i]); rand.N(4) == 0 {
				time.Sleep(rand.N(2 * time.Millisecond))
			}
		}
		if all.Wait(); gave != reported {
			t.Fatalf("round %d: prepared were\n%v\nand the fence reported\n%v", round, gave, reported)
		}
		for chip, won := range gave {
			if won {
				prepared++
				all.Go(func() {
					if err := d.manager.Unprepare(t.Context(), claims[chip]); err != nil {
						t.Error(err)
					}
				})
			}
		}
		all.Wait()
		d.unfence(id)
	}
	t.Logf("Prepare won %d races and the fence %d", prepared, races-prepared)
	if prepared == 0 || prepared == races {
		t.Error("one side never won, so nothing was raced")
	}
	want(t, describe(d.Snapshot(role.Allocator).GetAllocator().GetUsage()), "")
}
