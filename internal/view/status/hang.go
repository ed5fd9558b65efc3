package status

import (
	"fmt"
	"strings"
	"time"

	"github.com/npuguard/npuguard/internal/model/stamp"
	"github.com/npuguard/npuguard/internal/model/words"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// namedProcesses bounds the ids in a hang's text. A chip may have 64.
const namedProcesses = 8

// Hang says that a chip's processes have stopped working.
type Hang struct {
	Pods  []string  `json:"pods"` // those that the processes belong to
	PIDs  []int32   `json:"pids"`
	Since time.Time `json:"since"`
	// Text names who hangs, such as "pod train/job-0 hangs (process 4242)".
	Text string `json:"text"`
	// Measured gives the readings that raised the code, in words.
	Measured string `json:"measured"`
}

// noteHangs gives each chip the detector's evidence.
func (n *Node) noteHangs(detector *pb.DetectorState) {
	for _, h := range detector.GetHangs() {
		if c := n.Chip(chipID(h.GetChip())); c != nil {
			c.Hang = hangFrom(n.Lang, h)
		}
	}
	for _, u := range detector.GetUnsampled() {
		if c := n.Chip(chipID(u.GetChip())); c != nil {
			c.Unsampled = n.Lang.Saved(strings.TrimPrefix(u.GetCause(), fmt.Sprintf("chip %d: ", c.ID)))
		}
	}
}

func hangFrom(l words.Lang, h *pb.Hang) *Hang {
	pods := h.GetPods()
	pids := List(h.GetPids()[:min(len(h.GetPids()), namedProcesses)], func(pid int32) string { return fmt.Sprint(pid) })
	if more := len(h.GetPids()) - len(pids); more > 0 {
		pids = append(pids, l.F("and %d more", more))
	}
	text := l.N(len(pids), "process %s hangs", "processes %s hang", l.List(pids))
	if len(pods) > 0 {
		processes := l.N(len(pids), "process %s", "processes %s", l.List(pids))
		text = l.N(len(pods), "pod %s hangs (%s)", "pods %s hang (%s)", l.List(pods), processes)
	}
	measured := []string{l.F("AI cores at %d%%", h.GetCorePercent())}
	if h.MemoryChange != nil {
		measured = append(measured, l.F("HBM use %+d%%", h.GetMemoryChange()))
	}
	if h.Traffic != nil {
		measured = append(measured, l.N(int(h.GetTraffic()), "%d packet", "%d packets", h.GetTraffic()))
	}
	measured = append(measured, l.F("%d s of CPU time", h.GetCpuSeconds()))
	return &Hang{
		Pods: append([]string{}, pods...), PIDs: append([]int32{}, h.GetPids()...), Since: stamp.Millis(h.GetSince().GetWallNanos() / int64(time.Millisecond)),
		Text: text, Measured: l.F("in the minute that raised the code: %s", l.List(measured)),
	}
}

func (n *Node) hangAdvice(c *Chip) (list []Advice) {
	if c.Hang != nil {
		list = append(list, Advice{Text: n.Lang.F("See why %s, and restart the job if it is stuck. A server that only waits for requests needs nothing.", c.Hang.Text)})
	}
	if c.Unsampled != "" {
		list = append(list, n.doctor("To see why a hang would go unseen"))
	}
	return list
}
