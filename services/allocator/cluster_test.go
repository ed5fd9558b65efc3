package allocator_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	quantity "k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/npuguard/npuguard/internal/kube"
	"github.com/npuguard/npuguard/internal/model/product"
	"github.com/npuguard/npuguard/internal/testkit/bustest"
	"github.com/npuguard/npuguard/internal/testkit/kubelettest"
	"github.com/npuguard/npuguard/internal/testkit/kubetest"
	"github.com/npuguard/npuguard/services/allocator/core"
)

const (
	realChips = "huawei.com/AscendReal"
	rankTable = "ascend.kubectl.kubernetes.io/ascend-910-configuration"
)

// member is a node of a cluster with a real API server. The test plays the scheduler.
type member struct {
	*node
	server *kubetest.Server
	user   *kubetest.User
	link   *kubetest.Link
}

func TestInACluster(t *testing.T) {
	t.Parallel()
	server := kubetest.Start(t)
	for name, test := range map[string]func(*testing.T, *member){
		"annotations": testAnnotations, "sources": testEachSourceOfUsage, "outage": testAPIServerDown, "shadow": testDryRun,
		"handshake": testVolcanoHandshake, "refusals": testVolcanoRefusals, "takeover": testVolcanoTakeover,
		"lag": testVolcanoWithALaggingWatch, "late": testVolcanoSwitchedOnLate,
		"levels":     testTheRankEntryWaitsForLevels,
		"jobs-taskd": testTaskDReadsItsFiles, "jobs-folder": testAFolderLastsAsLongAsItsJob, "jobs-restart": testJobFilesAcrossARestartAndAnOutage,
		"jobs-renamed": testARenamed310GetsOnlyWhatItMounts,
		"jobs-lack":    testWhatJobsLackStopsNoAllocation, "jobs-dry": testADryRunServesNoJob, "jobs-slow": testSlowNode, "jobs-mark": testAnOverwrittenMarkIsRestored,
		"soft": testSoftSharing, "soft-refusals": testSoftRefusals, "soft-order": testSoftSharesGoToTheirOwnPods, "soft-a5": testSoftSharingByLogicID, "soft-takeover": testSoftTakeover, "soft-race": testAShareRacesTheFence,
		"budgets": testEvictionObeysBudgets, "exempt": testEvictionSparesTheExempt, "weather": testEvictionInBadWeather,
		"cut": testEvictionOutlastsAnOutage, "rights": testEvictionWithoutTheRight,
		"cores-life": testAVNPULastsAsLongAsItsPod, "cores-bad": testBadOrdersLeaveNothing, "cores-stay": testVNPUsThatMustStay, "cores-race": testCreationRacesTheFence,
		"renamed": testCustomNamesWithVolcano, "forgotten": testAPodUnderForgottenNames,
		"vnpu": testAVNPUsPodIsRankedAndVolcanoHasNoSay, "shares": testSharesAreNamedOnTheirPod,
		"leaving": testALeavingPodsChipIsWithdrawn, "withdrawal": testChipsAreWithdrawnBeforeAnEviction,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			m := &member{node: newNode(t, name), server: server, user: server.AddUser(t, name, kubetest.Admins)}
			m.link = m.user.NewLink(t)
			var err error
			m.cfg.Kube, err = kube.Connect(m.link.Kubeconfig)
			bustest.Must(t, err)
			test(t, m)
		})
	}
}

// bind makes a pod on this node. Its name must be unique among the tests.
func (m *member) bind(name string, chips int64, edits ...func(*corev1.Pod)) *corev1.Pod {
	m.t.Helper()
	limits := corev1.ResourceList{corev1.ResourceName(product.Of(m.product).Resource()): *quantity.NewQuantity(chips, quantity.DecimalSI)}
	p := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Name: name, Annotations: map[string]string{}},
		Spec:       corev1.PodSpec{NodeName: m.Name, Containers: []corev1.Container{{Name: "main", Image: "job", Resources: corev1.ResourceRequirements{Limits: limits}}}},
	}
	for _, edit := range edits {
		edit(p)
	}
	p, err := m.server.Client.CoreV1().Pods("default").Create(m.t.Context(), p, metav1.CreateOptions{})
	bustest.Must(m.t, err)
	return p
}

func annotated(key, value string) func(*corev1.Pod) {
	return func(p *corev1.Pod) { p.Annotations[key] = value }
}

// placed annotates a pod as Volcano does before it binds it.
func (m *member) placed(order int64, chips ...string) func(*corev1.Pod) {
	return func(p *corev1.Pod) {
		p.Spec.SchedulerName = "volcano"
		p.Annotations[product.Of(m.product).Resource()] = strings.Join(chips, ",")
		p.Annotations["predicate-time"] = fmt.Sprint(time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC).UnixNano() + order)
	}
}

