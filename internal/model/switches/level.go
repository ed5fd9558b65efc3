package switches

import (
	"slices"

	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// The incumbent's words for a node's switches, as in `NodeStatus`.
const (
	Healthy     = "Healthy"
	SubHealthy  = "SubHealthy"
	PreSeparate = "PreSeparate"
	UnHealthy   = "UnHealthy"
)

// Levels lists the levels of a fault, the mildest first.
func Levels() []pb.SwitchLevel {
	return []pb.SwitchLevel{
		pb.SwitchLevel_SWITCH_LEVEL_NOT_HANDLE, pb.SwitchLevel_SWITCH_LEVEL_SUB_HEALTH, pb.SwitchLevel_SWITCH_LEVEL_RESTART_REQUEST,
		pb.SwitchLevel_SWITCH_LEVEL_PRE_SEPARATE, pb.SwitchLevel_SWITCH_LEVEL_SEPARATE,
	}
}

// Rank orders levels, from 0 for no fault to 5 for Separate. A level of a later version counts as Separate.
func Rank(l pb.SwitchLevel) int {
	if i := slices.Index(Levels(), l); i >= 0 || l == pb.SwitchLevel_SWITCH_LEVEL_UNSPECIFIED {
		return i + 1
	}
	return len(Levels())
}

// Worse gives the worse of two levels.
func Worse(a, b pb.SwitchLevel) pb.SwitchLevel {
	if Rank(b) > Rank(a) {
		return b
	}
	return a
}

// FaultLevel is the incumbent's word for a level. It is empty for no fault.
func FaultLevel(l pb.SwitchLevel) string {
	return [...]string{"", "NotHandle", "SubHealthFault", "RestartRequest", "PreSeparate", "Separate"}[Rank(l)]
}

// NodeStatus is the incumbent's word for a node whose switches are at that level.
func NodeStatus(l pb.SwitchLevel) string {
	return [...]string{Healthy, Healthy, SubHealthy, UnHealthy, PreSeparate, UnHealthy}[Rank(l)]
}
