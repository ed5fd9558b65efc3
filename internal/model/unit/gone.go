package unit

import (
	"slices"

	"github.com/npuguard/npuguard/internal/model/pick"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// MadeForPods reports whether the allocator makes and destroys vNPUs on the node.
func MadeForPods(inventory *pb.Inventory) bool {
	return inventory.GetOffering().GetDivision() == pb.Division_DIVISION_DYNAMIC_VNPU
}

// ByHand gives the chip's vNPUs that the allocator has neither made nor asked for. Without its books none is known to be such.
func ByHand(books *pb.AllocatorState, chip *pb.Chip) []*pb.Vnpu {
	return pick.All(chip.GetVnpuList(), func(v *pb.Vnpu) bool {
		return books != nil && !slices.ContainsFunc(books.GetMemory().GetSplits(), func(s *pb.AllocatorMemory_Split) bool {
			if s.GetChip() != chip.GetId() || s.GetTemplate() != v.GetTemplate() {
				return false
			}
			return s.GetVnpu().GetId() == v.GetId() || s.GetVnpu() == nil && !slices.Contains(s.GetBefore(), v.GetId())
		})
	})
}

// Among reports whether the list has a vNPU of that id and template.
func Among(list []*pb.Vnpu, v *pb.Vnpu) bool {
	return slices.ContainsFunc(list, func(o *pb.Vnpu) bool { return o.GetId() == v.GetId() && o.GetTemplate() == v.GetTemplate() })
}

// Compare gives the vNPUs that a chip has lost between two readings, and those that it has gained.
// One that has come back under another id is neither.
func Compare(before, after []*pb.Vnpu) (lost, gained []*pb.Vnpu) {
	only := func(in, notIn []*pb.Vnpu) []*pb.Vnpu {
		return pick.All(in, func(v *pb.Vnpu) bool { return !Among(notIn, v) })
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
