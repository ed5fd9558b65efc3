package worker

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"

	"github.com/prometheus/procfs"

	"github.com/npuguard/npuguard/internal/driver"
	"github.com/npuguard/npuguard/internal/driver/call"
	"github.com/npuguard/npuguard/internal/model/npu"
	"github.com/npuguard/npuguard/internal/model/pick"
	"github.com/npuguard/npuguard/internal/model/product"
)

// This file reads how much a chip's job is doing. No trouble with these readings keeps a chip from being watched.

// The subjects under which a sample makes two calls that others make too, so that its trouble is not theirs.
const (
	sampledProcesses call.Func = "sampled-processes"
	sampledNetwork   call.Func = "sampled-network"
)

// ticksPerSecond is the unit of CPU time in /proc, which Linux fixes on every architecture that has the driver.
const ticksPerSecond = 100

// sampled reports whether the subject is one of a sample's.
func (s subject) sampled() bool {
	return slices.Contains([]call.Func{sampledProcesses, sampledNetwork, call.CoreUse, call.MemoryUse, call.Traffic, call.CPUTime}, s.f)
}

// sample makes the call f under the subject as.
func (d *Driver) sample(ctx context.Context, id npu.ChipID, as, f call.Func) ([]int64, error) {
	result, err := d.onChip(ctx, as, id, func(v *visit, _ product.Chip) (call.Result, error) {
		return v.send(ctx, f, 0, d.config.QueryLimit)
	})
	return result.Values, err
}

func (d *Driver) sampleValue(ctx context.Context, id npu.ChipID, f call.Func) (int64, error) {
	values, err := d.sample(ctx, id, f, f)
	if err != nil {
		return 0, err
	}
	return values[0], nil
}

// Tenants lists the processes that hold the chip's memory. Unlike [Driver.Processes] it is one call, and searches nothing.
func (d *Driver) Tenants(ctx context.Context, id npu.ChipID) ([]driver.PID, error) {
	pids, err := d.sample(ctx, id, sampledProcesses, call.Processes)
	if chip, found := d.known.Load().chip(id); found && err == nil && len(pids) == 0 {
		d.acquit(addressOf(chip))
	}
	return pick.As[driver.PID](pids), err
}

// acquit forgets the trouble with an idle chip's samples, as no later call would show that it is over.
func (d *Driver) acquit(at address) {
	d.mu.Lock()
	defer d.mu.Unlock()
	for s := range d.suspects {
		if s.at == at && s.sampled() && s.f != sampledProcesses {
			delete(d.suspects, s)
		}
	}
}

// CoreUse gives the use of the chip's AI cores, in percent.
func (d *Driver) CoreUse(ctx context.Context, id npu.ChipID) (int64, error) {
	return d.percent(ctx, id, call.CoreUse)
}

// MemoryUse gives the use of the on-chip memory in percent, or [driver.ErrUnsupported] if there is none.
func (d *Driver) MemoryUse(ctx context.Context, id npu.ChipID) (int64, error) {
	if chip, found := d.known.Load().chip(id); found && !slices.Contains(memories(product.Detect(chip.Model, chip.Board, false)), call.HBM) {
		return 0, fmt.Errorf("chip %d: %w", id, driver.ErrUnsupported)
	}
	return d.percent(ctx, id, call.MemoryUse)
}

func (d *Driver) percent(ctx context.Context, id npu.ChipID, f call.Func) (int64, error) {
	percent, err := d.sampleValue(ctx, id, f)
	if percent > 100 {
		return 0, fmt.Errorf("chip %d: %s: the driver gives more than 100%%", id, f)
	}
	return percent, err
}

// CPUTime gives the CPU time of the chip's processes so far: the sum of the whole seconds of each.
func (d *Driver) CPUTime(ctx context.Context, id npu.ChipID, pids []driver.PID) (seconds int64, _ error) {
	if d.config.Kind == Sim {
		return d.sampleValue(ctx, id, call.CPUTime)
	}
	proc, err := procfs.NewFS(d.files.Proc)
	if err != nil {
		return 0, fmt.Errorf("chip %d: %w", id, err)
	}
	for _, pid := range pids {
		var stat procfs.ProcStat
		process, err := proc.Proc(int(pid))
		if err == nil {
			stat, err = process.Stat()
		}
		if errors.Is(err, fs.ErrNotExist) {
			return 0, fmt.Errorf("chip %d: process %d is not in %s, which takes the host's PID namespace", id, pid, d.files.Proc)
		} else if err != nil {
			return 0, fmt.Errorf("chip %d: the CPU time of process %d: %w", id, pid, err)
		}
		seconds += int64(stat.UTime+stat.STime) / ticksPerSecond
	}
	return seconds, nil
}
