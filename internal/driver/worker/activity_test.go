package worker_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/npuguard/npuguard/internal/driver"
	"github.com/npuguard/npuguard/internal/driver/call"
	"github.com/npuguard/npuguard/internal/driver/simulator"
	"github.com/npuguard/npuguard/internal/driver/worker"
	"github.com/npuguard/npuguard/internal/host/statedir"
	"github.com/npuguard/npuguard/internal/model/npu"
	"github.com/npuguard/npuguard/internal/testkit/bustest"
	"github.com/npuguard/npuguard/internal/testkit/scripttest"
	"github.com/npuguard/npuguard/internal/testkit/simtest"
)

// bound is a node behind the real binding, with testdata/hccn_tool unless the edit says otherwise.
func bound(t *testing.T, hardware simulator.Hardware, edit func(*worker.Config)) rig {
	r := rig{Node: simtest.Start(t, statedir.Dir(t.TempDir()), simulator.Config{Hardware: hardware, Sparse: true}), t: t, ctx: t.Context()}
	config := r.Config(worker.DCMI)
	if config.HCCNTool = "testdata/hccn_tool"; edit != nil {
		edit(&config)
	}
	r.d = simtest.Open(t, config)
	got(r.d.Inventory(r.ctx)).must(r)
	return r
}

// unread checks that a reading fails, and not so that it would be left out of a sample.
func (g result[T]) unread(r rig, cause string) {
	r.t.Helper()
	if g.err == nil || errors.Is(g.err, driver.ErrUnsupported) || !strings.Contains(g.err.Error(), cause) {
		r.t.Errorf("the reading is %v, %v; want a failure with %q", g.value, g.err, cause)
	}
}

func TestUtilisationInBothFamilies(t *testing.T) {
	for _, hardware := range []simulator.Hardware{simulator.A2, simulator.A5, simulator.Ascend310P} {
		r := bound(t, hardware, nil)
		r.ok(r.SetProcesses(1, 41, 42))
		r.ok(r.SetOpeners(1, 43))
		got(r.d.Tenants(r.ctx, 1)).is(r, []driver.PID{41, 42})
		got(r.d.CoreUse(r.ctx, 1)).is(r, 85)
		r.ok(r.Still(1))
		got(r.d.CoreUse(r.ctx, 1)).is(r, 0)
		if hardware == simulator.Ascend310P {
			got(r.d.MemoryUse(r.ctx, 1)).fails(r, driver.ErrUnsupported)
			got(r.d.Traffic(r.ctx, 1)).fails(r, driver.ErrUnsupported)
		} else {
			got(r.d.MemoryUse(r.ctx, 1)).is(r, 60)
		}
		r.ok(r.PinCoreUse(1, 100))
		got(r.d.CoreUse(r.ctx, 1)).is(r, 100)
		for _, percent := range []int64{101, 1<<32 - 1} {
			r.ok(r.PinCoreUse(1, percent))
			got(r.d.CoreUse(r.ctx, 1)).unread(r, "more than 100%")
		}
		r.ok(r.Break(simulator.Trouble{Effect: simulator.Fail, Func: call.CoreUse}))
		got(r.d.CoreUse(r.ctx, 1)).unread(r, "-8005")
	}
}

func TestTrafficIsAskedOfTheTool(t *testing.T) {
	r := bound(t, simulator.A2, nil)
	got(r.d.Traffic(r.ctx, 0)).is(r, 5_000_000_007)
	got(r.d.Traffic(r.ctx, 1)).unread(r, "no count")
	got(r.d.Traffic(r.ctx, 2)).unread(r, "exit status 1")
	r.ok(r.Break(simulator.Trouble{Effect: simulator.Fail, Func: call.Network, Status: call.Unsupported}))
	got(r.d.Traffic(r.ctx, 2)).fails(r, driver.ErrUnsupported)

	r = bound(t, simulator.A5, nil)
	got(r.d.Traffic(r.ctx, 1)).is(r, 30)
	got(r.d.Traffic(r.ctx, 0)).unread(r, "die 0, port 2")
	got(r.d.Traffic(r.ctx, 2)).unread(r, "no port")

	r = bound(t, simulator.A2, func(c *worker.Config) { c.HCCNTool = "testdata/missing" })
	got(r.d.Traffic(r.ctx, 0)).unread(r, "testdata/missing: file does not exist")
}

func TestACountThatHangsHoldsUpNoLinkAndNoOtherChip(t *testing.T) {
	dir := t.TempDir()
	tool, begun := filepath.Join(dir, "hccn_tool"), filepath.Join(dir, "begun")
	scripttest.Write(t, tool, fmt.Sprintf("[ \"$*\" = '-i 1 -stat -g' ] && touch %s && exec sleep 600\nexec testdata/hccn_tool \"$@\"\n", begun))
	r := bound(t, simulator.A2, func(c *worker.Config) { c.HCCNTool = tool })
	ctx, giveUp := context.WithCancel(r.ctx)
	hung := background(func() error { _, err := r.d.Traffic(ctx, 1); return err })
	bustest.Eventually(t, "the tool to hang", func() bool { _, err := os.Stat(begun); return err == nil })
	got(r.d.PortUp(r.ctx, 1)).is(r, false)
	got(r.d.Traffic(r.ctx, 0)).is(r, 5_000_000_007)
	got(r.d.Traffic(r.ctx, 1)).unread(r, "still running")
	giveUp()
	r.fails(<-hung, context.Canceled)
}

func TestAUtilisationThatHangsHoldsUpNoPoll(t *testing.T) {
	r := bound(t, simulator.A2, func(c *worker.Config) { c.Patience = 50 * time.Millisecond })
	r.ok(r.Break(simulator.Trouble{Effect: simulator.Hang, Func: call.CoreUse, Chips: []npu.ChipID{1}}))
	hung := background(func() error { _, err := r.d.CoreUse(r.ctx, 1); return err })
	r.awaitHang()
	got(r.d.Health(r.ctx, 1)).is(r, driver.Healthy)
	got(r.d.CoreUse(r.ctx, 0)).is(r, 0)
	r.Mend()
	r.ok(<-hung)
}

func TestCPUTimeIsReadFromProc(t *testing.T) {
	proc := t.TempDir()
	for pid, times := range map[int]string{41: "250 149", 42: "99 0"} {
		dir := filepath.Join(proc, strconv.Itoa(pid))
		r := rig{t: t}
		r.ok(os.Mkdir(dir, 0o755))
		r.ok(os.WriteFile(filepath.Join(dir, "stat"), fmt.Appendf(nil, "%d (a) 1 (b) S 1 1 1 0 -1 0 7 7 7 7 %s 900 900%s\n", pid, times, strings.Repeat(" 0", 35)), 0o644))
	}
	r := bound(t, simulator.A2, func(c *worker.Config) { c.ProcDir = proc })
	got(r.d.CPUTime(r.ctx, 0, []driver.PID{41, 42})).is(r, 3)
	got(r.d.CPUTime(r.ctx, 0, []driver.PID{41, 43})).unread(r, "PID namespace")
}
