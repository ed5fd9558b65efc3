package worker_test

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/npuguard/npuguard/internal/driver"
	"github.com/npuguard/npuguard/internal/driver/simulator"
	"github.com/npuguard/npuguard/internal/driver/worker"
	"github.com/npuguard/npuguard/internal/host/statedir"
	"github.com/npuguard/npuguard/internal/model/npu"
	"github.com/npuguard/npuguard/internal/testkit/leaktest"
	"github.com/npuguard/npuguard/internal/testkit/simtest"
)

const (
	fault      npu.Code = 0x80E18005
	otherFault npu.Code = 0x80C98009
)

func TestMain(m *testing.M) {
	worker.RunIfChild()
	runIfParent()
	leaktest.Main(m)
}

// rig is a simulated node and one driver for it.
type rig struct {
	*simtest.Node
	t    *testing.T
	ctx  context.Context
	kind worker.Kind
	d    *worker.Driver
}

// onBoth runs a test on each implementation, with ids that are all different.
func onBoth(t *testing.T, config simulator.Config, test func(r rig)) {
	t.Helper()
	config.Sparse, config.BootTime = true, 10*time.Millisecond
	for _, kind := range []worker.Kind{worker.DCMI, worker.Sim} {
		t.Run(string(kind), func(t *testing.T) {
			t.Parallel()
			ctx, cancel := context.WithTimeout(t.Context(), simtest.Patience)
			defer cancel()
			node := simtest.Start(t, statedir.Dir(t.TempDir()), config)
			test(rig{node, t, ctx, kind, node.Driver(kind)})
		})
	}
}

// got wraps a call's two results, so that a test can check them in one line.
func got[T any](value T, err error) result[T] { return result[T]{value, err} }

type result[T any] struct {
	value T
	err   error
}

func (g result[T]) must(r rig) T {
	r.t.Helper()
	r.ok(g.err)
	return g.value
}

func (g result[T]) is(r rig, want T) {
	r.t.Helper()
	same(r, g.must(r), want)
}

func (g result[T]) fails(r rig, want error) {
	r.t.Helper()
	r.fails(g.err, want)
}

func same[T any](r rig, have, want T) {
	r.t.Helper()
	if diff := cmp.Diff(want, have, cmpopts.EquateEmpty()); diff != "" {
		r.t.Fatalf("(-want +have)\n%s", diff)
	}
}

func (r rig) ok(err error) {
	r.t.Helper()
	r.fails(err, nil)
}

func (r rig) fails(err, want error) {
	r.t.Helper()
	if !errors.Is(err, want) {
		r.t.Fatalf("the error is %v, want %v", err, want)
	}
}

// awaitBoot polls as a resetter does.
func (r rig) awaitBoot(chips ...npu.ChipID) {
	r.t.Helper()
	for _, chip := range chips {
		for booted, err := r.d.Booted(r.ctx, chip); !booted; booted, err = r.d.Booted(r.ctx, chip) {
			if r.ctx.Err() != nil {
				r.t.Fatalf("chip %d did not boot: %v", chip, err)
			}
			time.Sleep(2 * time.Millisecond)
		}
	}
}

func (r rig) awaitPhase(chip npu.ChipID, phase simulator.Phase) {
	r.t.Helper()
	r.Await(string(phase), func(s simulator.State) bool { return s.Chips[chip].Phase == phase })
}

// background runs a call that is expected to block.
func background(call func() error) <-chan error {
	done := make(chan error, 1)
	go func() { done <- call() }()
	return done
}

// watch is a standing subscription. Its handler waits for each event to be taken.
type watch struct {
	rig
	events chan driver.Event
	ended  <-chan error
	stop   context.CancelFunc
}

func (r rig) watch() watch {
	r.t.Helper()
	ctx, stop := context.WithCancel(r.ctx)
	w, ready := watch{rig: r, events: make(chan driver.Event), stop: stop}, make(chan struct{})
	w.ended = background(func() error {
		return r.d.Watch(ctx, func() { close(ready) }, func(e driver.Event) {
			select {
			case w.events <- e:
			case <-ctx.Done():
			}
		})
	})
	select {
	case <-ready:
	case err := <-w.ended:
		r.t.Fatalf("Watch: %v", err)
	}
	return w
}

func (w watch) next() driver.Event {
	w.t.Helper()
	select {
	case e := <-w.events:
		return e
	case err := <-w.ended:
		w.t.Fatalf("Watch: %v", err)
		return driver.Event{}
	}
}

func (r rig) awaitClients(n int) {
	r.t.Helper()
	r.Await("workers to come or go", func(s simulator.State) bool { return s.Clients == n })
}

func (r rig) awaitHang() {
	r.t.Helper()
	r.Await("a call to hang", func(s simulator.State) bool { return s.Hung == 1 })
}
