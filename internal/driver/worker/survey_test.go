package worker_test

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/npuguard/npuguard/internal/driver"
	"github.com/npuguard/npuguard/internal/driver/call"
	"github.com/npuguard/npuguard/internal/driver/simulator"
	"github.com/npuguard/npuguard/internal/driver/worker"
	"github.com/npuguard/npuguard/internal/host/clock"
	"github.com/npuguard/npuguard/internal/host/statedir"
	"github.com/npuguard/npuguard/internal/model/npu"
	"github.com/npuguard/npuguard/internal/testkit/simtest"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// inventoryIs checks how many chips are listed, whether more are awaited, and the group of chip 0.
func (r rig) inventoryIs(chips int, partial bool, group ...npu.ChipID) {
	r.t.Helper()
	inventory := got(r.d.Inventory(r.ctx)).must(r)
	have, _ := groupOf(inventory, 0)
	same(r, len(inventory.GetChips()), chips)
	same(r, inventory.GetPartial(), partial)
	same(r, have, group)
	if same(r, inventory.GetMissingChips() > 0, partial); partial {
		same(r, chips+int(inventory.GetMissingChips()), len(r.State().Chips))
	}
}

func TestNoGroupIsGuessedWhileACardHasNotBooted(t *testing.T) {
	for hardware, c := range map[simulator.Hardware]struct {
		late         npu.ChipID
		early, chips int
		before, then []npu.ChipID
	}{
		simulator.A2: {5, 7, 8, nil, upTo(8)},
		simulator.A3: {9, 14, 16, nil, []npu.ChipID{0, 1, 8, 9}},
		simulator.A5: {5, 7, 8, upTo(1), upTo(1)},
	} {
		t.Run(string(hardware), func(t *testing.T) {
			onBoth(t, simulator.Config{Hardware: hardware}, func(r rig) {
				r.ok(r.Unboot(c.late))
				r.inventoryIs(c.early, true, c.before...)
				got(r.d.Health(r.ctx, c.late)).fails(r, driver.ErrDropped)
				w := r.watch()

				r.ok(r.Restore(c.late))
				r.ok(r.Raise(c.late, fault))
				same(r, w.next().Chip, c.late)
				r.inventoryIs(c.chips, false, c.then...)
			})
		})
	}
}

func TestAChipThatCrashesTheLibraryDoesNotHideTheOthers(t *testing.T) {
	onBoth(t, simulator.Config{}, func(r rig) {
		r.ok(r.Break(simulator.Trouble{Effect: simulator.Crash, Chips: []npu.ChipID{2}}))
		r.inventoryIs(7, true)
		r.Mend()
		r.inventoryIs(8, false, upTo(8)...)
	})
}

func TestANodeWithNoChipUpHasNoInventory(t *testing.T) {
	onBoth(t, simulator.Config{Hardware: simulator.Ascend310B}, func(r rig) {
		r.ok(r.Unboot(0))
		same(r, got(r.d.Inventory(r.ctx)).err.Error(), "no chip answers: the driver lists no card that has booted")
	})
}

func TestAnOldDriver(t *testing.T) {
	onBoth(t, simulator.Config{Hardware: simulator.A3, OldDriver: true}, func(r rig) {
		r.inventoryIs(16, false) // it cannot name the brother
		same(r, got(r.d.Inventory(r.ctx)).must(r).GetDriverVersion(), "")
		got(r.d.OutOfBandReady(r.ctx, 0)).fails(r, driver.ErrUnsupported)
		got(r.d.Health(r.ctx, 0)).is(r, driver.Healthy)
	})
}

func TestANewProcessResetsAChipThatIsDown(t *testing.T) {
	for _, loss := range []simulator.Loss{simulator.NotReady, simulator.Vanished} {
		t.Run(string(loss), func(t *testing.T) {
			onBoth(t, simulator.Config{}, func(r rig) {
				r.inventoryIs(8, false, upTo(8)...)
				r.ok(r.Lose(3, loss))
				r.d = r.Driver(r.kind)
				got(r.d.Health(r.ctx, 3)).fails(r, driver.ErrDropped)
				r.ok(r.d.Reset(r.ctx, 3, driver.InBand))
				r.awaitBoot(upTo(8)...)
				got(r.d.Health(r.ctx, 3)).is(r, driver.Healthy)
			})
		})
	}
}

func TestABusyChipDoesNotPassForDroppedWithItsCard(t *testing.T) {
	onBoth(t, simulator.Config{Hardware: simulator.Duo}, func(r rig) {
		r.inventoryIs(8, false, 0, 1)
		r.ok(r.SetProcesses(1, 4242))
		r.ok(r.Lose(0, simulator.Vanished))
		r.ok(r.SetDriver(simulator.Driver{Privilege: simulator.PlainContainer}))
		r.d = r.Driver(r.kind)
		got(r.d.Processes(r.ctx, 0)).fails(r, driver.ErrDropped)
		got(r.d.Processes(r.ctx, 1)).fails(r, driver.ErrHidden)
		r.ok(r.Break(simulator.Trouble{Effect: simulator.Fail, Chips: []npu.ChipID{1}, Status: call.Timeout}))
		got(r.d.Processes(r.ctx, 1)).fails(r, call.Timeout)
		same(r, errors.Is(got(r.d.Health(r.ctx, 1)).err, driver.ErrDropped), false)
	})
}

