package uplink

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
)

func TestOnlyAHubThatKeepsTimingOutIsLeftAloneForLong(t *testing.T) {
	silence, r := fmt.Errorf("the hub is not reachable: %w", context.DeadlineExceeded), NewRetries()
	within := func(what string, err error, least, most time.Duration) {
		t.Helper()
		if wait := r.After(err); wait < least || wait > most {
			t.Errorf("after %s it waits %v", what, wait)
		}
	}
	for range 2 {
		within("a time-out that may be chance", silence, 0, 100*time.Millisecond)
		within("a time-out that may be chance", silence, 0, 100*time.Millisecond)
		for range 4 {
			within("more time-outs", silence, time.Second, 45*time.Second)
		}
		for range 20 {
			within("many time-outs", silence, 15*time.Second, 45*time.Second)
			within("a refusal", nats.ErrNoResponders, 0, 3*time.Second)
		}
		r.Reset()
	}
}
