package worker_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/npuguard/npuguard/internal/driver"
	"github.com/npuguard/npuguard/internal/driver/call"
	"github.com/npuguard/npuguard/internal/driver/dcmi"
	"github.com/npuguard/npuguard/internal/driver/sim"
	"github.com/npuguard/npuguard/internal/driver/simsocket"
	"github.com/npuguard/npuguard/internal/driver/simulator"
	"github.com/npuguard/npuguard/internal/driver/worker"
	"github.com/npuguard/npuguard/internal/host/statedir"
	"github.com/npuguard/npuguard/internal/model/switches"
	"github.com/npuguard/npuguard/internal/testkit/simtest"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

const (
	npuPortDown = "[0x08520003,na,npu,na]"
	switchFatal = "[0x00f103b0,155907,na,na]"
)

// switchWatch is a standing subscription to the switches' events, each in words.
type switchWatch struct {
	rig
	events chan string
	ended  <-chan error
}

func (r rig) watchSwitches() switchWatch {
	r.t.Helper()
	w := switchWatch{rig: r, events: make(chan string, 100)}
	hear := w.hear // which copies w, so not beside the write that follows
	w.ended = background(func() error {
		return r.d.WatchSwitches(r.ctx, func() { w.events <- "ready" }, hear)
	})
	w.expect("ready")
	return w
}

func (w switchWatch) hear(e driver.SwitchEvent) {
	sign := map[pb.Assertion]string{pb.Assertion_ASSERTION_OCCUR: "+", pb.Assertion_ASSERTION_RECOVER: "-"}[e.Assertion]
	w.events <- fmt.Sprintf("%s%s %d/%d", sign, switches.CodeOf(e.Fault), e.Fault.GetSwitchChip(), e.Fault.GetPort())
}

func (w switchWatch) expect(events ...string) {
	w.t.Helper()
	for _, want := range events {
		select {
		case have := <-w.events:
			same(w.rig, have, want)
		case err := <-w.ended:
			w.t.Fatalf("waiting for %s: %v", want, err)
		}
	}
}

func (r rig) awaitSwitchClients(n int) {
	r.t.Helper()
	r.Await("the switches' workers to come or go", func(s simulator.State) bool { return s.SwitchClients == n })
}

func TestALostSwitchEventIsMendedByANewProcess(t *testing.T) {
	onBoth(t, simulator.Config{Hardware: simulator.A3}, func(r rig) {
		port, whole := simulator.SwitchPlace{Chip: 2, Ports: []uint16{9}, PeerID: 3}, simulator.SwitchPlace{Chip: 6}
		w := r.watchSwitches()
		r.ok(r.RaiseSwitch(npuPortDown, port))
		w.expect("+" + npuPortDown + " 2/9")
		f := got(r.d.SwitchFaults(r.ctx)).must(r)[0]
		same(r, []any{f.GetPeerId(), f.GetSeverity(), f.GetRaisedMs() > 0}, []any{uint32(3), pb.Severity_SEVERITY_MAJOR, true})

		r.ok(r.SetDriver(simulator.Driver{LoseEvents: true, Epoch1970: true}))
		r.ok(r.ClearSwitch(npuPortDown, port))
		r.ok(r.RaiseSwitch(switchFatal, whole))
		r.ok(r.SetDriver(simulator.Driver{}))
		list := got(r.d.SwitchFaults(r.ctx)).must(r)
		same(r, []any{len(list), switches.CodeOf(list[0]).String(), list[0].GetRaisedMs()}, []any{1, switchFatal, int64(0)})
		w.expect("-"+npuPortDown+" 2/9", "+"+switchFatal+" 6/65535")

		// The first subscriber's library would swallow these, as a repeat and as a recovery of nothing.
		r.ok(r.RaiseSwitch(npuPortDown, port))
		r.ok(r.ClearSwitch(switchFatal, whole))
		w.expect("+"+npuPortDown+" 2/9", "-"+switchFatal+" 6/65535")
		r.awaitSwitchClients(1)
		subscriptions := slices.DeleteFunc(r.Calls(), func(c simulator.Call) bool { return c.Func != call.SwitchSubscribe })
		same(r, len(subscriptions), 2)

		r.ok(r.d.Close())
		r.fails(<-w.ended, worker.ErrLost)
	})
}

// The caller believes a list, and may read no other for minutes.
func TestWhatAListToldIsCorrectedByTheNewProcess(t *testing.T) {
	onBoth(t, simulator.Config{Hardware: simulator.A3}, func(r rig) {
		port, whole := simulator.SwitchPlace{Chip: 2, Ports: []uint16{9}, PeerID: 3}, simulator.SwitchPlace{Chip: 6}
		r.ok(r.RaiseSwitch(npuPortDown, port))
		w, listed := switchWatch{rig: r, events: make(chan string, 100)}, make(chan struct{})
		hear := w.hear
		w.ended = background(func() error {
			return r.d.WatchSwitches(r.ctx, func() { w.events <- "ready"; <-listed }, hear)
		})
		w.expect("ready")
		r.ok(r.SetDriver(simulator.Driver{LoseEvents: true}))
		r.ok(r.ClearSwitch(npuPortDown, port))
		r.ok(r.RaiseSwitch(switchFatal, whole))
		got(r.d.SwitchFaults(r.ctx)).must(r)
		r.ok(r.RaiseSwitch(npuPortDown, port))
		r.ok(r.ClearSwitch(switchFatal, whole))
		close(listed)
		w.expect("-"+switchFatal+" 6/65535", "+"+npuPortDown+" 2/9")
	})
}

