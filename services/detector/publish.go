package detector

import (
	"context"
	"time"

	"github.com/npuguard/npuguard/internal/bus/shell"
	"github.com/npuguard/npuguard/services/detector/core"
)

// mergeWait is how long merged repeats wait for more, so that a flood makes few messages.
const mergeWait = 250 * time.Millisecond

// publish has the loop report whenever there is news. While it waits for the bus, news gathers in the tracker.
func (s *service) publish(ctx context.Context) error {
	for {
		if err := s.awaitNews(ctx); err != nil {
			return err
		}
		if err := s.sh.Do(ctx, func(*shell.Step) { s.report = true }); err != nil {
			return err
		}
	}
}

func (s *service) awaitNews(ctx context.Context) error {
	var merged <-chan struct{}
	for {
		var urgency core.Urgency
		s.track(func(t *core.Tracker) { urgency = t.Urgency() })
		if urgency == core.AtOnce {
			return nil
		}
		if urgency == core.Soon && merged == nil {
			wait, cancel := s.sh.Clock.WithTimeout(ctx, mergeWait)
			defer cancel()
			merged = wait.Done()
		}
		select {
		case <-s.news:
		case <-merged:
			return ctx.Err()
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}
