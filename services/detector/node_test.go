package detector_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/npuguard/npuguard/internal/bus"
	"github.com/npuguard/npuguard/internal/bus/shell"
	"github.com/npuguard/npuguard/internal/driver/simsocket"
	"github.com/npuguard/npuguard/internal/driver/simulator"
	"github.com/npuguard/npuguard/internal/driver/worker"
	"github.com/npuguard/npuguard/internal/model/npu"
	"github.com/npuguard/npuguard/internal/model/role"
	"github.com/npuguard/npuguard/internal/testkit/bustest"
	"github.com/npuguard/npuguard/internal/testkit/leaktest"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
	"github.com/npuguard/npuguard/services/detector"
)

const (
	codeA npu.Code = 0x80E18005
	codeB npu.Code = 0x80C98009
)

func TestMain(m *testing.M) {
	worker.RunIfChild()
	leaktest.Main(m)
}

// node is a bus, simulated chips and a detector with a real worker. Its clock moves only when a test moves it.
type node struct {
	*bustest.Node
	t             *testing.T
	sim           *simulator.Simulator
	worker        worker.Config
	config        detector.Config
	wrap          func(detector.Driver) detector.Driver // optional
	stop          func()
	watchSwitches bool
}

func newNode(t *testing.T, hardware simulator.Hardware) *node {
	t.Helper()
	t.Parallel()
	n := &node{Node: bustest.New(t, "node-1"), t: t}
	n.must(n.Clock.SetRate(0))
	var err error
	n.sim, err = simulator.Start(simulator.Config{Socket: simsocket.Path(string(n.Dir)), Hardware: hardware, Sparse: true, Clock: n.Clock.Clock})
	n.must(err)
	t.Cleanup(func() {
		if overlaps := n.sim.State().Overlaps; len(overlaps) > 0 {
			t.Errorf("driver calls overlapped: %v", overlaps)
		}
		n.sim.Close()
	})
	n.worker = worker.Config{Kind: worker.Sim, StateDir: n.Dir, QueryLimit: bustest.Patience}
	n.config.AnswerLimit = bustest.Patience
	return n
}

// readyNode is a node whose detector has started.
func readyNode(t *testing.T, hardware simulator.Hardware) *node {
	t.Helper()
	n := newNode(t, hardware)
	n.start()
	n.AwaitReady(role.Detector)
	return n
}

func (n *node) must(errs ...error) {
	n.t.Helper()
	for _, err := range errs {
		bustest.Must(n.t, err)
	}
}

func (n *node) start() {
	chips, err := worker.New(n.worker)
	n.must(err)
	if n.config.Driver = chips; n.wrap != nil {
		n.config.Driver = n.wrap(chips)
	}
	if n.watchSwitches {
		n.config.Switches = chips
	}
	n.stop = n.Run(func(ctx context.Context, opts shell.Options) error {
		defer chips.Close()
		return detector.Run(ctx, opts, n.config)
	})
}

// inTime lets time pass until the condition holds.
func (n *node) inTime(what string, holds func() bool) {
	n.t.Helper()
	bustest.Eventually(n.t, what, func() bool {
		if holds() {
			return true
		}
		n.must(n.Clock.Advance(detector.DefaultPoll))
		return false
	})
}

func (n *node) reread(chips ...uint32) (unread []uint32) {
	n.t.Helper()
	ctx, cancel := context.WithTimeout(n.t.Context(), bustest.Patience)
	defer cancel()
	resp, err := bus.Reread.Ask(ctx, n.Conn(role.Upgrader), &pb.RereadRequest{Chips: chips})
	n.must(err)
	return resp.GetUnread()
}

func (n *node) events() (events []*pb.FaultEvent) {
	for _, f := range n.Facts("fault.observed") {
		events = append(events, f.GetFaults().GetEvents()...)
	}
	return events
}

// history gives the journal's events as text, such as "1 80E18005 OCCUR POLL".
func (n *node) history() (lines []string) {
	for _, e := range n.events() {
		lines = append(lines, fmt.Sprintf("%d %s %s %s", e.GetChip(), npu.Code(e.GetCode()),
			strings.TrimPrefix(e.GetAssertion().String(), "ASSERTION_"), strings.TrimPrefix(e.GetSource().String(), "FAULT_SOURCE_")))
	}
	return lines
}

func (n *node) heard(count int) func() bool { return func() bool { return len(n.events()) >= count } }

// expect waits, with the clock stopped, for the journal's whole history.
func (n *node) expect(want ...string) {
	n.t.Helper()
	bustest.Eventually(n.t, fmt.Sprint(want), n.heard(len(want)))
	if got := n.history(); !slices.Equal(got, want) {
		n.t.Fatalf("the journal has %q, want %q", got, want)
	}
}

// readings returns the journal's readings of a chip.
func (n *node) readings(chip uint32) (readings []*pb.ChipReading) {
	for _, f := range n.Facts("fault.observed") {
		for _, r := range f.GetFaults().GetReadings() {
			if r.GetChip() == chip {
				readings = append(readings, r)
			}
		}
	}
	return readings
}

// expectActive rereads a chip and checks its reading.
func (n *node) expectActive(chip uint32, want ...npu.Code) {
	n.t.Helper()
	before := len(n.readings(chip))
	unread := n.reread(chip)
	readings := n.readings(chip)
	if len(unread) > 0 || len(readings) == before {
		n.t.Fatalf("no new reading of chip %d; unread: %v", chip, unread)
	}
	var got []npu.Code
	for _, a := range readings[len(readings)-1].GetActive() {
		got = append(got, npu.Code(a.GetCode()))
	}
	if !slices.Equal(got, want) {
		n.t.Fatalf("chip %d reads %v, want %v", chip, got, want)
	}
}

func (n *node) blindness() *pb.Blindness {
	facts := n.AwaitFacts("input.blindness", 1)
	return facts[len(facts)-1].GetBlindness()
}

// blindTo is the condition that the driver is within reach and exactly these chips are not.
func (n *node) blindTo(chips ...uint32) func() bool {
	return func() bool {
		b := n.blindness()
		return b.GetDriver() == "" && slices.EqualFunc(b.GetChips(), chips, func(c *pb.Blindness_Chip, id uint32) bool { return c.GetChip() == id })
	}
}

func (n *node) awaitWaitingFor(text string) {
	n.t.Helper()
	bustest.Eventually(n.t, "readiness to name "+text, func() bool {
		return strings.Contains(strings.Join(n.Status(role.Detector).GetWaitingFor(), "\n"), text)
	})
}

// idle lets at least the given number of rounds of polls pass.
func (n *node) idle(rounds int) {
	n.t.Helper()
	want := len(n.sim.Calls()) + rounds*len(n.sim.State().Chips)
	n.inTime("polls", func() bool { return len(n.sim.Calls()) >= want })
}

func (n *node) advance(d time.Duration) { n.must(n.Clock.Advance(d)) }
