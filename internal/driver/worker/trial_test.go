package worker_test

import (
	"testing"
	"time"

	"github.com/npuguard/npuguard/internal/driver"
	"github.com/npuguard/npuguard/internal/driver/call"
	"github.com/npuguard/npuguard/internal/driver/worker"
	"github.com/npuguard/npuguard/internal/npu"
	"github.com/npuguard/npuguard/internal/simulator"
)

func TestAChipThatKeepsCrashingCostsTheSubscriptionOnce(t *testing.T) {
	onBoth(t, simulator.Config{}, func(r rig) {
		r.ok(r.Break(simulator.Trouble{Effect: simulator.Crash, Chips: []npu.ChipID{3}}))
		r.inventoryIs(7, true)
		w := r.watch()
		for range 3 {
			r.inventoryIs(7, true)
			r.ok(r.Notice(4, fault))
			same(r, w.next().Chip, 4)
		}
		r.Mend()
		for got(r.d.Inventory(r.ctx)).must(r).GetPartial() {
			time.Sleep(time.Millisecond)
		}
		r.ok(r.Notice(3, fault))
		same(r, w.next().Chip, 3)
	})
}

func TestOthersAreServedWhileASuspectHangs(t *testing.T) {
	t.Parallel()
	onBoth(t, simulator.Config{}, func(r rig) {
		r.ok(r.Break(simulator.Trouble{Effect: simulator.Crash, Func: call.Health, Times: 1}))
		got(r.d.Health(r.ctx, 3)).fails(r, worker.ErrLost)
		w := r.watch()
		r.ok(r.Break(simulator.Trouble{Effect: simulator.Hang, Func: call.Health, Chips: []npu.ChipID{3}}))
		got(r.d.Health(r.ctx, 3)).fails(r, driver.ErrStillHangs)
		r.awaitHang()

		got(r.d.Health(r.ctx, 4)).is(r, driver.Healthy)
		r.ok(r.Notice(4, fault))
		same(r, w.next().Chip, 4)
		same(r, r.State().Hung, 1)

		r.Mend() // the answer comes late, as from a chip that is only slow
		r.awaitClients(1)
		got(r.d.Health(r.ctx, 3)).is(r, driver.Healthy)
		r.ok(r.Notice(3, fault))
		same(r, w.next().Chip, 3)
	})
}
