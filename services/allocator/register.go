package allocator

import (
	"context"
	"time"

	"github.com/npuguard/npuguard/internal/bus/shell"
	"github.com/npuguard/npuguard/internal/host/retry"
	"github.com/npuguard/npuguard/internal/model/words"
	"github.com/npuguard/npuguard/services/allocator/core"
)

// The wait before another try doubles between these two, in real time.
const (
	leastPause = 50 * time.Millisecond
	mostPause  = time.Second
)

// keepOffering registers with kubelet once there is a verdict, and again whenever that is undone.
func (s *service) keepOffering(ctx context.Context) error {
	offer := s.offerOnce
	if s.dra.front != nil {
		offer = s.offerToClaims
	}
	var said string
	for backoff := retry.Doubling(leastPause, mostPause); retry.Pause(ctx, backoff.NextBackOff()); {
		if _, ok := s.offer.await(ctx, func(o core.Offer) bool { return o.Inventory != nil }); !ok {
			return ctx.Err()
		}
		began := time.Now()
		err := offer(ctx)
		if ctx.Err() != nil {
			return ctx.Err()
		}
		if time.Since(began) > mostPause {
			backoff.Reset()
			said = ""
		}
		why := words.Valid(err.Error())
		if why != said {
			said = why
			s.sh.Log.Warn("the chips are not on offer", "cause", err)
		}
		if err := s.setOfferAwaits(ctx, words.Save("kubelet to take the chips: %v", why)); err != nil {
			return err
		}
	}
	return nil
}

// setOfferAwaits also has kubelet asked for its pods, since it may have stopped or started.
func (s *service) setOfferAwaits(ctx context.Context, what string) error {
	return s.sh.Do(ctx, func(*shell.Step) {
		if s.offerAwaits != what {
			s.offerAwaits = what
			s.look.Raise()
		}
	})
}

func (s *service) Variables(ctx context.Context) map[string]string {
	return s.jobs.slowNode.Variables(ctx)
}

func (s *service) Offer() (core.Offer, <-chan struct{}) { return s.offer.get() }
