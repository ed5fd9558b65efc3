package simulator_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/npuguard/npuguard/internal/driver/call"
	"github.com/npuguard/npuguard/internal/driver/sim"
	"github.com/npuguard/npuguard/internal/driver/simsocket"
	"github.com/npuguard/npuguard/internal/driver/simulator"
	"github.com/npuguard/npuguard/internal/host/clock"
	"github.com/npuguard/npuguard/internal/model/npu"
)

const (
	fault    npu.Code = 0x80E18005
	marker   npu.Code = 0x1 // sent last, to show that no other event is on its way
	patience          = time.Minute
)

// process is one caller of the library, on a node whose clock moves only when told to.
type process struct {
	*simulator.Simulator
	t       *testing.T
	socket  string
	clock   *clock.Test
	library *sim.Library
	events  chan call.Event
}

func start(t *testing.T, hardware simulator.Hardware) process {
	t.Helper()
	p := process{t: t, socket: filepath.Join(t.TempDir(), "sim.sock")}
	var err error
	p.clock, err = clock.NewTest(filepath.Join(t.TempDir(), "clock"))
	p.ok(err)
	p.ok(p.clock.SetRate(0))
	p.Simulator, err = simulator.Start(simulator.Config{
		Socket: p.socket, Hardware: hardware, Clock: p.clock.Clock,
		BootTime: time.Minute, ResetCallTime: -1,
	})
	p.ok(err)
	t.Cleanup(p.Close)
	return p.another()
}

// another returns a second process, which has not initialised the library.
func (p process) another() process {
	p.t.Helper()
	events := make(chan call.Event, 100)
	library, err := sim.Open(p.socket, func(e call.Event) { events <- e })
	p.ok(err)
	p.library, p.events = library, events
	return p
}

func (p process) ok(err error) {
	p.t.Helper()
	if err != nil {
		p.t.Fatal(err)
	}
}

func (p process) same(have any, want string) {
	p.t.Helper()
	if text := fmt.Sprint(have); text != want {
		p.t.Fatalf("have %s, want %s", text, want)
	}
}

// gives makes a call about a chip. want is its status if that is not 0, and else its values.
func (p process) gives(f call.Func, chip npu.ChipID, want string, arg ...int32) {
	p.t.Helper()
	c := p.State().Chips[chip]
	result, err := p.library.Call(call.Request{Func: f, Card: c.Card, Device: c.Device, Arg: append(arg, 0)[0]})
	p.ok(err)
	if result.Status != call.OK {
		p.same(int32(result.Status), want)
	} else {
		p.same(result.Values, want)
	}
}

func (p process) subscribed() process {
	p.t.Helper()
	p.gives(call.Init, 0, "[]")
	p.gives(call.Subscribe, 0, "[]")
	return p
}

// heard returns the events so far, as code/assertion. The last chip must be up.
func (p process) heard() (events []string) {
	p.t.Helper()
	p.ok(p.Burst(npu.ChipID(len(p.State().Chips)-1), marker, 1))
	for deadline := time.After(patience); ; {
		select {
		case e := <-p.events:
			if npu.Code(e.Code) == marker {
				return events
			}
			events = append(events, fmt.Sprintf("%X/%d", e.Code, e.Assertion))
		case <-deadline:
			p.t.Fatal("no event came")
		}
	}
}

// after moves the clock, and waits for the first chips to be in the given phases.
func (p process) after(d time.Duration, phases ...simulator.Phase) {
	p.t.Helper()
	p.ok(p.clock.Advance(d))
	ctx, cancel := context.WithTimeout(p.t.Context(), patience)
	defer cancel()
	p.ok(p.WaitFor(ctx, func(s simulator.State) bool {
		return slices.EqualFunc(s.Chips[:len(phases)], phases, func(c simulator.Chip, want simulator.Phase) bool { return c.Phase == want })
	}))
}

func TestInitIsASnapshot(t *testing.T) {
	p := start(t, simulator.Ascend310P)
	p.gives(call.List, 0, "-8005")
	p.gives(call.LogicID, 0, "-8012")
	p.ok(p.SetDriver(simulator.Driver{FailInits: 1}))
	p.gives(call.Init, 0, "-8005")

	p.ok(p.Unboot(2))
	p.gives(call.Init, 0, "[]")
	p.ok(p.Restore(2))
	p.gives(call.List, 0, "[0 1 -1 3]")
	p.gives(call.Health, 2, "-8001")
	p.gives(call.Init, 0, "[]")
	p.gives(call.List, 0, "[0 1 2 3]")
	p.another().gives(call.List, 0, "-8005")
}

func TestWhatHardwareLacks(t *testing.T) {
	start(t, simulator.A5).gives(call.Init, 0, "-8255")
	p := start(t, simulator.Ascend310)
	p.gives(call.Init, 0, "[]")
	for _, f := range []call.Func{call.Subscribe, call.Brother, call.Network, call.SuperPod} {
		p.gives(f, 0, "-8255")
	}
}

