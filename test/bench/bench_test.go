//go:build bench

// Package bench measures whole processes on the machine's own clock, with a real API server and synced
// writes. The chips are simulated, and kubelet is a stand-in. It reports, and fails only if a step never ends or
// a target in units_test.go is missed.
package bench

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/npuguard/npuguard/internal/driver/simulator"
	"github.com/npuguard/npuguard/internal/host/clock"
	"github.com/npuguard/npuguard/internal/model/npu"
	"github.com/npuguard/npuguard/internal/model/role"
	"github.com/npuguard/npuguard/internal/testkit/bustest"
	"github.com/npuguard/npuguard/internal/testkit/kubelettest"
	"github.com/npuguard/npuguard/test/rig"
)

const (
	harmless npu.Code = 0x80E21007
	severe   npu.Code = 0x8C03A000
	// quiet outlasts the second that must lie between two writes of the ConfigMap.
	quiet = 1200 * time.Millisecond
)

var bench = rig.Rig{Cluster: true} //nolint:gochecknoglobals // one binary and one API server serve all the measurements

func TestMain(m *testing.M) { os.Exit(bench.Main(m)) }

// node has all seven services.
type node struct {
	*rig.Node
	t       *testing.T
	kubelet *kubelettest.Kubelet
}

// newNode has 8 chips.
func newNode(t *testing.T) node { return newNodeOf(t, simulator.A2) }

func newNodeOf(t *testing.T, hardware simulator.Hardware) node {
	kubelet := kubelettest.New(t)
	n := node{bench.NewNode(t, rig.Options{
		Chips: simulator.Config{Hardware: hardware}, Kube: true, Huawei: true, Args: []string{"--kubelet-dir", kubelet.Dir, "--chip-access=env", "-hotReset=2"},
	}), t, kubelet}
	n.Env = slices.DeleteFunc(n.Env, func(entry string) bool {
		return strings.HasPrefix(entry, clock.EnvTestClock) || strings.HasPrefix(entry, "OTEL_")
	})
	return n
}

func (n node) start() {
	n.Start()
	n.AwaitReady(role.Allocator)
	time.Sleep(quiet)
}

// watch returns what waits for the next version of a ConfigMap that holds, and says when it came.
func (n node) watch(name string) func(holds func(*corev1.ConfigMap) bool) time.Time {
	w, err := n.Kube.Client.CoreV1().ConfigMaps(metav1.NamespaceSystem).Watch(n.t.Context(), metav1.ListOptions{FieldSelector: "metadata.name=" + name, ResourceVersion: "0"})
	bustest.Must(n.t, err)
	n.t.Cleanup(w.Stop)
	return func(holds func(*corev1.ConfigMap) bool) time.Time {
		for {
			select {
			case event, open := <-w.ResultChan():
				if !open {
					n.t.Fatal("the server ended the watch")
				}
				at := time.Now()
				if cm, ok := event.Object.(*corev1.ConfigMap); ok && event.Type != "DELETED" && holds(cm) {
					return at
				}
			case <-time.After(bustest.Patience):
				n.t.Fatal("the ConfigMap did not change")
			}
		}
	}
}

// bareUpdates returns what times one update of a ConfigMap of the test's own, in the middle of a quiet spell.
func (n node) bareUpdates(name string) func() time.Duration {
	configMaps := n.Kube.Client.CoreV1().ConfigMaps(metav1.NamespaceSystem)
	bare, err := configMaps.Create(n.t.Context(), &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: name}}, metav1.CreateOptions{})
	bustest.Must(n.t, err)
	await := n.watch(name)
	return func() time.Duration {
		time.Sleep(quiet / 2)
		defer time.Sleep(quiet / 2)
		began := time.Now()
		bare.Data = map[string]string{"value": fmt.Sprintf("%2000s", began)}
		bare, err = configMaps.Update(n.t.Context(), bare, metav1.UpdateOptions{})
		bustest.Must(n.t, err)
		return await(func(cm *corev1.ConfigMap) bool { return cm.ResourceVersion == bare.ResourceVersion }).Sub(began)
	}
}

func unhealthy(count int) func(*corev1.ConfigMap) bool {
	return func(cm *corev1.ConfigMap) bool {
		v, err := rig.ReadView(cm)
		return err == nil && strings.Count(v.Lists["Unhealthy"], "Ascend") == count
	}
}

type samples []time.Duration

// percentile takes the nearest rank.
func (s samples) percentile(p int) time.Duration {
	return slices.Sorted(slices.Values(s))[(len(s)*p+99)/100-1].Round(100 * time.Microsecond)
}

func report(what, target string, met bool, format string, args ...any) {
	fmt.Printf("%-6s %-44s %-48s target: %s\n", map[bool]string{true: "met", false: "MISSED"}[met], what, fmt.Sprintf(format, args...), target)
}

func reportToConfigMap(what string, s, bare samples) {
	p50, p99, base := s.percentile(50), s.percentile(99), bare.percentile(50)
	report(what, "p50 <= 20ms and <= 3x bare, p99 <= 100ms", p50 <= min(20*time.Millisecond, 3*base) && p99 <= 100*time.Millisecond,
		"p50 %v (bare %v), p99 %v, worst %v, of %d", p50, base, p99, s.percentile(100), len(s))
}

func reportMedian(what string, s samples, target time.Duration) {
	report(what, fmt.Sprint("p50 <= ", target), s.percentile(50) <= target, "p50 %v, worst %v, of %d", s.percentile(50), s.percentile(100), len(s))
}
