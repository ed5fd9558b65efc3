package core_test

import (
	"testing"

	"github.com/npuguard/npuguard/internal/model/npu"
	"github.com/npuguard/npuguard/internal/model/product"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
	"github.com/npuguard/npuguard/services/upgrader/core"
)

// The custom names here are another product's own, and chip 9 is one that the driver never listed.
func TestIsolationsFollowAChangeOfNames(t *testing.T) {
	n := newNode(4)
	n.start()
	n.apply(&pb.Fact{Body: &pb.Fact_Adoption{Adoption: &pb.Adoption{Chips: []*pb.Adoption_Chip{
		{Chip: 1, Name: "Ascend910-1", Listed: true}, {Chip: 9, Name: "Ascend910-9", Listed: true}, {Chip: 2, Name: "npu-2", Listed: true},
	}}}})
	plain := n.core.Health().GetInventory()
	custom := product.Naming{Custom: []product.Custom{{Replaces: "Ascend910", Resource: "acme.com/npu", Prefix: "npu-"}}}.Apply(plain)
	for _, inventory := range []*pb.Inventory{custom, plain, custom} {
		n.apply(&pb.Fact{Body: &pb.Fact_Inventory{Inventory: inventory}})
		n.core = core.Restore(n.core.State())
		for _, id := range []npu.ChipID{1, 2, 9} {
			if c := npu.FindChip(n.core.Health(), uint32(id)); c.GetIsolationId() == "" || c.GetChip().GetName() != npu.SlotName(inventory, id) {
				t.Errorf("under %q, chip %d is %v", inventory.GetCustomPrefix(), id, c)
			}
		}
		if aside := n.core.State().GetSetAside(); len(aside) > 0 {
			t.Errorf("set aside: %v", aside)
		}
	}
}
