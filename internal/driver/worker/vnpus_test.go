package worker_test

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/npuguard/npuguard/internal/driver"
	"github.com/npuguard/npuguard/internal/driver/call"
	"github.com/npuguard/npuguard/internal/driver/simulator"
	"github.com/npuguard/npuguard/internal/driver/worker"
	"github.com/npuguard/npuguard/internal/model/npu"
	"github.com/npuguard/npuguard/internal/model/pick"
	"github.com/npuguard/npuguard/internal/testkit/simtest"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

func splitDuo() simulator.Config {
	return simulator.Config{Hardware: simulator.Duo, VNPUs: map[npu.ChipID][]string{1: {"vir02", "vir04_3c_ndvpp"}}}
}

func spell(v *pb.Vnpu) string {
	return fmt.Sprintf("%d %s %d", v.GetId(), v.GetTemplate(), v.GetGroup())
}

func (r rig) says(err error, words string) {
	r.t.Helper()
	if err == nil || !strings.Contains(err.Error(), words) {
		r.t.Fatalf("the error is %v, want one with %q", err, words)
	}
}

func (r rig) called(f call.Func) bool {
	return slices.ContainsFunc(r.Calls(), func(c simulator.Call) bool { return c.Func == f })
}

func TestVNPUsAreMadeListedAndDestroyed(t *testing.T) {
	onBoth(t, splitDuo(), func(r rig) {
		list := func() []string {
			return pick.Each(got(r.d.VNPUs(r.ctx, 1)).must(r), func(v driver.VNPU) string { return fmt.Sprint(spell(v.Vnpu), " ", v.Used) })
		}
		same(r, spell(got(r.d.CreateVNPU(r.ctx, 1, "vir01")).must(r)), "118 vir01 1")
		got(r.d.CreateVNPU(r.ctx, 1, "vir02")).fails(r, call.Occupied)
		got(r.d.CreateVNPU(r.ctx, 1, "vir16")).fails(r, call.BadParameter)
		r.says(got(r.d.CreateVNPU(r.ctx, 1, "vir 01")).err, "no template")
		r.ok(r.UseVNPU(1, 117, true))
		same(r, list(), []string{"116 vir02 0 false", "117 vir04_3c_ndvpp 2 true", "118 vir01 1 false"})

		r.says(r.d.DestroyVNPU(r.ctx, 1, 117), "in use")
		r.says(r.d.DestroyVNPU(r.ctx, 1, call.EveryVNPU), "not the id of one")
		config := r.Config(r.kind)
		config.ReadOnly = true
		reader := simtest.Open(r.t, config)
		r.says(reader.DestroyVNPU(r.ctx, 1, 116), "read-only")
		r.says(got(reader.CreateVNPU(r.ctx, 0, "vir01")).err, "read-only")
		same(r, r.called(call.DestroyVNPU), false)
		r.ok(r.d.DestroyVNPU(r.ctx, 1, 116))
		same(r, list(), []string{"117 vir04_3c_ndvpp 2 true", "118 vir01 1 false"})

		got(r.d.Sharing(r.ctx, 0)).is(r, true)
		r.ok(r.SetDriver(simulator.Driver{NoSharing: true}))
		got(r.d.Sharing(r.ctx, 0)).is(r, false)
	})
}

func TestNoVNPUIsMadeDuringAResetCallNorTheReverse(t *testing.T) {
	onBoth(t, splitDuo(), func(r rig) {
		other, done := r.Driver(r.kind), make(chan error, 2)
		got(r.d.Inventory(r.ctx)).must(r)
		r.Hold(simulator.InCall)
		go func() { done <- other.Reset(r.ctx, 2, driver.InBand) }()
		r.ok(r.WaitFor(r.ctx, func(s simulator.State) bool { return len(s.Resets) == 1 }))
		brief, cancel := context.WithTimeout(r.ctx, 50*time.Millisecond)
		defer cancel()
		r.says(got(r.d.CreateVNPU(brief, 0, "vir01")).err, "a reset call is still running")
		r.Release(simulator.InCall)
		r.ok(<-done)

		r.ok(r.Break(simulator.Trouble{Effect: simulator.Hang, Func: call.CreateVNPU}))
		go func() { done <- got(r.d.CreateVNPU(r.ctx, 0, "vir01")).err }()
		r.ok(r.WaitFor(r.ctx, func(s simulator.State) bool { return s.Hung == 1 }))
		got(worker.ResetLockFree(r.Config(r.kind).StateDir)).is(r, true) // or the resetter would take it for a reset call
		brief, cancel = context.WithTimeout(r.ctx, 200*time.Millisecond)
		defer cancel()
		r.fails(other.Reset(brief, 4, driver.InBand), context.DeadlineExceeded)
		same(r, len(r.State().Resets), 1)
		r.Mend()
		r.ok(<-done)
	})
}

