package npu

import (
	"slices"

	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// FindChip returns the verdict on the chip with that physical id, or nil.
func FindChip(health *pb.Health, id uint32) *pb.ChipHealth {
	if i := slices.IndexFunc(health.GetChips(), func(c *pb.ChipHealth) bool { return c.GetChip().GetId() == id }); i >= 0 {
		return health.GetChips()[i]
	}
	return nil
}

// AddFault makes a fault that has been judged count in a chip's verdict.
func AddFault(chip *pb.ChipHealth, f *pb.Fault) {
	chip.Faults = append(chip.Faults, f)
	if Code(f.GetCode()).Network() {
		chip.NetworkLevel, chip.NetworkUnhealthy = pb.Worse(chip.NetworkLevel, f.GetLevel()), chip.NetworkUnhealthy || f.GetUnhealthy()
	} else {
		chip.Level, chip.Unhealthy = pb.Worse(chip.Level, f.GetLevel()), chip.Unhealthy || f.GetUnhealthy()
	}
}
