package core_test

import (
	"testing"

	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

func TestAConfigMapReadBeforeTheInventoryIsolatesNoOtherProductsChip(t *testing.T) {
	n := newNode(0)
	n.loadPolicy()
	n.apply(&pb.Fact{Body: &pb.Fact_Adoption{Adoption: &pb.Adoption{Chips: []*pb.Adoption_Chip{
		{Chip: 0, Name: "Ascend910-0", Listed: true}, {Chip: 1, Name: "npu-1", Listed: true}, {Chip: 9, Name: "Ascend910-9", Listed: true},
	}}}})
	n.replace(pb.Product_PRODUCT_A5, "npu", 2)
	state := n.core.State()
	if chips := state.GetHealth().GetChips(); len(chips) != 2 || chips[0].GetUnhealthy() || !chips[1].GetUnhealthy() || len(state.GetSetAside()) != 2 {
		t.Errorf("got %v, with %v set aside", chips, state.GetSetAside())
	}
}

func TestTheSameChipsUnderAnotherProductStayIsolated(t *testing.T) {
	for name, products := range map[string][2]*pb.Inventory{
		"a Duo's card loses a chip":     {{Product: pb.Product_PRODUCT_300I_DUO}, {Product: pb.Product_PRODUCT_310P}},
		"an A3's board does not answer": {{Product: pb.Product_PRODUCT_A3, ChipModel: "910X"}, {Product: pb.Product_PRODUCT_910, ChipModel: "910X"}},
	} {
		n := newNode(1)
		n.inventory.Product, n.inventory.ChipModel = products[0].Product, products[0].ChipModel
		n.start()
		n.apply(&pb.Fact{Body: &pb.Fact_Command{Command: &pb.Command{Action: &pb.Command_Isolate_{Isolate: &pb.Command_Isolate{}}}}})
		n.inventory.Product = products[1].Product
		n.list()
		if n.core.Health().GetChips()[0].GetIsolationId() == "" {
			t.Errorf("%s: the isolation is lost", name)
		}
	}
}
