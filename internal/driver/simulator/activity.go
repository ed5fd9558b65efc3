package simulator

import (
	"fmt"

	"github.com/npuguard/npuguard/internal/driver/call"
	"github.com/npuguard/npuguard/internal/model/npu"
)

// What a chip with a process shows. The counters rise at each reading, so a job looks busy whatever the clock does.
const (
	busyCores, usedMemory = 85, 60 // percent
	busyPackets           = 1_000_000
	busySeconds           = 60
)

// activity is what a chip's processes are doing.
type activity struct {
	still            bool
	packets, seconds int64
	pinnedCores      *int64 // percent; nil lets the processes decide
}

// Still has the chip's processes hang: they stay, and do nothing until the next [Simulator.SetProcesses].
func (s *Simulator) Still(id npu.ChipID) error {
	return s.onChip(id, func(c *chip) error {
		if len(c.pids) == 0 {
			return fmt.Errorf(`chip %d has no process that could hang: give it one with "sim use"`, id)
		}
		c.still = true
		return nil
	})
}

// PinCoreUse has the driver give that use of the AI cores whatever runs, even one that cannot be.
func (s *Simulator) PinCoreUse(id npu.ChipID, percent int64) error {
	return s.onChip(id, func(c *chip) error {
		c.pinnedCores = &percent
		return nil
	})
}

func (s *Simulator) askActivity(f call.Func, c *chip) call.Result {
	var held, works int64
	if len(c.pids) > 0 {
		if held = 1; !c.still {
			works = 1
		}
	}
	switch {
	case f == call.CoreUse && c.pinnedCores != nil:
		return values(*c.pinnedCores)
	case f == call.CoreUse:
		return values(works * busyCores)
	case f == call.MemoryUse && s.build.memoryGiB > 0:
		return values(held * usedMemory)
	case f == call.Traffic && s.build.roce:
		c.packets += works * busyPackets
		return values(c.packets)
	case f == call.CPUTime:
		c.seconds += works * busySeconds
		return values(c.seconds)
	}
	return failed(call.Unsupported)
}
