package dra

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strconv"
	"strings"

	resourceapi "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/npuguard/npuguard/internal/model/pick"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
	"github.com/npuguard/npuguard/services/allocator/claims"
	"github.com/npuguard/npuguard/services/allocator/core"
)

// This file says what the slices hold.

const (
	// taintKey has the cause as its value.
	taintKey = "npuguard.io/out"
	// perSlice is the most devices that a slice with taints may have.
	perSlice = resourceapi.ResourceSliceMaxDevicesWithAdvancedFeatures
)

func sliceName(node string, index int) string {
	end := "-" + claims.Driver + "-" + strconv.Itoa(index)
	return shorten(node, validation.DNS1123SubdomainMaxLength-len(end)) + end
}

// shorten keeps long texts apart by a digest in place of their end.
func shorten(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	sum := sha256.Sum256([]byte(text))
	digest := fmt.Sprintf("%x", sum[:12])
	return strings.ToValidUTF8(text[:limit-len(digest)], "") + digest
}

// sliceSpecs leaves the generation at 0. A chip that is out gets its taint, or is left out if it has none.
// Each chip stays in its slice whichever others are left out, so a change of one chip is one write.
func sliceSpecs(node string, o claims.Offer, taints map[uint32]resourceapi.DeviceTaint) []resourceapi.ResourceSliceSpec {
	parts := slices.Collect(slices.Chunk(o.Chips, perSlice))
	return pick.Each(parts, func(chips []core.Standing) resourceapi.ResourceSliceSpec {
		spec := resourceapi.ResourceSliceSpec{
			Driver: claims.Driver, NodeName: &node, Pool: resourceapi.ResourcePool{Name: node, ResourceSliceCount: int64(len(parts))},
		}
		for _, s := range chips {
			chip := pick.First(o.Inventory.GetChips(), func(c *pb.Chip) bool { return c.GetId() == s.Chip })
			device := resourceapi.Device{Name: claims.DeviceName(o.Inventory, s.Chip), Attributes: attributes(node, o.Inventory, chip)}
			taint, tainted := taints[s.Chip]
			if tainted {
				device.Taints = []resourceapi.DeviceTaint{taint}
			}
			if chip != nil && (s.Out == "" || tainted) {
				spec.Devices = append(spec.Devices, device)
			}
		}
		return spec
	})
}

// attributes leaves out what is not known. `matchAttribute` passes over a device that lacks the attribute.
func attributes(node string, inventory *pb.Inventory, chip *pb.Chip) map[resourceapi.QualifiedName]resourceapi.DeviceAttribute {
	all := map[resourceapi.QualifiedName]resourceapi.DeviceAttribute{}
	number := func(name resourceapi.QualifiedName, n int64) { all[name] = resourceapi.DeviceAttribute{IntValue: &n} }
	text := func(name resourceapi.QualifiedName, s string) {
		if s != "" {
			all[name] = resourceapi.DeviceAttribute{StringValue: new(shorten(s, resourceapi.DeviceAttributeMaxValueLength))}
		}
	}
	text("deviceType", inventory.GetDriverType())
	number("physicId", int64(chip.GetId()))
	text("model", inventory.GetChipModel())
	number("cardId", int64(chip.GetCardId()))
	if mib := inventory.GetMemoryMib(); mib > 0 {
		number("memoryMiB", int64(mib))
	}
	if chip != nil && chip.NumaNode != nil {
		number("numaNode", int64(chip.GetNumaNode()))
	}
	if group := chip.GetResetGroup(); len(group) > 0 {
		text("resetGroup", node+"/"+strings.Join(pick.Each(group, func(id uint32) string { return strconv.Itoa(int(id)) }), ","))
	}
	return all
}
