package worker_test

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/npuguard/npuguard/internal/driver"
	"github.com/npuguard/npuguard/internal/driver/call"
	"github.com/npuguard/npuguard/internal/driver/dcmi"
	"github.com/npuguard/npuguard/internal/driver/simulator"
	"github.com/npuguard/npuguard/internal/driver/worker"
	"github.com/npuguard/npuguard/internal/host/statedir"
	"github.com/npuguard/npuguard/internal/model/npu"
	"github.com/npuguard/npuguard/internal/testkit/simtest"
)

func TestTheChildLivesFromFirstUseToClose(t *testing.T) {
	onBoth(t, simulator.Config{}, func(r rig) {
		r.ok(r.d.Close())
		same(r, r.Calls(), nil)
		for range 2 {
			got(r.d.Health(r.ctx, 0)).is(r, driver.Healthy)
			r.awaitClients(1)
			r.ok(r.d.Close())
			r.awaitClients(0)
		}
	})
}

// The rig fails the test if the simulator reports an overlap.
func TestConcurrentCallersTakeTurns(t *testing.T) {
	onBoth(t, simulator.Config{}, func(r rig) {
		var callers errgroup.Group
		for chip := range npu.ChipID(8) {
			callers.Go(func() error {
				_, inventoryErr := r.d.Inventory(r.ctx)
				_, healthErr := r.d.Health(r.ctx, chip)
				return errors.Join(inventoryErr, healthErr)
			})
		}
		r.ok(callers.Wait())
		r.awaitClients(1)
	})
}

func TestAHangCostsOnlyItsWorker(t *testing.T) {
	onBoth(t, simulator.Config{}, func(r rig) {
		w := r.watch()
		r.ok(r.Break(simulator.Trouble{Effect: simulator.Hang, Chips: []npu.ChipID{3}}))
		ctx, cancel := context.WithCancel(r.ctx)
		hung := background(func() error { return got(r.d.Health(ctx, 3)).err })
		r.awaitHang()

		r.ok(r.Burst(4, fault, 1))
		same(r, w.next().Chip, 4)
		impatient, stop := context.WithTimeout(r.ctx, time.Millisecond)
		defer stop()
		got(r.d.Health(impatient, 4)).fails(r, context.DeadlineExceeded)
		same(r, r.State().Hung, 1) // giving up in the line kills nothing

		cancel()
		r.fails(<-hung, context.Canceled)
		r.awaitClients(1)
		r.ok(r.Burst(4, fault, 1))
		same(r, w.next().Chip, 4)
		got(r.d.Health(r.ctx, 4)).is(r, driver.Healthy)
		r.Mend()
		got(r.d.Health(r.ctx, 3)).is(r, driver.Healthy)
	})
}

func TestCloseEndsACallThatHangs(t *testing.T) {
	onBoth(t, simulator.Config{}, func(r rig) {
		r.ok(r.Break(simulator.Trouble{Effect: simulator.Hang, Func: call.Codes}))
		hung := background(func() error { return got(r.d.Codes(r.ctx, 3)).err })
		r.awaitHang()
		r.ok(r.d.Close())
		r.fails(<-hung, worker.ErrLost)
	})
}

func TestAQueryHasALimitOfItsOwn(t *testing.T) {
	onBoth(t, simulator.Config{}, func(r rig) {
		r.ok(r.Break(simulator.Trouble{Effect: simulator.Hang, Func: call.List}))
		config := r.Config(r.kind)
		config.QueryLimit = 10 * time.Millisecond
		got(simtest.Open(r.t, config).Inventory(r.ctx)).fails(r, context.DeadlineExceeded)
		r.ok(r.ctx.Err())
	})
}

func TestACrashCostsOnlyItsWorker(t *testing.T) {
	onBoth(t, simulator.Config{}, func(r rig) {
		w := r.watch()
		r.ok(r.Break(simulator.Trouble{Effect: simulator.Crash, Func: call.Codes, Times: 1}))
		got(r.d.Codes(r.ctx, 3)).fails(r, worker.ErrLost)
		r.ok(r.Raise(3, fault))
		same(r, w.next().Chip, 3)
		got(r.d.Codes(r.ctx, 3)).is(r, []npu.Code{fault})
	})
}

