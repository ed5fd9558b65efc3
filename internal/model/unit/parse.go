package unit

import (
	"slices"
	"strconv"
	"strings"

	"github.com/npuguard/npuguard/internal/model/npu"
	"github.com/npuguard/npuguard/internal/model/product"
)

// This file reads names with no inventory, since a pod keeps its unit when the node is divided in another way.

// IsVNPUResource reports whether a resource counts the vNPUs of some size, known or not.
func IsVNPUResource(resource string) bool {
	size, ours := strings.CutPrefix(resource, domain)
	return ours && isSize(size)
}

// isSize reports whether the name is a product's prefix and a template's suffix, as in Ascend310P-2c.1cpu.
func isSize(name string) bool {
	prefix, suffix, _ := strings.Cut(name, "-")
	cores, _, _ := strings.Cut(suffix, ".")
	cores, counted := strings.CutSuffix(cores, "c")
	_, err := strconv.ParseUint(cores, 10, 8)
	return counted && err == nil && !strings.Contains(suffix, "-") && isPrefix(prefix)
}

func isPrefix(prefix string) bool {
	return slices.ContainsFunc(product.All(), func(s product.Spec) bool { return s.Prefix == prefix })
}

// cutNumber splits a name at its last dash, if a number follows that.
func cutNumber(name string) (stem string, number uint16, ok bool) {
	dash := strings.LastIndexByte(name, '-')
	n, err := strconv.ParseUint(name[dash+1:], 10, 16)
	return name[:max(dash, 0)], uint16(n), dash > 0 && err == nil
}

// ParsePart reads the name of a vNPU, with or without its `_<group>`, or of a share. A chip's own name is neither.
// A share of a chip with a custom name is known only by one of the prefixes.
func ParsePart(name string, customPrefixes ...string) (_ ID, ok bool) {
	if stem, index, ok := cutNumber(name); ok {
		for _, prefix := range customPrefixes {
			if chip, ok := npu.ParseCustomName(prefix, stem); ok {
				return NewID(Share, chip, index), true
			}
		}
		if prefix, chip, ok := npu.ParseChipName(stem); ok && isPrefix(prefix) {
			return NewID(Share, chip, index), true
		}
	}
	name, _, _ = strings.Cut(name, "_")
	stem, chip, _ := npu.ParseChipName(name)
	if size, id, ok := cutNumber(stem); ok && isSize(size) {
		return NewID(VNPU, chip, id), true
	}
	return 0, false
}

// ParseCore reads the name of a core, on a node whose chips have so many each. With none, all cores count as chip 0's.
func ParseCore(name string, each uint16) (_ ID, ok bool) {
	stem, n, ok := cutNumber(name)
	switch {
	case !ok || stem != coreName:
		return 0, false
	case each == 0 || npu.ChipID(n/each) > npu.MaxChipID:
		return NewID(Core, 0, n), true
	}
	return NewID(Core, npu.ChipID(n/each), n%each), true
}