func TestPrivileges(t *testing.T) {
	for privilege, want := range map[simulator.Privilege][]string{
		simulator.PrivilegedContainer: {"[7]", "[16]", "[4]", "[1]", "-8006"},
		simulator.PlainContainer:      {"[]", "-8002", "-8002", "-8002", "-8002"},
		simulator.NonRoot:             {"[7]", "-8002", "[4]", "-8002", "-8002"},
	} {
		p := start(t, simulator.A3).subscribed()
		p.ok(p.SetProcesses(0, 7))
		p.ok(p.SetDriver(simulator.Driver{Privilege: privilege}))
		for i, f := range []call.Func{call.Processes, call.BootStatus, call.Brother, call.BMCState, call.Reset} {
			p.gives(f, 0, want[i], call.InBand)
		}
	}
}

func TestEventsCanBeLostAndTheListCanLag(t *testing.T) {
	p := start(t, simulator.A2).subscribed()
	p.ok(p.SetDriver(simulator.Driver{LoseEvents: true}))
	p.ok(p.Raise(0, 0x10))
	p.ok(p.SetDriver(simulator.Driver{ListLag: time.Second}))
	p.ok(p.Clear(0, 0x10))
	p.ok(p.Clear(0, 0x10))
	p.same(p.heard(), "[10/0]")
	p.gives(call.Health, 0, "[0]")
	p.gives(call.Codes, 0, "[16]")
	p.after(time.Second)
	p.gives(call.Codes, 0, "[]")
}

func TestEventTimes(t *testing.T) {
	p := start(t, simulator.A2)
	conn, err := simsocket.Dial(p.socket)
	p.ok(err)
	defer conn.Close()
	events, err := simsocket.Dial(p.socket)
	p.ok(err)
	defer events.Close()
	p.ok(events.SetDeadline(time.Now().Add(patience)))
	var skip, subscription, millis int64
	_, err = fmt.Fprint(conn, "init 0 0 0 0 0\nsubscribe 0 0 0 0 0\n")
	p.ok(err)
	_, err = fmt.Fscan(conn, &skip, &skip, &skip, &skip, &subscription)
	p.ok(err)
	_, err = fmt.Fprintln(events, "events", subscription)
	p.ok(err)

	raised := p.clock.Now()
	p.ok(p.SetDriver(simulator.Driver{StaleRecoveryTime: true}))
	p.ok(p.Raise(0, fault))
	p.after(time.Minute)
	p.ok(p.Clear(0, fault))
	p.ok(p.SetDriver(simulator.Driver{Epoch1970: true}))
	p.ok(p.Burst(0, fault, 1))
	for _, want := range []int64{raised.Wall.UnixMilli(), raised.Wall.UnixMilli(), p.clock.Now().Uptime.Milliseconds()} {
		_, err = fmt.Fscan(events, &skip, &skip, &skip, &skip, &millis)
		p.ok(err)
		p.same(millis, fmt.Sprint(want))
	}
}

func TestAHungCallGoesOnWhenMended(t *testing.T) {
	p := start(t, simulator.A2).subscribed()
	p.ok(p.Break(simulator.Trouble{Effect: simulator.Fail, Func: call.Processes, Times: 2}))
	p.ok(p.Break(simulator.Trouble{Effect: simulator.Hang, Chips: []npu.ChipID{1}}))
	for _, want := range []string{"-8005", "-8005", "[]"} {
		p.gives(call.Processes, 0, want)
	}
	go func() {
		if p.WaitFor(t.Context(), func(s simulator.State) bool { return s.Hung == 1 }) == nil {
			p.Mend()
		}
	}()
	p.gives(call.Health, 1, "[0]")
	p.same(p.State().Troubles, "[]")
}

func TestBadInputIsRefused(t *testing.T) {
	p := start(t, simulator.A2Cards)
	for code := range npu.Code(simulator.MaxCodes) {
		p.ok(p.Raise(1, code+1))
	}
	_, twice := simulator.Start(simulator.Config{Socket: p.socket})
	_, hardware := simulator.Start(simulator.Config{Socket: p.socket, Hardware: "a9"})
	_, verb := simulator.Send(t.Context(), p.socket, simulator.Command{Verb: "dance"})
	for want, err := range map[string]error{
		"already running": twice, "choose from [310": hardware, "no command": verb,
		"has 0 to 7": p.Raise(8, fault), "1 to FFFFFFFF": p.Raise(0, npu.CodeUBoESubHealth), "128 active": p.Raise(1, fault),
		"1 to 100000": p.Burst(0, fault, 0), "at most 64": p.SetProcesses(0, make([]int32, 65)...),
		"[not-ready": p.Lose(0, "gone"), "[cures": p.SetResetOutcome(""), "[root": p.SetDriver(simulator.Driver{Privilege: "king"}),
		"[init": p.Break(simulator.Trouble{Effect: simulator.Fail, Func: "x"}),
	} {
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("the error is %v, want %q", err, want)
		}
	}
}

func TestStartLeavesAFileThatIsNoSocket(t *testing.T) {
	p := process{t: t}
	path := filepath.Join(t.TempDir(), "notes")
	p.ok(os.WriteFile(path, []byte("keep"), 0o644))
	if _, err := simulator.Start(simulator.Config{Socket: path}); err == nil {
		t.Fatal("it started")
	}
	content, err := os.ReadFile(path)
	p.ok(err)
	p.same(string(content), "keep")
}
