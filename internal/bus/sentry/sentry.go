// Package sentry keeps a service that offers chips from acting on old good news. It has the verdict
// confirmed now and then along the whole way that a fault would take: detector, disk, bus and upgrader.
// While that fails it asks the detector itself for the active faults. [offer.Trust] draws the conclusions.
package sentry

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/npuguard/npuguard/internal/bus"
	"github.com/npuguard/npuguard/internal/bus/shell"
	"github.com/npuguard/npuguard/internal/host/retry"
	"github.com/npuguard/npuguard/internal/host/wakeup"
	"github.com/npuguard/npuguard/internal/model/offer"
	"github.com/npuguard/npuguard/internal/model/role"
	"github.com/npuguard/npuguard/internal/model/words"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// The default of the limit, and its range apart from 0.
const (
	DefaultLimit       = 2 * time.Minute
	minLimit, maxLimit = time.Second, 24 * time.Hour
)

// longestInterval is the time between two confirmations, unless the limit is short.
const longestInterval = 15 * time.Second

// Real time, since these bound and pace I/O.
const (
	// confirmTimeout is longer than a service waits before it says that it has not settled.
	confirmTimeout = shell.SettleLimit + time.Second
	// listenEvery is how often the detector is asked for its faults during trouble, and how long it may take.
	listenEvery = time.Second
	// The pause after a failed confirmation doubles from this up to listenEvery.
	firstRetry = 10 * time.Millisecond
)

// CheckLimit refuses a limit that is out of range.
func CheckLimit(limit time.Duration) error {
	if limit != 0 && (limit < minLimit || limit > maxLimit) {
		return fmt.Errorf("%v is out of range: use %v to %v, or 0 for never", limit, minLimit, maxLimit)
	}
	return nil
}

// Sentry serves one service, whose [shell.Spec] must be undeterred. Its methods belong to that service's loop.
type Sentry struct {
	*offer.Trust
	sh       *shell.Shell
	interval time.Duration
	hurry    wakeup.Signal
	current  bool // the shell was, at the last review
}

// Start watches until the service stops. The limit is how long good news holds; 0 is for ever.
func Start(sh *shell.Shell, limit time.Duration, saved []*pb.Doubt) *Sentry {
	s := &Sentry{
		Trust: offer.NewTrust(limit, saved, sh.Clock.Now()), sh: sh, hurry: wakeup.New(),
		interval: min(cmp.Or(limit/8, longestInterval), longestInterval),
	}
	sh.Go(s.watch)
	return s
}

// Doubts returns the doubts about the last verdict that there was. Call it in each Decide.
func (s *Sentry) Doubts(step *shell.Step, health *pb.Health) []*pb.Doubt {
	doubts, due := s.Review(health, step.Now())
	for _, t := range due {
		step.WakeAt(t)
	}
	if current := s.sh.Current(); current != s.current || s.Eager() {
		s.current = current
		s.hurry.Raise()
	}
	return doubts
}

func (s *Sentry) watch(ctx context.Context) error {
	for backoff := retry.Doubling(firstRetry, listenEvery); ctx.Err() == nil; {
		confirmation, trouble := s.confirmOrListen(ctx)
		if trouble != (offer.Why{}) {
			s.listen(ctx)
			s.tell(ctx, func() { s.Unconfirmed(trouble) })
			select {
			case <-ctx.Done():
			case <-s.hurry:
			case <-time.After(backoff.NextBackOff()):
			}
			continue
		}
		backoff.Reset()
		s.tell(ctx, func() { s.Confirmed(confirmation) })
		// All who ask do so at the same moments, so they agree, and an idle node wakes once for the lot.
		due, cancel := s.sh.Clock.WithDeadline(ctx, confirmation.AsOf.Add(s.interval-confirmation.AsOf.Uptime%s.interval))
		wakeup.Wait(due, s.hurry)
		cancel()
	}
	return nil
}

func (s *Sentry) tell(ctx context.Context, job func()) {
	_ = s.sh.Tell(ctx, func(*shell.Step) { job() }) // fails only when the service stops
}

// confirmOrListen lets no bad news wait for a confirmation that is slow.
func (s *Sentry) confirmOrListen(ctx context.Context) (c offer.Confirmation, trouble offer.Why) {
	done := make(chan struct{})
	go func() {
		defer close(done)
		c, trouble = s.confirm(ctx)
	}()
	for {
		select {
		case <-done:
			return c, trouble
		case <-time.After(listenEvery):
			s.listen(ctx)
		}
	}
}

// listen leaves the detector's last word standing if it gives none.
func (s *Sentry) listen(ctx context.Context) {
	if active, err := bus.Active.AskWithin(ctx, s.sh.Bus, &pb.ActiveRequest{}, listenEvery); err == nil {
		now := s.sh.Clock.Now()
		s.tell(ctx, func() {
			s.SetActive(active.GetChips(), now)
			s.SetSwitches(active.GetSwitches())
		})
	}
}

func (s *Sentry) confirm(ctx context.Context) (offer.Confirmation, offer.Why) {
	asOf := s.sh.Clock.Now()
	detector, err := s.settled(ctx, role.Detector, nil)
	if err != nil {
		return offer.Confirmation{}, s.blame(ctx, role.Detector, pb.WithholdCause_WITHHOLD_CAUSE_DETECTOR, err)
	}
	upgrader, err := s.settled(ctx, role.Upgrader, detector.GetLastFact())
	if err != nil {
		return offer.Confirmation{}, s.blame(ctx, role.Upgrader, pb.WithholdCause_WITHHOLD_CAUSE_UPGRADER, err)
	}
	return offer.Confirmation{AsOf: asOf, Epoch: upgrader.GetLastFact().GetEpoch(), Revision: upgrader.GetRevision()}, offer.Why{}
}

func (s *Sentry) settled(ctx context.Context, r role.Role, after *pb.Position_Seen) (*pb.StatusResponse, error) {
	return bus.Status(r).AskWithin(ctx, s.sh.Bus, &pb.StatusRequest{Settled: true, After: after}, confirmTimeout)
}

// blame finds out whether a service that did not settle is itself at fault. Its words stay the same
// while the trouble does, as each change of them is saved.
func (s *Sentry) blame(ctx context.Context, r role.Role, own pb.WithholdCause, err error) offer.Why {
	switch status, busErr := s.sh.Bus.Probe(ctx, role.Bus, confirmTimeout); {
	case busErr != nil:
		return offer.Why{Cause: pb.WithholdCause_WITHHOLD_CAUSE_BUS, Detail: words.Save("the bus does not answer")}
	case status.GetDisk().GetFailure() != "":
		return offer.Why{Cause: pb.WithholdCause_WITHHOLD_CAUSE_DISK, Detail: status.GetDisk().GetFailure()}
	case errors.As(err, new(bus.RemoteError)):
		return offer.Why{Cause: own, Detail: words.Save("the %s %v", r, err)}
	}
	return offer.Why{Cause: own, Detail: words.Save("the %s does not answer", r)}
}
