package worker_test

import (
	"context"
	"testing"

	"github.com/npuguard/npuguard/internal/driver"
	"github.com/npuguard/npuguard/internal/driver/simulator"
	"github.com/npuguard/npuguard/internal/driver/worker"
	"github.com/npuguard/npuguard/internal/host/statedir"
	"github.com/npuguard/npuguard/internal/model/npu"
	"github.com/npuguard/npuguard/internal/testkit/simtest"
)

const burst = 10_000

func TestABurstIsCountedInFullAndHoldsUpNoQuery(t *testing.T) {
	onBoth(t, simulator.Config{}, func(r rig) {
		w := r.watch()
		r.ok(r.Burst(1, fault, burst))
		r.ok(r.Raise(2, otherFault))
		r.ok(r.Burst(1, otherFault, 1))
		got(r.d.Codes(r.ctx, 2)).is(r, []npu.Code{otherFault}) // while the handler is blocked

		counts := map[npu.Code]int{}
		for counts[otherFault] < 2 {
			counts[w.next().Code]++
		}
		same(r, counts[fault], burst)
	})
}

func TestWatchCanBeginAgain(t *testing.T) {
	onBoth(t, simulator.Config{}, func(r rig) {
		w := r.watch()
		if r.d.Watch(r.ctx, nil, nil) == nil {
			r.t.Error("a second Watch was accepted")
		}
		w.stop()
		r.fails(<-w.ended, context.Canceled)

		w = r.watch()
		r.ok(r.Burst(1, fault, 1))
		same(r, w.next().Code, fault)
		r.Await("the first subscriber to go", func(s simulator.State) bool { return s.Subscribers == 1 })
	})
}

func TestOneProcessSeesAnothersResetFinish(t *testing.T) {
	onBoth(t, simulator.Config{Hardware: simulator.A2Cards}, func(r rig) {
		w := r.watch()
		r.ok(r.Driver(r.kind).Reset(r.ctx, 6, driver.InBand))
		e := w.next()
		same(r, []uint64{uint64(e.Chip), uint64(e.Code)}, []uint64{6, uint64(npu.CodeResetFinished)})
	})
}

// BenchmarkBurst times 10,000 events from the model, through the shared object and the child, to the handler.
func BenchmarkBurst(b *testing.B) {
	node := simtest.Start(b, statedir.Dir(b.TempDir()), simulator.Config{})
	d, step, seen := node.Driver(worker.DCMI), make(chan struct{}), 0
	ended := background(func() error {
		return d.Watch(b.Context(), func() { step <- struct{}{} }, func(driver.Event) {
			if seen++; seen%burst == 0 {
				step <- struct{}{}
			}
		})
	})
	await := func(err error) {
		if err == nil {
			select {
			case <-step:
			case err = <-ended:
			}
		}
		if err != nil {
			b.Fatal(err)
		}
	}
	await(nil)
	for b.Loop() {
		await(node.Burst(1, fault, burst))
	}
}

func BenchmarkHealth(b *testing.B) {
	d := simtest.Start(b, statedir.Dir(b.TempDir()), simulator.Config{}).Driver(worker.DCMI)
	for b.Loop() {
		if _, err := d.Health(b.Context(), 0); err != nil {
			b.Fatal(err)
		}
	}
}
