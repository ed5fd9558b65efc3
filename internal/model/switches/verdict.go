package switches

import (
	"fmt"

	"github.com/npuguard/npuguard/internal/model/words"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// Bad reports whether the level makes the node anything but Healthy.
func Bad(l pb.SwitchLevel) bool { return NodeStatus(l) != Healthy }

// cause says what gives a verdict its level: a switch chip that is cut off, or else the worst fault. It is empty if there is neither.
func cause(l words.Lang, h *pb.SwitchHealth) string {
	switch {
	case len(h.GetCutOff()) > 0:
		return l.F("switch chip %d has 16 or more faulty ports towards the second level", h.GetCutOff()[0])
	case len(h.GetFaults()) > 0:
		worst := h.GetFaults()[0].GetFault()
		return fmt.Sprint(Words(l, worst), " ", CodeOf(worst))
	}
	return ""
}

// Effect says what a level does to the node's jobs. It is empty if it does nothing.
func Effect(l words.Lang, level pb.SwitchLevel) string {
	return l.T(map[string]words.Msg{
		UnHealthy:   "Volcano places no job on this node, and may move those that run",
		PreSeparate: "its jobs may finish, and ClusterD then takes the node out",
		SubHealthy:  "each job on this node follows its strategy for sub-health",
	}[NodeStatus(level)])
}

// Verdict is a whole verdict in words, after "the switches".
func Verdict(l words.Lang, h *pb.SwitchHealth) string {
	text, unknown := l.T("are healthy"), l.Saved(h.GetUnknown())
	if Bad(h.GetLevel()) {
		text = l.F("are at %s: %s", FaultLevel(h.GetLevel()), cause(l, h))
	}
	switch {
	case unknown == "":
		return text
	case Bad(h.GetLevel()):
		return l.F("%s; nothing newer is known: %s", text, unknown)
	}
	return l.F("are unknown: %s", unknown)
}
