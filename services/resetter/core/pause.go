package core

import (
	"slices"
	"strings"
	"time"

	"github.com/npuguard/npuguard/internal/stamp"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

const (
	keptCommands = 256
	// maxText bounds, in bytes, each text from outside that is kept in the state.
	maxText = 1024
)

// command applies a pause or a resume. A new pause replaces the old one.
func (m *Machine) command(now stamp.Stamp, f *pb.Fact) {
	s, id := m.state, clip(f.GetId())
	if slices.ContainsFunc(s.Commands, func(c *pb.CommandResult) bool { return c.GetId() == id }) {
		return
	}
	result := &pb.CommandResult{Id: id}
	s.Commands = append(s.Commands[max(len(s.Commands)+1-keptCommands, 0):], result)

	c := f.GetCommand()
	if c.GetPause() == nil && s.Pause == nil {
		result.Refusal = "resets are not paused"
	}
	s.Pause, m.mem.PauseEndsNanos = nil, nil
	if c.GetPause() == nil {
		return
	}
	// The pause runs from when it was ordered. That stamp may be another machine's, so it stays off the timeline.
	var age time.Duration
	if f.GetStamp() != nil {
		age = max(now.Sub(stamp.From(f.GetStamp())), 0)
	}
	since := m.timeline.Peek(now).Add(-age)
	s.Pause = &pb.ResetPause{Who: clip(c.GetWho()), Why: clip(c.GetWhy()), SinceMs: since.Wall.UnixMilli()}
	if seconds := c.GetPause().GetSeconds(); seconds > 0 {
		m.mem.PauseEndsNanos = new(int64(m.timeline.Place(now).Elapsed - age + time.Duration(seconds)*time.Second))
	}
}

func (m *Machine) expirePause() {
	if ends := m.mem.PauseEndsNanos; ends != nil && m.reached(time.Duration(*ends)) {
		m.state.Pause, m.mem.PauseEndsNanos = nil, nil
	}
}

// paused returns the pause as a cause, or nil.
func (m *Machine) paused() *pb.ResetBlocked {
	p := m.state.GetPause()
	if p == nil {
		return nil
	}
	b := block(pb.BlockCause_BLOCK_CAUSE_PAUSED, "resets are paused")
	if p.GetWho() != "" {
		b.Detail += " by " + p.GetWho()
	}
	if p.GetWhy() != "" {
		b.Detail += ": " + p.GetWhy()
	}
	if ends := m.mem.PauseEndsNanos; ends != nil {
		b.UntilMs = m.millis(time.Duration(*ends))
	}
	return b
}

// clip makes text from outside fit to be saved.
func clip(text string) string { return strings.ToValidUTF8(text[:min(len(text), maxText)], "?") }