// report sets a pod's status as kubelet would.
func (m *member) report(name string, phase corev1.PodPhase) {
	m.t.Helper()
	patch := fmt.Sprintf(`{"status":{"phase":%q,"startTime":"2026-01-01T00:00:00Z","hostIP":"192.0.2.1","hostIPs":[{"ip":"192.0.2.1"}]}}`, phase)
	_, err := m.server.Client.CoreV1().Pods("default").Patch(m.t.Context(), name, types.MergePatchType, []byte(patch), metav1.PatchOptions{}, "status")
	bustest.Must(m.t, err)
}

func (m *member) forceDelete(name string) {
	m.t.Helper()
	bustest.Must(m.t, m.server.Client.CoreV1().Pods("default").Delete(m.t.Context(), name, metav1.DeleteOptions{GracePeriodSeconds: new(int64(0))}))
}

func (m *member) annotations(name string) map[string]string {
	m.t.Helper()
	p, err := m.server.Client.CoreV1().Pods("default").Get(m.t.Context(), name, metav1.GetOptions{})
	bustest.Must(m.t, err)
	return p.Annotations
}

func (m *member) awaitAnnotations(name string) (all map[string]string) {
	m.t.Helper()
	bustest.Eventually(m.t, "the annotations of "+name, func() bool {
		m.advance(time.Second)
		all = m.annotations(name)
		return all[realChips] != ""
	})
	return all
}

func testAnnotations(t *testing.T, m *member) {
	m.chips = 12
	m.ready().judge(0, 1, 3, 4, 5, 6, 7, 8, 9)
	m.kubelet.AwaitHealthy(names(2, 10, 11)...)
	m.bind("elsewhere", 1, annotated(realChips, "Ascend910-0"), func(p *corev1.Pod) { p.Spec.NodeName = "another" })
	p := m.bind("train", 2)
	want(t, m.admit("train", 2), "2,10")
	m.report("train", corev1.PodRunning)
	got := m.awaitAnnotations("train")
	want(t, got[realChips]+" "+got["huawei.com/kltDev"], "Ascend910-10,Ascend910-2 Ascend910-10,Ascend910-2")
	want(t, got[rankTable], `{"pod_name":"train","server_id":"`+string(p.UID)+`","host_ip":"192.0.2.1","super_pod_id":-2,"devices":[`+
		`{"device_id":"2","device_ip":"192.0.2.12","super_device_id":"102"},{"device_id":"10","device_ip":"192.0.2.20","super_device_id":"110"}],`+
		`"rack_id":0,"server_index":"-2","server_ip":"192.0.2.1"}`)
	m.awaitUsage("2:train 10:train")

	// A pod of the same name is not told of the chips that kubelet still lists for the first.
	m.forceDelete("train")
	m.bind("train", 1)
	want(t, m.fence("r", 2), "2:train")
	m.kubelet.Release(pod("train"))
	m.awaitUsage("")
	want(t, m.annotations("train")[realChips], "")
}

func testEachSourceOfUsage(t *testing.T, m *member) {
	m.bind("annotated", 1, annotated(realChips, "Ascend910-3"))
	m.bind("forced", 1)
	m.bind("preparing", 0, func(p *corev1.Pod) {
		limits := corev1.ResourceList{resource: quantity.MustParse("1")}
		p.Spec.InitContainers = []corev1.Container{{Name: "check", Image: "job", Resources: corev1.ResourceRequirements{Limits: limits}}}
	})
	m.ready()
	want(t, m.admit("forced", 1), "0")
	_, err := m.kubelet.Allocate(t.Context(), "Ascend910-1")
	bustest.Must(t, err)
	m.forceDelete("forced")
	m.advance(10 * core.GrantLife)
	want(t, m.fence("r", 0, 1, 2, 3), "0:forced 1: 3:annotated")

	m.report("annotated", corev1.PodSucceeded)
	m.report("preparing", corev1.PodRunning)
	m.awaitUsage("0:forced")
	m.kubelet.Release(pod("forced"))
	m.awaitUsage("")
}

func testAPIServerDown(t *testing.T, m *member) {
	m.bind("survivor", 1, annotated(realChips, "Ascend910-3"))
	m.link.Set(kubetest.Weather{Down: true})
	m.judge()
	m.start()
	m.awaitUsage("unknown")
	m.link.Set(kubetest.Weather{})
	m.awaitUsage("3:survivor")

	m.link.Set(kubetest.Weather{Down: true})
	m.restart()
	want(t, m.fence("busy", 2, 3), "3:survivor")
	want(t, m.fence("idle", 1), "free")
	m.bind("meanwhile", 1)
	m.report("meanwhile", corev1.PodRunning)
	m.kubelet.AwaitHealthy(names(0)...)
	want(t, m.admit("meanwhile", 1), "0")
	m.link.Set(kubetest.Weather{})
	want(t, m.awaitAnnotations("meanwhile")[realChips], "Ascend910-0")
}

