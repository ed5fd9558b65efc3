package worker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/npuguard/npuguard/internal/driver"
	"github.com/npuguard/npuguard/internal/driver/call"
	"github.com/npuguard/npuguard/internal/npu"
	"github.com/npuguard/npuguard/internal/product"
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
	return convert[npu.Code](slices.DeleteFunc(result.Values, func(code int64) bool { return code == 0 })), err
}

// Processes implements [driver.Driver].
func (d *Driver) Processes(ctx context.Context, chip npu.ChipID) ([]driver.PID, error) {
	result, err := d.query(ctx, call.Processes, chip)
	return convert[driver.PID](result.Values), err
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

func convert[T npu.Code | driver.PID | byte](values []int64) (converted []T) {
	for _, value := range values {
		converted = append(converted, T(value))
	}
	return converted
}

func (d *Driver) value(ctx context.Context, f call.Func, id npu.ChipID) (int64, error) {
	result, err := d.query(ctx, f, id)
	if err != nil {
		return 0, err
	}
	return result.Values[0], nil
}

func (d *Driver) query(ctx context.Context, f call.Func, id npu.ChipID) (call.Result, error) {
	return d.onChip(ctx, id, func(c *child, chip product.Chip) (call.Result, error) {
		// The BMC is asked about chips that are down, which is when it is needed.
		if !c.lists(chip) && f != call.BMCState {
			return call.Result{}, d.whyUnlisted(ctx, c, chip)
		}
		result, err := d.send(ctx, c, f, d.address(chip), 0, d.config.QueryLimit)
		if f == call.Health {
			d.reloadIfBlind(c, id, err)
		}
		return result, err
	})
}

// whyUnlisted tells a chip that is down from one that only shares its card with such a chip.
// The second may be running a job, so it must not pass for dropped.
func (d *Driver) whyUnlisted(ctx context.Context, c *child, chip product.Chip) error {
	if chip.OnCard == 1 {
		return driver.ErrDropped
	}
	_, err := d.send(ctx, c, call.PhysicalID, address{chip.Card, chip.Logic}, 0, d.config.QueryLimit)
	if errors.Is(classify(err), driver.ErrDropped) || errors.Is(err, call.BadDeviceID) {
		return driver.ErrDropped
	}
	return cmp.Or(err, fmt.Errorf("it cannot be asked until all of card %d has booted", chip.Card))
}

// reloadIfBlind ends a child whose health query has failed on every chip. If the driver was
// restarted under it, only a fresh load of the library brings back queries and events.
func (d *Driver) reloadIfBlind(c *child, id npu.ChipID, err error) {
	if err == nil || errors.Is(classify(err), driver.ErrDropped) {
		clear(c.failing)
		return
	}
	c.failing[id] = true
	if _, hope := d.known.Load().find(func(chip product.Chip) bool { return c.lists(chip) && !c.failing[chip.ID] }); !hope && !c.detached {
		c.kill()
	}
}

// onChip runs op in its turn, with a child that lists the chip if any can.
func (d *Driver) onChip(ctx context.Context, id npu.ChipID, op func(*child, product.Chip) (call.Result, error)) (call.Result, error) {
	result, err := inTurn(ctx, d, func() (none call.Result, _ error) {
		chip, found := d.known.Load().chip(id)
		if !found {
			if _, err := d.survey(ctx); err != nil {
				return none, err
			}
			if chip, found = d.known.Load().chip(id); !found {
				return none, fmt.Errorf("the driver does not list it: %w", driver.ErrDropped)
			}
		}
		before := d.child
		c, err := d.ready(ctx)
		// A card that had not booted at the last init stays unknown to the library until the next.
		if err == nil && c == before && !c.lists(chip) && !c.detached {
			err = d.initialise(ctx, c)
		}
		if err != nil {
			return none, err
		}
		result, err := op(c, chip)
		return result, classify(err)
	})
	if err != nil {
		return call.Result{}, fmt.Errorf("chip %d: %w", id, err)
	}
	return result, nil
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

func (c *child) lists(chip product.Chip) bool { return slices.Contains(c.listed, int64(chip.Card)) }

func (d *Driver) address(chip product.Chip) address {
	if d.v2 {
		return address{chip.Logic, chip.Logic}
	}
	return address{chip.Card, chip.Device}
}
