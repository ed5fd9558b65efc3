package metrics

import "github.com/npuguard/npuguard/internal/view/status"

// switches has no series on a node without them. Like a chip's, their good news is told only if it is known.
func switches(s samples, v *status.Switches) {
	if v == nil {
		return
	}
	s.with("state", string(v.State)).put("switches_state", 1, "1 for the state of the node's switches. Absent, like the other series of switches, on a node that has none.")
	s.flag("switches_known", v.Unknown == "", "Whether the switches can be read and judged now.")
	s.flag("switches_polling_only", v.PollingOnly != "", "Whether the switches send no events, so that short faults may be missed.")
	if v.State != status.Unknown {
		s.put("switches_level", float64(v.Rank), "The switches' level, from 0 (no fault) to 5 (Separate). Absent while their state is unknown.")
		s.put("switches_active_faults", float64(len(v.Faults)), "Faults that are active on the switches. Absent while their state is unknown.")
	}
}
