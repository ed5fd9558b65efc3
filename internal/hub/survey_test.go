package hub_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/npuguard/npuguard/internal/hub"
	"github.com/npuguard/npuguard/internal/model/role"
	"github.com/npuguard/npuguard/internal/testkit/bustest"
	"github.com/npuguard/npuguard/internal/testkit/hubtest"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

func TestASurveyHasEachNodeOnceInOrderAndOnlyOneNodesReadingHasMemory(t *testing.T) {
	t.Parallel()
	h := hubtest.Start(t, hubtest.Options{})
	c := h.Client(role.Observer)
	describe := func(n hub.Node, _ time.Time) string {
		state := n.Snapshots[role.Upgrader].GetUpgrader()
		return fmt.Sprint(n.Name, " ", n.Standing, " ", state.GetPolicy().GetTable().GetEntries()[0].GetCode(), state.GetMemory() != nil)
	}
	var want []string
	for i := range uint64(7) { // so that they are shared out evenly and not, and some workers get none
		got, _, err := hub.Survey(t.Context(), c, describe)
		if err != nil || !slices.Equal(got, want) {
			t.Fatalf("got %q, %v, want %q", got, err, want)
		}
		n := h.SimNode(fmt.Sprint("node-", 9-i))
		state := &pb.UpgraderState{Memory: &pb.UpgraderMemory{}, Policy: &pb.Policy{Table: &pb.CodeTable{Entries: []*pb.CodeTable_Entry{{Code: i % 2}}}}}
		bustest.Must(t, n.Save(t.Context(), role.Upgrader, &pb.Snapshot{Body: &pb.Snapshot_Upgrader{Upgrader: state}}))
		bustest.Must(t, n.Announce(t.Context(), time.Minute))
		want = slices.Insert(want, 0, fmt.Sprint(n.Name, " current ", i%2, false))
	}
	n, now, err := c.Node(t.Context(), "node-8")
	bustest.Must(t, err)
	if got := describe(n, now); got != "node-8 current 1 true" {
		t.Errorf("one node is read as %q", got)
	}
}
