package core

import (
	"slices"
	"time"

	"github.com/npuguard/npuguard/internal/model/npu"
	"github.com/npuguard/npuguard/internal/model/stamp"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// A multi-bit memory error makes the AI cores report errors of their own. A duration rule on
// the memory error gives it time to heal, which those echoes would defeat. So with such a rule,
// core errors wait echoSpan, and are dropped if a memory error lies that near to them.
const (
	memoryError    npu.Code = 0x80E01801
	cubeCoreEcho   npu.Code = 0x80C98009
	vectorCoreEcho npu.Code = 0x80CB8009

	echoSpan = 5 * time.Second
	maxHeld  = 2 * maxOccurrences
)

// holdBack reports whether it has taken the event, to be judged later or never.
func (u *Upgrader) holdBack(c *chip, e *pb.FaultEvent, at stamp.Moment) bool {
	code, recovery := npu.Code(e.GetCode()), e.GetAssertion() == pb.Assertion_ASSERTION_RECOVER
	ruled := u.rules.duration[memoryError] != nil
	if code == memoryError && !recovery {
		c.memoryError = &at
		u.letThrough(c, at)
		for _, held := range c.held {
			u.dropEcho(c, held)
		}
		c.held = nil
		return false
	}
	switch {
	case code != cubeCoreEcho && code != vectorCoreEcho:
		return false
	case ruled && !recovery && c.memoryError != nil && at.Sub(*c.memoryError) < echoSpan:
		u.dropEcho(c, e)
		return true
	case !c.holds(code) && (recovery || !ruled):
		return false
	}
	if c.held = append(c.held, e); len(c.held) > u.share(maxHeld) {
		u.passOldest(c)
	}
	return true
}

// dropEcho ignores an occurrence. A recovery still applies, as it may end an earlier episode.
func (u *Upgrader) dropEcho(c *chip, e *pb.FaultEvent) {
	switch e.GetAssertion() {
	case pb.Assertion_ASSERTION_RECOVER:
		u.event(c, e, u.heldAt(e))
	case pb.Assertion_ASSERTION_OCCUR:
		c.track(npu.Code(e.GetCode())).muted = true
	default:
	}
}

// letThrough judges the events that have waited long enough.
func (u *Upgrader) letThrough(c *chip, now stamp.Moment) {
	for len(c.held) > 0 && now.Sub(u.heldAt(c.held[0])) >= echoSpan {
		u.passOldest(c)
	}
}

func (u *Upgrader) passOldest(c *chip) {
	e := c.held[0]
	c.held = c.held[1:]
	u.event(c, e, u.heldAt(e))
}

// mutedUntil returns when a core error that is still active stops being an echo, once the memory error is over.
func (c *chip) mutedUntil() (until stamp.Moment, ending bool) {
	t := c.find(memoryError)
	if t == nil {
		return until, true
	}
	return t.seen.Add(echoSpan), !t.active
}

func (u *Upgrader) heldAt(e *pb.FaultEvent) stamp.Moment {
	return u.timeline.Peek(stamp.From(e.GetStamp()))
}

func (c *chip) holds(code npu.Code) bool {
	return slices.ContainsFunc(c.held, func(e *pb.FaultEvent) bool { return npu.Code(e.GetCode()) == code })
}
