package clock

import (
	"context"
	"errors"
	"fmt"
	"math"
	"os"

	"golang.org/x/sys/unix"

	"github.com/npuguard/npuguard/internal/host/retry"
)

// WatchWall calls stepped whenever the wall clock is set, until the context ends. A service must
// save a stamp then: after a reboot, a step that went unsaved looks like time spent powered off.
func (c *Clock) WatchWall(ctx context.Context, stepped func()) error {
	if c.test != nil {
		return c.watchTestWall(ctx, stepped)
	}
	fd, err := unix.TimerfdCreate(unix.CLOCK_REALTIME, unix.TFD_NONBLOCK|unix.TFD_CLOEXEC)
	if err != nil {
		return fmt.Errorf("watch the wall clock: %w", err)
	}
	// A timer that never expires, and that the kernel cancels at each step.
	never := &unix.ItimerSpec{Value: unix.NsecToTimespec(math.MaxInt64)}
	timer := os.NewFile(uintptr(fd), "timerfd")
	defer timer.Close()
	if err := unix.TimerfdSettime(fd, unix.TFD_TIMER_ABSTIME|unix.TFD_TIMER_CANCEL_ON_SET, never, nil); err != nil {
		return fmt.Errorf("watch the wall clock: %w", err)
	}
	defer context.AfterFunc(ctx, func() { _ = timer.Close() })()
	for {
		_, err := timer.Read(make([]byte, 8))
		if ctx.Err() != nil {
			return ctx.Err()
		}
		if !errors.Is(err, unix.ECANCELED) {
			return fmt.Errorf("watch the wall clock: %w", err)
		}
		stepped()
	}
}

func (c *Clock) watchTestWall(ctx context.Context, stepped func()) error {
	for last := c.Now(); retry.Pause(ctx, 5*testNap); {
		if now := c.Now(); now.Stepped(last) {
			last = now
			stepped()
		}
	}
	return ctx.Err()
}