func testDryRun(t *testing.T, m *member) {
	m.cfg.DryRun = true
	m.ready()
	m.bind("shadowed", 1)
	m.report("shadowed", corev1.PodRunning)
	m.kubelet.Hold(pod("shadowed"), resource, "Ascend910-2")
	m.awaitUsage("2:shadowed")
	want(t, m.fence("r", 0), "unknown")
	m.stop()
	if files, _ := os.ReadDir(filepath.Join(m.kubelet.Dir, "device-plugins")); len(files) != 1 || m.kubelet.View().Registrations > 0 {
		t.Errorf("it went to kubelet: %v", files)
	}
	for _, r := range m.user.Requests(t) {
		if r.Resource != "pods" || r.Verb != "list" && r.Verb != "watch" {
			t.Errorf("it asked for %v", r)
		}
	}
}

func testVolcanoHandshake(t *testing.T, m *member) {
	m.cfg.Volcano = true
	m.ready()
	m.bind("second", 1, m.placed(2, "Ascend910-0"))
	m.bind("first", 1, m.placed(1, "Ascend910-3"))
	m.awaitUsage("0:second 3:first")
	want(t, m.admit("first", 1), "3")
	want(t, m.admit("second", 1), "0")
	m.report("first", corev1.PodRunning)
	got := m.awaitAnnotations("first")
	want(t, got["huawei.com/kltDev"]+" "+got[realChips]+" "+got["predicate-time"], "Ascend910-0 Ascend910-3 18446744073709551615")

	// Chip 3 is behind device 0, and chip 1 behind the device that is left over, 3.
	m.judge(3)
	m.kubelet.AwaitHealthy(names(1, 2, 3)...)
	m.restart()
	m.kubelet.AwaitHealthy(names(1, 2, 3)...)
	m.judge(1)
	m.kubelet.AwaitHealthy(names(0, 1, 2)...)
	want(t, m.fence("r", 1, 3), "3:first")
	m.unfence("r")

	for _, name := range []string{"first", "second"} {
		m.report(name, corev1.PodSucceeded)
		m.kubelet.Release(pod(name))
	}
	m.awaitUsage("")
	m.kubelet.AwaitHealthy(names(0, 2, 3)...)
	m.judge()
	m.kubelet.AwaitHealthy(names(0, 1, 2, 3)...)
	want(t, m.admit("whole", 4), "0,1,2,3")
}

func testVolcanoSwitchedOnLate(t *testing.T, m *member) {
	m.bind("early", 1, m.placed(1, "Ascend910-0"))
	m.ready()
	want(t, m.admit("early", 1), "0")
	m.report("early", corev1.PodRunning)
	m.awaitAnnotations("early")
	m.cfg.Volcano = true
	m.restart()
	m.bind("newcomer", 1, m.placed(2, "Ascend910-2"))
	want(t, m.admit("newcomer", 1), "2")
}

func testVolcanoRefusals(t *testing.T, m *member) {
	m.cfg.Volcano = true
	m.bind("sick", 1, m.placed(1, "Ascend910-1"))
	m.bind("fenced", 1, m.placed(2, "Ascend910-2"))
	m.bind("lost", 1, m.placed(3, "Ascend910-77"))
	m.bind("fine", 1, m.placed(4, "Ascend910-3"))
	m.bind("rival", 1, m.placed(0, "Ascend910-3"), annotated("predicate-time", "soon"))
	m.bind("foreign", 2)
	m.ready().judge(1)
	want(t, m.fence("r", 2), "2:fenced")
	m.kubelet.AwaitHealthy(names(0, 3)...)
	m.wantRefusal("default/sick: Ascend910-1 is unhealthy", "Ascend910-0")
	m.wantRefusal("default/fenced: Ascend910-2 is held back", "Ascend910-0")
	m.wantRefusal("default/lost: Ascend910-77 is not a chip", "Ascend910-0")
	want(t, m.admit("fine", 1), "3")
	m.wantRefusal("default/rival: Ascend910-3 is taken by default/fine", "Ascend910-3")
	m.wantRefusal("no pod waits for 2 chips", names(2, 3)...)
}

func testVolcanoTakeover(t *testing.T, m *member) {
	m.cfg.Volcano = true
	m.bind("inherited", 2, m.placed(0, names(3, 2)...), annotated("predicate-time", "18446744073709551615"), annotated(realChips, "Ascend910-2,Ascend910-3"))
	m.kubelet.Hold(pod("inherited"), resource, names(0, 1)...)
	m.kubelet.Hold(pod("vanished"), resource, "Ascend910-2")
	m.judge(3)
	m.start()
	m.awaitUsage("2:inherited 3:inherited unknown")
	want(t, fmt.Sprint(m.kubelet.Await("the devices", func(v kubelettest.View) bool { return v.Devices != nil }).Healthy()), fmt.Sprint(names(0, 2, 3)))
	m.kubelet.Release(pod("vanished"))
	want(t, m.fence("r", 0, 1), "free")
}

func testVolcanoWithALaggingWatch(t *testing.T, m *member) {
	m.cfg.Volcano = true
	m.ready()
	m.link.Set(kubetest.Weather{WatchDelay: 3 * time.Second})
	m.bind("unseen", 2, m.placed(1, names(3, 1)...))
	want(t, m.admit("unseen", 2), "3,1")
	want(t, m.fence("r", 0, 1), "1:unseen")
}
