package allocator_test

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"

	"github.com/npuguard/npuguard/internal/bus"
	"github.com/npuguard/npuguard/internal/kube"
	"github.com/npuguard/npuguard/internal/model/role"
	"github.com/npuguard/npuguard/internal/testkit/bustest"
	"github.com/npuguard/npuguard/internal/testkit/kubetest"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
	"github.com/npuguard/npuguard/services/allocator/core"
)

// In these tests the group is chips 0 to 2, of which 0 is faulty. No controller runs, so the test writes a budget's status.

func group() []uint32 { return []uint32{0, 1, 2} }

// drain plays a resetter with --reset-drain=evict.
func (n *node) drain(drains ...*pb.Drain) {
	n.Save(role.Resetter, &pb.Snapshot{Body: &pb.Snapshot_Resetter{Resetter: &pb.ResetterState{DrainMode: pb.DrainMode_DRAIN_MODE_EVICT, Drains: drains}}})
}

func (n *node) holdGroup() {
	n.t.Helper()
	n.drain(&pb.Drain{Group: group(), EvictMs: 1, HoldLapses: n.Clock.Now().Add(time.Hour).Proto()})
	n.awaitRefusal(core.ErrWithheld)
}

func (n *node) endHold() {
	n.t.Helper()
	n.drain()
	n.awaitRefusal(core.ErrTaken)
}

// awaitRefusal asks for a member twice, so that nothing is given out.
func (n *node) awaitRefusal(why error) {
	n.t.Helper()
	bustest.Eventually(n.t, "a refusal as a chip "+why.Error(), func() bool {
		_, err := n.kubelet.Allocate(n.t.Context(), names(0, 0)...)
		return strings.Contains(fmt.Sprint(err), why.Error())
	})
}

// evict returns the answer in words: the evicted pods, then each obstacle; or the error.
func (n *node) evict(life time.Duration) string {
	ctx, cancel := context.WithTimeout(n.t.Context(), bustest.Patience)
	defer cancel()
	resp, err := bus.Evict.Ask(ctx, n.Conn(role.Resetter), &pb.EvictRequest{Group: group(), Faulty: []uint32{0}, Deadline: n.Clock.Now().Add(life).Proto()})
	if err != nil {
		return err.Error()
	}
	text := fmt.Sprint(resp.GetEvicted())
	for _, o := range resp.GetObstacles() {
		text += fmt.Sprintf(" <%s> %s", o.GetPod(), o.GetDetail())
	}
	return strings.ReplaceAll(text, "default/", "")
}

// run starts a ready pod on the next free chips, with its node's name as the label job.
func (m *member) run(name string, chips int, edits ...func(*corev1.Pod)) {
	m.t.Helper()
	m.bind(name, int64(chips), append([]func(*corev1.Pod){func(p *corev1.Pod) { p.Labels = map[string]string{"job": m.Name} }}, edits...)...)
	m.report(name, corev1.PodRunning)
	m.setReady(name, corev1.ConditionTrue)
	m.admit(name, chips)
	m.awaitAnnotations(name)
}

func (m *member) setReady(name string, ready corev1.ConditionStatus) {
	m.t.Helper()
	patch := fmt.Appendf(nil, `{"status":{"conditions":[{"type":"Ready","status":%q}]}}`, ready)
	_, err := m.server.Client.CoreV1().Pods("default").Patch(m.t.Context(), name, types.MergePatchType, patch, metav1.PatchOptions{}, "status")
	bustest.Must(m.t, err)
}

func unguarded(p *corev1.Pod) { p.Labels = nil }

// guard makes a budget for this node's job, with no status yet.
func (m *member) guard(name string) {
	m.t.Helper()
	_, err := m.server.Client.PolicyV1().PodDisruptionBudgets("default").Create(m.t.Context(), &policyv1.PodDisruptionBudget{
		ObjectMeta: metav1.ObjectMeta{Name: name},
		Spec:       policyv1.PodDisruptionBudgetSpec{Selector: &metav1.LabelSelector{MatchLabels: map[string]string{"job": m.Name}}},
	}, metav1.CreateOptions{})
	bustest.Must(m.t, err)
}

func (m *member) allow(budget string, disruptions int) {
	m.t.Helper()
	patch := fmt.Appendf(nil, `{"status":{"observedGeneration":1,"disruptionsAllowed":%d,"currentHealthy":%d,"desiredHealthy":5,"expectedPods":9}}`, disruptions, 5+disruptions)
	_, err := m.server.Client.PolicyV1().PodDisruptionBudgets("default").Patch(m.t.Context(), budget, types.MergePatchType, patch, metav1.PatchOptions{}, "status")
	bustest.Must(m.t, err)
}

