package product

import (
	"cmp"
	"maps"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/npuguard/npuguard/internal/model/npu"
	"github.com/npuguard/npuguard/internal/model/pick"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

const resourceDomain = "huawei.com/"

// Custom is an operator's names for the chips of the products that share a [Spec.Prefix].
type Custom struct {
	Replaces string // that prefix
	Resource string
	// Prefix is all that comes before a chip's number.
	Prefix string
	// RankAnnotation is empty for the product's own.
	RankAnnotation string
}

// Naming is how chips are named and offered. The zero value gives each product's own names.
type Naming struct {
	Custom []Custom
	// MixedInsert gives each kind of 310P card a resource of its own. Such cards take no custom name.
	MixedInsert bool
}

// cardPrefixes maps the product types that mixed insert tells apart to what stands for [Spec.Prefix] on such a card.
func cardPrefixes() map[string]string {
	return map[string]string{"Atlas 300I Pro": "Ascend310P-IPro", "Atlas 300V": "Ascend310P-V", "Atlas 300V Pro": "Ascend310P-VPro"}
}

// CardPrefixes lists what the names of chips begin with under mixed insert.
func CardPrefixes() []string { return slices.Sorted(maps.Values(cardPrefixes())) }

// Resources lists every resource under which chips are offered without custom names.
func Resources() []string {
	specs := append(All(), Of(pb.Product_PRODUCT_UNSPECIFIED))
	ofCards := pick.Each(CardPrefixes(), func(prefix string) string { return resourceDomain + prefix })
	return append(pick.Distinct(pick.Each(specs, Spec.Resource)), ofCards...)
}

// Apply returns the inventory under this naming, whichever it had before. It does not change the one that it is given.
func (n Naming) Apply(inventory *pb.Inventory) *pb.Inventory {
	own := inventory.GetNamePrefix()
	custom := pick.First(n.Custom, func(c Custom) bool { return c.Replaces == own })
	mixed := n.MixedInsert && own == Of(pb.Product_PRODUCT_310P).Prefix
	if custom == (Custom{}) && !mixed && !Renamed(inventory) {
		return inventory
	}
	named := proto.CloneOf(inventory)
	named.Resource, named.CustomPrefix = cmp.Or(custom.Resource, resourceDomain+own), custom.Prefix
	named.RankAnnotation, named.MixedInsert = custom.RankAnnotation, mixed
	for _, chip := range named.GetChips() {
		id := npu.ChipID(chip.GetId())
		chip.Name, chip.Resource = npu.SlotName(named, id), ""
		if prefix, known := cardPrefixes()[chip.GetProductType()]; known && mixed {
			chip.Name, chip.Resource = id.Name(prefix), resourceDomain+prefix
		}
	}
	return named
}

// Renamed reports whether the chips may have other names than their product's own.
func Renamed(inventory *pb.Inventory) bool {
	return inventory.GetCustomPrefix() != "" || inventory.GetMixedInsert()
}

// Offered lists the resources under which the chips are offered, sorted.
func Offered(inventory *pb.Inventory) []string {
	each := pick.Each(inventory.GetChips(), func(c *pb.Chip) string { return npu.Resource(inventory, c) })
	return pick.Ascending(each)
}
