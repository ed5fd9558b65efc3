package readers

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	typedv1 "k8s.io/client-go/kubernetes/typed/core/v1"

	"github.com/npuguard/npuguard/internal/driver/call"
	"github.com/npuguard/npuguard/internal/driver/simulator"
	"github.com/npuguard/npuguard/internal/model/npu"
	"github.com/npuguard/npuguard/internal/model/pick"
	"github.com/npuguard/npuguard/internal/model/role"
	"github.com/npuguard/npuguard/internal/testkit/bustest"
	"github.com/npuguard/npuguard/internal/testkit/kubelettest"
	"github.com/npuguard/npuguard/test/rig"
)

// Codes, by their levels in our example table.
const (
	harmless    npu.Code = 0x80E21007
	subHealth   npu.Code = 0x81078605
	curable     npu.Code = 0x8C03A000
	preSeparate npu.Code = 0x8F180220
	separate    npu.Code = 0x80E3A201
)

// The chips' parts in the story. The jobs have 0 to 3.
const (
	drained     = 0 // at PreSeparateNPU under its job
	noisy       = 1 // has a harmless fault again and again
	addressless = 3 // on A2, the driver does not tell its address
	maintained  = 4
	broken      = 5
	isolated    = 6
)

const (
	hostIP   = "192.0.2.1"
	realKey  = "huawei.com/AscendReal"
	queueKey = "predicate-time"
	spoiler  = "spoiler" // the CheckCode of the one version that the story writes itself
)

// story is a node on its way through it.
type story struct {
	record
	t       *testing.T
	n       *rig.Node
	api     typedv1.CoreV1Interface
	kubelet *kubelettest.Kubelet
	job     string   // the name of the one that both pods belong to
	running []string // their names
	userDir string   // stands for the host's /user
	mounted []*mount

	mu   sync.Mutex
	seen []version
}

// live takes a node through the story. It does not return if that fails.
func live(t *testing.T, p product) *record {
	s := &story{record: record{product: p}, t: t, kubelet: kubelettest.New(t), job: "job-" + string(p.hardware), userDir: t.TempDir()}
	s.n = bench.NewNode(t, rig.Options{
		Chips: simulator.Config{Hardware: p.hardware, Sparse: true}, Kube: true, Resets: true,
		Args: append(s.shippedFlags(), "--kubelet-dir", s.kubelet.Dir, "--job-files-dir", s.userDir, "--chip-access=env", "--poll-interval=2s", "--blind-limit=24h"),
	})
	s.api = s.n.Kube.Client.CoreV1()
	defer s.watch()()
	for _, chapter := range []func(){s.shipFiles, s.start, s.keepQuiet, s.reset, s.failSwitches, s.runJobs, s.mountTwice, s.flap, s.fail, s.spoil, s.endJobs} {
		chapter()
	}
	status, _ := s.n.Command("status", "--json", "--timeout", bustest.Patience.String()).Output() // it fails, as chips are out
	s.status, s.singleDie = string(status), s.n.Chips.State().SingleDie
	s.n.Stop()
	s.versions = s.sofar()
	return &s.record
}

func (s *story) must(err error) {
	s.t.Helper()
	bustest.Must(s.t, err)
}

func (s *story) await(what string, holds func() bool) {
	s.t.Helper()
	done := false
	defer func() {
		if all := s.sofar(); !done && len(all) > 0 {
			s.t.Logf("kubelet offers %v, and the ConfigMap has %s", s.kubelet.View().Healthy(), all[len(all)-1].Data["DeviceInfoCfg"])
		}
	}()
	bustest.Eventually(s.t, what+" on "+string(s.hardware), holds)
	done = true
}

func (s *story) name(chip int) string { return fmt.Sprint(s.kind, "-", chip) }

