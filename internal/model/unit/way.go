package unit

import (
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
func WayOf(l words.Lang, inventory *pb.Inventory, dra bool) (_ Way, text string) {
	switch offering := inventory.GetOffering(); {
	case dra:
		return ByDRA, l.T("whole chips, by Dynamic Resource Allocation")
	case offering.GetDivision() == pb.Division_DIVISION_DYNAMIC_VNPU:
		return AsCores, l.F("%s of each chip, for vNPUs made on demand", Core.Count(l, int(inventory.GetAiCores())))
	case offering.GetDivision() == pb.Division_DIVISION_SOFT_SHARES:
		return AsSoftShares, l.T("soft shares, each one percent of a chip")
	case offering.GetShares() > 0:
		return AsShares, l.F("%d shares of each chip", offering.GetShares())
	case slices.ContainsFunc(inventory.GetChips(), func(c *pb.Chip) bool { return c.GetVnpus() > 0 }):
		return AsVNPUs, l.T("the vNPUs of each split chip, and any other chip whole")
	}
	return AsWhole, l.T("whole chips")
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

// Count writes a number of units of the kind, such as "3 shares".
func (k Kind) Count(l words.Lang, n int) string {
	forms := map[Kind][2]words.Msg{
		Whole: {"%d chip", "%d chips"}, VNPU: {"%d vNPU", "%d vNPUs"}, Share: {"%d share", "%d shares"},
		Percent: {"%d soft share", "%d soft shares"}, Core: {"%d AI core", "%d AI cores"},
	}[k]
	return l.N(n, forms[0], forms[1], n)
}

// Label is the kind's public spelling, in JSON and in metrics.
func (k Kind) Label() string {
	return map[Kind]string{Whole: "chip", VNPU: "vnpu", Share: "share", Percent: "soft-share", Core: "core"}[k]
}
