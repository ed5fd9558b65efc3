package metrics

import "github.com/npuguard/npuguard/internal/view/status"

// chipUnits counts them, so that a hundred shares take no more series than two vNPUs.
func chipUnits(s samples, c status.Chip) {
	if u := c.Units; u != nil {
		s := s.with("kind", u.Kind)
		s.put("chip_units", float64(u.Total), "The vNPUs, shares or AI cores in which the chip is offered. Absent for a whole chip.")
		s.put("chip_units_in_use", float64(u.InUse), "Those of the chip's units that pods have.")
		s.put("chip_units_offered", float64(u.Offered), "Those of the chip's units that a new pod could get now.")
	}
	if g := c.VNPUsGone; g != nil {
		s.put("chip_vnpus_gone", float64(len(g.Templates)), "vNPUs that a reset took, and that nobody has made again or dismissed. Absent if there are none.")
	}
}

func offering(s samples, n *status.Node) {
	o := n.Offering
	if o == nil {
		return
	}
	s.with("way", string(o.Way)).put("offering", 1, "1 for the way in which the node offers its chips.")
	if o.SliceProblem != "" {
		s.put("resource_slice_stale", 1, "With DRA, 1 while something keeps the ResourceSlice from being written. Absent otherwise.")
	}
	if len(n.VNPUProblems) > 0 {
		s.put("vnpu_problems", float64(len(n.VNPUProblems)), "With dynamic vNPU, the vNPUs that stay although no pod has them, up to 10. Absent if there are none.")
	}
}
