package detector

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/npuguard/npuguard/internal/driver"
	"github.com/npuguard/npuguard/internal/npu"
	"github.com/npuguard/npuguard/internal/stamp"
	"github.com/npuguard/npuguard/services/detector/core"
)

const (
	// shareWait is how long news other than events waits for the end of a round of polls,
	// to share a message. With a slow driver the rounds never end.
	shareWait = time.Second
	// lossNotice is how long the driver may take to report that a hang has cost the subscription.
	lossNotice = 3 * time.Second
)

// poll makes the driver calls that the tracker asks for, one at a time.
func (d *detector) poll(ctx context.Context) error {
	start := sync.OnceFunc(func() {
		d.track((*core.Tracker).Start)
		close(d.started)
	})
	var shared stamp.Stamp // when the round began, or its news was last passed on
	for ctx.Err() == nil {
		var (
			task core.Task
			chip npu.ChipID
			rest time.Duration
			done bool
		)
		now := d.sh.Clock.Now()
		d.track(func(t *core.Tracker) {
			task, chip, rest = t.Next(now)
			done = t.AskedAll()
		})
		if done {
			start()
		}
		if task == core.Rest || now.Sub(shared) >= shareWait {
			d.news.raise()
			shared = now
		}
		switch task {
		case core.List:
			d.list(ctx)
		case core.Subscribe:
			d.subscribe(ctx)
		case core.LookAt:
			d.look(ctx, chip, false)
		case core.Rest:
			due, cancel := d.sh.Clock.WithDeadline(ctx, now.Add(rest))
			select {
			case <-due.Done():
			case <-d.tasks:
			}
			cancel()
			shared = d.sh.Clock.Now()
		}
	}
	return ctx.Err()
}

func (d *detector) list(ctx context.Context) {
	inventory, err := d.config.Driver.Inventory(ctx)
	if ctx.Err() != nil {
		return
	}
	d.track(func(t *core.Tracker) {
		if err != nil {
			t.ListFailed(err, d.sh.Clock.Now())
		} else {
			t.Listed(inventory, d.sh.Clock.Now())
		}
	})
}

// subscribe returns once the subscription stands or is refused.
func (d *detector) subscribe(ctx context.Context) {
	if !d.takeTurn(ctx) {
		return
	}
	defer d.endTurn()
	settled, ended := make(signal, 1), make(chan struct{})
	d.unsubscribed = ended
	d.sh.Go(func(ctx context.Context) error {
		defer close(ended)
		err := d.config.Driver.Watch(ctx, func() {
			d.track(func(t *core.Tracker) { t.Subscribed(d.sh.Clock.Now()) })
			settled.raise()
		}, d.hear)
		if ctx.Err() == nil {
			if err == nil {
				err = errors.New("the subscription ended")
			}
			d.track(func(t *core.Tracker) { t.Unsubscribed(err, errors.Is(err, driver.ErrUnsupported), d.sh.Clock.Now()) })
		}
		settled.raise()
		d.tasks.raise()
		return nil
	})
	select {
	case <-settled:
	case <-ctx.Done():
	}
}

func (d *detector) hear(e driver.Event) {
	d.track(func(t *core.Tracker) {
		if t.Event(e.Chip, e.Code, e.Assertion, e.Severity, d.sh.Clock.Now()) {
			d.tasks.raise()
		}
	})
	d.news.raise()
}

// takeTurn waits until no look is in progress and no subscription half made, or reports that the context ended.
func (d *detector) takeTurn(ctx context.Context) bool {
	select {
	case d.turn <- struct{}{}:
		return true
	case <-ctx.Done():
		return false
	}
}

func (d *detector) endTurn() { <-d.turn }

// look asks the driver about one chip, and reports whether it answered.
func (d *detector) look(ctx context.Context, chip npu.ChipID, reading bool) (answered bool) {
	if !d.takeTurn(ctx) {
		return false
	}
	defer d.endTurn()
	var glance bool
	d.track(func(t *core.Tracker) {
		answered = t.BeginLook(chip, reading, d.sh.Clock.Now())
		glance = answered && t.Glance(chip) && !d.config.LinkProbe
	})
	if !answered {
		return false
	}
	look, err := d.ask(ctx, chip, glance)
	if ctx.Err() != nil {
		return false
	}
	hung := errors.Is(err, context.DeadlineExceeded)
	d.track(func(t *core.Tracker) {
		if err != nil {
			t.LookFailed(chip, err, hung, d.sh.Clock.Now())
		} else {
			t.Looked(chip, look, d.sh.Clock.Now())
		}
		if hung || t.HasEvents() {
			d.news.raise()
		}
	})
	if hung && !errors.Is(err, driver.ErrStillHangs) && d.unsubscribed != nil {
		// The subscription must be made again before the next look, which may hang too.
		select {
		case <-d.unsubscribed:
		case <-time.After(lossNotice):
		case <-ctx.Done():
		}
	}
	return err == nil
}

func (d *detector) ask(ctx context.Context, chip npu.ChipID, glance bool) (core.Look, error) {
	health, err := d.config.Driver.Health(ctx, chip)
	look := core.Look{Critical: health == driver.Critical}
	if err == nil && (!glance || health != driver.Healthy) {
		if look.Codes, err = d.config.Driver.Codes(ctx, chip); err == nil {
			look.AllUBoEDown = d.allUBoEDown(ctx, chip, look.Codes)
			look.LinkDown, err = d.linkDown(ctx, chip, look.Codes)
		}
		if err != nil && !errors.Is(err, context.DeadlineExceeded) {
			// Only the health call can tell a chip that has just dropped from one that will not answer.
			if _, again := d.config.Driver.Health(ctx, chip); errors.Is(again, driver.ErrDropped) {
				err = again
			} else if look.Critical && d.heartbeatLost(chip) {
				return core.Look{Critical: true, Codes: []npu.Code{npu.CodeDropped}}, nil
			}
		}
	}
	if errors.Is(err, driver.ErrDropped) {
		return core.Look{OffBus: true}, nil
	}
	return look, err
}

func (d *detector) heartbeatLost(chip npu.ChipID) (lost bool) {
	d.track(func(t *core.Tracker) { lost = t.Active(chip, npu.CodeDropped) })
	return lost
}

func (d *detector) linkDown(ctx context.Context, chip npu.ChipID, codes []npu.Code) (bool, error) {
	var probe bool
	d.track(func(t *core.Tracker) { probe = t.HasNetwork() && (d.config.LinkProbe || t.LinkInDoubt(chip, codes)) })
	if !probe {
		return false, nil
	}
	up, err := d.config.Driver.LinkUp(ctx, chip)
	if errors.Is(err, driver.ErrUnsupported) {
		return false, nil
	}
	return err == nil && !up, err
}

// allUBoEDown gives nil rather than blind the chip, whose other faults can still be seen.
func (d *detector) allUBoEDown(ctx context.Context, chip npu.ChipID, codes []npu.Code) *bool {
	var ask bool
	d.track(func(t *core.Tracker) { ask = t.UBoEInDoubt(chip, codes) })
	if !ask {
		return nil
	}
	all, err := d.config.Driver.AllUBoEPortsDown(ctx, chip)
	if err != nil {
		d.sh.Log.Debug("cannot tell how many UBoE ports are down", "chip", chip, "error", err)
		return nil
	}
	return &all
}
