package simulator

import (
	"fmt"
	"math"
	"net/netip"
	"slices"
	"strings"

	"github.com/npuguard/npuguard/internal/driver/call"
	"github.com/npuguard/npuguard/internal/model/npu"
	"github.com/npuguard/npuguard/internal/model/stamp"
)

// Limits on what a chip can be made to do. The first two are the driver's own.
const (
	MaxCodes     = 128
	MaxProcesses = 64
	MaxBurst     = 100_000
)

// Phase is where a chip is in its life.
type Phase string

// The phases. A reset leads through the first four in turn.
const (
	OffBus   Phase = "off-bus"  // boot status fails; health says that there is no such chip
	Starting Phase = "starting" // boot status 0; health is "not ready"
	OSUp     Phase = "os-up"    // boot status 3; health is "not ready"
	Up       Phase = "up"       // boot status 16
	Detached Phase = "detached" // like OffBus, until a rescan
)

// Loss is a way in which a running chip is lost.
type Loss string

// The ways of losing a chip. A reset cures each.
const (
	NotReady  Loss = "not-ready" // health gives -8012, and the code list -8005
	Vanished  Loss = "vanished"  // health succeeds, with 0xFFFFFFFF
	Heartbeat Loss = "heartbeat" // health is critical, and the driver raises 40F84E00
)

type chip struct {
	id                  npu.ChipID
	slot                int
	card, device, logic int32

	part
	activity
	phase     Phase
	wasAway   bool    // its card was changed, and the next health query finds it gone
	lingering []fault // recovered, and still listed until their time
	pids      []int32
	openers   []int32 // have the device file open, and hold no memory
	vnpus     []VNPU  // by id
	address   netip.Addr
	resetting bool    // from a reset call until its boot has ended, well or badly
	pending   Outcome // of the reset that the next boot completes; empty if there was none
}

type fault struct {
	code npu.Code
	at   stamp.Stamp
	text string
}

// answers reports whether the driver can talk to the chip.
func (c *chip) answers() bool { return c.phase == Up && c.loss != NotReady && c.loss != Vanished }

func (c *chip) find(code npu.Code) int {
	return slices.IndexFunc(c.faults, func(f fault) bool { return f.code == code })
}

func severity(code npu.Code) uint8 {
	switch code {
	case npu.CodeResetFinished:
		return 0
	case hbmPatrolError, ddrPatrolError:
		return 1
	case npu.CodeDropped:
		return 3
	default:
		return 2
	}
}

// onChip runs edit on one chip, under the lock.
func (s *Simulator) onChip(id npu.ChipID, edit func(*chip) error) (err error) {
	if int(id) >= len(s.chips) {
		return fmt.Errorf("there is no chip %d: this node has 0 to %d", id, len(s.chips)-1)
	}
	s.change(func() { err = edit(s.chips[id]) })
	return err
}

func (s *Simulator) onCode(id npu.ChipID, code npu.Code, edit func(*chip) error) error {
	if code == 0 || code > math.MaxUint32 {
		return fmt.Errorf("the driver cannot report code %s: its codes run from 1 to FFFFFFFF", code)
	}
	return s.onChip(id, edit)
}

// Raise makes a fault active and announces it, again if it was active already.
func (s *Simulator) Raise(id npu.ChipID, code npu.Code) error { return s.RaiseSaying(id, code, "") }

// RaiseSaying is [Simulator.Raise] with a text in the event.
func (s *Simulator) RaiseSaying(id npu.ChipID, code npu.Code, text string) error {
	if len(text) > call.MaxText || strings.ContainsAny(text, "\n\x00") {
		return fmt.Errorf("an event's text is one line of at most %d bytes", call.MaxText)
	}
	return s.onCode(id, code, func(c *chip) error { return s.raise(c, code, text) })
}

func (s *Simulator) raise(c *chip, code npu.Code, text string) error {
	f := fault{code, s.config.Clock.Now(), text}
	if c.find(code) < 0 {
		if len(c.faults) == MaxCodes {
			return fmt.Errorf("chip %d has %d active faults, the most that the driver lists", c.id, MaxCodes)
		}
		c.faults = append(c.faults, f)
	}
	s.announce(c, f, call.Occurred, 1)
	return nil
}

// Clear ends a fault and announces its recovery. It does nothing if the fault is not active.
func (s *Simulator) Clear(id npu.ChipID, code npu.Code) error {
	return s.onCode(id, code, func(c *chip) error { s.clear(c, code); return nil })
}