func TestAFailedQueryDropsNoVNPU(t *testing.T) {
	config := splitDuo()
	config.OldDriver = true
	onBoth(t, config, func(r rig) {
		check := func(inventory result[*pb.Inventory], stale bool) {
			r.t.Helper()
			chip := chipOf(inventory.must(r), 1)
			same(r, pick.Each(chip.GetVnpuList(), spell), []string{"116 vir02 0", "117 vir04_3c_ndvpp 2"})
			same(r, fmt.Sprint(chip.GetVnpus(), chip.GetVnpusUnknown(), chip.GetResetGroup(), inventory.value.GetAiCores()), fmt.Sprint(2, stale, []int{0, 1}, 8))
		}
		check(got(r.d.Inventory(r.ctx)), false)
		for _, trouble := range []simulator.Trouble{{Func: call.VNPUs}, {Func: call.VNPUs, Status: call.Unsupported}, {Func: call.VNPU}} {
			trouble.Effect = simulator.Fail
			r.ok(r.Break(trouble))
			check(got(r.d.Refresh(r.ctx)), true)
			check(got(r.d.Inventory(r.ctx)), true)
			r.says(got(r.d.Processes(r.ctx, 1)).err, "DCMI error")
			r.Mend()
		}
		check(got(r.d.Refresh(r.ctx)), false)
	})
}

func TestAVNPUInUseMakesItsChipBusy(t *testing.T) {
	onBoth(t, simulator.Config{Hardware: simulator.Duo}, func(r rig) {
		h := newHost(r)
		h.inventoryIs(8, false, 0, 1)
		r.ok(r.Split(1, 2)) // which no inventory has shown
		got(h.d.Processes(r.ctx, 1)).is(r, nil)
		r.ok(r.UseVNPU(1, 117, true))
		r.says(got(h.d.Processes(r.ctx, 1)).err, "a container has its vNPU 117")
		got(h.d.Processes(r.ctx, 1)).fails(r, driver.ErrOccupied)

		// As on the host and in a container. Our own /dev has neither.
		var pids []driver.PID
		for _, name := range []string{"vdavinci117", "davinci117"} {
			device := got(os.Create(filepath.Join(r.t.TempDir(), name))).must(r)
			cmd := exec.Command("sleep", "600")
			cmd.Stdin = device
			r.ok(cmd.Start())
			r.t.Cleanup(func() { _, _, _ = cmd.Process.Kill(), cmd.Wait(), device.Close() })
			pid := strconv.Itoa(cmd.Process.Pid)
			r.ok(os.Symlink(filepath.Join("/proc", pid), filepath.Join(h.config.ProcDir, pid)))
			pids = append(pids, driver.PID(cmd.Process.Pid))
		}
		slices.Sort(pids)
		r.ok(r.UseVNPU(1, 117, false, pick.As[int32](pids)...))
		got(h.d.Processes(r.ctx, 1)).is(r, pids)
		got(h.d.Processes(r.ctx, 0)).is(r, nil)

		// A chip that is down is known by what another process saw of it.
		got(r.d.Inventory(r.ctx)).must(r)
		r.ok(r.Lose(1, simulator.NotReady))
		got(h.d.Processes(r.ctx, 1)).is(r, pids)

		r.ok(r.Split(2, 1))
		got(h.d.Processes(r.ctx, 2)).is(r, nil)
		r.ok(os.Remove(filepath.Join(h.config.ProcDir, "self/ns/pid")))
		r.ok(r.UseVNPU(2, 132, true)) // the end of that container would not lift the doubt
		r.ok(r.SetDriver(simulator.Driver{Privilege: simulator.PlainContainer}))
		r.says(got(h.d.Processes(r.ctx, 2)).err, "its vNPU 132 may be in use")
	})
}
