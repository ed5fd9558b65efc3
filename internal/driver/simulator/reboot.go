package simulator

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/npuguard/npuguard/internal/driver/simsocket"
	"github.com/npuguard/npuguard/internal/model/npu"
)

// Reboot stops the "npuguard run" that [simsocket.AwaitReboot] has joined to this node, gives the node a new boot id, and
// lets that start again. Processes, hung calls and resets end. Every chip is back and free of faults, but for the uncured.
func (s *Simulator) Reboot(uncured ...npu.ChipID) (err error) {
	for _, id := range uncured {
		if err := s.onChip(id, func(*chip) error { return nil }); err != nil {
			return err
		}
	}
	s.change(func() {
		switch {
		case s.rebooting:
			err = errors.New("the node is rebooting already")
		case s.powered == 0 && !s.config.Clock.IsTest():
			// Services that were started one by one would go on in the old boot, beside any that restart in the new.
			err = errors.New(`a reboot needs "npuguard run --driver sim" on this simulator, to stop and start the services`)
		default:
			s.rebooting = true
		}
	})
	if err != nil {
		return err
	}
	defer s.change(func() { s.rebooting = false })
	if err := s.await(s.ctx, func() bool { return s.powered == 0 }); err != nil {
		return err
	}
	if err := s.config.Clock.SimulateReboot(simsocket.BootFile(s.config.Socket)); err != nil {
		return fmt.Errorf("give the node a new boot id: %w", err)
	}
	s.change(func() { s.powerOn(uncured) })
	return nil
}

func (s *Simulator) powerOn(uncured []npu.ChipID) {
	s.boots++
	s.troubles, s.switches, s.diePolicy = nil, nil, 0
	clear(s.held)
	for _, p := range s.sessions {
		p.hung, p.detached = false, nil
	}
	for _, c := range s.chips {
		cured := !slices.Contains(uncured, c.id)
		if cured {
			c.faults, c.loss = nil, ""
		}
		if cured || c.resetting {
			c.phase = Up
		}
		for i := range c.vnpus { // the driver makes them again from its file
			c.vnpus[i].Container, c.vnpus[i].Openers = false, nil
		}
		c.recent, c.wasAway = 0, false
		c.lingering, c.pids, c.openers, c.resetting, c.pending = nil, nil, nil, false, ""
	}
}

// thisBoot returns a [Simulator.change] that does nothing once the node has rebooted. The lock must be held.
func (s *Simulator) thisBoot() func(edit func()) {
	boot := s.boots
	return func(edit func()) {
		s.change(func() {
			if s.boots == boot {
				edit()
			}
		})
	}
}

// power serves a supervisor until the node has rebooted.
func (s *Simulator) power(ctx context.Context, w io.Writer, lines <-chan string) {
	s.change(func() { s.powered++ })
	if s.await(ctx, func() bool { return s.rebooting }) == nil {
		_, _ = fmt.Fprintln(w, "off") // if the supervisor has gone, so have its services
		<-lines
	}
	s.change(func() { s.powered-- })
	_ = s.await(ctx, func() bool { return !s.rebooting }) // either way the connection ends
}
