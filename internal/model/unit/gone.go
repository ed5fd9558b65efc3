package unit

import (
	"slices"

	"github.com/npuguard/npuguard/internal/model/pick"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// Compare gives the operator's vNPUs that a chip has lost between two readings, and those that it has gained.
// One that has come back under another id is neither. Where the allocator makes the vNPUs, none is missed.
func Compare(offering *pb.Offering, before, after []*pb.Vnpu) (lost, gained []*pb.Vnpu) {
	if offering.GetDivision() == pb.Division_DIVISION_DYNAMIC_VNPU {
		return nil, nil
	}
	only := func(in, notIn []*pb.Vnpu) []*pb.Vnpu {
		return pick.All(in, func(v *pb.Vnpu) bool {
			return !slices.ContainsFunc(notIn, func(o *pb.Vnpu) bool { return o.GetId() == v.GetId() && o.GetTemplate() == v.GetTemplate() })
		})
	}
	lost, gained = only(before, after), only(after, before)
	return Unreplaced(lost, gained), Unreplaced(gained, lost)
}

// Unreplaced gives the vNPUs that are left once each of the others has stood in for one of its template.
func Unreplaced(vnpus, others []*pb.Vnpu) []*pb.Vnpu {
	left := slices.Clone(vnpus)
	for _, other := range others {
		if i := slices.IndexFunc(left, func(v *pb.Vnpu) bool { return v.GetTemplate() == other.GetTemplate() }); i >= 0 {
			left = slices.Delete(left, i, i+1)
		}
	}
	return left
}
