package core

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/npuguard/npuguard/internal/model/orders"
	"github.com/npuguard/npuguard/internal/model/pick"
	"github.com/npuguard/npuguard/internal/model/stamp"
	"github.com/npuguard/npuguard/internal/model/words"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// keptCommands is how many commands are remembered, so that one which is sent again is applied once.
const keptCommands = 256

const orderOfLostState = string(words.Msg("the resetter's state has been lost since the command was given: give it again if it is still wanted"))

// command applies a command once. The node's own pause and the fleet's are kept apart,
// and a new one replaces the old one of its kind.
func (m *Machine) command(now stamp.Stamp, f *pb.Fact) {
	s, id, c := m.state, words.Clip(f.GetId(), maxText), f.GetCommand()
	fleet := c.GetFleetOrder() != 0
	if fleet && c.GetFleetOrder() <= s.FleetOrder || slices.ContainsFunc(s.Commands, func(c *pb.CommandResult) bool { return c.GetId() == id }) {
		return
	}
	result := &pb.CommandResult{Id: id}
	s.Commands = append(s.Commands[max(len(s.Commands)+1-keptCommands, 0):], result)

	pause, ends := m.pauseOf(now, f)
	switch mem := m.mem; {
	case c.GetAction() == nil:
		result.Refusal = "this version of the resetter does not know the command"
	case orders.Late(c, now, m.epoch):
		result.Refusal = orders.TooLate
	case c.GetResume() != nil && c.GetDeadline() != nil && c.GetDeadline().GetEpoch() != m.epoch:
		// Only the state that is lost knew whether it came in time. A pause that stays does the lesser harm.
		result.Refusal = orderOfLostState
	case c.GetReset_() != nil:
		result.Refusal = m.takeOrder(now, id, c)
	case fleet:
		s.FleetOrder, mem.FleetPause, mem.FleetPauseEndsNanos = c.GetFleetOrder(), pause, ends
	case pause != nil || mem.OwnPause != nil:
		mem.OwnPause, mem.PauseEndsNanos = pause, ends
	case mem.FleetPause != nil:
		// A node must be able to get out of the fleet's pause when the hub is gone.
		mem.FleetPause, mem.FleetPauseEndsNanos = nil, nil
	default:
		result.Refusal = "resets are not paused"
	}
}

// pauseOf returns nothing for a resume, and no end for a pause that has none.
func (m *Machine) pauseOf(now stamp.Stamp, f *pb.Fact) (pause *pb.ResetPause, ends *int64) {
	c := f.GetCommand()
	if c.GetPause() == nil {
		return nil, nil
	}
	// The pause runs from when it was ordered. That stamp may be another machine's, so it stays off the timeline.
	var age, vouched time.Duration
	if f.GetStamp() != nil {
		given := stamp.From(f.GetStamp())
		age = max(now.Sub(given), 0)
		// An order of an earlier boot is read before the first decision. Any later one from another boot is another machine's, and new.
		if given.Boot == now.Boot || m.restarted {
			vouched = min(age, now.Uptime)
		}
	}
	if seconds := c.GetPause().GetSeconds(); seconds > 0 {
		ends = new(int64(m.place(now).Elapsed - vouched + time.Duration(seconds)*time.Second))
	}
	return &pb.ResetPause{
		Who: words.Clip(c.GetWho(), maxText), Why: words.Clip(c.GetWhy(), maxText),
		SinceMs: now.Wall.Add(-age).UnixMilli(), Seconds: c.GetPause().GetSeconds(), Fleet: c.GetFleetOrder() != 0,
	}, ends
}

// settlePause drops the pauses that have run out, and shows the others. The one that ends last is the cause.
func (m *Machine) settlePause() {
	settle := func(pause *pb.ResetPause, ends *int64) (*pb.ResetPause, *int64) {
		if ends != nil && pause != nil && !m.reached(time.Duration(*ends)) {
			pause.UntilMs = m.millis(time.Duration(*ends))
		} else if ends != nil {
			return nil, nil
		}
		return pause, ends
	}
	mem := m.mem
	mem.OwnPause, mem.PauseEndsNanos = settle(mem.OwnPause, mem.PauseEndsNanos)
	mem.FleetPause, mem.FleetPauseEndsNanos = settle(mem.FleetPause, mem.FleetPauseEndsNanos)
	end := func(p *pb.ResetPause) int64 { return cmp.Or(p.GetUntilMs(), math.MaxInt64) }
	m.state.Pauses = pick.All([]*pb.ResetPause{mem.OwnPause, mem.FleetPause}, func(p *pb.ResetPause) bool { return p != nil })
	m.state.Pause = mem.OwnPause
	if mem.OwnPause == nil || mem.FleetPause != nil && end(mem.FleetPause) > end(mem.OwnPause) {
		m.state.Pause = mem.FleetPause
	}
}

// paused returns the pause as a cause, or nil.
func (m *Machine) paused() *pb.ResetBlocked {
	p := m.state.GetPause()
	if p == nil {
		return nil
	}
	b := block(pb.BlockCause_BLOCK_CAUSE_PAUSED, "resets are paused")
	if p.GetFleet() {
		b.Detail = words.Save("resets are paused across the fleet")
	}
	if p.GetWho() != "" {
		by := words.Msg("resets are paused by %s")
		if p.GetFleet() {
			by = "resets are paused across the fleet by %s"
		}
		b.Detail = words.Save(by, p.GetWho())
	}
	b.Detail, b.UntilMs = words.Because(b.Detail, p.GetWhy()), p.GetUntilMs()
	return b
}
