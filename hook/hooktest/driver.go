package hooktest

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"github.com/npuguard/npuguard/hook"
)

// Chip is what a [Driver] says of one chip. The zero value is healthy, booted and idle.
type Chip struct {
	Health    hook.Health
	Codes     []hook.Code
	Processes []int
	// Dropped makes each query of the chip give [hook.ErrDropped].
	Dropped bool
}

// Driver is a [hook.Driver] that answers from its fields and notes each call. It models no
// hardware: a reset changes nothing, unless OnCall makes it. The zero value is ready for use.
type Driver struct {
	// Chips holds those that differ from the zero [Chip].
	Chips map[hook.ChipID]Chip
	// BMCDown makes OutOfBandReady false.
	BMCDown bool
	// OnCall, if set, is told of each call as [Driver.Calls] words it. It may change the fields
	// above, or return the error that the call is to give. It must not call the driver.
	OnCall func(call string) error

	mu    sync.Mutex
	calls []string
}

var _ hook.Driver = (*Driver)(nil)

// Calls lists the calls so far, such as "Health 1", "Detach 1" and "Reset 1 out-of-band". A sequence
// lies between "Lock" and "Unlock". A call whose context had ended fails, and is not listed.
func (d *Driver) Calls() []string {
	d.mu.Lock()
	defer d.mu.Unlock()
	return slices.Clone(d.calls)
}

// note lists a call, and returns what read finds afterwards.
func note[T any](ctx context.Context, d *Driver, call string, read func() T) (none T, err error) {
	if err := ctx.Err(); err != nil {
		return none, err
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	d.calls = append(d.calls, call)
	if d.OnCall != nil {
		if err := d.OnCall(call); err != nil {
			return none, err
		}
	}
	return read(), nil
}

func (d *Driver) act(ctx context.Context, call string) error {
	_, err := note(ctx, d, call, func() bool { return true })
	return err
}

func (d *Driver) query(ctx context.Context, name string, id hook.ChipID) (Chip, error) {
	chip, err := note(ctx, d, fmt.Sprint(name, " ", id), func() Chip { return d.Chips[id] })
	if chip.Dropped {
		return Chip{}, hook.ErrDropped
	}
	return chip, err
}

// Health implements [hook.Driver].
func (d *Driver) Health(ctx context.Context, id hook.ChipID) (hook.Health, error) {
	chip, err := d.query(ctx, "Health", id)
	return chip.Health, err
}

// Codes implements [hook.Driver].
func (d *Driver) Codes(ctx context.Context, id hook.ChipID) ([]hook.Code, error) {
	chip, err := d.query(ctx, "Codes", id)
	return slices.Clone(chip.Codes), err
}

// Processes implements [hook.Driver].
func (d *Driver) Processes(ctx context.Context, id hook.ChipID) ([]int, error) {
	chip, err := d.query(ctx, "Processes", id)
	return slices.Clone(chip.Processes), err
}

// Booted implements [hook.Driver].
func (d *Driver) Booted(ctx context.Context, id hook.ChipID) (bool, error) {
	_, err := d.query(ctx, "Booted", id)
	return err == nil, err
}

// OutOfBandReady implements [hook.Driver].
func (d *Driver) OutOfBandReady(ctx context.Context, id hook.ChipID) (bool, error) {
	return note(ctx, d, fmt.Sprint("OutOfBandReady ", id), func() bool { return !d.BMCDown })
}

// WithResetLock implements [hook.Driver]. The lock is always free.
func (d *Driver) WithResetLock(ctx context.Context, sequence func() error) error {
	if err := d.act(ctx, "Lock"); err != nil {
		return err
	}
	defer func() { _ = d.act(context.Background(), "Unlock") }() // letting go cannot fail
	return sequence()
}

// Reset implements [hook.Driver].
func (d *Driver) Reset(ctx context.Context, id hook.ChipID, via hook.Channel) error {
	if via == hook.OutOfBand {
		return d.act(ctx, fmt.Sprint("Reset ", id, " out-of-band"))
	}
	return d.act(ctx, fmt.Sprint("Reset ", id, " in-band"))
}

// Detach implements [hook.Driver].
func (d *Driver) Detach(ctx context.Context, id hook.ChipID) error {
	return d.act(ctx, fmt.Sprint("Detach ", id))
}

// Rescan implements [hook.Driver].
func (d *Driver) Rescan(ctx context.Context, id hook.ChipID) error {
	return d.act(ctx, fmt.Sprint("Rescan ", id))
}
