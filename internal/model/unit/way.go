package unit

import (
	"fmt"
	"slices"

	"github.com/npuguard/npuguard/internal/model/words"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// Way is how a node offers its chips. Its spellings are public.
type Way string

// The ways.
const (
	AsWhole      Way = "whole"
	AsVNPUs      Way = "vnpus" // those chips that the operator has split, and the others whole
	AsShares     Way = "shares"
	AsSoftShares Way = "soft-shares"
	AsCores      Way = "cores"
	ByDRA        Way = "dra"
)

// WayOf also puts the way into words. dra is the allocator's choice, of which the inventory knows nothing.
func WayOf(inventory *pb.Inventory, dra bool) (_ Way, text string) {
	switch offering := inventory.GetOffering(); {
	case dra:
		return ByDRA, "whole chips, by Dynamic Resource Allocation"
	case offering.GetDivision() == pb.Division_DIVISION_DYNAMIC_VNPU:
		return AsCores, words.Count(inventory.GetAiCores(), Core.Noun()) + " of each chip, for vNPUs made on demand"
	case offering.GetDivision() == pb.Division_DIVISION_SOFT_SHARES:
		return AsSoftShares, "soft shares, each one percent of a chip"
	case offering.GetShares() > 0:
		return AsShares, fmt.Sprintf("%d shares of each chip", offering.GetShares())
	case slices.ContainsFunc(inventory.GetChips(), func(c *pb.Chip) bool { return c.GetVnpus() > 0 }):
		return AsVNPUs, "the vNPUs of each split chip, and any other chip whole"
	}
	return AsWhole, "whole chips"
}

// Resources lists those under which the node has units, sorted.
func Resources(inventory *pb.Inventory) (resources []string) {
	for _, chip := range inventory.GetChips() {
		for _, u := range Of(inventory, chip) {
			if !slices.Contains(resources, u.Resource) {
				resources = append(resources, u.Resource)
			}
		}
	}
	slices.Sort(resources)
	return resources
}

// Noun is what people call one unit of the kind.
func (k Kind) Noun() string {
	return map[Kind]string{Whole: "chip", VNPU: "vNPU", Share: "share", Percent: "soft share", Core: "AI core"}[k]
}

// Label is the kind's public spelling, in JSON and in metrics.
func (k Kind) Label() string {
	return map[Kind]string{Whole: "chip", VNPU: "vnpu", Share: "share", Percent: "soft-share", Core: "core"}[k]
}
