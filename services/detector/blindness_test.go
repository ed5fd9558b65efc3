package detector_test

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/npuguard/npuguard/internal/driver"
	"github.com/npuguard/npuguard/internal/driver/call"
	"github.com/npuguard/npuguard/internal/driver/simulator"
	"github.com/npuguard/npuguard/internal/driver/worker"
	"github.com/npuguard/npuguard/internal/host/clock"
	"github.com/npuguard/npuguard/internal/model/npu"
	"github.com/npuguard/npuguard/internal/model/role"
	"github.com/npuguard/npuguard/internal/testkit/bustest"
	"github.com/npuguard/npuguard/internal/testkit/simlib"
	"github.com/npuguard/npuguard/services/detector"
)

func TestMissingLibraryIsBlindnessUntilItIsInstalled(t *testing.T) {
	n := newNode(t, simulator.A2)
	n.worker.Kind, n.worker.Library = worker.DCMI, filepath.Join(t.TempDir(), "libdcmi.so")
	n.start()
	n.awaitWaitingFor("libdcmi.so")
	if b := n.blindness(); !strings.Contains(b.GetDriver(), "libdcmi.so") || n.reread() != nil || len(n.Facts("fault.observed")) > 0 || len(n.sim.Calls()) > 0 {
		t.Fatalf("with no library the journal has %v, and the simulator %d calls", n.Facts(""), len(n.sim.Calls()))
	}
	n.must(n.sim.Raise(1, codeA), os.Symlink(simlib.Build(t, simlib.Current), n.worker.Library))
	n.inTime("the fault", n.heard(1))
	n.AwaitReady(role.Detector)
	n.must(n.sim.Clear(1, codeA))
	n.inTime("the recovery", n.heard(2))
	if history := n.history(); history[0] != "1 80E18005 OCCUR CATCH_UP" || len(history) != 2 || !n.blindTo()() {
		t.Errorf("events %q, blindness %v", history, n.blindness())
	}
}

func TestLateChipJoinsTheInventory(t *testing.T) {
	n := newNode(t, simulator.A2)
	n.must(n.sim.Raise(5, codeA), n.sim.Unboot(5), n.sim.SetDriver(simulator.Driver{FailInits: 3}))
	n.start()
	n.inTime("an inventory", func() bool { return len(n.Facts("input.inventory")) > 0 })
	n.must(n.sim.Restore(5))
	n.inTime("the late chip's reading", func() bool { return len(n.readings(5)) > 0 })
	facts := n.Facts("input.inventory")
	if len(facts) != 2 || len(facts[0].GetInventory().GetChips()) != 7 || len(facts[1].GetInventory().GetChips()) != 8 {
		t.Errorf("the inventories are %v", facts)
	}
	n.expect("5 80E18005 OCCUR CATCH_UP")
}

func TestDriverGoesAwayAndComesBack(t *testing.T) {
	n := readyNode(t, simulator.A2)
	n.must(n.sim.Raise(1, codeA))
	n.expect("1 80E18005 OCCUR SUBSCRIPTION")
	n.must(n.sim.SetDriver(simulator.Driver{Absent: true}), n.sim.Clear(1, codeA))
	n.inTime("blindness", func() bool { return n.blindness().GetDriver() != "" })
	n.awaitWaitingFor("the driver: ")
	if unread := n.reread(); len(unread) != 8 || len(n.readings(1)) != 1 {
		t.Errorf("with no driver %v are unread, and chip 1 has %d readings", unread, len(n.readings(1)))
	}
	n.expect("1 80E18005 OCCUR SUBSCRIPTION")

	n.must(n.sim.SetDriver(simulator.Driver{}))
	n.inTime("sight and events", func() bool {
		return n.blindTo()() && n.Snapshot(role.Detector).GetDetector().GetPollingOnly() == "" && len(n.readings(1)) == 2
	})
	n.AwaitReady(role.Detector)
	n.expect("1 80E18005 OCCUR SUBSCRIPTION", "1 80E18005 RECOVER CATCH_UP")
}

func TestOneBadChipLeavesTheOthersWatched(t *testing.T) {
	t.Parallel()
	for _, effect := range []simulator.Effect{simulator.Fail, simulator.Hang, simulator.Crash} {
		t.Run(string(effect), func(t *testing.T) {
			n := newNode(t, simulator.A2)
			n.worker.QueryLimit = 3 * time.Second
			n.start()
			n.inTime("the start", func() bool { return len(n.readings(3)) > 0 && n.blindTo()() })
			n.must(n.sim.Break(simulator.Trouble{Effect: effect, Func: call.Health, Chips: []npu.ChipID{3}}))
			if unread := n.reread(3); !slices.Equal(unread, []uint32{3}) {
				t.Fatalf("unread: %v", unread)
			}
			n.awaitWaitingFor("Ascend910-3 to answer")
			n.must(n.sim.Raise(3, codeA), n.sim.Raise(4, codeB))
			n.inTime("the other chip's fault", func() bool {
				return slices.ContainsFunc(n.history(), func(line string) bool { return strings.HasPrefix(line, "4 80C98009 OCCUR") })
			})
			readings := len(n.readings(3))
			n.sim.Mend()
			n.inTime("sight", func() bool { return n.blindTo()() && len(n.readings(3)) > readings })
			n.AwaitReady(role.Detector)
			n.expectActive(3, codeA)
		})
	}
}

