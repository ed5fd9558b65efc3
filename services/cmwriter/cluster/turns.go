package cluster

import (
	"context"
	"time"

	"golang.org/x/time/rate"

	"github.com/npuguard/npuguard/internal/host/clock"
)

// turns hands out so many turns a second, in the order in which they were asked for. A node asks
// for one at a time, so the noisiest goes to the back of the queue after each, like any other.
type turns struct {
	clock   *clock.Clock
	limiter *rate.Limiter
}

func newTurns(clk *clock.Clock, perSecond int) *turns {
	return &turns{clk, rate.NewLimiter(rate.Limit(perSecond), perSecond)}
}

func (t *turns) wait(ctx context.Context) error {
	now := t.clock.Now()
	at := time.Unix(0, int64(now.Uptime))
	return t.clock.SleepUntil(ctx, now.Add(t.limiter.ReserveN(at, 1).DelayFrom(at)))
}
