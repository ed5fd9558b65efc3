//go:build bench

package fleet

import (
	"encoding/json"
	"errors"
	"os/exec"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/npuguard/npuguard/internal/model/deviceinfo"
	"github.com/npuguard/npuguard/internal/testkit/bustest"
	"github.com/npuguard/npuguard/internal/testkit/fleettest"
	"github.com/npuguard/npuguard/internal/testkit/hubtest"
	"github.com/npuguard/npuguard/internal/testkit/kubetest"
	"github.com/npuguard/npuguard/test/rig"
)

const pauseAll = "kubectl npuguard pause --all"

// insightPlugin is the kubectl plugin, and an API server that has a fleet.
type insightPlugin struct {
	binary string
	server *kubetest.Server
}

// newInsightPlugin fills an API server with the fleet's Nodes, has the cluster's cmwriter write their ConfigMaps, and stops it.
func newInsightPlugin(t *testing.T, h *hubtest.Hub, members []*fleettest.Member) *insightPlugin {
	server := kubetest.Start(t)
	nodes := server.Client.CoreV1().Nodes()
	var adding errgroup.Group
	adding.SetLimit(8)
	for _, m := range members {
		adding.Go(func() error {
			_, err := nodes.Create(t.Context(), realNode(m.Name), metav1.CreateOptions{})
			return err
		})
	}
	bustest.Must(t, adding.Wait())

	w := &clusterWriter{user: server.AddUser(t, "writer", kubetest.Admins)}
	w.Cmd = writerCommand(h, w.user.Kubeconfig, "--log-level=error")
	runUntilCleanup(t, w.Cmd)
	for began := time.Now(); w.count(t, "configmaps", "create") < len(members) || w.count(t, "nodes", "patch") < len(members); time.Sleep(time.Second) {
		if time.Since(began) > *fleetPatience {
			t.Fatalf("only %d ConfigMaps were written", w.count(t, "configmaps", "create"))
		}
	}
	for sent := -1; sent != w.count(t, "configmaps", "update"); time.Sleep(time.Second) { // until it rests
		sent = w.count(t, "configmaps", "update")
	}
	bustest.Must(t, errors.Join(w.Process.Signal(syscall.SIGTERM), w.Wait()))

	node, err1 := nodes.Get(t.Context(), members[0].Name, metav1.GetOptions{})
	object, err2 := server.Client.CoreV1().ConfigMaps(deviceinfo.Namespace).Get(t.Context(), deviceinfo.Name(members[0].Name), metav1.GetOptions{})
	nodeText, err3 := json.Marshal(node)
	objectText, err4 := json.Marshal(object)
	bustest.Must(t, errors.Join(err1, err2, err3, err4))
	t.Logf("as JSON, a Node has %d bytes and its ConfigMap %d", len(nodeText), len(objectText))

	return &insightPlugin{bench.Plugin(t), server}
}

func (p *insightPlugin) command(t *testing.T, kubeconfig string, args ...string) *exec.Cmd {
	cmd := exec.Command(p.binary, append(args, "--kubeconfig", kubeconfig)...)
	cmd.Env = append(bench.Command().Env, "HOME="+t.TempDir()) // for kubectl's cache
	return cmd
}

// timePause finds no node that answers, so each order is placed and withdrawn. One node after another would take the best part of an hour.
func (p *insightPlugin) timePause(t *testing.T, nodes int) rig.Usage {
	const perSecond, unanswered = 50, 3 // nodes; the exit status
	user := p.server.AddUser(t, "alice", kubetest.Admins)
	pause := p.command(t, user.Kubeconfig, "pause", "--all", "--timeout", "2s")
	used, err := rig.Measure(pause)
	verbs := map[string]int{}
	for _, r := range user.Requests(t) {
		verbs[r.Verb]++
	}
	// The server ends a watch that falls behind, as on a busy machine, and the plugin opens it again.
	if pause.ProcessState.ExitCode() != unanswered || verbs["watch"] > max(nodes/perSecond, 1) || verbs["patch"] != 2*nodes ||
		used.Wall < time.Duration(nodes-perSecond)*time.Second/perSecond {
		t.Errorf("at %d nodes a second, pause --all gave %v after %v, and its requests were %v", perSecond, err, used.Wall, verbs)
	}
	return used
}
