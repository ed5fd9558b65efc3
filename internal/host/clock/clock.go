// Package clock is the one source of time for every npuguard process.
//
// Windows, waits and limits run on it. Only the time allowed for I/O does not, so
// that a test which steps the clock causes no false time-outs.
package clock

import (
	"context"
	"fmt"
	"os"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/npuguard/npuguard/internal/host/retry"
	"github.com/npuguard/npuguard/internal/model/stamp"
)

// EnvTestClock names the file of a [Test] clock that this process should follow.
const EnvTestClock = "NPUGUARD_TEST_CLOCK"

// shortSleep is the longest that is made in one piece. It covers the polls, which would else wake twice each.
const shortSleep = 5 * time.Second

// Clock reads the time. It is safe for concurrent use.
type Clock struct {
	boot string
	test *follower // nil on the machine's own clock
}

// Open returns the machine's clock, or the test clock that [EnvTestClock] names.
func Open() (*Clock, error) {
	if path := os.Getenv(EnvTestClock); path != "" {
		return follow(path)
	}
	id, err := os.ReadFile("/proc/sys/kernel/random/boot_id")
	if err != nil {
		return nil, fmt.Errorf("read the boot id: %w", err)
	}
	return &Clock{boot: strings.TrimSpace(string(id))}, nil
}

// Now reads the clock.
func (c *Clock) Now() stamp.Stamp {
	if c.test != nil {
		return c.test.setting().now()
	}
	// Round drops Go's monotonic reading, so that Wall behaves alike before and after it is saved.
	return stamp.Stamp{Boot: c.boot, Uptime: uptime(), Wall: time.Now().Round(0)}
}

// Sleep waits for d, or returns the context's error.
func (c *Clock) Sleep(ctx context.Context, d time.Duration) error {
	return c.SleepUntil(ctx, c.Now().Add(d))
}

// SleepUntil waits until the clock has reached deadline, or returns the context's error.
func (c *Clock) SleepUntil(ctx context.Context, deadline stamp.Stamp) error {
	for ctx.Err() == nil {
		left := c.Now().Until(deadline)
		if left == 0 {
			return nil
		}
		if c.test != nil {
			left = c.test.nap(left)
		} else {
			left = beforeSlack(left)
		}
		retry.Pause(ctx, left)
	}
	return ctx.Err()
}

// beforeSlack returns how long to sleep so as not to be late. Linux lets Go's sleep overrun
// by a thousandth, or five in a process that is niced. So a long one ends early, and a short one follows.
func beforeSlack(left time.Duration) time.Duration {
	if left <= shortSleep {
		return left
	}
	return left - left/100
}

// WithDeadline is [context.WithDeadline] on this clock. At the deadline,
// [context.Cause] of the returned context is [context.DeadlineExceeded].
func (c *Clock) WithDeadline(ctx context.Context, deadline stamp.Stamp) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancelCause(ctx)
	go func() {
		if c.SleepUntil(ctx, deadline) == nil {
			cancel(context.DeadlineExceeded)
		}
	}()
	return ctx, func() { cancel(nil) }
}

// WithTimeout is [Clock.WithDeadline] at d from now.
func (c *Clock) WithTimeout(ctx context.Context, d time.Duration) (context.Context, context.CancelFunc) {
	return c.WithDeadline(ctx, c.Now().Add(d))
}

func uptime() time.Duration {
	var ts unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_BOOTTIME, &ts) // fails only before Linux 2.6.39, which Go does not run on
	return time.Duration(ts.Nano())
}
