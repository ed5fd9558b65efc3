package worker_test

import (
	"context"
	"slices"
	"testing"
	"time"

	"github.com/npuguard/npuguard/internal/driver"
	"github.com/npuguard/npuguard/internal/driver/call"
	"github.com/npuguard/npuguard/internal/driver/simulator"
	"github.com/npuguard/npuguard/internal/driver/worker"
	"github.com/npuguard/npuguard/internal/model/npu"
	"github.com/npuguard/npuguard/internal/testkit/simtest"
)

// withPatience replaces the rig's driver.
func (r rig) withPatience(patience time.Duration) rig {
	config := r.Config(r.kind)
	config.Patience = patience
	r.d = simtest.Open(r.t, config)
	return r
}

// lastClient is the process that last made the call on the chip.
func (r rig) lastClient(f call.Func, chip npu.ChipID) int64 {
	for _, c := range slices.Backward(r.Calls()) {
		if c.Func == f && *c.Chip == chip {
			return c.Client
		}
	}
	return 0
}

func TestAChipThatKeepsCrashingLosesNoEvent(t *testing.T) {
	onBoth(t, simulator.Config{}, func(r rig) {
		r.inventoryIs(8, false, upTo(8)...)
		w := r.watch()
		r.ok(r.Break(simulator.Trouble{Effect: simulator.Crash, Chips: []npu.ChipID{3}}))
		for range 3 {
			got(r.d.Health(r.ctx, 3)).fails(r, worker.ErrLost)
			r.ok(r.Burst(3, fault, 1))
			same(r, w.next().Chip, 3)
			r.inventoryIs(8, false, upTo(8)...)
		}
	})
}

func TestOthersAreServedDuringAFirstHang(t *testing.T) {
	onBoth(t, simulator.Config{}, func(r rig) {
		r = r.withPatience(200 * time.Millisecond)
		r.inventoryIs(8, false, upTo(8)...)
		r.ok(r.Break(simulator.Trouble{Effect: simulator.Hang, Func: call.Health, Chips: []npu.ChipID{3, 5}}))
		three := background(func() error { return got(r.d.Health(r.ctx, 3)).err })
		five := background(func() error { return got(r.d.Health(r.ctx, 5)).err })
		r.Await("both to hang", func(s simulator.State) bool { return s.Hung == 2 })
		got(r.d.Health(r.ctx, 4)).is(r, driver.Healthy)
		same(r, r.State().Hung, 2)

		r.Mend() // the answers come late, as from chips that are only slow
		r.ok(<-three)
		r.ok(<-five)
		r.Await("the spare workers to go", func(s simulator.State) bool { return s.Clients <= 1 })
	})
}

func TestASuspectKeepsOutOfTheMainWorkerUntilItAnswers(t *testing.T) {
	onBoth(t, simulator.Config{}, func(r rig) {
		r = r.withPatience(simtest.Patience)
		r.ok(r.Break(simulator.Trouble{Effect: simulator.Crash, Func: call.Codes, Times: 1}))
		got(r.d.Codes(r.ctx, 3)).fails(r, worker.ErrLost)
		got(r.d.Health(r.ctx, 3)).is(r, driver.Healthy) // which says nothing for the code list
		r.ok(r.Break(simulator.Trouble{Effect: simulator.Hang, Func: call.Codes, Chips: []npu.ChipID{3}}))
		again := background(func() error { return got(r.d.Codes(r.ctx, 3)).err })
		r.awaitHang()
		got(r.d.Codes(r.ctx, 4)).is(r, nil)
		r.Mend()
		r.ok(<-again)

		got(r.d.Codes(r.ctx, 3)).is(r, nil)
		same(r, r.lastClient(call.Codes, 3), r.lastClient(call.Codes, 4))
		r.awaitClients(1)
	})
}

func TestQueriesPassAnInitThatHangs(t *testing.T) {
	onBoth(t, simulator.Config{}, func(r rig) {
		r.inventoryIs(8, false, upTo(8)...)
		r.ok(r.Break(simulator.Trouble{Effect: simulator.Hang, Func: call.Init}))
		ctx, cancel := context.WithCancel(r.ctx)
		listed := background(func() error { return got(r.d.Inventory(ctx)).err })
		r.awaitHang()
		got(r.d.Health(r.ctx, 4)).is(r, driver.Healthy)
		cancel()
		r.fails(<-listed, context.Canceled)
		got(r.d.Health(r.ctx, 4)).is(r, driver.Healthy)
	})
}