// wantEviction asks for one. The answer must begin with the first text and hold the others, and just those pods be leaving.
func (m *member) wantEviction(leaving string, texts ...string) {
	m.t.Helper()
	got := m.evict(time.Minute)
	if !strings.HasPrefix(got, texts[0]) || slices.ContainsFunc(texts, func(text string) bool { return !strings.Contains(got, text) }) ||
		strings.HasSuffix(texts[0], "]") && got != texts[0] {
		m.t.Fatalf("got %q, want %q", got, texts)
	}
	pods, err := m.server.Client.CoreV1().Pods("default").List(m.t.Context(), metav1.ListOptions{FieldSelector: "spec.nodeName=" + m.Name})
	bustest.Must(m.t, err)
	var names []string
	for _, p := range pods.Items {
		if p.DeletionTimestamp != nil {
			names = append(names, p.Name)
		}
	}
	want(m.t, strings.Join(names, " "), leaving)
}

// meddler sees each eviction on its way to the server, and returns a status with which to answer it, or 0 to pass it on.
type meddler func(pod string, dryRun bool) int

// meddle puts a proxy before the server. It must be called before the allocator starts.
func (m *member) meddle() *atomic.Pointer[meddler] {
	var current atomic.Pointer[meddler]
	target, err := url.Parse(m.user.Config.Host)
	bustest.Must(m.t, err)
	transport, err := rest.TransportFor(m.user.Config)
	bustest.Must(m.t, err)
	proxy := &httputil.ReverseProxy{Rewrite: func(r *httputil.ProxyRequest) { r.SetURL(target) }, Transport: transport, FlushInterval: -1}
	front := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if pod, evicts := strings.CutSuffix(r.URL.Path, "/eviction"); evicts && current.Load() != nil {
			if status := (*current.Load())(filepath.Base(pod), r.URL.Query().Has("dryRun")); status != 0 {
				http.Error(w, "not now", status)
				return
			}
		}
		proxy.ServeHTTP(w, r)
	}))
	m.t.Cleanup(func() { front.CloseClientConnections(); front.Close() })
	kubeconfig := filepath.Join(m.t.TempDir(), "kubeconfig")
	bustest.Must(m.t, os.WriteFile(kubeconfig, fmt.Appendf(nil,
		"clusters: [{name: c, cluster: {server: %q}}]\ncontexts: [{name: c, context: {cluster: c}}]\ncurrent-context: c", front.URL), 0o600))
	m.cfg.Kube, err = kube.Connect(kubeconfig)
	bustest.Must(m.t, err)
	return &current
}

func testEvictionObeysBudgets(t *testing.T, m *member) {
	m.ready()
	m.run("a-free", 1, unguarded)
	m.run("rank-0", 1)
	m.run("rank-1", 1)
	m.run("outside", 1)
	m.guard("ranks")
	m.wantEviction("", core.ErrNotHeld.Error())
	m.holdGroup()
	want(t, m.evict(-time.Second), core.ErrLate.Error())

	m.setReady("rank-1", corev1.ConditionFalse)
	m.wantEviction("", "[] <rank-0> the disruption budget ranks allows 0 disruptions, and freeing the group takes 2")
	m.allow("ranks", 0)
	m.wantEviction("", "[] <rank-0> its budget forbids it", "budget ranks needs 5 healthy pods")
	m.setReady("rank-1", corev1.ConditionTrue)
	m.allow("ranks", 1)
	m.wantEviction("", "[] <rank-0> the disruption budget ranks allows 1 disruption, and freeing the group takes 2 <rank-1>")
	m.guard("twin")
	m.wantEviction("", "[] <rank-0> the disruption budgets ranks, twin all select it")
	bustest.Must(t, m.server.Client.PolicyV1().PodDisruptionBudgets("default").Delete(t.Context(), "twin", metav1.DeleteOptions{}))

	// A pod that is not ready costs a budget that is met nothing.
	m.setReady("rank-1", corev1.ConditionFalse)
	m.wantEviction("a-free rank-0 rank-1", "[rank-0 rank-1 a-free]")
	m.wantEviction("a-free rank-0 rank-1", "[]")
	evicted, err := m.server.Client.CoreV1().Pods("default").Get(t.Context(), "rank-0", metav1.GetOptions{})
	bustest.Must(t, err)
	if !strings.Contains(fmt.Sprint(evicted.Status.Conditions), "EvictionByEvictionAPI") || *evicted.DeletionGracePeriodSeconds != 30 {
		t.Errorf("the pod was not evicted with its own grace period: %+v", evicted)
	}
}

func testEvictionSparesTheExempt(t *testing.T, m *member) {
	m.ready()
	m.run("gang", 1, func(p *corev1.Pod) { p.Labels["fault-scheduling"] = "grace" })
	m.run("daemon", 1, func(p *corev1.Pod) {
		p.OwnerReferences = []metav1.OwnerReference{{APIVersion: "apps/v1", Kind: "DaemonSet", Name: "d", UID: "1", Controller: new(true)}}
	})
	m.run("wide", 2, func(p *corev1.Pod) { p.Labels["fault-scheduling"] = "grace" })
	m.holdGroup()
	m.wantEviction("", "[] <gang> it holds a faulty chip", "<daemon> it belongs to a DaemonSet")

	m.report("gang", corev1.PodFailed)
	m.forceDelete("daemon")
	m.wantEviction("", "[] <daemon> kubelet lists it, but")
	m.kubelet.Release(pod("daemon"))
	m.guard("young")
	bustest.Eventually(t, "the watch to show that the pod has gone", func() bool { return !strings.Contains(m.evict(time.Minute), "<daemon>") })
	m.wantEviction("", "[] <wide> its budget forbids it", "budget young is still being processed")
	m.allow("young", 1)
	m.wantEviction("wide", "[wide]")
}

