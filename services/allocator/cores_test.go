package allocator_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	quantity "k8s.io/apimachinery/pkg/api/resource"

	"github.com/npuguard/npuguard/internal/driver/call"
	"github.com/npuguard/npuguard/internal/driver/simulator"
	"github.com/npuguard/npuguard/internal/driver/worker"
	"github.com/npuguard/npuguard/internal/host/statedir"
	"github.com/npuguard/npuguard/internal/model/npu"
	"github.com/npuguard/npuguard/internal/model/pick"
	"github.com/npuguard/npuguard/internal/model/role"
	"github.com/npuguard/npuguard/internal/model/unit"
	"github.com/npuguard/npuguard/internal/testkit/bustest"
	"github.com/npuguard/npuguard/internal/testkit/kubelettest"
	"github.com/npuguard/npuguard/internal/testkit/kubetest"
	"github.com/npuguard/npuguard/internal/testkit/simtest"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
	"github.com/npuguard/npuguard/services/allocator/core"
)

// splitter is a node with dynamic vNPU: two simulated 310P chips of 8 cores. The test also plays the detector.
type splitter struct {
	*member
	sim   *simtest.Node
	order int64
}

func newSplitter(m *member, kind worker.Kind) *splitter {
	s := &splitter{member: m, sim: simtest.Start(m.t, statedir.Dir(m.t.TempDir()), simulator.Config{Hardware: simulator.Ascend310P})}
	m.product, m.chips, m.cfg.Volcano, m.cfg.Splitter = pb.Product_PRODUCT_310P, 2, true, s.sim.Driver(kind)
	m.cfg.Asked = unit.Asked{Division: pb.Division_DIVISION_DYNAMIC_VNPU}
	m.amend = func(inventory *pb.Inventory) {
		inventory.AiCores, inventory.Offering = 8, &pb.Offering{Division: pb.Division_DIVISION_DYNAMIC_VNPU}
		for _, chip := range inventory.GetChips() {
			for _, v := range s.sim.State().Chips[chip.GetId()].VNPUList {
				chip.Vnpus, chip.VnpuList = chip.Vnpus+1, append(chip.VnpuList, &pb.Vnpu{Id: v.ID, Template: v.Template, Group: v.Group})
			}
		}
	}
	return s
}

// place binds a pod as Volcano does, and returns its name.
func (s *splitter) place(name string, cores int64, choice string, edits ...func(*corev1.Pod)) string {
	s.order++
	name = s.Name + "-" + name
	s.bind(name, 0, append([]func(*corev1.Pod){func(p *corev1.Pod) {
		p.Spec.Containers[0].Resources.Limits = corev1.ResourceList{unit.CoreResource: *quantity.NewQuantity(cores, quantity.DecimalSI)}
		p.Annotations[unit.CoreResource], p.Annotations["predicate-time"] = choice, fmt.Sprint(s.order)
	}}, edits...)...)
	return name
}

func (s *splitter) end(name string) {
	s.kubelet.Release(pod(name))
	s.report(name, corev1.PodSucceeded)
}

func (s *splitter) refuse(name string, cores int, why ...string) {
	s.t.Helper()
	_, err := s.kubelet.Admit(s.t.Context(), pod(name), cores)
	if err == nil || slices.ContainsFunc(why, func(part string) bool { return !strings.Contains(err.Error(), part) }) {
		s.t.Fatalf("%s got %v; want a refusal with %q", name, err, why)
	}
	s.report(name, corev1.PodFailed)
}

func (s *splitter) vnpus() string {
	var ids []uint32
	for _, chip := range s.sim.State().Chips {
		ids = append(ids, pick.Each(chip.VNPUList, func(v simulator.VNPU) uint32 { return v.ID })...)
	}
	return fmt.Sprint(ids)
}

// eventually lets time pass.
func (s *splitter) eventually(what string, holds func() bool) {
	s.t.Helper()
	bustest.Eventually(s.t, what, func() bool {
		if holds() {
			return true
		}
		s.advance(time.Second)
		return false
	})
}

func (s *splitter) awaitVNPUs(want string) {
	s.t.Helper()
	s.eventually("the vNPUs to be "+want, func() bool { return s.vnpus() == want })
}

