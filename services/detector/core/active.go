package core

import (
	"maps"
	"slices"

	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// ActiveNow lists the chips that have active faults, whether or not those have been reported.
func (t *Tracker) ActiveNow() (chips []*pb.ChipReading) {
	for _, c := range t.chips {
		active, reading := c.activeCodes(), &pb.ChipReading{Chip: uint32(c.id)}
		for _, code := range slices.Sorted(maps.Keys(active)) {
			reading.Active = append(reading.Active, &pb.ActiveCode{Code: uint64(code), Severity: active[code]})
		}
		if len(reading.Active) > 0 {
			chips = append(chips, reading)
		}
	}
	return chips
}
