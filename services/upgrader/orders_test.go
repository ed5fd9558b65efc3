package upgrader_test

import (
	"slices"
	"testing"

	"github.com/npuguard/npuguard/internal/model/npu"
	"github.com/npuguard/npuguard/internal/model/orders"
	"github.com/npuguard/npuguard/internal/model/role"
	"github.com/npuguard/npuguard/internal/testkit/bustest"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

func TestARebuiltStateAppliesOnlyTheOrdersThatWereInTime(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ late, unread, afterwards bool }{
		"in time": {}, "late": {late: true}, "never read": {unread: true}, "still on its way": {afterwards: true},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			n := newNode(t)
			stop := n.Run(n.run)
			n.AwaitReady(role.Upgrader)
			early := n.Snapshot(role.Upgrader)
			caughtUp := func() *pb.Snapshot {
				id := n.Publish(role.Cmwriter, &pb.Fact{Body: &pb.Fact_Adoption{Adoption: &pb.Adoption{}}})
				last := uint64(1 + slices.IndexFunc(n.Facts(""), func(f *pb.Fact) bool { return f.GetId() == id }))
				bustest.Eventually(t, "the upgrader to read on", func() bool { return n.Snapshot(role.Upgrader).GetPosition().GetSequence() >= last })
				return n.Snapshot(role.Upgrader)
			}
			release := func() {
				given, command := n.Clock.Now(), &pb.Command{Action: &pb.Command_Release_{Release: &pb.Command_Release{}}}
				if c.late {
					given = given.Add(-orders.Life)
				}
				n.Publish(role.Cmwriter, orders.Order{ID: "release-0", Epoch: early.GetEpoch(), Command: command}.Fact(given))
			}
			n.notice()
			n.AwaitFacts("upgrade.escalated", 1)
			if !c.unread && !c.afterwards {
				release()
				caughtUp()
				caughtUp() // and has published all that followed
			}
			if stop(); c.unread {
				release()
			}

			n.Save(role.Upgrader, early)
			bustest.Must(t, n.Dir.WriteReceipt(role.Upgrader, 1<<20))
			n.Run(n.run)
			bustest.Eventually(t, "the state to be rebuilt", func() bool { return n.Snapshot(role.Upgrader).GetEpoch() != early.GetEpoch() })
			if c.afterwards {
				release()
			}
			chip := npu.FindChip(caughtUp().GetUpgrader().GetHealth(), 0)
			if isolated := chip.GetIsolationId() != ""; chip == nil || isolated != (c.late || c.unread || c.afterwards) {
				t.Errorf("the rebuilt state has %v", chip)
			}
		})
	}
}