func TestADriverThatComesLateAndGoesAway(t *testing.T) {
	for _, hardware := range []simulator.Hardware{simulator.A2, simulator.A5} {
		t.Run(string(hardware), func(t *testing.T) {
			onBoth(t, simulator.Config{Hardware: hardware}, func(r rig) {
				r.ok(r.SetDriver(simulator.Driver{FailInits: 2}))
				got(r.d.Inventory(r.ctx)).fails(r, call.Internal)
				r.fails(r.d.Watch(r.ctx, nil, nil), call.Internal)
				w := r.watch()

				r.ok(r.SetDriver(simulator.Driver{Absent: true}))
				for chip := range npu.ChipID(8) {
					err := got(r.d.Health(r.ctx, chip)).err
					r.fails(err, call.Internal)
					same(r, errors.Is(err, driver.ErrDropped), false)
				}
				r.fails(<-w.ended, worker.ErrLost)

				r.ok(r.SetDriver(simulator.Driver{}))
				got(r.d.Health(r.ctx, 0)).is(r, driver.Healthy)
			})
		})
	}
}

func TestOneFailingChipKeepsTheSubscription(t *testing.T) {
	onBoth(t, simulator.Config{}, func(r rig) {
		w := r.watch()
		r.ok(r.Break(simulator.Trouble{Effect: simulator.Fail, Chips: []npu.ChipID{3}, Status: -8009}))
		for range 20 {
			got(r.d.Health(r.ctx, 3)).fails(r, call.Status(-8009))
		}
		r.ok(r.Burst(4, fault, 1))
		same(r, w.next().Chip, 4)
	})
}

func TestWhatIsMissingIsAnErrorAndNeverAFallBack(t *testing.T) {
	onBoth(t, simulator.Config{}, func(r rig) {
		config := r.Config(r.kind)
		if r.kind == worker.Sim {
			config.SimSocket = filepath.Join(r.t.TempDir(), "sim.sock")
			err := got(simtest.Open(r.t, config).Inventory(r.ctx)).err
			same(r, err != nil && strings.Contains(err.Error(), "npuguard sim serve"), true)
		} else {
			config.Library = filepath.Join(r.t.TempDir(), "libdcmi.so")
			got(simtest.Open(r.t, config).Inventory(r.ctx)).fails(r, dcmi.ErrNotFound)
			r.ok(os.WriteFile(config.Library, []byte("damaged"), 0o644))
			err := got(simtest.Open(r.t, config).Inventory(r.ctx)).err
			same(r, err != nil && strings.Contains(err.Error(), config.Library), true)
		}
		same(r, r.Calls(), nil)
	})
}

func TestReadOnly(t *testing.T) {
	onBoth(t, simulator.Config{}, func(r rig) {
		config := r.Config(r.kind)
		config.ReadOnly = true
		d := simtest.Open(r.t, config)
		got(d.Inventory(r.ctx)).must(r)
		if d.Reset(r.ctx, 0, driver.InBand) == nil || d.WithResetLock(r.ctx, func() error { return nil }) == nil {
			r.t.Error("a read-only driver did not refuse")
		}
		same(r, r.State().Resets, nil)
		got(os.Stat(filepath.Dir(r.StateDir.ResetLock()))).fails(r, os.ErrNotExist)
	})
}

func TestNewRefusesABadConfiguration(t *testing.T) {
	dir := statedir.Dir(t.TempDir())
	for want, config := range map[string]worker.Config{
		"choose dcmi or sim": {StateDir: dir},
		"loads no library":   {Kind: worker.Sim, Library: "libdcmi.so", StateDir: dir},
		"state directory":    {Kind: worker.DCMI},
	} {
		if _, err := worker.New(config); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%+v gave %v, want %q", config, err, want)
		}
	}
}