func TestALongListOfSwitchFaultsIsNotCut(t *testing.T) {
	onBoth(t, simulator.Config{Hardware: simulator.A3}, func(r rig) {
		var ports []uint16
		for port := range uint16(32) {
			ports = append(ports, port)
		}
		for i := range 36 {
			r.ok(r.RaiseSwitch(fmt.Sprintf("[0x00f1fef5,%d,L2,na]", 155900+i), simulator.SwitchPlace{Ports: ports}))
			if count := 32 * (i + 1); count == 128 || count == 1152 {
				same(r, len(got(r.d.SwitchFaults(r.ctx)).must(r)), count)
			}
		}
		r.awaitSwitchClients(0)
	})
}

func TestTroubleWithTheSwitchesHurtsNothingElseAndPasses(t *testing.T) {
	onBoth(t, simulator.Config{Hardware: simulator.A3}, func(r rig) {
		w := r.watchSwitches()
		r.ok(r.Break(simulator.Trouble{Effect: simulator.Hang, Func: call.SwitchList, Times: 1}))
		ctx, cancel := context.WithCancel(r.ctx)
		hung := background(func() error { return got(r.d.SwitchFaults(ctx)).err })
		r.awaitHang()
		got(r.d.Health(r.ctx, 3)).is(r, driver.Healthy)
		cancel()
		r.fails(<-hung, context.Canceled)

		r.ok(r.Break(simulator.Trouble{Effect: simulator.Crash, Func: call.SwitchInit, Times: 1}))
		got(r.d.SwitchFaults(r.ctx)).fails(r, worker.ErrLost)
		r.ok(r.Break(simulator.Trouble{Effect: simulator.Fail, Func: call.SwitchInit, Status: -8004, Times: 1}))
		got(r.d.SwitchFaults(r.ctx)).fails(r, call.SwitchNoDevice)

		r.ok(r.RaiseSwitch(switchFatal, simulator.SwitchPlace{}))
		w.expect("+" + switchFatal + " 0/65535")
		same(r, len(got(r.d.SwitchFaults(r.ctx)).must(r)), 1)

		r.awaitSwitchClients(1)
		var others []*sim.Library
		for range simulator.MaxSwitchClients - 1 {
			other := got(sim.OpenLingqu(simsocket.Path(string(r.StateDir)), nil)).must(r)
			got(other.Call(call.Request{Func: call.SwitchInit})).is(r, call.Result{})
			others = append(others, other)
		}
		got(r.d.SwitchFaults(r.ctx)).fails(r, call.SwitchCrowded)
		r.ok(r.ClearSwitch(switchFatal, simulator.SwitchPlace{}))
		w.expect("-" + switchFatal + " 0/65535")
		runtime.KeepAlive(others)
	})
}

func TestASwitchLibraryThatComesLateIsLoaded(t *testing.T) {
	node := simtest.Start(t, statedir.Dir(t.TempDir()), simulator.Config{Hardware: simulator.A3})
	r := rig{Node: node, t: t, ctx: t.Context()}
	config := r.Config(worker.DCMI)
	built, late := config.LingquLibrary, filepath.Join(r.t.TempDir(), "late.so")
	config.LingquLibrary = late
	d := simtest.Open(r.t, config)
	got(d.SwitchFaults(r.ctx)).fails(r, dcmi.ErrNotFound)
	r.ok(os.WriteFile(late, []byte("half a library"), 0o644))
	got(d.SwitchFaults(r.ctx)).fails(r, worker.ErrLost)
	r.ok(os.WriteFile(late, got(os.ReadFile(built)).must(r), 0o644))
	got(d.SwitchFaults(r.ctx)).is(r, nil)
}

func TestNothingIsStartedForSwitchesOnOtherProducts(t *testing.T) {
	onBoth(t, simulator.Config{Hardware: simulator.A2}, func(r rig) {
		got(r.d.SwitchFaults(r.ctx)).fails(r, driver.ErrUnsupported)
		r.fails(r.d.WatchSwitches(r.ctx, nil, nil), driver.ErrUnsupported)
		same(r, slices.ContainsFunc(r.Calls(), func(c simulator.Call) bool { return strings.HasPrefix(string(c.Func), "switch") }), false)
	})
}

func TestAResetMayDropThePortsTowardsItsChips(t *testing.T) {
	onBoth(t, simulator.Config{Hardware: simulator.A3}, func(r rig) {
		r.ok(r.SetDriver(simulator.Driver{ResetDropsPorts: true}))
		r.Hold(simulator.Booting)
		r.ok(r.d.Reset(r.ctx, 2, driver.InBand))
		towards := map[uint32]int{}
		for _, f := range got(r.d.SwitchFaults(r.ctx)).must(r) {
			same(r, switches.CodeOf(f).String(), npuPortDown)
			towards[f.GetPeerId()]++
		}
		same(r, towards, map[uint32]int{2: 7, 3: 7, 10: 7, 11: 7})
		r.ok(r.RaiseSwitch(npuPortDown, simulator.SwitchPlace{Chip: 1, PeerID: 3}))
		r.Release(simulator.Booting)
		r.awaitBoot(2, 3, 10, 11)
		same(r, r.State().SwitchFaults, []simulator.SwitchFault{{Code: npuPortDown, Chip: 1, Port: 3, PeerID: 3}})
	})
}
