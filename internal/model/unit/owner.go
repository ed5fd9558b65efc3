package unit

import (
	"slices"
	"strconv"
	"strings"

	"github.com/npuguard/npuguard/internal/model/npu"
	"github.com/npuguard/npuguard/internal/model/product"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// Owner returns the chip of this node to which the name of a vNPU or a share belongs, in any letter case.
// A vNPU need not exist any more. A share must, as on any other node "Ascend310P-0-3" is a range of chips.
func Owner(inventory *pb.Inventory, name string) (_ npu.ChipID, found bool) {
	spec, id, isVNPU := readVNPU(name)
	for _, chip := range inventory.GetChips() {
		if isVNPU && spec.Prefix == inventory.GetNamePrefix() && chip.GetId() == uint32(id) ||
			slices.ContainsFunc(Of(inventory, chip), func(u Unit) bool { return u.ID.Kind() == Share && strings.EqualFold(u.Name, name) }) {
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

// readVNPU also reads the form in a pod's annotation, which ends with "_" and the group. The spec is any with the name's prefix.
func readVNPU(name string) (_ product.Spec, _ npu.ChipID, ok bool) {
	name, _, _ = strings.Cut(name, "_")
	parts := strings.Split(name, "-")
	if len(parts) != 4 {
		return product.Spec{}, 0, false
	}
	_, badID := strconv.ParseUint(parts[2], 10, 16)
	chip, ok := npu.ParseChipNumber(parts[3])
	for _, spec := range product.All() {
		if ok && badID == nil && strings.EqualFold(spec.Prefix, parts[0]) &&
			slices.ContainsFunc(Templates(spec.Product), func(t Template) bool { return strings.EqualFold(t.Suffix, parts[1]) }) {
			return spec, chip, true
		}
	}
	return product.Spec{}, 0, false
}
