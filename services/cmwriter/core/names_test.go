package core_test

import (
	"github.com/npuguard/npuguard/internal/model/product"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// listChips is the detector, which names the chips with the world's custom prefix if it has one.
func (w *world) listChips(inventory *pb.Inventory) {
	var naming product.Naming
	if w.prefix != "" {
		naming.Custom = []product.Custom{{Replaces: "Ascend910", Resource: "acme.com/npu", Prefix: w.prefix}}
	}
	w.inventory = naming.Apply(inventory)
	w.record(&pb.Fact{Body: &pb.Fact_Inventory{Inventory: w.inventory}})
}
