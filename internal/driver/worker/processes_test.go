package worker_test

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"syscall"
	"testing"

	"github.com/npuguard/npuguard/internal/driver"
	"github.com/npuguard/npuguard/internal/driver/simulator"
	"github.com/npuguard/npuguard/internal/driver/worker"
	"github.com/npuguard/npuguard/internal/model/npu"
	"github.com/npuguard/npuguard/internal/testkit/simtest"
)

// host is a node whose device files are plain files, and whose /proc shows only what the test starts.
type host struct {
	rig
	config worker.Config
}

func newHost(r rig) host {
	h := host{r, r.Config(r.kind)}
	h.config.ProcDir, h.config.DevDir = r.t.TempDir(), r.t.TempDir()
	for chip := range len(r.State().Chips) {
		r.ok(os.WriteFile(filepath.Join(h.config.DevDir, "davinci"+strconv.Itoa(chip)), nil, 0o644))
	}
	r.ok(os.MkdirAll(filepath.Join(h.config.ProcDir, "self/ns"), 0o755))
	r.ok(os.Symlink("pid:[4026531836]", filepath.Join(h.config.ProcDir, "self/ns/pid")))
	h.d = simtest.Open(r.t, h.config)
	return h
}

// open starts a process that has the chip open and holds none of its memory.
func (h host) open(chip npu.ChipID) (_ driver.PID, end func()) { return h.openAs(chip, int(chip)) }

// openAs is open for a chip whose device file has the given number.
func (h host) openAs(chip npu.ChipID, number int) (_ driver.PID, end func()) {
	device := got(os.Open(filepath.Join(h.config.DevDir, "davinci"+strconv.Itoa(number)))).must(h.rig)
	defer device.Close()
	cmd := exec.Command("sleep", "600")
	cmd.Stdin = device
	h.ok(cmd.Start())
	pid := strconv.Itoa(cmd.Process.Pid)
	h.ok(os.Symlink(filepath.Join("/proc", pid), filepath.Join(h.config.ProcDir, pid)))
	h.ok(h.SetOpeners(chip, int32(cmd.Process.Pid)))
	end = func() {
		_, _, _ = cmd.Process.Kill(), cmd.Wait(), h.SetOpeners(chip) // the second time, it has gone already
	}
	h.t.Cleanup(end)
	return driver.PID(cmd.Process.Pid), end
}

func TestAProcessThatHoldsNoMemoryMakesTheChipBusy(t *testing.T) {
	onBoth(t, simulator.Config{}, func(r rig) {
		h := newHost(r)
		got(h.d.Processes(r.ctx, 3)).is(r, nil)
		pid, end := h.open(3)
		got(h.d.Processes(r.ctx, 3)).is(r, []driver.PID{pid})
		got(h.d.Processes(r.ctx, 4)).is(r, nil)
		r.ok(r.SetProcesses(3, 4242, int32(pid)))
		got(h.d.Processes(r.ctx, 3)).is(r, []driver.PID{4242, pid})
		r.ok(r.SetProcesses(3))
		r.ok(r.Lose(3, simulator.NotReady))
		got(h.d.Processes(r.ctx, 3)).is(r, []driver.PID{pid})
		end()
		got(h.d.Processes(r.ctx, 3)).fails(r, driver.ErrDropped)
	})
}

func TestAnA5IsBusyByTheDeviceFileThatItsPodsGet(t *testing.T) {
	onBoth(t, simulator.Config{Hardware: simulator.A5}, func(r rig) {
		h := newHost(r)
		pid, _ := h.openAs(2, 5) // its logic id
		got(h.d.Processes(r.ctx, 2)).is(r, []driver.PID{pid})
		got(h.d.Processes(r.ctx, 5)).is(r, nil)
	})
}

func TestASearchForOpenFilesThatIsCutShortFindsNoChipIdle(t *testing.T) {
	onBoth(t, simulator.Config{Hardware: simulator.Ascend310}, func(r rig) {
		if r.kind == worker.Sim {
			return // it makes no search
		}
		h := newHost(r)
		pid, _ := h.open(3)
		// The search comes to this process first, and waits for its name.
		first := filepath.Join(h.config.ProcDir, "1")
		r.ok(os.MkdirAll(filepath.Join(first, "fd"), 0o755))
		r.ok(os.Symlink(filepath.Join(h.config.DevDir, "davinci0"), filepath.Join(first, "fd/0")))
		r.ok(syscall.Mkfifo(filepath.Join(first, "comm"), 0o644))
		ctx, cancel := context.WithCancel(r.ctx)
		defer cancel()
		go func() {
			name, _ := os.OpenFile(filepath.Join(first, "comm"), os.O_WRONLY, 0)
			cancel()
			_, _ = os.RemoveAll(first), name.Close()
		}()
		got(h.d.Processes(ctx, 2)).fails(r, context.Canceled)
		got(h.d.Processes(r.ctx, 3)).is(r, []driver.PID{pid})
	})
}

func TestACardIsResetThoughItsVanishedChipHidesTheOther(t *testing.T) {
	onBoth(t, simulator.Config{Hardware: simulator.Duo}, func(r rig) {
		h := newHost(r)
		h.inventoryIs(8, false, 0, 1)
		r.ok(r.Lose(1, simulator.Vanished))
		h.inventoryIs(8, false, 0, 1)
		got(h.d.Health(r.ctx, 0)).fails(r, driver.ErrHidden)
		pid, end := h.open(0)
		got(h.d.Processes(r.ctx, 0)).is(r, []driver.PID{pid})
		end()
		got(h.d.Processes(r.ctx, 0)).is(r, nil)

		// In a PID namespace of its own, finding nobody proves nothing.
		r.ok(os.Remove(filepath.Join(h.config.ProcDir, "self/ns/pid")))
		r.ok(r.SetDriver(simulator.Driver{Privilege: simulator.PlainContainer}))
		got(h.d.Processes(r.ctx, 0)).fails(r, driver.ErrHidden)
		got(h.d.Processes(r.ctx, 2)).is(r, nil)

		r.ok(h.d.Reset(r.ctx, 0, driver.InBand))
		r.ok(r.SetDriver(simulator.Driver{}))
		h.awaitBoot(0, 1)
		got(h.d.Health(r.ctx, 1)).is(r, driver.Healthy)
	})
}
