//go:build bench

package bench

import (
	"errors"
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/npuguard/npuguard/internal/driver/simulator"
	"github.com/npuguard/npuguard/internal/model/deviceinfo"
	"github.com/npuguard/npuguard/internal/testkit/bustest"
	"github.com/npuguard/npuguard/internal/testkit/kubetest"
	"github.com/npuguard/npuguard/test/rig"
)

// Every node has the ConfigMap of one real A3 node with two chips out. Half of each Node is metadata, which the plugin cannot avoid.
func TestBenchKubectl(t *testing.T) {
	const nodes, nodeBytes, isolating = 1000, 20 << 10, 0x80E18005
	plugin, server := bench.Plugin(t), kubetest.Start(t)
	n := bench.NewNode(t, rig.Options{Chips: simulator.Config{Hardware: simulator.A3}, SimDriver: true, Args: []string{"--kubeconfig", server.Kubeconfig}})
	n.Kube = server
	server.AddNode(t, n.Name)
	n.Start()
	for range 3 {
		n.Flap(2, isolating)
		n.Flap(9, isolating)
	}
	sample := n.AwaitConfigMap("the isolations", func(v rig.View) bool { return strings.Contains(v.Isolated, ",") }).Object
	n.Stop()
	var all errgroup.Group
	all.SetLimit(16)
	for i := range nodes - 1 {
		all.Go(func() error {
			name, cm := fmt.Sprint("worker-", i), sample.DeepCopy()
			cm.ObjectMeta = metav1.ObjectMeta{Name: deviceinfo.Name(name), Labels: cm.Labels, Annotations: cm.Annotations}
			_, noConfigMap := server.Client.CoreV1().ConfigMaps(deviceinfo.Namespace).Create(t.Context(), cm, metav1.CreateOptions{})
			_, noNode := server.Client.CoreV1().Nodes().Create(t.Context(), &corev1.Node{
				ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{"pool": "a"}, Annotations: map[string]string{"bulk": strings.Repeat("x", nodeBytes/2)}},
				Status:     corev1.NodeStatus{Images: slices.Repeat([]corev1.ContainerImage{{Names: []string{strings.Repeat("x", nodeBytes/100)}}}, 50)},
			}, metav1.CreateOptions{})
			return errors.Join(noConfigMap, noNode)
		})
	}
	bustest.Must(t, all.Wait())
	for line, want := range map[string]int{"status": nodes, "status -l pool=a": nodes - 1, "status -o json": nodes, "status -o yaml": nodes} {
		var out strings.Builder
		cmd := exec.Command(plugin, append(strings.Fields(line), "--kubeconfig", server.Kubeconfig)...)
		cmd.Stdout, cmd.Stderr = &out, &out
		used, err := rig.Measure(cmd)
		t.Logf("%-18s %v, of which %v CPU, and %.0f MiB", line, used.Wall.Round(time.Millisecond), used.CPU.Round(time.Millisecond), used.PeakMiB)
		if rows := strings.Count(out.String(), "Ascend910-9"); err != nil || rows < want {
			t.Errorf("%s: %d rows, %v: %.300s", line, rows, err, &out)
		}
		if used.Wall > 2*time.Second || used.PeakMiB > 300 {
			t.Errorf("%s misses 2 s or 300 MiB", line)
		}
	}

	// No node answers, so each order is placed and withdrawn. One node after another would take the best part of an hour.
	user := server.AddUser(t, "alice", kubetest.Admins)
	pause := exec.Command(plugin, "pause", "--all", "--timeout", "2s", "--kubeconfig", user.Kubeconfig)
	used, err := rig.Measure(pause)
	t.Logf("%-18s %v, of which %v CPU, and %.0f MiB", "pause --all", used.Wall.Round(time.Millisecond), used.CPU.Round(time.Millisecond), used.PeakMiB)
	verbs := map[string]int{}
	for _, r := range user.Requests(t) {
		verbs[r.Verb]++
	}
	t.Logf("its requests were %v", verbs)
	// The server ends a watch that falls behind, as on a busy machine, and the plugin opens it again.
	if pause.ProcessState.ExitCode() != 3 || verbs["watch"] > nodes/50 || verbs["patch"] != 2*nodes || used.Wall < 19*time.Second || used.Wall > time.Minute {
		t.Errorf("at 50 nodes a second, pause --all gave %v after %v", err, used.Wall)
	}
}
