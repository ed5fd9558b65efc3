package npu

import (
	"slices"

	"github.com/npuguard/npuguard/internal/model/pick"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// FindChip returns the verdict on the chip with that physical id, or nil.
func FindChip(health *pb.Health, id uint32) *pb.ChipHealth {
	return pick.First(health.GetChips(), func(c *pb.ChipHealth) bool { return c.GetChip().GetId() == id })
}

// OutWithCard reports whether a chip is out only because the other chip of its card is.
func OutWithCard(chip *pb.ChipHealth) bool {
	if chip.GetLife() == nil { // an upgrader from before life cycles
		return chip.GetUnhealthy() && chip.GetLevel() == pb.Level_LEVEL_UNSPECIFIED
	}
	return chip.GetLife().GetStage() == pb.Stage_STAGE_OUT_WITH_CARD
}

// AddFault makes a fault that has been judged count in a chip's verdict.
func AddFault(chip *pb.ChipHealth, f *pb.Fault) {
	chip.Faults = append(chip.Faults, f)
	Weigh(chip, Code(f.GetCode()), f.GetLevel(), f.GetUnhealthy())
}

// Weigh adds a fault or a reason to its side of a chip's verdict.
func Weigh(chip *pb.ChipHealth, code Code, level pb.Level, harms bool) {
	if code.Network() {
		chip.NetworkLevel, chip.NetworkUnhealthy = pb.Worse(chip.NetworkLevel, level), chip.NetworkUnhealthy || harms
	} else {
		chip.Level, chip.Unhealthy = pb.Worse(chip.Level, level), chip.Unhealthy || harms
	}
}

// KeepsOut reports whether no new pod gets a chip on which the code stands at that level.
func (c Code) KeepsOut(level pb.Level) bool {
	return level == pb.Level_LEVEL_MANUALLY_SEPARATE_NPU || !c.Network() && c.Harms(level, false)
}

// Drop returns the fault of a chip that is off the bus, or nil if it is on it.
func Drop(chip *pb.ChipHealth) *pb.Fault {
	return pick.First(chip.GetFaults(), func(f *pb.Fault) bool { return Code(f.GetCode()) == CodeDropped })
}

// Dropped reports whether the chip is off the bus.
func Dropped(chip *pb.ChipHealth) bool { return Drop(chip) != nil }

// IsolatedByPerson reports whether one of the chip's reasons is a person's order.
func IsolatedByPerson(chip *pb.ChipHealth) bool {
	return slices.ContainsFunc(chip.GetReasons(), func(r *pb.Reason) bool { return ByPerson(r.GetWho()) })
}
