package worker

import (
	"context"
	"fmt"
	"time"

	"github.com/npuguard/npuguard/internal/driver"
	"github.com/npuguard/npuguard/internal/driver/call"
)

// trialShare is the part of the query limit for which a trial may hold up other calls.
const trialShare = 10

// trial is a query that once cost a child its life, being made in a spare child.
type trial struct {
	spare *child
	done  chan struct{}
	err   error // set before done is closed
}

// suspect has the query tried apart before a child that matters makes it again.
func (d *Driver) suspect(r call.Request) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.suspects[r] = nil
}

// acquit returns nil if the query is no suspect, or has been seen to return since. A bad
// chip thus costs the subscription, and the whole query limit, only the first time. A trial
// goes on after acquit has stopped waiting, so a chip that is only slow passes when next asked.
func (d *Driver) acquit(ctx context.Context, r call.Request) (err error) {
	t, suspected := d.suspects[r]
	if !suspected {
		return nil
	}
	if t == nil || t.failed() {
		if t, err = d.try(ctx, r); err != nil {
			return err
		}
	}
	select {
	case <-t.done:
	case <-time.After(d.config.QueryLimit / trialShare):
		return fmt.Errorf("%w: %w", driver.ErrStillHangs, context.DeadlineExceeded)
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	if t.err == nil {
		d.mu.Lock()
		defer d.mu.Unlock()
		delete(d.suspects, r)
	}
	return t.err
}

// failed waits for the spare to go too, so that those which will not die do not pile up.
func (t *trial) failed() bool {
	select {
	case <-t.spare.dead:
		<-t.done
		return t.err != nil
	default:
		return false
	}
}

func (d *Driver) try(ctx context.Context, r call.Request) (*trial, error) {
	if err := d.awaitKilled(ctx, wholeNode()); err != nil {
		return nil, err
	}
	spare, err := spawn(ctx, d.config)
	if err == nil {
		err = d.initialise(ctx, spare)
	}
	if err != nil {
		return nil, err
	}
	t := &trial{spare: spare, done: make(chan struct{})}
	d.mu.Lock()
	defer d.mu.Unlock()
	d.suspects[r] = t
	go func() {
		defer close(t.done)
		defer spare.kill()
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), d.config.QueryLimit)
		defer cancel()
		if _, t.err = spare.exchange(ctx, order{Request: r}); t.err != nil && ctx.Err() != nil {
			t.err = fmt.Errorf("%w: %w", driver.ErrStillHangs, context.DeadlineExceeded)
		}
	}()
	return t, nil
}
