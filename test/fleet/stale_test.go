package fleet

import (
	"fmt"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/npuguard/npuguard/internal/model/deviceinfo"
	"github.com/npuguard/npuguard/internal/model/role"
	"github.com/npuguard/npuguard/internal/testkit/bustest"
	"github.com/npuguard/npuguard/internal/testkit/hubtest"
	"github.com/npuguard/npuguard/internal/testkit/kubetest"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
	"github.com/npuguard/npuguard/test/rig"
)

func repairMark(t *testing.T, server *kubetest.Server, node string) corev1.ConditionStatus {
	object, err := server.Client.CoreV1().Nodes().Get(t.Context(), node, metav1.GetOptions{})
	bustest.Must(t, err)
	for _, c := range object.Status.Conditions {
		if c.Type == "NPUNeedsRepair" {
			return c.Status
		}
	}
	return corev1.ConditionUnknown
}

func testNothingStale(t *testing.T, server *kubetest.Server) {
	h := hubtest.Start(t, hubtest.Options{})
	well, cut, behind, silent := announced(t, h, server, "well"), announced(t, h, server, "cut"), announced(t, h, server, "behind"), announced(t, h, server, "silent")
	server.AddNode(t, "undelegated")
	undelegated := newSimulated(t, h, "undelegated", simulatedPolicy())
	undelegated.ClusterWriter = false
	bustest.Must(t, undelegated.Announce(t.Context(), 5*time.Minute))
	shelves := h.Client(role.Cmwriter)
	hasOrders := func(n *simulated) bool {
		saved, err := shelves.LoadWriter(t.Context())
		bustest.Must(t, err)
		s := saved[n.Name].Snapshot
		return len(s.GetOutbox()) > 0 || len(s.GetCmwriter().GetOrders()) > 0 || s.GetCmwriter().GetEdits() != nil
	}
	_, err := shelves.SaveWriter(t.Context(), undelegated.Name, &pb.Snapshot{
		Outbox: []*pb.Fact{{Id: "old"}},
		Body:   &pb.Snapshot_Cmwriter{Cmwriter: &pb.CmwriterState{Orders: []*pb.CmwriterState_Order{{Id: "old"}}, Edits: &pb.CmwriterState_Edits{}}},
	}, 0)
	bustest.Must(t, err)
	taken := announced(t, h, server, "taken")
	w := newClusterWriter(t, h, server, "stale")
	runUntilCleanup(t, w.Cmd)
	before := map[*simulated]int64{undelegated: 0}
	for _, n := range []*simulated{well, cut, behind, silent, taken} {
		bustest.Eventually(t, "the first write for "+n.Name, func() bool { before[n] = updateTime(t, server, n.Name); return before[n] > 0 })
	}

	// This one is cut off, and starts a cmwriter of its own.
	bustest.Eventually(t, "the Node to be patched", func() bool { return repairMark(t, server, taken.Name) == corev1.ConditionFalse })
	taken.Conn.Close()
	patchConfigMap(t, server, taken.Name, fmt.Sprintf(`{"metadata":{"annotations":{%q:%q}}}`, deviceinfo.AnnotationWriter, deviceinfo.WriterNode))

	// The hub still takes the first two for current. The second has saved a verdict that never arrives.
	cut.Conn.Close()
	editList(t, server, cut.Name, "Ascend910-1")
	if err := behind.Save(t.Context(), role.Upgrader, oversized()); err == nil {
		t.Fatal("the hub took the snapshot")
	}
	bustest.Must(t, silent.Announce(t.Context(), time.Millisecond))
	pass := func(what string, holds func() bool) {
		bustest.Eventually(t, what, func() bool {
			bustest.Must(t, w.clock.Advance(time.Second))
			return holds()
		})
	}
	pass("the silence to be reported", func() bool { return len(events(t, server, silent.Name, "NPUGuardSilent")) == 1 })
	heartbeats := func() {
		for range 2 {
			bustest.Must(t, w.clock.Advance(5*time.Minute))
			pass("a heartbeat", func() bool { return updateTime(t, server, well.Name) > before[well] })
			before[well] = updateTime(t, server, well.Name)
		}
	}
	heartbeats()
	_, err = server.Client.CoreV1().Nodes().PatchStatus(t.Context(), taken.Name, []byte(`{"status":{"conditions":[{"type":"NPUNeedsRepair","status":"True"}]}}`))
	bustest.Must(t, err)
	heartbeats()
	if hasOrders(cut) {
		t.Error("an edit was ordered for a node that does not answer")
	}
	bustest.Eventually(t, "the orders for a node that is not ours to be dropped", func() bool { return !hasOrders(undelegated) })
	if repairMark(t, server, taken.Name) != corev1.ConditionTrue {
		t.Error("the mark of the node's own cmwriter was undone")
	}
	for _, n := range []*simulated{cut, behind, silent, undelegated} {
		if got := updateTime(t, server, n.Name); got != before[n] {
			t.Errorf("the UpdateTime of %s went from %d to %d", n.Name, before[n], got)
		}
	}

	bustest.Must(t, behind.fail(t.Context(), 0))
	bustest.Must(t, silent.Announce(t.Context(), 5*time.Minute))
	for _, n := range []*simulated{behind, silent} {
		pass("a write for "+n.Name, func() bool { return updateTime(t, server, n.Name) > before[n] })
	}
	pass("the return to be reported", func() bool { return len(events(t, server, silent.Name, "NPUGuardBack")) == 1 })
}

func TestNodesThatTheClusterWriterMissesAreCounted(t *testing.T) {
	t.Parallel()
	h := hubtest.Start(t, hubtest.Options{})
	shelves := h.Client(role.Cmwriter)
	for _, name := range []string{"fresh", "old", "never", "own", "silent"} {
		n, valid := newSimulated(t, h, name, simulatedPolicy()), 5*time.Minute
		if n.ClusterWriter = name != "own"; name == "silent" {
			valid = time.Millisecond
		}
		bustest.Must(t, n.Announce(t.Context(), valid))
	}
	for name, age := range map[string]time.Duration{"fresh": 0, "old": 7 * time.Minute} {
		state := &pb.CmwriterState{Written: &pb.Stamp{WallNanos: time.Now().Add(-age).UnixNano()}}
		_, err := shelves.SaveWriter(t.Context(), name, &pb.Snapshot{Body: &pb.Snapshot_Cmwriter{Cmwriter: state}}, 0)
		bustest.Must(t, err)
	}
	web := bench.ServeFleet(t, hubtest.Flags(h.Access(role.Observer, "web")))
	bustest.Eventually(t, "two nodes to be counted", func() bool {
		return mismatch(rig.Get(t, web+"/metrics"), []string{`^npuguard_fleet_nodes{standing="current"} 4$`, `^npuguard_fleet_nodes_unwritten 2$`}) == nil
	})
}