// watch records every version of the ConfigMap. It goes by name, so that a missing label hides none.
// One that is new only in its digest is to these readers the version before.
func (s *story) watch() (stop func()) {
	w, err := s.api.ConfigMaps(metav1.NamespaceSystem).Watch(s.t.Context(), metav1.ListOptions{
		FieldSelector: "metadata.name=" + s.n.ConfigMapName(), ResourceVersion: "0", // there is none yet, so any point will do
	})
	s.must(err)
	var running sync.WaitGroup
	var stopped atomic.Bool
	running.Go(func() {
		for e := range w.ResultChan() {
			if object, ok := e.Object.(*corev1.ConfigMap); ok {
				s.mu.Lock()
				if delete(object.Data, "NpuguardDigest"); len(s.seen) == 0 || !maps.Equal(object.Data, s.seen[len(s.seen)-1].Data) {
					s.seen = append(s.seen, version{object, strings.Contains(object.Data["DeviceInfoCfg"], spoiler)})
				}
				s.mu.Unlock()
			} else if !stopped.Load() {
				s.t.Errorf("the watch failed: %v", e.Object)
			}
		}
	})
	return func() { stopped.Store(true); w.Stop(); running.Wait() }
}

func (s *story) sofar() []version {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.seen)
}

// awaitVersion waits until the condition holds for the newest version, and returns its index.
func (s *story) awaitVersion(what string, holds func(version) bool) (newest int) {
	s.t.Helper()
	s.await("the ConfigMap to show "+what, func() bool {
		all := s.sofar()
		newest = len(all) - 1
		return newest >= 0 && holds(all[newest])
	})
	return newest
}

func (s *story) node() *corev1.Node {
	node, err := s.api.Nodes().Get(s.t.Context(), s.n.Name, metav1.GetOptions{})
	s.must(err)
	return node
}

func (s *story) pod(name string) *corev1.Pod {
	pod, err := s.api.Pods(metav1.NamespaceDefault).Get(s.t.Context(), name, metav1.GetOptions{})
	s.must(err)
	return pod
}

// rest records a moment, once the chips that are out have been taken from kubelet, and neither they nor the used ones are listed as free.
func (s *story) rest(name string, out []int, used ...int) {
	s.t.Helper()
	var offered, free []string
	for chip := range s.chips {
		if slices.Contains(out, chip) {
			continue
		}
		if offered = append(offered, s.name(chip)); !slices.Contains(used, chip) {
			free = append(free, s.name(chip))
		}
	}
	m := moment{name: name}
	s.await("kubelet to see "+name, func() bool {
		m.kubelet = s.kubelet.View()
		healthy := m.kubelet.Healthy() // while pods run, a device may stand for another chip than its own
		return len(m.kubelet.Devices) == s.chips && len(healthy) == len(offered) && (len(s.running) > 0 || sameSet(healthy, offered))
	})
	m.version = s.awaitVersion(name, func(v version) bool { return sameSet(s.list(s.t, v, ""), free) })
	m.node, m.pods = s.node(), pick.Each(s.running, s.pod)
	s.moments = append(s.moments, m)
}

func (s *story) command(args ...string) {
	s.t.Helper()
	if out, err := s.n.Command(append(args, "--timeout", bustest.Patience.String())...).CombinedOutput(); err != nil {
		s.t.Fatalf("%v: %v\n%s", args, err, out)
	}
}

// start takes over a Node from an old release of Huawei's plugin.
func (s *story) start() {
	_, err := s.api.Nodes().Patch(s.t.Context(), s.n.Name, types.MergePatchType, fmt.Appendf(nil, `{
		"metadata": {
			"labels": {"huawei.com/Ascend910-Recover": "1.2", "huawei.com/Ascend910-NetworkRecover": ""},
			"annotations": {%[1]q: "old", "%[1]s-Unhealthy": "", "%[1]s-4c.3cpu": "", "huawei.com/npu-core": "", "%[1]s-owner": "kept"}},
		"status": {"addresses": [{"type": "InternalIP", "address": %[2]q}]}}`, s.resource(), hostIP), metav1.PatchOptions{}, "status")
	s.must(err)
	if s.is(a2) {
		s.must(s.n.Chips.Break(simulator.Trouble{Effect: simulator.Fail, Func: call.Address, Chips: []npu.ChipID{addressless}}))
	}
	s.n.Start()
	s.n.AwaitReady(role.Allocator)
	s.must(s.n.Clock.SetRate(4)) // most of the story is spent waiting for the next write to be allowed
	s.await("the Node to be patched", func() bool { return s.node().Labels["accelerator"] != "" })
	s.rest("idle", nil)
}

