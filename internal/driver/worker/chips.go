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

// Health implements [driver.Driver].
func (d *Driver) Health(ctx context.Context, chip npu.ChipID) (driver.Health, error) {
	health, err := d.value(ctx, call.Health, chip)
	if health == call.NoValue {
		return 0, fmt.Errorf("chip %d: %w", chip, driver.ErrDropped)
	}
	return driver.Health(min(health, int64(driver.Critical))), err
}

// Codes implements [driver.Driver]. A chip that has dropped gives a plain error, so ask Health first.
func (d *Driver) Codes(ctx context.Context, chip npu.ChipID) ([]npu.Code, error) {
	result, err := d.query(ctx, call.Codes, chip)
	return pick.As[npu.Code](slices.DeleteFunc(result.Values, func(code int64) bool { return code == 0 })), err
}

// Booted implements [driver.Driver].
func (d *Driver) Booted(ctx context.Context, chip npu.ChipID) (bool, error) {
	stage, err := d.value(ctx, call.BootStatus, chip)
	return stage == call.ServicesUp, err
}

// LinkUp reports whether the chip's RoCE probe succeeds, or is still starting. The probe
// fails on a sound link too unless it was given an address to reach, with hccn_tool.
func (d *Driver) LinkUp(ctx context.Context, chip npu.ChipID) (bool, error) {
	const good, starting = 0, 6
	probe, err := d.value(ctx, call.Network, chip)
	return err == nil && (probe == good || probe == starting), err
}

// OutOfBandReady implements [driver.Driver].
func (d *Driver) OutOfBandReady(ctx context.Context, chip npu.ChipID) (bool, error) {
	state, err := d.value(ctx, call.BMCState, chip)
	return state == 1, err
}

func (d *Driver) value(ctx context.Context, f call.Func, id npu.ChipID) (int64, error) {
	result, err := d.query(ctx, f, id)
	if err != nil {
		return 0, err
	}
	return result.Values[0], nil
}

func (d *Driver) query(ctx context.Context, f call.Func, id npu.ChipID) (call.Result, error) {
	return d.onChip(ctx, f, id, func(v *visit, chip product.Chip) (call.Result, error) {
		// These two are asked about chips that are down, which is when they are needed.
		if !v.c.table.Load().lists(chip.Card) && f != call.BMCState && f != call.Openers {
			return call.Result{}, v.whyUnlisted(ctx, chip)
		}
		result, err := v.send(ctx, f, 0, d.config.QueryLimit)
		if f == call.Health && v.main && v.c.alive() {
			d.reloadIfBlind(v.c, id, err)
		}
		return result, err
	})
}

// whyUnlisted tells a chip that is down from one that only shares its card with such a chip.
// The second may be running a job, so it must not pass for dropped.
func (v *visit) whyUnlisted(ctx context.Context, chip product.Chip) error {
	if chip.OnCard == 1 {
		return driver.ErrDropped
	}
	_, err := v.send(ctx, call.PhysicalID, chip.Logic, v.d.config.QueryLimit)
	if errors.Is(classify(err), driver.ErrDropped) || errors.Is(err, call.BadDeviceID) {
		return driver.ErrDropped
	}
	return cmp.Or(err, driver.ErrHidden)
}

// reloadIfBlind ends a child whose health query has failed on every chip. If the driver was
// restarted under it, only a fresh load of the library brings back queries and events.
func (d *Driver) reloadIfBlind(c *child, id npu.ChipID, err error) {
	if err == nil || errors.Is(classify(err), driver.ErrDropped) {
		clear(c.failing)
		return
	}
	c.failing[id] = true
	_, hope := d.known.Load().find(func(chip product.Chip) bool { return c.table.Load().lists(chip.Card) && !c.failing[chip.ID] })
	if !hope && !c.detached.Load() {
		c.kill()
		d.dropListener()
	}
}

// onChip runs op with a child that lists the chip if any can.
func (d *Driver) onChip(ctx context.Context, f call.Func, id npu.ChipID, op func(*visit, product.Chip) (call.Result, error)) (call.Result, error) {
	var result call.Result
	chip, err := d.reach(ctx, f, id)
	if err == nil {
		result, err = d.visit(ctx, subject{f, addressOf(chip)}, func(v *visit) (call.Result, error) {
			result, err := op(v, chip)
			return result, classify(err)
		})
	}
	if err != nil {
		return call.Result{}, fmt.Errorf("chip %d: %w", id, err)
	}
	return result, nil
}

// reach finds a chip, and has the library look again if it did not see the chip's card.
func (d *Driver) reach(ctx context.Context, f call.Func, id npu.ChipID) (product.Chip, error) {
	chip, found := d.known.Load().chip(id)
	if !found {
		s, err := d.survey(ctx)
		if chip, found = s.chip(id); err == nil && !found {
			err = fmt.Errorf("the driver does not list it: %w", driver.ErrDropped)
		}
		return chip, err
	}
	// A card that had not booted at the last init stays unknown to the library until the next.
	if c := d.child.Load(); c.alive() && !c.table.Load().lists(chip.Card) && f != call.Openers {
		_, err := d.renew(ctx)
		return chip, err
	}
	return chip, nil
}

// classify adds the error that callers act on to the library's status.
func classify(err error) error {
	switch {
	case errors.Is(err, call.NotReady), errors.Is(err, call.NoSuchDevice):
		return fmt.Errorf("%w: %w", driver.ErrDropped, err)
	case errors.Is(err, call.Unsupported):
		return fmt.Errorf("%w: %w", driver.ErrUnsupported, err)
	}
	return err
}

func addressOf(chip product.Chip) address { return address{chip.Card, chip.Device} }
