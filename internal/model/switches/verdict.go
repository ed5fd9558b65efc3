package switches

import (
	"fmt"

	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// Bad reports whether the level makes the node anything but Healthy.
func Bad(l pb.SwitchLevel) bool { return NodeStatus(l) != Healthy }

// Cause says what gives a verdict its level: a switch chip that is cut off, or else the worst fault. It is empty if there is neither.
func Cause(h *pb.SwitchHealth) string {
	switch {
	case len(h.GetCutOff()) > 0:
		return fmt.Sprintf("switch chip %d has 16 or more faulty ports towards the second level", h.GetCutOff()[0])
	case len(h.GetFaults()) > 0:
		worst := h.GetFaults()[0].GetFault()
		return fmt.Sprint(Words(worst), " ", CodeOf(worst))
	}
	return ""
}

// Effect says what a level does to the node's jobs. It is empty if it does nothing.
func Effect(l pb.SwitchLevel) string {
	return map[string]string{
		UnHealthy:   "Volcano places no job on this node, and may move those that run",
		PreSeparate: "its jobs may finish, and ClusterD then takes the node out",
		SubHealthy:  "each job on this node follows its strategy for sub-health",
	}[NodeStatus(l)]
}

// Verdict is a whole verdict in words, after "the switches".
func Verdict(h *pb.SwitchHealth) string {
	text := "are healthy"
	if Bad(h.GetLevel()) {
		text = "are at " + FaultLevel(h.GetLevel()) + ": " + Cause(h)
	}
	switch {
	case h.GetUnknown() == "":
		return text
	case Bad(h.GetLevel()):
		return text + "; nothing newer is known: " + h.GetUnknown()
	}
	return "are unknown: " + h.GetUnknown()
}
