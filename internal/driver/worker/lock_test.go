package worker_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/npuguard/npuguard/internal/driver"
	"github.com/npuguard/npuguard/internal/driver/call"
	"github.com/npuguard/npuguard/internal/driver/simulator"
	"github.com/npuguard/npuguard/internal/driver/worker"
	"github.com/npuguard/npuguard/internal/host/statedir"
)

func (r rig) lockIsFree(want bool) {
	r.t.Helper()
	got(worker.ResetLockFree(r.StateDir)).is(r, want)
}

func TestTheLockIsHeldForAsLongAsTheCallRuns(t *testing.T) {
	onBoth(t, simulator.Config{Hardware: simulator.A2Cards}, func(r rig) {
		r.lockIsFree(true)
		r.Hold(simulator.InCall)
		first := background(func() error { return r.d.Reset(r.ctx, 1, driver.InBand) })
		r.awaitPhase(1, simulator.OffBus)
		r.lockIsFree(false)

		other := r.Driver(r.kind)
		got(other.Health(r.ctx, 2)).is(r, driver.Healthy)
		ended, cancel := context.WithCancel(r.ctx)
		cancel()
		r.fails(worker.WaitResetLockFree(ended, r.StateDir), context.Canceled)
		second := background(func() error { return other.Reset(r.ctx, 2, driver.InBand) })
		r.awaitLockWaiter()
		same(r, len(r.State().Resets), 1)

		r.Release(simulator.InCall)
		r.ok(<-first)
		r.ok(<-second)
		r.lockIsFree(true)
	})
}

// awaitLockWaiter waits until the kernel shows a process blocked on the reset lock.
func (r rig) awaitLockWaiter() {
	r.t.Helper()
	inode := fmt.Sprintf(":%d ", got(os.Stat(r.StateDir.ResetLock())).must(r).Sys().(*syscall.Stat_t).Ino)
	for r.ctx.Err() == nil {
		for line := range strings.Lines(string(got(os.ReadFile("/proc/locks")).must(r))) {
			if strings.Contains(line, "->") && strings.Contains(line, inode) {
				return
			}
		}
		time.Sleep(2 * time.Millisecond)
	}
	r.t.Fatal("no process waits for the reset lock")
}

func TestAResetPastItsDeadlineLosesItsWorkerAndIsNotRepeated(t *testing.T) {
	onBoth(t, simulator.Config{}, func(r rig) {
		r.Hold(simulator.InCall)
		ctx, cancel := context.WithCancelCause(r.ctx)
		done := background(func() error { return r.d.Reset(ctx, 1, driver.InBand) })
		r.awaitPhase(1, simulator.OffBus)
		cancel(context.DeadlineExceeded)
		r.fails(<-done, context.DeadlineExceeded)
		r.ok(worker.WaitResetLockFree(r.ctx, r.StateDir))

		// The next child starts while no card is listed.
		got(r.d.Booted(r.ctx, 1)).fails(r, driver.ErrDropped)
		r.Release(simulator.InCall)
		r.awaitBoot(upTo(8)...)
		same(r, len(r.State().Resets), 1)
	})
}

func TestWithResetLockOutlastsAChild(t *testing.T) {
	onBoth(t, simulator.Config{Hardware: simulator.A3}, func(r rig) {
		failure := errors.New("the sequence failed")
		r.fails(r.d.WithResetLock(r.ctx, func() error {
			r.lockIsFree(false)
			r.ok(r.d.Detach(r.ctx, 0))
			r.ok(r.d.Close())
			r.ok(r.d.Rescan(r.ctx, 0))
			r.lockIsFree(false)
			return failure
		}), failure)
		r.lockIsFree(true)
	})
}

func TestAFailedDetachLeavesTheLockFree(t *testing.T) {
	onBoth(t, simulator.Config{Hardware: simulator.A3}, func(r rig) {
		r.ok(r.SetProcesses(9, 4242))
		r.fails(r.d.Detach(r.ctx, 0), call.Timeout)
		r.lockIsFree(true)
	})
}

func TestANewProcessRescansWhatAnotherDetached(t *testing.T) {
	onBoth(t, simulator.Config{Hardware: simulator.A3}, func(r rig) {
		r.ok(r.d.Detach(r.ctx, 0))
		r.ok(r.d.Close())
		r.lockIsFree(true)

		r.d = r.Driver(r.kind)
		r.ok(r.d.Rescan(r.ctx, 0))
		r.awaitBoot(0, 1)
		same(r, r.State().Chips[8].Phase, simulator.Detached)
		r.ok(r.d.Rescan(r.ctx, 8))
		r.awaitBoot(8, 9)
	})
}

// envParent makes the test binary a service that resets chip 0. It holds "kind,state directory,library".
const envParent = "WORKER_TEST_PARENT"

func runIfParent() {
	if fields := strings.Split(os.Getenv(envParent), ","); len(fields) == 3 {
		d, err := worker.New(worker.Config{Kind: worker.Kind(fields[0]), StateDir: statedir.Dir(fields[1]), Library: fields[2]})
		if err == nil {
			err = d.Reset(context.Background(), 0, driver.InBand)
		}
		fmt.Fprintln(os.Stderr, "the reset returned:", err)
		os.Exit(1)
	}
}

func TestTheChildEndsWithItsParent(t *testing.T) {
	onBoth(t, simulator.Config{}, func(r rig) {
		r.Hold(simulator.InCall)
		parent := exec.CommandContext(r.ctx, "/proc/self/exe")
		parent.Env = append(os.Environ(), fmt.Sprintf("%s=%s,%s,%s", envParent, r.kind, r.StateDir, r.Config(r.kind).Library))
		parent.Stderr = os.Stderr
		r.ok(parent.Start())
		r.awaitPhase(0, simulator.OffBus)
		r.lockIsFree(false)
		r.ok(parent.Process.Kill())
		same(r, parent.Wait().Error(), "signal: killed")
		r.awaitClients(0)
		r.ok(worker.WaitResetLockFree(r.ctx, r.StateDir))
	})
}