// keepQuiet lets most of ten minutes pass, and waits for a write.
func (s *story) keepQuiet() {
	s.quiet.from = len(s.sofar()) - 1
	s.must(s.n.Clock.Advance(6 * time.Minute))
	s.await("a write with nothing to tell", func() bool {
		all := s.sofar()
		s.quiet.to = len(all)
		last := all[len(all)-1].info(s.t).DeviceInfo.UpdateTime
		return last >= all[s.quiet.from].info(s.t).DeviceInfo.UpdateTime+60
	})
}

// reset has chip 0 cured, which takes its sound neighbours from kubelet too.
func (s *story) reset() {
	s.n.Chips.Hold(simulator.Booting)
	s.must(s.n.Chips.Raise(0, curable))
	s.n.Chips.Await("a reset", func(state simulator.State) bool { return len(state.Resets) > 0 })
	down := pick.As[int](s.n.Chips.State().Resets[0].Down)
	s.rest("a reset", down)
	s.n.Chips.Release(simulator.Booting)
	s.n.AwaitFacts("reset.finished", 1)
	s.rest("a cure", nil)
}

// runJobs places two pods of one size. The older is bound last, and gets other chips than kubelet would pick.
func (s *story) runJobs() {
	base := baseDevices(s.t, s.node())
	s.jobs = []job{{chips: []string{s.name(2), s.name(3)}}, {chips: []string{s.name(0), s.name(1)}}}
	s.running = []string{s.job + "-older", s.job + "-younger"}
	s.submit("at its start")
	for i, j := range slices.Backward(s.jobs) {
		chosen := pick.Each(j.chips, func(name string) string {
			if id := base[name].DeviceID; s.is(a5) && id != nil {
				return s.name(int(*id))
			}
			return name
		})
		_, err := s.api.Pods(metav1.NamespaceDefault).Create(s.t.Context(), &corev1.Pod{
			ObjectMeta: metav1.ObjectMeta{
				Name: s.running[i], Labels: map[string]string{"volcano.sh/job-name": s.job},
				Annotations: map[string]string{s.resource(): strings.Join(chosen, ","), queueKey: fmt.Sprint(1767225600e9 + int64(i))},
			},
			Spec: corev1.PodSpec{NodeName: s.n.Name, SchedulerName: "volcano", Containers: []corev1.Container{{
				Name: "main", Image: "job",
				Resources: corev1.ResourceRequirements{Limits: corev1.ResourceList{corev1.ResourceName(s.resource()): resource.MustParse("2")}},
			}}},
		}, metav1.CreateOptions{})
		s.must(err)
	}
	s.rest("placed pods", nil, 0, 1, 2, 3)
	for i, name := range s.running {
		given, err := s.kubelet.Admit(s.t.Context(), kubelettest.Pod{Namespace: metav1.NamespaceDefault, Name: name}, 2)
		s.must(err)
		s.jobs[i].env = given.GetEnvs()
	}
	for i, name := range s.running {
		s.await("a pod's annotations", func() bool {
			s.jobs[i].pod = s.pod(name)
			return s.jobs[i].pod.Annotations["huawei.com/kltDev"] != ""
		})
		s.report(name, corev1.PodRunning) // only now, so that the host's address had to come from the Node
	}
	s.rest("running jobs", nil, 0, 1, 2, 3)
	s.read("at its start")
	s.signal("while it runs")
}

