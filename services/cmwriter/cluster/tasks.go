package cluster

import (
	"context"
	"sync"
	"time"

	"github.com/npuguard/npuguard/internal/host/clock"
	"github.com/npuguard/npuguard/internal/model/stamp"
)

// tasks are the goroutines of one term. A timer may ask for one at any moment, even as the term ends.
type tasks struct {
	mu      sync.Mutex
	over    bool
	running sync.WaitGroup
}

// start does nothing once finish has been called.
func (t *tasks) start(work func()) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if !t.over {
		t.running.Go(work)
	}
}

func (t *tasks) finish() {
	t.mu.Lock()
	t.over = true
	t.mu.Unlock()
	t.running.Wait()
}

// at calls due at the deadline, unless the context ends or stop is called first. No goroutine waits for it.
func at(ctx context.Context, clk *clock.Clock, deadline stamp.Stamp, due func()) (stop func()) {
	return within(ctx, due, func(fire func()) func() { return clk.AfterFunc(deadline, fire) })
}

// after is [at] in real time.
func after(ctx context.Context, d time.Duration, due func()) {
	within(ctx, due, func(fire func()) func() {
		timer := time.AfterFunc(d, fire)
		return func() { timer.Stop() }
	})
}

// within ends a timer with the context. One that ran on would keep a whole term's memory from being freed.
func within(ctx context.Context, due func(), arm func(fire func()) (disarm func())) (stop func()) {
	ctx, stop = context.WithCancel(ctx)
	context.AfterFunc(ctx, arm(func() {
		if ctx.Err() == nil {
			stop()
			due()
		}
	}))
	return stop
}
