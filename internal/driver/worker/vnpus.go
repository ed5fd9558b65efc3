package worker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/npuguard/npuguard/internal/driver"
	"github.com/npuguard/npuguard/internal/driver/call"
	"github.com/npuguard/npuguard/internal/model/npu"
	"github.com/npuguard/npuguard/internal/model/pick"
	"github.com/npuguard/npuguard/internal/model/product"
)

// This file reads a chip's vNPUs, and split.go changes them.

// maxCores is far more AI cores than any chip has. A higher number is no count.
const maxCores = 1024

// VNPUs implements [driver.Splitter]. Of the host's processes it knows only those that can be seen.
func (d *Driver) VNPUs(ctx context.Context, id npu.ChipID) ([]driver.VNPU, error) {
	list, err := d.askVNPUs(ctx, id)
	if err != nil {
		return nil, err
	}
	for i, v := range list {
		openers, _ := d.vnpuOpeners(ctx, id, v.GetId())
		list[i].Used = v.Used || len(openers) > 0
	}
	if err := context.Cause(ctx); err != nil { // the search may have been cut short
		return nil, err
	}
	return list, nil
}

// askVNPUs gives what the library alone says. With an error the list has those that it did describe.
func (d *Driver) askVNPUs(ctx context.Context, id npu.ChipID) (list []driver.VNPU, failure error) {
	totals, err := d.query(ctx, call.VNPUs, id)
	if err != nil {
		if chip, _ := d.known.Load().chip(id); chip.VNPUs <= 0 && d.rulesOutVNPUs(err) {
			return nil, nil
		}
		return nil, err
	}
	for _, vnpu := range vnpuIDs(totals.Values) {
		one, err := d.onChip(ctx, call.VNPU, id, func(v *visit, _ product.Chip) (call.Result, error) {
			return v.send(ctx, call.VNPU, int32(vnpu), d.config.QueryLimit)
		})
		if err != nil {
			return list, fmt.Errorf("vNPU %d of %w", vnpu, err)
		}
		list = append(list, driver.VNPU{Vnpu: described(vnpu, one).Proto(), Used: one.Values[0] != 0})
	}
	return list, nil
}

func vnpuIDs(totals []int64) []uint32 {
	return slices.Sorted(slices.Values(pick.As[uint32](totals[1:])))
}

func described(id uint32, one call.Result) product.VNPU {
	return product.VNPU{ID: id, Group: uint32(one.Values[1]), Template: one.Text}
}

// vnpus asks which the chip has, and for its cores, which an early driver tells nowhere else.
func (p *probe) vnpus() {
	if p.VNPUs, p.VNPUList, p.VNPUsStale = 0, nil, false; !p.Splits() {
		return
	}
	totals, err := p.optional(call.VNPUs, 0)
	if p.answered[call.VNPUs] = err == nil; err != nil {
		if !p.d.rulesOutVNPUs(err) {
			p.VNPUs = product.UnknownVNPUs
		}
		return
	}
	if cores := totals[0]; cores > 0 && cores <= maxCores {
		p.AICores = uint32(cores)
	}
	for _, id := range vnpuIDs(totals) {
		v := product.VNPU{ID: id}
		if one := p.ask(call.VNPU, int32(id)); p.err == nil {
			v = described(id, one)
		} else if refused(p.err) {
			p.err = nil
		}
		p.VNPUs, p.VNPUList, p.VNPUsStale = p.VNPUs+1, append(p.VNPUList, v), p.VNPUsStale || v.Template == ""
	}
}

// fillVNPUs keeps what was known of a chip's vNPUs, wherever the driver has not said otherwise.
func fillVNPUs(c *product.Chip, old product.Chip, answered map[call.Func]bool) {
	if !answered[call.VNPUs] {
		c.AICores = cmp.Or(old.AICores, c.AICores)
		if c.VNPUs == product.UnknownVNPUs || c.VNPUs == 0 && old.VNPUs > 0 {
			c.VNPUs, c.VNPUList, c.VNPUsStale = old.VNPUs, old.VNPUList, old.VNPUs > 0
		}
		return
	}
	for i, v := range c.VNPUList {
		if was := slices.IndexFunc(old.VNPUList, func(o product.VNPU) bool { return o.ID == v.ID }); v.Template == "" && was >= 0 {
			c.VNPUList[i] = old.VNPUList[was]
		}
	}
}

// rulesOutVNPUs reports whether a failed count still means that a chip which was never seen split is whole.
// Where the count is not allowed, as in a virtual machine, a vNPU shows by its device file.
func (d *Driver) rulesOutVNPUs(err error) bool {
	if errors.Is(err, call.NotPermitted) || errors.Is(err, call.NotInContainer) {
		files, _ := filepath.Glob(filepath.Join(d.config.DevDir, "vdavinci[0-9]*"))
		return len(files) == 0
	}
	return errors.Is(err, call.Unsupported)
}

// Sharing reports whether the driver lets several containers have the chip.
func (d *Driver) Sharing(ctx context.Context, id npu.ChipID) (bool, error) {
	on, err := d.value(ctx, call.Sharing, id)
	return on != 0, err
}
