// Package plugindriver gives plugins the driver, as a [hook.Driver].
package plugindriver

import (
	"context"
	"sync"
	"time"

	"github.com/npuguard/npuguard/hook"
	"github.com/npuguard/npuguard/internal/driver"
	"github.com/npuguard/npuguard/internal/driver/worker"
	"github.com/npuguard/npuguard/internal/model/npu"
	"github.com/npuguard/npuguard/internal/model/pick"
)

// linger is how long, in real time, the worker outlives the last call: long enough to serve a
// whole hook, and short enough that none is left on an idle node.
const linger = 5 * time.Second

type adapter struct {
	worker *worker.Driver

	mu    sync.Mutex
	users int
	idle  *time.Timer
}

// New returns w as plugins see it. The worker's process ends by itself when it is not in use.
func New(w *worker.Driver) hook.Driver {
	a := &adapter{worker: w}
	a.idle = time.AfterFunc(linger, a.closeIfIdle)
	return a
}

func (a *adapter) use() (done func()) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.users++
	return func() {
		a.mu.Lock()
		defer a.mu.Unlock()
		a.users--
		a.idle.Reset(linger)
	}
}

func (a *adapter) closeIfIdle() {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.users == 0 {
		_ = a.worker.Close() // a child that will not die is reported by the next call
	}
}

func (a *adapter) Health(ctx context.Context, chip hook.ChipID) (hook.Health, error) {
	defer a.use()()
	health, err := a.worker.Health(ctx, npu.ChipID(chip))
	return hook.Health(health), err
}

func (a *adapter) Codes(ctx context.Context, chip hook.ChipID) ([]hook.Code, error) {
	defer a.use()()
	codes, err := a.worker.Codes(ctx, npu.ChipID(chip))
	return pick.As[hook.Code](codes), err
}

func (a *adapter) Processes(ctx context.Context, chip hook.ChipID) ([]int, error) {
	defer a.use()()
	pids, err := a.worker.Processes(ctx, npu.ChipID(chip))
	return pick.As[int](pids), err
}

func (a *adapter) Booted(ctx context.Context, chip hook.ChipID) (bool, error) {
	defer a.use()()
	return a.worker.Booted(ctx, npu.ChipID(chip))
}

func (a *adapter) OutOfBandReady(ctx context.Context, chip hook.ChipID) (bool, error) {
	defer a.use()()
	return a.worker.OutOfBandReady(ctx, npu.ChipID(chip))
}

func (a *adapter) WithResetLock(ctx context.Context, sequence func() error) error {
	defer a.use()()
	return a.worker.WithResetLock(ctx, sequence)
}

func (a *adapter) Reset(ctx context.Context, target hook.ChipID, via hook.Channel) error {
	defer a.use()()
	return a.worker.Reset(ctx, npu.ChipID(target), driver.Channel(via))
}

func (a *adapter) Detach(ctx context.Context, chip hook.ChipID) error {
	defer a.use()()
	return a.worker.Detach(ctx, npu.ChipID(chip))
}

func (a *adapter) Rescan(ctx context.Context, chip hook.ChipID) error {
	defer a.use()()
	return a.worker.Rescan(ctx, npu.ChipID(chip))
}
