package detector_test

import (
	"slices"
	"testing"

	"github.com/npuguard/npuguard/internal/bus"
	"github.com/npuguard/npuguard/internal/driver/call"
	"github.com/npuguard/npuguard/internal/driver/simulator"
	"github.com/npuguard/npuguard/internal/model/role"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// vnpusOf counts those of a chip in the journal's newest inventory.
func (n *node) vnpusOf(chip uint32) int {
	facts := n.Facts("input.inventory")
	chips := facts[len(facts)-1].GetInventory().GetChips()
	return len(chips[slices.IndexFunc(chips, func(c *pb.Chip) bool { return c.GetId() == chip })].GetVnpuList())
}

func TestTheAllocatorHasVNPUsReadAtOnce(t *testing.T) {
	n := readyNode(t, simulator.Ascend310P)
	ask := func(wantUnread ...uint32) {
		t.Helper()
		resp, err := bus.Reread.Ask(t.Context(), n.Conn(role.Allocator), &pb.RereadRequest{Chips: []uint32{1}, Vnpus: true})
		if n.must(err); n.vnpusOf(1) != 2 || !slices.Equal(resp.GetUnread(), wantUnread) {
			t.Fatalf("the chip has %d vNPUs, and %v are unread", n.vnpusOf(1), resp.GetUnread())
		}
	}
	n.must(n.sim.Split(1, 2))
	ask()
	n.must(n.sim.Break(simulator.Trouble{Effect: simulator.Fail, Func: call.VNPUs}))
	ask(1)
}

func TestVNPUsAreMissedThoughTheDetectorWasDownForTheWholeReset(t *testing.T) {
	n := newNode(t, simulator.Ascend310P)
	n.must(n.sim.Split(1, 2))
	n.start()
	n.AwaitReady(role.Detector)
	chips := n.AwaitFacts("input.inventory", 1)[0].GetInventory().GetChips()
	n.stop()
	n.Publish(role.Resetter, &pb.Fact{Body: &pb.Fact_ResetStarted{ResetStarted: &pb.ResetStarted{Info: &pb.Reset{Id: "r1", Group: chips}}}})
	n.Save(role.Resetter, &pb.Snapshot{Epoch: "later", Body: &pb.Snapshot_Resetter{Resetter: &pb.ResetterState{}}})
	n.must(n.sim.Split(1, 0))
	n.start()
	if gone := n.AwaitFacts("fault.vnpus_gone", 1)[0].GetVnpusGone(); gone.GetChipName() != "Ascend310P-1" || len(gone.GetVnpus()) != 2 {
		t.Errorf("the fact is %v", gone)
	}
	for _, f := range n.Facts("input.inventory") {
		for _, c := range f.GetInventory().GetChips() {
			if c.GetId() == 1 && c.GetVnpus() == 0 && !c.GetVnpusUnknown() && c.GetVnpusGone() == nil {
				t.Error("the chip passed for whole")
			}
		}
	}
}
