package detector

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/npuguard/npuguard/internal/driver"
	"github.com/npuguard/npuguard/internal/npu"
	"github.com/npuguard/npuguard/internal/stamp"
	"github.com/npuguard/npuguard/internal/wake"
	"github.com/npuguard/npuguard/services/detector/core"
)

// shareWait is how long news other than events waits for the end of a round of polls,
// to share a message. With a slow driver the rounds never end.
const shareWait = time.Second

// poll makes the driver calls that the tracker asks for, one at a time.
func (s *service) poll(ctx context.Context) error {
	start := sync.OnceFunc(func() {
		s.track((*core.Tracker).Start)
		close(s.started)
	})
	var shared stamp.Stamp // when the round began, or its news was last passed on
	for ctx.Err() == nil {
		var (
			task core.Task
			chip npu.ChipID
			rest time.Duration
			done bool
		)
		now := s.sh.Clock.Now()
		s.track(func(t *core.Tracker) {
			task, chip, rest = t.Next(now)
			done = t.AskedAll()
		})
		if done {
			start()
		}
		if task == core.Rest || now.Sub(shared) >= shareWait {
			s.track(func(t *core.Tracker) {
				if t.Urgency() != core.Never { // or each idle round would wake the publisher
					s.news.Raise()
				}
			})
			shared = now
		}
		switch task {
		case core.List:
			s.list(ctx)
		case core.Subscribe:
			s.subscribe(ctx)
		case core.LookAt:
			s.look(ctx, chip, false)
		case core.Rest:
			due, cancel := s.sh.Clock.WithDeadline(ctx, now.Add(rest))
			select {
			case <-due.Done():
			case <-s.tasks:
			}
			cancel()
			shared = s.sh.Clock.Now()
		}
	}
	return ctx.Err()
}

func (s *service) list(ctx context.Context) {
	inventory, err := s.cfg.Driver.Inventory(ctx)
	if ctx.Err() != nil {
		return
	}
	s.track(func(t *core.Tracker) {
		if err != nil {
			t.ListFailed(err, s.sh.Clock.Now())
		} else {
			t.Listed(inventory, s.sh.Clock.Now())
		}
	})
}

// subscribe returns once the subscription stands or is refused.
func (s *service) subscribe(ctx context.Context) {
	if !s.takeTurn(ctx) {
		return
	}
	defer s.endTurn()
	settled, ended := wake.New(), make(chan struct{})
	s.unsubscribed = ended
	s.sh.Go(func(ctx context.Context) error {
		defer close(ended)
		err := s.cfg.Driver.Watch(ctx, func() {
			s.track(func(t *core.Tracker) { t.Subscribed(s.sh.Clock.Now()) })
			settled.Raise()
		}, s.hear)
		if ctx.Err() == nil {
			if err == nil {
				err = errors.New("the subscription ended")
			}
			s.track(func(t *core.Tracker) { t.Unsubscribed(err, errors.Is(err, driver.ErrUnsupported), s.sh.Clock.Now()) })
		}
		settled.Raise()
		s.tasks.Raise()
		return nil
	})
	select {
	case <-settled:
	case <-ctx.Done():
	}
}

func (s *service) hear(e driver.Event) {
	s.track(func(t *core.Tracker) {
		if t.Event(e.Chip, e.Code, e.Assertion, e.Severity, s.sh.Clock.Now()) {
			s.tasks.Raise()
		}
	})
	s.news.Raise()
}

// takeTurn waits until no look is in progress and no subscription half made, or reports that the context ended.
func (s *service) takeTurn(ctx context.Context) bool {
	select {
	case s.turn <- struct{}{}:
		return true
	case <-ctx.Done():
		return false
	}
}

func (s *service) endTurn() { <-s.turn }
