package product

import (
	"slices"

	"github.com/npuguard/npuguard/internal/model/npu"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// Identity returns what [Replaced] needs of the newer inventory, or of the older if the newer's product is not known.
func Identity(older, newer *pb.Inventory) *pb.Inventory {
	for _, inventory := range []*pb.Inventory{newer, older} {
		if inventory.GetProduct() != pb.Product_PRODUCT_UNSPECIFIED {
			return &pb.Inventory{Product: inventory.GetProduct(), ChipModel: inventory.GetChipModel()}
		}
	}
	return nil
}

// Replaced reports whether the chips are surely others than before. The same chips can pass for two
// products: a Duo's card may lose a chip, and an A3's board may not answer.
func Replaced(before, now *pb.Inventory) bool {
	family := func(inventory *pb.Inventory) pb.Product {
		if inventory.GetProduct() == pb.Product_PRODUCT_300I_DUO {
			return pb.Product_PRODUCT_310P
		}
		return inventory.GetProduct()
	}
	known := family(before) != pb.Product_PRODUCT_UNSPECIFIED && family(now) != pb.Product_PRODUCT_UNSPECIFIED
	sameModel := now.GetChipModel() != "" && now.GetChipModel() == before.GetChipModel()
	return known && family(before) != family(now) && !sameModel
}

// Foreign reports whether the name is that of another product's chip.
func Foreign(name string, node *pb.Inventory) bool {
	prefix, _, _ := npu.ParseChipName(name)
	_, custom := npu.ParseCustomName(node.GetCustomPrefix(), name)
	return node.GetProduct() != pb.Product_PRODUCT_UNSPECIFIED && !custom && prefix != node.GetNamePrefix() &&
		slices.ContainsFunc(All(), func(spec Spec) bool { return spec.Prefix == prefix })
}
