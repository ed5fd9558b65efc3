package dcmi

import (
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/npuguard/npuguard/internal/driver/call"
	"github.com/npuguard/npuguard/internal/driver/simulator"
	"github.com/npuguard/npuguard/internal/testkit/simlib"
)

// The simulated library refuses any filter but the zeroed one, so this also shows that it is passed by value.
func TestSwitchFaultsThroughTheBinding(t *testing.T) {
	s := node(t, simulator.A3)
	object, err := os.ReadFile(simlib.BuildLingqu(t))
	check(t, err)
	path, events := filepath.Join(t.TempDir(), string(SwitchesFile)), make(chan call.SwitchEvent, 3)
	check(t, os.WriteFile(path, object, 0o755))
	library, err := OpenLingqu(path, func(e call.SwitchEvent) { events <- e })
	check(t, err)
	expect(t, library, call.Request{Func: call.SwitchSubscribe}, -8009)
	expect(t, library, call.Request{Func: call.SwitchInit}, 0)
	expect(t, library, call.Request{Func: call.SwitchInit}, -8017)
	expect(t, library, call.Request{Func: call.SwitchSubscribe}, 0)
	expect(t, library, call.Request{Func: call.SwitchList}, -8001)
	next := func(want call.SwitchEvent) call.SwitchEvent {
		t.Helper()
		select {
		case have := <-events:
			if want.Millis > 0 && time.Since(time.UnixMilli(int64(have.Millis))).Abs() < time.Hour {
				want.Millis = have.Millis
			}
			if have != want {
				t.Fatalf("the event is %+v, want %+v", have, want)
			}
		case <-time.After(patience):
			t.Fatalf("%+v did not come", want)
		}
		return want
	}

	check(t, s.RaiseSwitch("[0x08520003,na,npu,na]", simulator.SwitchPlace{Chip: 5, Ports: []uint16{47}, PeerID: 300}))
	port := next(call.SwitchEvent{Type: 0x08520003, SubType: 0xFFFFFFFF, PeerKind: 1, PeerID: 300, Chip: 5, Port: 47, Severity: 2, Assertion: 1, Millis: 1})
	check(t, s.SetDriver(simulator.Driver{Epoch1970: true}))
	check(t, s.RaiseSwitch("[0x00f103b0,155907,na,na]", simulator.SwitchPlace{Chip: 6}))
	whole := next(call.SwitchEvent{Type: 0x00f103b0, SubType: 155907, Chip: 6, Port: 0xFFFF, Severity: 2, Assertion: 1})
	for room, want := range map[int32][]call.SwitchEvent{1: {port}, call.MaxSwitchList: {port, whole}} {
		if have := call.SwitchEvents(ask(t, library, call.Request{Func: call.SwitchList, Arg: room}).Values); !slices.Equal(have, want) {
			t.Errorf("with room for %d the list is %+v, want %+v", room, have, want)
		}
	}
	check(t, s.ClearSwitch("[0x08520003,na,npu,na]", simulator.SwitchPlace{Chip: 5}))
	port.Assertion = 0
	next(port)
}

func TestALibraryThatLacksTheSwitchesCalls(t *testing.T) {
	library, err := OpenLingqu(simlib.Build(t, simlib.Current), nil)
	check(t, err)
	for _, f := range call.SwitchFuncs() {
		expect(t, library, call.Request{Func: f, Arg: 1}, -8255)
	}
}