func testEvictionInBadWeather(t *testing.T, m *member) {
	meddling := m.meddle()
	meddle := func(f meddler) { meddling.Store(&f) }
	m.ready()
	for _, name := range []string{"one", "two", "three"} {
		m.run(name, 1)
	}
	m.holdGroup()

	meddle(func(string, bool) int { return http.StatusTooManyRequests })
	m.wantEviction("", "[] <> the API server is busy")
	meddle(func(pod string, _ bool) int { return map[string]int{"three": http.StatusForbidden}[pod] })
	m.wantEviction("", "[] <three> the API server refuses")

	// While an eviction waits, chips are given out and fenced. Then its hold ends.
	waiting, resume, answer := make(chan struct{}), make(chan struct{}), make(chan string, 1)
	meddle(func(pod string, _ bool) int {
		if pod == "three" {
			close(waiting)
			select {
			case <-resume:
			case <-t.Context().Done():
			}
		}
		return 0
	})
	go func() { answer <- m.evict(time.Minute) }()
	<-waiting
	want(t, m.admit("bystander", 1), "3")
	want(t, m.fence("r", 3), "3:bystander")
	m.unfence("r")
	m.endHold()
	close(resume)
	want(t, <-answer, "[] <one> the eviction was called off: "+core.ErrNotHeld.Error())
	m.holdGroup()

	// One time-out is made up for. A failure half way spares the rest, and the next request goes on from there.
	var timedOut atomic.Bool
	meddle(func(pod string, dryRun bool) int {
		switch {
		case !dryRun && pod == "one" && !timedOut.Swap(true):
			return http.StatusGatewayTimeout
		case !dryRun && pod == "two":
			return http.StatusInternalServerError
		}
		return 0
	})
	m.wantEviction("one", "[one] <two> the API server refuses")

	// At the last moment one pod goes, and another of the same name takes the place of the next.
	meddle(func(pod string, dryRun bool) int {
		if !dryRun {
			m.forceDelete(pod)
		}
		if !dryRun && pod == "three" {
			m.bind(pod, 1)
			m.report(pod, corev1.PodRunning)
		}
		return 0
	})
	m.wantEviction("one", "[]")
}

func testEvictionOutlastsAnOutage(t *testing.T, m *member) {
	m.ready()
	m.run("patient", 1)
	m.holdGroup()
	m.link.Set(kubetest.Weather{Down: true})
	m.wantEviction("", "[] <> the API server is busy or out of reach")
	m.link.Set(kubetest.Weather{})
	bustest.Eventually(t, "the eviction", func() bool {
		m.advance(time.Second)
		return m.evict(time.Minute) == "[patient]"
	})
}

func testEvictionWithoutTheRight(t *testing.T, m *member) {
	m.server.Grant(t, "pods-only", []rbacv1.PolicyRule{{APIGroups: []string{""}, Resources: []string{"pods"}, Verbs: []string{"list", "watch", "patch"}}})
	user := m.server.AddUser(t, "restricted", "pods-only", "evictors")
	var err error
	m.cfg.Kube, err = kube.Connect(user.Kubeconfig)
	bustest.Must(t, err)
	m.ready()
	m.run("safe", 1)
	if i := slices.IndexFunc(user.Requests(t), func(r kubetest.Request) bool { return r.Resource != "pods" }); i >= 0 {
		t.Errorf("with eviction off it asked for %v", user.Requests(t)[i])
	}

	const lack = "the right to create pods/eviction and list poddisruptionbudgets"
	m.drain()
	m.awaitWaiting(lack)
	m.holdGroup()
	m.wantEviction("", "[] <> the allocator lacks "+lack, "resets.drain=evict")

	var rules []rbacv1.PolicyRule
	for _, a := range kube.EvictionAccess() {
		rules = append(rules, rbacv1.PolicyRule{APIGroups: []string{a.Group}, Resources: []string{filepath.Join(a.Resource, a.Subresource)}, Verbs: []string{a.Verb}})
	}
	m.server.Grant(t, "evictors", rules)
	bustest.Eventually(t, "the allocator to notice the grant", func() bool {
		m.advance(5 * time.Second)
		return len(m.Status(role.Allocator).GetWaitingFor()) == 0
	})
	m.wantEviction("safe", "[safe]")
}

func TestEvictionNeedsAnAPIServer(t *testing.T) {
	t.Parallel()
	n := newNode(t, "node").ready()
	n.holdGroup()
	n.awaitWaiting("set --kubeconfig")
	if got := n.evict(time.Minute); !strings.HasPrefix(got, "[] <> the allocator lacks an API server") {
		t.Error(got)
	}
	n.Save(role.Resetter, &pb.Snapshot{Body: &pb.Snapshot_Resetter{Resetter: &pb.ResetterState{DrainMode: pb.DrainMode_DRAIN_MODE_HOLD}}})
	n.AwaitReady(role.Allocator)
}
