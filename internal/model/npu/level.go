package npu

import pb "github.com/npuguard/npuguard/proto/npuguard/v1"

// Level returns the code's own level, given its entry in the code table or nil.
// An unlisted code is harmless only if the driver says so, or it tells of a job and not of the chip.
func (c Code) Level(entry *pb.CodeTable_Entry, severity pb.Severity) pb.Level {
	switch {
	case entry != nil:
		return entry.GetLevel()
	case c.Network():
		return pb.Level_LEVEL_PRE_SEPARATE_NPU
	case c == CodeHang, severity == pb.Severity_SEVERITY_HINT || severity == pb.Severity_SEVERITY_MINOR:
		return pb.Level_LEVEL_NOT_HANDLE_FAULT
	}
	return pb.Level_LEVEL_SEPARATE_NPU
}

// Harms reports whether the level makes the code's side of a chip unhealthy.
func (c Code) Harms(level pb.Level, inUse bool) bool {
	switch {
	case c.Network():
		return level.AtLeast(pb.Level_LEVEL_SUB_HEALTH_FAULT)
	case level == pb.Level_LEVEL_PRE_SEPARATE_NPU:
		return !inUse
	}
	return level.Compare(pb.Level_LEVEL_SUB_HEALTH_FAULT) > 0
}
