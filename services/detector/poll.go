package detector

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/npuguard/npuguard/internal/driver"
	"github.com/npuguard/npuguard/internal/host/wakeup"
	"github.com/npuguard/npuguard/internal/model/npu"
	"github.com/npuguard/npuguard/internal/model/stamp"
	"github.com/npuguard/npuguard/internal/model/words"
	"github.com/npuguard/npuguard/services/detector/core"
)

// shareWait is how long news other than events waits for the end of a round of polls,
// to share a message. With a slow driver the rounds never end.
const shareWait = time.Second

// poll begins the tasks that the tracker asks for. One that is slow holds up no other.
func (s *service) poll(ctx context.Context) error {
	start := sync.OnceFunc(func() {
		s.track((*core.Tracker).Start)
		close(s.started)
	})
	var shared stamp.Stamp // when the round began, or its news was last passed on
	for ctx.Err() == nil {
		var (
			next core.Task
			chip npu.ChipID
			rest time.Duration
			done bool
			told []refreshRequest
		)
		now := s.sh.Clock.Now()
		s.track(func(t *core.Tracker) {
			s.hasten(now)
			next, chip, rest = t.Next(now)
			if t.Begin(next); next == core.Refresh {
				told, s.refreshRequests = s.refreshRequests, nil
			}
			done = t.AskedAll()
		})
		if done {
			start()
		}
		rest = s.beginSamples(now, rest)
		if next == core.Rest || now.Sub(shared) >= shareWait {
			s.track(func(t *core.Tracker) {
				if t.Urgency() != core.Never { // or each idle round would wake the publisher
					s.news.Raise()
				}
			})
			shared = now
		}
		switch next {
		case core.List:
			// An inventory waits out a chip that hangs, so it is given longer than a look.
			s.run(ctx, task{work: s.list, wait: s.patience(), overdue: s.listOverdue, limit: 2 * s.cfg.AnswerLimit})
		case core.Subscribe:
			wait := s.patience()
			if !done {
				wait = s.cfg.AnswerLimit // or the first round of looks would have to be made again
			}
			s.run(ctx, task{work: s.subscribe, wait: wait})
		case core.Refresh:
			s.run(ctx, task{work: func(ctx context.Context) { s.refresh(ctx, told) }, wait: s.patience()})
		case core.LookAt:
			s.beginLook(ctx, chip)
		case core.Rest:
			due, cancel := s.sh.Clock.WithDeadline(ctx, now.Add(rest))
			wakeup.Wait(due, s.tasks)
			cancel()
			shared = s.sh.Clock.Now()
		}
	}
	return ctx.Err()
}

func (s *service) list(ctx context.Context) {
	inventory, err := s.cfg.Driver.Inventory(ctx)
	s.keepDiePolicy(inventory)
	s.addLevels(ctx, inventory)
	if ctx.Err() != nil {
		return
	}
	s.track(func(t *core.Tracker) {
		if err != nil {
			t.ListFailed(err, s.sh.Clock.Now())
		} else {
			t.Listed(inventory, s.sh.Clock.Now())
			s.followSwitches(inventory.GetProduct(), nil)
		}
	})
}

func (s *service) listOverdue(cause error) {
	s.track(func(t *core.Tracker) { t.ListOverdue(cause, s.sh.Clock.Now()) })
}

func (s *service) refresh(ctx context.Context, requests []refreshRequest) {
	inventory, err := s.cfg.Driver.Refresh(ctx)
	s.keepDiePolicy(inventory)
	if err != nil {
		s.sh.Log.Debug("cannot read the chips' addresses and vNPUs", "error", err)
	}
	s.addLevels(ctx, inventory)
	s.track(func(t *core.Tracker) { t.Refreshed(inventory, s.sh.Clock.Now()) })
	for _, request := range requests {
		request <- inventory
	}
}

// subscribe returns once the subscription stands or is refused.
func (s *service) subscribe(ctx context.Context) {
	settled := wakeup.New()
	s.sh.Go(func(ctx context.Context) error {
		err := s.cfg.Driver.Watch(ctx, func() {
			s.track(func(t *core.Tracker) { t.Subscribed(s.sh.Clock.Now()) })
			settled.Raise()
		}, s.hear)
		if ctx.Err() == nil {
			if err == nil {
				err = errors.New(words.Save("the subscription ended"))
			}
			s.track(func(t *core.Tracker) { t.Unsubscribed(err, errors.Is(err, driver.ErrUnsupported), s.sh.Clock.Now()) })
		}
		settled.Raise()
		s.tasks.Raise()
		return nil
	})
	wakeup.Wait(ctx, settled)
}

func (s *service) hear(e driver.Event) {
	s.track(func(t *core.Tracker) {
		if t.Event(e.Chip, e.Code, e.Assertion, e.Severity, e.Text, s.sh.Clock.Now()) {
			s.tasks.Raise()
		}
	})
	s.news.Raise()
}
