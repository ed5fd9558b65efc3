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
	openers, unseen := d.Openers(ctx, id)
	hidden := errors.Is(err, driver.ErrHidden)
	tenants, doubt := d.vnpuTenants(ctx, id, err == nil)
	var pids []driver.PID
	for _, pid := range slices.Concat(pick.As[driver.PID](listed.Values), openers, tenants) {
		if !slices.Contains(pids, pid) {
			pids = append(pids, pid)
		}
	}
	switch {
	case len(pids) > 0:
		return pids, nil
	case ctx.Err() != nil: // the search for open files may have been cut short
		return nil, cmp.Or(err, context.Cause(ctx))
	case hidden && cmp.Or(unseen, doubt) != nil:
		return nil, fmt.Errorf("%w, and %w", err, cmp.Or(unseen, doubt))
	case hidden:
		return nil, nil
	}
	return nil, cmp.Or(err, doubt)
}

// vnpuTenants lists the processes that have one of the chip's vNPUs open, of which the driver lists none.
// With an error there may be a tenant that is not listed.
func (d *Driver) vnpuTenants(ctx context.Context, id npu.ChipID, answers bool) (pids []driver.PID, doubt error) {
	chip, found := d.known.Load().chip(id)
	if !found || !chip.Splits() {
		return nil, nil
	}
	var ids []uint32
	var occupied error
	if answers { // it may have been split a moment ago
		var list []driver.VNPU
		list, doubt = d.askVNPUs(ctx, id)
		for _, v := range list {
			if ids = append(ids, v.GetId()); v.Used {
				occupied = fmt.Errorf("chip %d: %w %d", id, driver.ErrOccupied, v.GetId())
			}
		}
	} else {
		ids, doubt = d.rememberedVNPUs(chip)
	}
	for _, vnpu := range ids {
		openers, unseen := d.vnpuOpeners(ctx, id, vnpu)
		if pids = append(pids, openers...); unseen != nil && doubt == nil {
			doubt = fmt.Errorf("chip %d: its vNPU %d may be in use, as %w", id, vnpu, unseen)
		}
	}
	return pids, cmp.Or(doubt, occupied)
}

// rememberedVNPUs lists the ids that this process, or the last to look, has seen on a chip that does not answer now.
func (d *Driver) rememberedVNPUs(chip product.Chip) (ids []uint32, doubt error) {
	views := []product.Chip{chip}
	if saved, thisBoot := d.recall(); thisBoot {
		if other, found := saved.chip(chip.ID); found {
			views = append(views, other)
		}
	}
	for _, view := range views {
		if int(view.VNPUs) != len(view.VNPUList) {
			doubt = errors.New("the driver has not said which vNPUs it has")
		}
		for _, v := range view.VNPUList {
			ids = append(ids, v.ID)
		}
	}
	return pick.Distinct(ids), doubt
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

// vnpuOpeners is [Driver.Openers] for one of the chip's vNPUs.
func (d *Driver) vnpuOpeners(ctx context.Context, id npu.ChipID, vnpu uint32) ([]driver.PID, error) {
	if d.config.Kind != Sim {
		return d.files.VNPUOpeners(ctx, vnpu)
	}
	result, err := d.onChip(ctx, call.Openers, id, func(v *visit, _ product.Chip) (call.Result, error) {
		return v.send(ctx, call.Openers, int32(vnpu), d.config.QueryLimit)
	})
	return pick.As[driver.PID](result.Values), err
}
