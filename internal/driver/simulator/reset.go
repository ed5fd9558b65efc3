package simulator

import (
	"slices"
	"time"

	"github.com/npuguard/npuguard/internal/driver/call"
	"github.com/npuguard/npuguard/internal/model/npu"
)

// Outcome is how resets turn out.
type Outcome string

// The outcomes.
const (
	Cures         Outcome = "cures"            // the chips boot, free of faults
	CallFails     Outcome = "call-fails"       // the call gives -8015 and nothing happens
	NoEffect      Outcome = "no-effect"        // the call succeeds and nothing happens
	BootSticks    Outcome = "boot-sticks"      // the boot status stays at 3
	NeverReturns  Outcome = "never-returns"    // the chips stay off the bus
	FaultSurvives Outcome = "fault-survives"   // the chips boot, and announce their faults again
	OnlyOutOfBand Outcome = "only-out-of-band" // in-band is CallFails, out-of-band Cures
)

// SetResetOutcome decides how resets turn out from now on.
func (s *Simulator) SetResetOutcome(outcome Outcome) error {
	err := oneOf(outcome, Cures, CallFails, NoEffect, BootSticks, NeverReturns, FaultSurvives, OnlyOutOfBand)
	if err == nil {
		s.change(func() { s.outcome = outcome })
	}
	return err
}

// Point is a place at which resets can be held.
type Point string

// The points.
const (
	InCall  Point = "call" // the chips are [OffBus], and the call has not returned
	Booting Point = "boot" // the call has returned, and the chips are [Starting]
)

// Hold stops resets at a point until [Simulator.Release]. A reset goes on from there even if its caller has died.
func (s *Simulator) Hold(at Point) { s.change(func() { s.held[at] = true }) }

// Release undoes [Simulator.Hold].
func (s *Simulator) Release(at Point) { s.change(func() { delete(s.held, at) }) }

func (s *Simulator) pass(at Point) bool {
	return s.await(s.ctx, func() bool { return !s.held[at] }) == nil
}

func busy(c *chip) bool {
	return len(c.pids)+len(c.openers) > 0 || slices.ContainsFunc(c.vnpus, VNPU.used)
}

func resetting(c *chip) bool { return c.resetting }

// reset logs a reset call, and begins it unless it is refused. The call blocks until returned is closed.
func (s *Simulator) reset(p *session, c *chip, inBand bool, admitted call.Status) (_ call.Status, returned <-chan struct{}) {
	scope, outcome := s.scope(c), s.outcome
	now := s.config.Clock.Now()
	entry := Reset{At: now.Wall, Uptime: now.Uptime, Target: c.id, OutOfBand: !inBand, Busy: slices.ContainsFunc(scope, busy)}
	switch {
	case admitted != call.OK:
		entry.Status = admitted
	case s.config.Hardware == Duo && c.device != 0:
		entry.Status = call.Unsupported
	case slices.ContainsFunc(scope, resetting):
		entry.Status, entry.Overlapped = call.Timeout, true
	case entry.Busy:
		entry.Status = call.Timeout
	case inBand && c.phase == Detached:
		entry.Status = call.NoSuchDevice
	case !inBand && (p.detached == nil || p.detached.card != c.card || s.driver.BMCDown),
		outcome == CallFails, outcome == OnlyOutOfBand && inBand:
		entry.Status = call.ResetFailed
	case outcome != NoEffect:
		for _, member := range scope {
			entry.Down = append(entry.Down, member.id)
		}
		returned = s.takeDown(scope, outcome, inBand)
	}
	s.resets = appendBounded(s.resets, entry)
	return entry.Status, returned
}

func (s *Simulator) takeDown(scope []*chip, outcome Outcome, inBand bool) <-chan struct{} {
	for _, c := range scope {
		c.resetting, c.pending = true, outcome
		if inBand {
			c.phase = OffBus
		}
	}
	returned, change := make(chan struct{}), s.thisBoot()
	end := s.config.Clock.Now().Add(s.config.ResetCallTime)
	s.tasks.Go(func() {
		defer close(returned)
		if s.config.Clock.SleepUntil(s.ctx, end) != nil || !s.pass(InCall) {
			return
		}
		change(func() {
			for _, c := range scope {
				c.resetting = false
			}
			s.boot(slices.DeleteFunc(scope, func(c *chip) bool { return c.phase == Detached }))
		})
	})
	return returned
}

func (s *Simulator) detach(p *session, c *chip) call.Status {
	scope := s.scope(c)
	switch {
	case s.driver.BMCDown:
		return call.ResetFailed
	case slices.ContainsFunc(scope, busy), slices.ContainsFunc(scope, resetting):
		return call.Timeout
	}
	for _, member := range scope {
		member.phase = Detached
	}
	p.detached = c
	return call.OK
}

// rescan attaches a card. Only the process that detached it knows to attach the brother too.
func (s *Simulator) rescan(p *session, c *chip) {
	chips := s.where(func(other *chip) bool { return other.card == c.card })
	if p.detached != nil && p.detached.card == c.card {
		chips, p.detached = s.scope(p.detached), nil
	}
	chips = slices.DeleteFunc(chips, func(c *chip) bool { return c.phase != Detached })
	for _, c := range chips {
		c.phase = OffBus
	}
	// Those whose reset call is still running boot when it ends.
	s.boot(slices.DeleteFunc(chips, resetting))
}

// boot starts chips that are off the bus. They finish one after another, the last after BootTime.
func (s *Simulator) boot(chips []*chip) {
	start, change := s.config.Clock.Now(), s.thisBoot()
	for i, c := range chips {
		if c.pending == NeverReturns {
			continue
		}
		c.resetting = true
		third := s.config.BootTime * time.Duration(len(chips)+i+1) / time.Duration(6*len(chips))
		s.tasks.Go(func() {
			reach := func(thirds time.Duration, edit func()) bool {
				if s.config.Clock.SleepUntil(s.ctx, start.Add(thirds*third)) != nil {
					return false
				}
				change(edit)
				return true
			}
			if reach(1, func() { c.phase = Starting }) && s.pass(Booting) && reach(2, func() { c.phase = OSUp }) {
				reach(3, func() { s.finishBoot(c) })
			}
		})
	}
}

func (s *Simulator) announceBoot(c *chip) {
	if notice := s.driver.BootNotice; notice != NotSent {
		how := map[BootNotice]call.Assertion{"": call.OneOff, AsOneOff: call.OneOff, AsOccurred: call.Occurred, AsRecovered: call.Recovered}
		s.announce(c, fault{code: npu.CodeResetFinished, at: s.config.Clock.Now()}, how[notice], 1)
	}
}

func (s *Simulator) finishBoot(c *chip) {
	outcome := c.pending
	c.resetting, c.pending = false, ""
	if outcome == BootSticks {
		return
	}
	c.phase = Up
	if outcome == "" {
		return // attached again, and never reset
	}
	if s.driver.ResetDropsVNPUs {
		c.vnpus = nil
	}
	faults := c.faults
	if c.lingering, c.recent = nil, 0; outcome != FaultSurvives {
		c.faults, c.loss = nil, ""
	}
	s.announceBoot(c)
	for _, f := range faults {
		if outcome == FaultSurvives {
			s.announce(c, f, call.Occurred, 1)
		} else if s.driver.RecoverOnBoot {
			s.announce(c, f, call.Recovered, 1)
		}
	}
}
