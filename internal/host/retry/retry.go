// Package retry paces the tries at something that keeps failing.
package retry

import (
	"context"
	"time"

	"github.com/cenkalti/backoff/v7"

	"github.com/npuguard/npuguard/internal/host/wakeup"
)

// Backoff hands out the waits. Its Reset goes back to the first.
type Backoff = backoff.ExponentialBackOff

// Doubling returns waits that double from first to longest. Each is off by up to a tenth, so that nodes fall out of step.
func Doubling(first, longest time.Duration) *Backoff {
	return &Backoff{InitialInterval: first, MaxInterval: longest, Multiplier: 2, RandomizationFactor: 0.1}
}

// Pause waits in real time, which paces I/O, and reports whether to go on.
func Pause(ctx context.Context, d time.Duration) bool {
	return wakeup.Wait(ctx, time.After(d))
}