func (s *splitter) awaitProblem(words string) {
	s.t.Helper()
	s.eventually(fmt.Sprintf("the problem %q", words), func() bool {
		told := strings.Join(s.Snapshot(role.Allocator).GetAllocator().GetVnpuProblems(), "\n")
		return strings.Contains(told, words) && (words == "") == (told == "")
	})
}

func (s *splitter) awaitCores(healthy int) kubelettest.View {
	s.t.Helper()
	return s.kubelet.Await(fmt.Sprint(healthy, " healthy cores"), func(v kubelettest.View) bool { return len(v.Devices) == 16 && len(v.Healthy()) == healthy })
}

func (s *splitter) calls(f call.Func) int {
	return len(pick.All(s.sim.Calls(), func(c simulator.Call) bool { return c.Func == f }))
}

func testAVNPULastsAsLongAsItsPod(t *testing.T, m *member) {
	s := newSplitter(m, worker.DCMI)
	s.ready()
	want(t, s.awaitCores(16).Resource, "huawei.com/npu-core")
	_, err := os.Stat(filepath.Join(s.kubelet.Dir, "device-plugins", "npu-core.sock"))
	bustest.Must(t, err)

	small, large, whole := s.place("small", 2, "1-vir02"), s.place("large", 4, "1-vir04"), s.place("whole", 8, "0")
	resp, err := s.kubelet.Admit(t.Context(), pod(small), 2)
	bustest.Must(t, err)
	want(t, fmt.Sprint(resp.GetEnvs()), "map[ASCEND_RUNTIME_OPTIONS:VIRTUAL ASCEND_VISIBLE_DEVICES:116 CM_LOCAL_WORKER:1 CM_WORKER_SIZE:1 "+
		"LOCAL_RANK:0 LOCAL_WORLD_SIZE:1 MS_LOCAL_WORKER:1 MS_WORKER_NUM:1 WORLD_SIZE:1]")
	want(t, s.admit(large, 4)+" "+s.admit(whole, 8), "117 0")
	got := s.awaitAnnotations(small)
	want(t, got["huawei.com/kltDev"]+" "+got[realChips], "npu-core-0,npu-core-1 Ascend310P-2c-116-1_0")
	want(t, s.awaitAnnotations(large)[realChips]+" "+s.awaitAnnotations(whole)[realChips], "Ascend310P-4c-117-1_2 Ascend310P-0")
	s.awaitUsage("0:" + whole + " 1:" + large + " 1:" + small)
	units := pick.Each(s.Snapshot(role.Allocator).GetAllocator().GetUsage().GetHolders(), (*pb.Holder).GetUnit)
	want(t, strings.Join(units, ","), ",Ascend310P-4c-117-1,Ascend310P-2c-116-1")

	// The cores of the chip's pods go, and the two that are free.
	s.judge(1)
	want(t, fmt.Sprint(s.awaitCores(8).Healthy()), "[npu-core-6 npu-core-7 npu-core-8 npu-core-9 npu-core-10 npu-core-11 npu-core-12 npu-core-13]")
	s.judge()

	// A kubelet that has just started lists nothing.
	s.kubelet.Release(pod(small))
	s.restart()
	s.advance(2 * core.GrantLife)
	want(t, s.fence("r", 1), "1:"+large+" 1:"+small)
	s.end(large)
	s.awaitVNPUs("[116]")
	s.end(small)
	s.end(whole)
	s.awaitVNPUs("[]")
	s.awaitUsage("")
	want(t, s.fence("r", 1), "free")
	s.unfence("r")
	s.judge()
	s.awaitCores(16)

	resp, err = s.kubelet.Admit(t.Context(), pod(s.place("both", 16, "1,0")), 16)
	bustest.Must(t, err)
	env := resp.GetEnvs()
	want(t, env["ASCEND_VISIBLE_DEVICES"]+" "+env["ASCEND_RUNTIME_OPTIONS"]+" "+env["WORLD_SIZE"]+" "+env["LOCAL_RANK"], "1,0  2 0,1")
}

