//go:build bench

package bench

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/npuguard/npuguard/internal/driver/simulator"
	"github.com/npuguard/npuguard/internal/host/clock"
	"github.com/npuguard/npuguard/internal/model/npu"
	"github.com/npuguard/npuguard/internal/testkit/bustest"
	"github.com/npuguard/npuguard/internal/testkit/kubelettest"
	"github.com/npuguard/npuguard/test/rig"
)

const (
	harmless npu.Code = 0x80E21007
	severe   npu.Code = 0x8C03A000
	// quiet outlasts the second that must lie between two writes of the ConfigMap.
	quiet = 1200 * time.Millisecond
	// settle outlasts a start, and the return of the memory that it took.
	settle = 10 * time.Second
)

// install copies a built npuguard and the programs beside it, and returns the copy's path.
// Processes share the pages of their program, so a node whose memory counts needs a copy of its own.
func install(t *testing.T, built string) string {
	dir := t.TempDir()
	if out, err := exec.Command("sh", "-ec", `install "$0"* "$1"; sync "$1"/*`, built, dir).CombinedOutput(); err != nil {
		t.Fatalf("install %s: %v\n%s", built, err, out)
	}
	return filepath.Join(dir, filepath.Base(built))
}

// node has all seven services.
type node struct {
	*rig.Node
	t       *testing.T
	kubelet *kubelettest.Kubelet
}

// newNode has 8 chips.
func newNode(t *testing.T, binary string) node { return newNodeOf(t, binary, simulator.A2) }

func newNodeOf(t *testing.T, binary string, hardware simulator.Hardware) node {
	kubelet := kubelettest.New(t)
	n := node{bench.NewNode(t, rig.Options{
		Chips: simulator.Config{Hardware: hardware}, Kube: true, Huawei: true, Binary: binary,
		Args: []string{"--kubelet-dir", kubelet.Dir, "--chip-access=env", "-hotReset=2"},
	}), t, kubelet}
	n.Env = slices.DeleteFunc(n.Env, func(entry string) bool {
		return strings.HasPrefix(entry, clock.EnvTestClock) || strings.HasPrefix(entry, "OTEL_")
	})
	return n
}

// start returns once a change on any of the nodes would be written at once.
func start(nodes ...node) {
	for _, n := range nodes {
		n.Launch()
		// By the log, which the release shares with us. A client of the test's would also add to the bus's memory.
		bustest.Eventually(n.t, "the node to be ready", func() bool { return strings.Contains(n.Log(), "all services are ready") })
	}
	time.Sleep(quiet)
}

// flicker makes the i-th of an endless row of events: a harmless fault comes to each chip in turn, and then leaves each.
func (n node) flicker(i int) {
	change := n.Chips.Raise
	if i/8%2 == 1 {
		change = n.Chips.Clear
	}
	bustest.Must(n.t, change(npu.ChipID(i%8), harmless))
}

// awaitFlickers fails unless the node counts the faults among that many events, as one that drops work would look cheap.
func (n node) awaitFlickers(events int) {
	faults, url := events/16*8+min(events%16, 8), n.URL()+"/metrics"
	bustest.Eventually(n.t, fmt.Sprint(faults, " faults to be counted"), func() bool {
		counted := 0
		for line := range strings.Lines(rig.Get(n.t, url)) {
			if strings.HasPrefix(line, "npuguard_faults_total{") {
				count, err := strconv.Atoi(strings.TrimSpace(line[strings.LastIndexByte(line, ' '):]))
				bustest.Must(n.t, err)
				counted += count
			}
		}
		return counted >= faults
	})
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

// bareUpdates returns what times one update of a ConfigMap of the test's own.
func (n node) bareUpdates(name string) func() time.Duration {
	configMaps := n.Kube.Client.CoreV1().ConfigMaps(metav1.NamespaceSystem)
	bare, err := configMaps.Create(n.t.Context(), &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: name}}, metav1.CreateOptions{})
	bustest.Must(n.t, err)
	await := n.watch(name)
	return func() time.Duration {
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
