package switches

import (
	"cmp"
	"maps"
	"slices"

	"github.com/npuguard/npuguard/internal/model/pick"
	"github.com/npuguard/npuguard/internal/model/words"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// MaxActive is how many active faults are kept. Every port of a node is 336.
const MaxActive = 512

// CutOffPorts is how many faulty ports towards the second level cut a switch chip off.
const CutOffPorts = 16

const (
	notHandle = pb.SwitchLevel_SWITCH_LEVEL_NOT_HANDLE
	separate  = pb.SwitchLevel_SWITCH_LEVEL_SEPARATE
)

// Level gives the code's level, and whether the table lists it.
func (c Code) Level(table *pb.SwitchTable) (level pb.SwitchLevel, listed bool) {
	level, listed = table.GetLevels()[c.String()]
	return cmp.Or(level, notHandle), listed
}

// CutsOff reports whether a fault of the code counts towards [CutOffPorts]. A port that has lost lanes still carries traffic.
func (c Code) CutsOff() bool {
	return c.Peer == PeerL2 && c.SubType != SubHalfLanes && c.SubType != SubQuarterLanes
}

// assess judges a reading. It leaves out since when that holds, and the table's problems.
func assess(reading *pb.SwitchReading, table *pb.SwitchTable, resets masks) *pb.SwitchHealth {
	h := &pb.SwitchHealth{Unknown: reading.GetUnread()}
	uplinks, counted := map[uint32][]uint32{}, 0
	for _, f := range reading.GetActive() {
		code, judged := CodeOf(f), &pb.JudgedSwitchFault{Fault: f, MaskedBy: resets.hiding(f).GetResetId()}
		if judged.Level, judged.Listed = code.Level(table); judged.MaskedBy != "" {
			judged.Level = notHandle
		} else {
			counted++
		}
		if ports := uplinks[f.GetSwitchChip()]; code.CutsOff() && !slices.Contains(ports, f.GetPort()) {
			uplinks[f.GetSwitchChip()] = append(ports, f.GetPort())
		}
		h.Faults, h.Level = append(h.Faults, judged), Worse(h.Level, judged.Level)
	}
	slices.SortFunc(h.Faults, func(a, b *pb.JudgedSwitchFault) int {
		return cmp.Or(cmp.Compare(Rank(b.GetLevel()), Rank(a.GetLevel())), Compare(a.GetFault(), b.GetFault()))
	})
	for _, chip := range slices.Sorted(maps.Keys(uplinks)) {
		if len(uplinks[chip]) >= CutOffPorts {
			h.CutOff, h.Level = append(h.CutOff, chip), separate
		}
	}
	if table == nil && counted > 0 && h.Level != separate {
		h.Unknown = cmp.Or(h.Unknown, words.Lang{}.N(counted,
			"there is no usable SwitchFaultCode.json by which to judge %d active fault",
			"there is no usable SwitchFaultCode.json by which to judge %d active faults", counted))
	}
	return h
}

// union gives the faults of both lists, up to [MaxActive]. Those of the first go before the others.
func union(first, second []*pb.SwitchFault) []*pb.SwitchFault {
	seen := map[Key]bool{}
	return pick.All(slices.Concat(first, second), func(f *pb.SwitchFault) bool {
		if seen[KeyOf(f)] || len(seen) == MaxActive {
			return false
		}
		seen[KeyOf(f)] = true
		return true
	})
}

func has(faults []*pb.SwitchFault, f *pb.SwitchFault) bool {
	return slices.ContainsFunc(faults, func(other *pb.SwitchFault) bool { return KeyOf(other) == KeyOf(f) })
}