func testBadOrdersLeaveNothing(t *testing.T, m *member) {
	s := newSplitter(m, worker.Sim)
	s.cfg.DevDir = t.TempDir()
	bustest.Must(t, os.WriteFile(filepath.Join(s.cfg.DevDir, "davinci_manager"), nil, 0o600))
	s.ready()
	s.refuse(s.place("template", 2, "0-vir03"), 2, "NPUSegmentFailed", `"vir03" is not a template`, "vir04_3c")
	s.refuse(s.place("count", 3, "0-vir02"), 3, "asks for 3 AI cores, and the template vir02 has 2")
	s.refuse(s.place("part", 4, "0"), 4, "asks for 4 AI cores, and the whole chips [0] have 8")
	s.refuse(s.place("garbage", 2, "zero"), 2, `huawei.com/npu-core is "zero"`)
	s.refuse(s.place("lost", 2, "7-vir02"), 2, "NoNPUResource", "Ascend310P-7 is not a chip")
	s.refuse(s.place("far", 8, "7"), 8, "NoNPUResource")
	s.refuse(s.place("twice", 2, "0-vir02", func(p *corev1.Pod) {
		p.Spec.Containers = append(p.Spec.Containers, corev1.Container{Name: "other", Image: "job", Resources: p.Spec.Containers[0].Resources})
	}), 2, "2 of its containers")
	// A chip that cannot be asked may be split.
	bustest.Must(t, s.sim.Break(simulator.Trouble{Effect: simulator.Fail, Func: call.VNPUs, Chips: []npu.ChipID{0}}))
	s.refuse(s.place("blind", 8, "0"), 8, "does not list the chip's vNPUs")
	s.sim.Mend()
	want(t, fmt.Sprint(s.calls(call.CreateVNPU)), "0")

	bustest.Must(t, s.sim.Break(simulator.Trouble{Effect: simulator.Fail, Func: call.CreateVNPU, Times: 1}))
	s.refuse(s.place("failed", 2, "1-vir02"), 2, "NPUSegmentFailed")
	s.awaitUsage("")

	// kubelet gives up on a call, which takes effect later.
	bustest.Must(t, s.sim.Break(simulator.Trouble{Effect: simulator.Hang, Func: call.CreateVNPU}))
	slow := s.place("slow", 2, "1-vir02")
	ctx, giveUp := context.WithCancel(t.Context())
	var admitting sync.WaitGroup
	admitting.Go(func() { _, _ = s.kubelet.Admit(ctx, pod(slow), 2) })
	s.sim.Await("the call", func(state simulator.State) bool { return state.Hung == 1 })
	giveUp()
	admitting.Wait()
	s.report(slow, corev1.PodFailed)
	// A person makes the like of it meanwhile.
	_, err := s.sim.CreateVNPU(1, "vir02")
	bustest.Must(t, err)
	s.sim.Mend()
	bustest.Eventually(t, "ours to go", func() bool { return s.calls(call.DestroyVNPU) == 1 && s.vnpus() == "[116]" })
	s.awaitProblem("Ascend310P-2c-116-1 has no pod, and is left")
	s.awaitUsage("")
	s.awaitCores(14)

	// A good order is still served, here with device nodes and so with no variables.
	good := s.place("good", 2, "1-vir02")
	resp, err := s.kubelet.Admit(t.Context(), pod(good), 2)
	bustest.Must(t, err)
	nodes := resp.GetDevices()
	own := nodes[len(nodes)-1]
	want(t, fmt.Sprint(len(nodes), " ", own.GetHostPath(), " ", own.GetContainerPath(), " ", resp.GetEnvs()), "2 /dev/vdavinci117 /dev/davinci117 map[]")

	// After a call with no answer, a vNPU of that id may be a new one.
	s.awaitAnnotations(good)
	bustest.Must(t, s.sim.Break(simulator.Trouble{Effect: simulator.Crash, Func: call.DestroyVNPU, Times: 1}))
	s.end(good)
	s.awaitProblem("Ascend310P-2c-117-1 has no pod, and is left")
	s.awaitUsage("")
	want(t, s.vnpus(), "[116 117]")
}

