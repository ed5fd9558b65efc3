package clock

import (
	"math"
	"sync"
	"time"

	"github.com/npuguard/npuguard/internal/model/stamp"
)

// AfterFunc is [time.AfterFunc] for a deadline on this clock. No goroutine waits for it, so a process may have thousands.
func (c *Clock) AfterFunc(deadline stamp.Stamp, due func()) (stop func()) {
	var mu sync.Mutex
	var timer *time.Timer // nil once it is stopped
	arm := func(left time.Duration) {
		if c.test != nil {
			timer.Reset(c.test.nap(left))
		} else {
			timer.Reset(beforeSlack(left))
		}
	}
	mu.Lock()
	defer mu.Unlock()
	timer = time.AfterFunc(math.MaxInt64, func() {
		mu.Lock()
		left, stopped := c.Now().Until(deadline), timer == nil
		if left > 0 && !stopped {
			arm(left)
		}
		mu.Unlock()
		if left == 0 && !stopped {
			due()
		}
	})
	arm(c.Now().Until(deadline))
	return func() {
		mu.Lock()
		defer mu.Unlock()
		if timer != nil {
			timer.Stop()
			timer = nil
		}
	}
}