func (s *Simulator) clear(c *chip, code npu.Code) {
	i := c.find(code)
	if i < 0 {
		return
	}
	f, now := c.faults[i], s.config.Clock.Now()
	c.faults = slices.Delete(c.faults, i, i+1)
	c.lingering = slices.DeleteFunc(c.lingering, func(l fault) bool { return l.code == code || now.Until(l.at) == 0 })
	if s.driver.ListLag > 0 {
		c.lingering = append(c.lingering, fault{code: code, at: now.Add(s.driver.ListLag)})
	}
	if !s.driver.StaleRecoveryTime {
		f.at = now
	}
	s.announce(c, f, call.Recovered, 1)
}

// Burst announces count one-off events at once.
func (s *Simulator) Burst(id npu.ChipID, code npu.Code, count int) error {
	if count < 1 || count > MaxBurst {
		return fmt.Errorf("a burst has 1 to %d events, not %d", MaxBurst, count)
	}
	return s.onCode(id, code, func(c *chip) error {
		s.announce(c, fault{code: code, at: s.config.Clock.Now()}, call.OneOff, count)
		return nil
	})
}

// SetProcesses says which processes hold the chip, and has them work. With none it is idle.
func (s *Simulator) SetProcesses(id npu.ChipID, pids ...int32) error {
	if len(pids) > MaxProcesses {
		return fmt.Errorf("the driver lists at most %d processes, not %d", MaxProcesses, len(pids))
	}
	return s.onChip(id, func(c *chip) error { c.pids, c.still = slices.Clone(pids), false; return nil })
}

// SetOpeners says which processes have the chip's device file open and hold no memory. The library does not list them.
func (s *Simulator) SetOpeners(id npu.ChipID, pids ...int32) error {
	if len(pids) > MaxProcesses {
		return fmt.Errorf("a chip has at most %d such processes, not %d", MaxProcesses, len(pids))
	}
	return s.onChip(id, func(c *chip) error { c.openers = slices.Clone(pids); return nil })
}

// SetAddress changes the IPv4 address of the chip's RoCE port.
func (s *Simulator) SetAddress(id npu.ChipID, address netip.Addr) error {
	if !address.Is4() {
		return fmt.Errorf("%s is not an IPv4 address", address)
	}
	return s.onChip(id, func(c *chip) error { c.address = address; return nil })
}

// Lose takes a chip away until [Simulator.Restore] or a reset.
func (s *Simulator) Lose(id npu.ChipID, how Loss) error {
	if err := oneOf(how, NotReady, Vanished, Heartbeat); err != nil {
		return err
	}
	return s.onChip(id, func(c *chip) error {
		if c.loss = how; how == Heartbeat {
			return s.raise(c, npu.CodeDropped, "")
		}
		return nil
	})
}

// Restore brings back a chip that is lost, detached or stuck in its boot. Other faults stay.
func (s *Simulator) Restore(id npu.ChipID) error {
	return s.onChip(id, func(c *chip) error {
		if c.resetting {
			return fmt.Errorf("chip %d is being reset", id)
		}
		c.phase, c.loss, c.pending = Up, "", ""
		s.clear(c, npu.CodeDropped)
		return nil
	})
}

// Unboot puts a chip back at the start of its boot until [Simulator.Restore], as on a node that is starting.
func (s *Simulator) Unboot(id npu.ChipID) error {
	return s.onChip(id, func(c *chip) error { c.phase = Starting; return nil })
}

func oneOf[T ~string](value T, choices ...T) error {
	if !slices.Contains(choices, value) {
		return fmt.Errorf("%.40q is not one of %v", string(value), choices)
	}
	return nil
}

// shown returns the active faults that the chip's health and code list tell of.
func (s *Simulator) shown(c *chip) []fault {
	return slices.DeleteFunc(slices.Clone(c.faults), func(f fault) bool { return s.driver.UnlistedLinks && f.code == npu.CodeLinkDown })
}

// listed returns the chip's code list.
func (s *Simulator) listed(c *chip) (codes []int64) {
	for _, f := range s.shown(c) {
		codes = append(codes, int64(f.code))
	}
	for _, f := range c.lingering {
		if s.config.Clock.Now().Until(f.at) > 0 && c.find(f.code) < 0 && len(codes) < MaxCodes {
			codes = append(codes, int64(f.code))
		}
	}
	return codes
}