func testVNPUsThatMustStay(t *testing.T, m *member) {
	s := newSplitter(m, worker.Sim)
	_, err := s.sim.CreateVNPU(0, "vir04")
	bustest.Must(t, err)
	s.ready()
	s.awaitCores(12)
	s.awaitProblem("Ascend310P-4c-100-0 has no pod, and is left")
	s.refuse(s.place("whole", 8, "0"), 8, "it is split into vNPUs")

	// kubelet admits them out of Volcano's order. Each gets its own chip and template.
	first, second := s.place("first", 2, "1-vir02_1c"), s.place("second", 2, "0-vir02")
	want(t, s.admit(second, 2)+" "+s.admit(first, 2), "101 116")
	want(t, s.awaitAnnotations(second)[realChips], "Ascend310P-2c-101-0_2")
	s.end(first)
	s.awaitVNPUs("[100 101]")

	// The driver knows of a container that kubelet has forgotten, and then will not let go.
	bustest.Must(t, s.sim.UseVNPU(0, 101, true))
	s.end(second)
	s.awaitProblem("Ascend310P-2c-101-0 has no pod, and cannot be destroyed yet: it is still in use")
	s.awaitUsage("0:")
	bustest.Must(t, s.sim.Break(simulator.Trouble{Effect: simulator.Fail, Func: call.DestroyVNPU}))
	bustest.Must(t, s.sim.UseVNPU(0, 101, false))
	s.awaitUsage("")
	s.awaitCores(10)
	s.sim.Mend()
	s.awaitVNPUs("[100]")
	s.awaitCores(12)

	// A pod whose vNPU is gone must not get the next pod's.
	robbed := s.place("robbed", 2, "1-vir02")
	want(t, s.admit(robbed, 2), "116")
	s.awaitAnnotations(robbed)
	bustest.Must(t, s.sim.DestroyVNPU(1, 116))
	s.refuse(s.place("next", 2, "1-vir02"), 2, "NPUSegmentFailed", robbed+", whose vNPU 116 is gone")
	s.end(robbed)

	// With the API server away, kubelet's silence proves nothing.
	kept := s.place("kept", 2, "1-vir02")
	want(t, s.admit(kept, 2), "116")
	s.awaitAnnotations(kept)
	s.link.Set(kubetest.Weather{Down: true})
	s.kubelet.Release(pod(kept))
	s.restart()
	s.advance(2 * core.GrantLife)
	want(t, s.fence("r", 1)+" "+s.vnpus(), "1:"+kept+" [100 116]")
	s.link.Set(kubetest.Weather{})

	// A dry run destroys nothing, and cannot tell what another plugin does meanwhile.
	s.stop()
	s.end(kept)
	s.cfg.DryRun = true
	before := len(s.sim.Calls())
	s.judge()
	s.start()
	s.awaitUsage("")
	s.stop()
	want(t, fmt.Sprint(len(s.sim.Calls())-before), "0")
	s.cfg.DryRun = false
	s.start()
	s.awaitProblem("Ascend310P-2c-116-1 has no pod, and is left")

	bustest.Must(t, s.sim.DestroyVNPU(0, 100))
	bustest.Must(t, s.sim.DestroyVNPU(1, 116))
	s.unfence("r")
	s.judge()
	s.awaitProblem("")
	s.awaitCores(16)
}

func testCreationRacesTheFence(t *testing.T, m *member) {
	s := newSplitter(m, worker.Sim)
	s.ready()
	for round := range 10 {
		name, reset := s.place(fmt.Sprint("p", round), 2, "0-vir02"), fmt.Sprint("r", round)
		var refusal error
		var admitting sync.WaitGroup
		admitting.Go(func() { _, refusal = s.kubelet.Admit(t.Context(), pod(name), 2) })
		time.Sleep(time.Duration(round*round) * time.Millisecond)
		answer, made := s.fence(reset, 0), s.vnpus()
		admitting.Wait()
		if now := s.vnpus(); now != made || (now == "[]") != (refusal != nil) || refusal == nil && answer != "0:"+name {
			t.Fatalf("the fence said %q with the vNPUs %s; then there were %s, and the pod got %v", answer, made, now, refusal)
		}
		if refusal == nil {
			s.awaitAnnotations(name)
		}
		s.end(name)
		s.awaitUsage("")
		want(t, s.vnpus(), "[]")
		s.unfence(reset)
		s.awaitCores(16)
	}
}