// report sets a pod's status as kubelet would.
func (s *story) report(name string, phase corev1.PodPhase) {
	patch := fmt.Appendf(nil, `{"status":{"phase":%q,"startTime":"2026-01-01T00:00:00Z","hostIP":%[2]q,"hostIPs":[{"ip":%[2]q}]}}`, phase, hostIP)
	_, err := s.api.Pods(metav1.NamespaceDefault).Patch(s.t.Context(), name, types.MergePatchType, patch, metav1.PatchOptions{}, "status")
	s.must(err)
}

// flap changes a job's chip as fast as the node sees it, until that has been written several times.
func (s *story) flap() {
	began := s.n.Clock.Now()
	s.storm.from = len(s.sofar())
	s.await("a storm to be written", func() bool {
		s.n.Flap(noisy, harmless)
		s.storm.to = len(s.sofar())
		return s.storm.to-s.storm.from > 5
	})
	s.storm.took = s.n.Clock.Now().Sub(began)
}

// fail takes chips out in every way, with and without a job on them.
func (s *story) fail() {
	s.command("maintain", fmt.Sprint("2,", maintained), "--for", "2h")
	s.command("isolate", fmt.Sprint(isolated), "--reason", "a loose cable")
	s.must(s.n.Chips.Raise(drained, preSeparate))
	s.must(s.n.Chips.Raise(broken, harmless))
	s.must(s.n.Chips.Raise(broken, subHealth))
	s.must(s.n.Chips.Raise(broken, separate))
	s.awaitVersion("the faults", func(v version) bool {
		return !slices.ContainsFunc([]npu.Code{preSeparate, subHealth, separate}, func(c npu.Code) bool { return !strings.Contains(v.Data["DeviceInfoCfg"], c.String()) }) &&
			!slices.ContainsFunc(s.faults(s.t, v), func(f fault) bool { return f.Chip == s.name(noisy) })
	})
	s.rest("faults", []int{maintained, broken, isolated}, 0, 1, 2, 3)
}

// spoil has someone else write a version that ClusterD refuses.
func (s *story) spoil() {
	patch := fmt.Appendf(nil, `{"data": {"DeviceInfoCfg": %q}}`, `{"DeviceInfo":{"DeviceList":{}},"CheckCode":"`+spoiler+`"}`)
	_, err := s.api.ConfigMaps(metav1.NamespaceSystem).Patch(s.t.Context(), s.n.ConfigMapName(), types.MergePatchType, patch, metav1.PatchOptions{})
	s.must(err)
	// Nothing else changes meanwhile, so a second write can only be one that is made for ClusterD's sake.
	s.await("two writes after a spoiled one", func() bool {
		all := s.sofar()
		bad := slices.IndexFunc(all, func(v version) bool { return v.spoiled })
		return bad >= 0 && len(all) > bad+2
	})
	s.rest("a spoiled version", []int{maintained, broken, isolated}, 0, 1, 2, 3)
}

// endJobs frees two chips that were offered only for their jobs' sake.
func (s *story) endJobs() {
	s.must(s.api.Pods(metav1.NamespaceDefault).Delete(s.t.Context(), s.running[1], metav1.DeleteOptions{GracePeriodSeconds: new(int64(0))}))
	s.kubelet.Release(kubelettest.Pod{Namespace: metav1.NamespaceDefault, Name: s.running[1]})
	s.running = s.running[:1]
	s.rest("a deleted pod", []int{drained, maintained, broken, isolated}, 2, 3)
	s.signal("after its other pod has gone")

	s.report(s.running[0], corev1.PodSucceeded)
	s.kubelet.Release(kubelettest.Pod{Namespace: metav1.NamespaceDefault, Name: s.running[0]})
	s.running = nil
	s.rest("ended jobs", []int{drained, 2, maintained, broken, isolated})
}
