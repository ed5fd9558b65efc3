package worker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/npuguard/npuguard/internal/driver"
	"github.com/npuguard/npuguard/internal/driver/call"
	"github.com/npuguard/npuguard/internal/model/npu"
	"github.com/npuguard/npuguard/internal/model/pick"
	"github.com/npuguard/npuguard/internal/model/product"
)

// Processes implements [driver.Driver].
func (d *Driver) Processes(ctx context.Context, id npu.ChipID) ([]driver.PID, error) {
	listed, err := d.query(ctx, call.Processes, id)
	if errors.Is(err, context.DeadlineExceeded) {
		return nil, err
	}
	pids := pick.As[driver.PID](listed.Values)
	openers, unseen := d.Openers(ctx, id)
	for _, pid := range openers {
		if !slices.Contains(pids, pid) {
			pids = append(pids, pid)
		}
	}
	chip, _ := d.known.Load().chip(id)
	hidden := errors.Is(err, driver.ErrHidden)
	switch {
	case len(pids) > 0:
		return pids, nil
	case ctx.Err() != nil: // the search for open files may have been cut short
		return nil, cmp.Or(err, context.Cause(ctx))
	case hidden && unseen != nil:
		return nil, fmt.Errorf("%w, and %w", err, unseen)
	case hidden && chip.VNPUs == 0:
		return nil, nil
	case err != nil || !chip.Splits():
		return nil, err
	}
	// The chip may have been split a moment ago, and the driver lists no process of a vNPU's tenant.
	switch count, err := d.value(ctx, call.VNPUs, id); {
	case err != nil && !d.rulesOutVNPUs(err):
		return nil, err
	case count > 0:
		return nil, fmt.Errorf("chip %d is split into vNPUs, whose use cannot be told", id)
	}
	return nil, nil
}

// Openers lists the processes that have the chip's device file open, whether or not they hold
// its memory. With an error there may be more, as where the host's processes cannot be seen.
func (d *Driver) Openers(ctx context.Context, id npu.ChipID) ([]driver.PID, error) {
	if d.config.Kind == Sim {
		result, err := d.query(ctx, call.Openers, id)
		return pick.As[driver.PID](result.Values), err
	}
	chip, _ := d.known.Load().chip(id)
	return d.files.Openers(ctx, product.Detect(chip.Model, chip.Board, false).DeviceNumber(id, chip.Logic))
}
