package detector

import (
	"context"
	"errors"
	"time"

	"github.com/npuguard/npuguard/internal/model/words"
)

// Time allowed for the driver's I/O, so on the real clock.
const (
	defaultAnswerLimit = 10 * time.Second
	// patienceShare is the part of the answer limit for which the poller waits for a task before it begins the next.
	patienceShare = 20
)

// task is work with the driver, which may take any time.
type task struct {
	work func(context.Context)
	// wait is how long the poller stays with it. Tasks that are prompt thus run one after another.
	wait time.Duration
	// overdue, if set, is called once the work has gone on for limit.
	overdue func(cause error)
	limit   time.Duration
}

// run begins a task. With another under way the driver is slow already, and nothing is gained by waiting.
func (s *service) run(ctx context.Context, t task) {
	alone, done := s.underWay.Add(1) == 1, make(chan struct{})
	s.sh.Go(func(ctx context.Context) error {
		if t.overdue != nil {
			defer time.AfterFunc(t.limit, func() {
				t.overdue(errors.New(words.Save("the driver has not answered for %v", words.Duration(t.limit))))
				s.tasks.Raise()
			}).Stop()
		}
		t.work(ctx)
		s.underWay.Add(-1)
		close(done)
		s.tasks.Raise()
		return nil
	})
	if alone {
		select {
		case <-done:
		case <-time.After(t.wait):
		case <-ctx.Done():
		}
	}
}

func (s *service) patience() time.Duration { return s.cfg.AnswerLimit / patienceShare }