func TestSavedAddressesHoldForOneBootAndOnlyIfSound(t *testing.T) {
	dir := statedir.Dir(t.TempDir())
	testClock, err := clock.NewTest(filepath.Join(t.TempDir(), "clock"))
	if err != nil {
		t.Fatal(err)
	}
	r := rig{Node: simtest.Start(t, dir, simulator.Config{}), t: t, ctx: t.Context()}
	_, path, _ := strings.Cut(testClock.Env(), "=")
	t.Setenv(clock.EnvTestClock, path)
	for _, spoil := range []func() error{
		func() error { return testClock.Reboot(0) },
		func() error {
			return os.WriteFile(filepath.Join(string(dir), "driver", "chips.json"), []byte(`{"Boot":`), 0o644)
		},
	} {
		r.ok(r.Restore(3))
		got(r.Driver(worker.Sim).Inventory(r.ctx)).must(r)
		r.ok(r.Unboot(3))
		r.ok(spoil())
		r.d = r.Driver(worker.Sim)
		r.inventoryIs(7, true)
	}
}

func TestAResetIsRefusedAfterTheDriverRenumbers(t *testing.T) {
	onBoth(t, simulator.Config{Hardware: simulator.A2Cards}, func(r rig) {
		r.inventoryIs(8, false, 0) // chip 0 is on card 2
		r.ok(r.d.Close())
		r.Close()
		r.Node = simtest.Start(r.t, r.StateDir, simulator.Config{Hardware: simulator.A2Cards})
		if err := r.d.Reset(r.ctx, 0, driver.InBand); err == nil || !strings.Contains(err.Error(), "belongs to chip 2") {
			r.t.Fatalf("the reset gave %v", err)
		}
		same(r, r.State().Resets, nil)
		r.ok(r.d.Reset(r.ctx, 0, driver.InBand))
		same(r, r.State().Resets[0].Down, upTo(1))
	})
}

func TestTooLittlePrivilege(t *testing.T) {
	onBoth(t, simulator.Config{}, func(r rig) {
		r.ok(r.SetDriver(simulator.Driver{Privilege: simulator.PlainContainer}))
		got(r.d.Health(r.ctx, 0)).is(r, driver.Healthy)
		got(r.d.Booted(r.ctx, 0)).fails(r, call.NotPermitted)
		r.fails(r.d.Reset(r.ctx, 0, driver.InBand), call.NotPermitted)
	})
}

func TestAFailedInitInMidSurveyGivesNoChipAWrongAddress(t *testing.T) {
	onBoth(t, simulator.Config{}, func(r rig) {
		r.ok(r.Break(simulator.Trouble{Effect: simulator.Hang, Func: call.BoardID, Times: 1}))
		config := r.Config(r.kind)
		config.Patience = simtest.Patience
		r.d = simtest.Open(r.t, config)
		var inventory *pb.Inventory
		done := background(func() (err error) { inventory, err = r.d.Inventory(r.ctx); return err })
		r.awaitHang()
		r.ok(r.SetDriver(simulator.Driver{FailInits: 1}))
		r.ok(r.d.Close())
		r.Mend()
		r.ok(<-done)
		// Not the one that hung, nor the one that met the failed init, unless that was asked for what it can do without.
		same(r, slices.Contains([]int{6, 7}, len(inventory.GetChips())), true)
		for _, chip := range inventory.GetChips() {
			same(r, chip.GetCardId(), r.State().Chips[chip.GetId()].Card)
		}
	})
}

func TestMemoryAndNUMANodes(t *testing.T) {
	for hardware, mib := range map[simulator.Hardware]uint64{simulator.Duo: 0, simulator.A2: 65536, simulator.A5: 131072} {
		t.Run(string(hardware), func(t *testing.T) {
			onBoth(t, simulator.Config{Hardware: hardware}, func(r rig) {
				config := r.Config(r.kind)
				config.PCIDir = r.t.TempDir()
				r.ok(os.CopyFS(config.PCIDir, fstest.MapFS{
					"a5ce:c0:02.1/numa_node": {Data: []byte("0\n")},
					"a5ce:c1:02.1/numa_node": {Data: []byte("-1\n")},
					"a5ce:c7:02.1/numa_node": {Data: []byte("6\n")},
				}))
				d := simtest.Open(r.t, config)
				// The second time the driver fails to say, and what it said before stands.
				for range 2 {
					inventory, nodes := got(d.Inventory(r.ctx)).must(r), map[uint32]int32{}
					for _, chip := range inventory.GetChips() {
						if chip.NumaNode != nil {
							nodes[chip.GetId()] = chip.GetNumaNode()
						}
					}
					same(r, nodes, map[uint32]int32{0: 0, 7: 6})
					same(r, inventory.GetMemoryMib(), mib)
					r.ok(r.Break(simulator.Trouble{Effect: simulator.Fail, Func: call.Memory}))
					r.ok(r.Break(simulator.Trouble{Effect: simulator.Fail, Func: call.PCIAddress}))
				}
			})
		})
	}
}
