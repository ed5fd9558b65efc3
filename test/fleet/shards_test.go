package fleet

import (
	"bytes"
	"fmt"
	"syscall"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/npuguard/npuguard/internal/model/deviceinfo"
	"github.com/npuguard/npuguard/internal/model/shard"
	"github.com/npuguard/npuguard/internal/testkit/bustest"
	"github.com/npuguard/npuguard/internal/testkit/hubtest"
	"github.com/npuguard/npuguard/internal/testkit/kubetest"
)

func awaitUnhealthy(t *testing.T, server *kubetest.Server, node, list string) {
	t.Helper()
	bustest.Eventually(t, list+" to be written for "+node, func() bool {
		object, err := server.Client.CoreV1().ConfigMaps(deviceinfo.Namespace).Get(t.Context(), deviceinfo.Name(node), metav1.GetOptions{})
		return err == nil && bytes.Contains([]byte(object.Data[deviceinfo.KeyDeviceInfo]), fmt.Appendf(nil, `-Unhealthy":%q`, list))
	})
}

// testShards goes from one shard to two as a roll-out does, with a spell in which two leaders take one node for theirs.
func testShards(t *testing.T, server *kubetest.Server) {
	h := hubtest.Start(t, hubtest.Options{})
	var nodes [2]*simulated // one of each shard
	for i := 0; nodes[0] == nil || nodes[1] == nil; i++ {
		for part := range nodes {
			if name := fmt.Sprint("shared-", i); nodes[part] == nil && (shard.Shard{Index: part, Count: 2}).Has(name) {
				nodes[part] = announced(t, h, server, name)
			}
		}
	}
	start := func(name string, args ...string) *clusterWriter {
		w := newClusterWriter(t, h, server, name, append(args, "--lease-duration=6s")...)
		bustest.Must(t, w.clock.SetRate(5)) // for the second between two writes
		runUntilCleanup(t, w.Cmd)
		return w
	}
	whole := start("whole")
	for _, n := range nodes {
		awaitUnhealthy(t, server, n.Name, "")
	}
	second := start("shard-1", "--shard=1/2")
	bustest.Eventually(t, "the second shard to lead", func() bool { return second.count(t, "nodes", "watch") > 0 })
	bustest.Must(t, nodes[1].fail(t.Context(), 1))
	awaitUnhealthy(t, server, nodes[1].Name, "Ascend910-1")
	bustest.Eventually(t, "the one that lost at the hub to begin anew", func() bool {
		return whole.count(t, "nodes", "list")+second.count(t, "nodes", "list") > 2
	})

	bustest.Must(t, whole.Process.Signal(syscall.SIGTERM))
	bustest.Must(t, whole.Wait())
	start("shard-0", "--shard=0/2")
	for _, n := range nodes {
		bustest.Must(t, n.fail(t.Context(), 2))
	}
	awaitUnhealthy(t, server, nodes[0].Name, "Ascend910-2")
	awaitUnhealthy(t, server, nodes[1].Name, "Ascend910-1,Ascend910-2")

	// Neither takes on the other's node.
	bustest.Must(t, second.Process.Signal(syscall.SIGTERM))
	bustest.Must(t, second.Wait())
	bustest.Must(t, nodes[1].fail(t.Context(), 3))
	bustest.Must(t, nodes[0].fail(t.Context(), 3))
	awaitUnhealthy(t, server, nodes[0].Name, "Ascend910-2,Ascend910-3")
	awaitUnhealthy(t, server, nodes[1].Name, "Ascend910-1,Ascend910-2")
}
