package unit

import (
	"slices"
	"strings"

	"github.com/npuguard/npuguard/internal/model/npu"
	"github.com/npuguard/npuguard/internal/model/pick"
	"github.com/npuguard/npuguard/internal/model/product"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// Owner returns the chip of this node to which the name of a vNPU or a share belongs, in any letter case.
// A vNPU need not exist any more. A share must, as on any other node "Ascend310P-0-3" is a range of chips.
func Owner(inventory *pb.Inventory, name string) (_ npu.ChipID, found bool) {
	spec, id, isVNPU := readVNPU(name)
	named := func(u Unit) bool { return strings.EqualFold(u.Name, name) }
	for _, chip := range inventory.GetChips() {
		if isVNPU && spec.Prefix == inventory.GetNamePrefix() && chip.GetId() == uint32(id) ||
			inventory.GetOffering().GetShares() > 0 && slices.ContainsFunc(Of(inventory, chip), named) {
			return npu.ChipID(chip.GetId()), true
		}
	}
	return 0, false
}

// OwnerName is [Owner] for when the node is not known yet. It returns the chip's name under its product's own prefix.
// readChip does that for a chip's name, which may be a custom one.
func OwnerName(name string, readChip func(name string) (own string)) (own string) {
	if spec, id, ok := readVNPU(name); ok {
		return id.Name(spec.Prefix)
	}
	chip, index, ok := npu.ParseChipName(name)
	own = readChip(chip)
	prefix, _, _ := npu.ParseChipName(own)
	if ok && index < MaxShares && slices.ContainsFunc(product.All(), func(s product.Spec) bool { return s.Prefix == prefix && sharable(s.Product) }) {
		return own
	}
	return ""
}

// readVNPU is [ParsePart] for a vNPU's name as a person may type it. The spec is any that has the name's prefix.
func readVNPU(name string) (_ product.Spec, _ npu.ChipID, ok bool) {
	prefix, rest, _ := strings.Cut(name, "-")
	spec := pick.First(product.All(), func(s product.Spec) bool { return strings.EqualFold(s.Prefix, prefix) })
	id, ok := ParsePart(spec.Prefix + "-" + strings.ToLower(rest))
	return spec, id.Chip(), ok && id.Kind() == VNPU
}
