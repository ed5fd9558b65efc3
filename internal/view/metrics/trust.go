package metrics

import (
	"strconv"

	"github.com/npuguard/npuguard/internal/view/status"
)

// chipProof writes how far a chip is trusted: the check that it owes, and its probation.
func chipProof(s samples, c status.Chip) {
	s.flag("chip_checking", c.State == status.Checking, "Whether the chip's state is `checking`: it returns once it has passed a check.")
	if c.Check != nil {
		s.put("chip_check_failures", float64(c.Check.Failures), "Tries of the check that the chip owes which did not pass. Absent if it owes none.")
	}
	if end := c.ProbationEnds(); !end.IsZero() {
		s.put("chip_probation_end_timestamp_seconds", seconds(end), "Until when one more fault escalates the chip again. Absent if it is not on probation.")
	}
	if left, limited := c.ReleasesLeft(); limited {
		s.put("chip_releases_left", float64(left), "The fewest automatic releases that a rule still allows the chip. Absent until a rule with a limit has escalated it.")
	}
}

// chipPart writes the hardware in a slot. The counts are gauges, as they fall when the part changes.
func chipPart(s samples, c status.Chip) {
	if p := c.Part; p != nil {
		s := s.with("id", strconv.Itoa(int(c.ID))).with("vdie_id", p.DieID).with("serial_number", p.Serial) // as npu-exporter names them
		s.put("chip_part_info", 1, "1, with the part that was last known in the slot as labels. Absent if none ever was.")
	}
	w := c.Wear
	if w == nil {
		return
	}
	s.put("chip_retired_pages", float64(w.RetiredPages), "Memory pages that the chip has retired for good. Absent if the driver has never told.")
	s.flag("chip_worn", w.Warning != "", "Whether it has retired 16 pages or more. Absent likewise.")
	for kind, count := range map[string][2]uint32{"single-bit": {w.SingleBit, w.TotalSingleBit}, "multi-bit": {w.MultiBit, w.TotalMultiBit}} {
		s.with("kind", kind).put("chip_ecc_errors", float64(count[0]), "Memory errors since the chip last started, as last read.")
		s.with("kind", kind).put("chip_ecc_lifetime_errors", float64(count[1]), "Memory errors over the part's life, as last read.")
	}
}
