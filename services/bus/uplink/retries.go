package uplink

import (
	"context"
	"errors"
	"time"

	"github.com/npuguard/npuguard/internal/host/retry"
)

// Real time. At the longest wait, a fleet that keeps trying asks no more of the hub than a quiet one does.
const (
	longestAfterRefusal     = 2 * time.Second
	firstAfterSilence       = 2 * time.Second
	longestAfterSilence     = 30 * time.Second
	silencesThatMayBeChance = 2 // as in a change of leader
	spreadOfRetries         = 0.5
)

// Retries gives the waits between tries at something urgent. They are wide apart, as a whole fleet may be trying.
// A refusal costs the hub little. But a try that times out may still be in its queue, and the next only makes that longer.
type Retries struct {
	quick, slow *retry.Backoff
	silences    int
}

// NewRetries begins with the shortest wait.
func NewRetries() *Retries {
	r := &Retries{quick: retry.Doubling(leastPause, longestAfterRefusal), slow: retry.Doubling(firstAfterSilence, longestAfterSilence)}
	r.quick.RandomizationFactor, r.slow.RandomizationFactor = spreadOfRetries, spreadOfRetries
	return r
}

// After returns the wait that follows a failure.
func (r *Retries) After(err error) time.Duration {
	if errors.Is(err, context.DeadlineExceeded) {
		if r.silences++; r.silences > silencesThatMayBeChance {
			return r.slow.NextBackOff()
		}
	}
	return r.quick.NextBackOff()
}

// Reset follows a success.
func (r *Retries) Reset() {
	r.quick.Reset()
	r.slow.Reset()
	r.silences = 0
}