// slowDriver takes a whole poll interval over each chip.
type slowDriver struct {
	detector.Driver
	clock *clock.Test
}

func (d slowDriver) Health(ctx context.Context, chip npu.ChipID) (driver.Health, error) {
	health, err := d.Driver.Health(ctx, chip)
	return health, errors.Join(err, d.clock.Advance(detector.DefaultPoll))
}

func TestBlindnessIsToldThoughPollsNeverRest(t *testing.T) {
	n := newNode(t, simulator.A2)
	n.wrap = func(d detector.Driver) detector.Driver { return slowDriver{d, n.Clock} }
	n.start()
	n.AwaitReady(role.Detector)
	n.must(n.sim.Break(simulator.Trouble{Effect: simulator.Fail, Func: call.Health, Chips: []npu.ChipID{3}}))
	bustest.Eventually(t, "blindness", n.blindTo(3))
}

func TestEventsPassAHangingQuery(t *testing.T) {
	n := readyNode(t, simulator.A2)
	n.must(n.sim.Break(simulator.Trouble{Effect: simulator.Hang, Chips: []npu.ChipID{3}}))
	n.inTime("the hang", func() bool { return n.sim.State().Hung == 1 })
	n.must(n.sim.Raise(4, codeB))
	n.expect("4 80C98009 OCCUR SUBSCRIPTION")
	if n.sim.State().Hung != 1 {
		t.Error("the event came only after the hang")
	}
}

func TestAFirstHangDelaysNoOtherChipsPoll(t *testing.T) {
	n := newNode(t, simulator.A2)
	n.worker.Patience = 200 * time.Millisecond
	n.start()
	n.AwaitReady(role.Detector)
	n.must(n.sim.Break(simulator.Trouble{Effect: simulator.Hang, Func: call.Health, Chips: []npu.ChipID{2, 3}}))
	n.must(n.sim.SetDriver(simulator.Driver{LoseEvents: true}), n.sim.Raise(4, codeB))
	n.advance(detector.DefaultPoll)
	n.expect("4 80C98009 OCCUR POLL")
	n.expectActive(5)
	bustest.Eventually(t, "both queries to be hanging still", func() bool { return n.sim.State().Hung == 2 })
	if !n.blindTo()() {
		t.Errorf("the poll came only after the limit: %v", n.blindness())
	}
}

// The worker's own limits are far off, so only the detector's can make these chips blind.
func TestEveryChipIsBlindWhileTheWholeDriverHangs(t *testing.T) {
	n := newNode(t, simulator.A2)
	n.config.AnswerLimit = 2 * time.Second
	n.start()
	n.inTime("the start", func() bool {
		return len(n.readings(7)) > 0 && n.blindTo()() && n.sim.State().Subscribers == 1
	})
	n.must(n.sim.Break(simulator.Trouble{Effect: simulator.Hang}))
	n.inTime("blindness", func() bool { return n.blindness().GetDriver() != "" || n.blindTo(0, 1, 2, 3, 4, 5, 6, 7)() })
	if unread := n.reread(); len(unread) != 8 {
		t.Errorf("only %v are unread", unread)
	}
	n.must(n.sim.Raise(3, codeA))
	n.expect("3 80E18005 OCCUR SUBSCRIPTION")
	n.sim.Mend()
	n.inTime("sight", n.blindTo())
}

func TestADriverThatHangsFromTheStartIsBlindness(t *testing.T) {
	n := newNode(t, simulator.A2)
	n.config.AnswerLimit = 500 * time.Millisecond
	n.must(n.sim.Break(simulator.Trouble{Effect: simulator.Hang}))
	n.start()
	n.awaitWaitingFor("the driver has not answered for 1s")
	n.sim.Mend()
	n.inTime("sight", func() bool { return n.blindTo()() && len(n.readings(7)) > 0 })
}

func TestNoNoticeIsLostToAQueryThatCrashes(t *testing.T) {
	n := readyNode(t, simulator.A2)
	n.must(n.sim.Break(simulator.Trouble{Effect: simulator.Crash, Times: 1}), n.sim.Break(simulator.Trouble{Effect: simulator.Hang, Func: call.Init}))
	n.reread(2)
	n.must(n.sim.Burst(1, codeA, 1)) // while no new worker can start
	n.expect("1 80E18005 NOTICE SUBSCRIPTION")
	n.sim.Mend()
	n.inTime("sight", n.blindTo())
}

func TestALostSubscriptionIsMadeAgainAndCatchesUp(t *testing.T) {
	n := newNode(t, simulator.A2)
	var chips *worker.Driver
	n.wrap = func(d detector.Driver) detector.Driver { chips = d.(*worker.Driver); return d }
	n.start()
	n.AwaitReady(role.Detector)
	n.must(n.sim.SetDriver(simulator.Driver{LoseEvents: true}), n.sim.Raise(1, codeA), n.sim.SetDriver(simulator.Driver{}), chips.Close())
	n.expect("1 80E18005 OCCUR CATCH_UP")
	bustest.Eventually(t, "the subscription", func() bool { return n.sim.State().Subscribers == 1 })
	n.must(n.sim.Clear(1, codeA))
	n.expect("1 80E18005 OCCUR CATCH_UP", "1 80E18005 RECOVER SUBSCRIPTION")
}
