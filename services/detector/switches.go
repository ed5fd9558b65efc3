package detector

import (
	"cmp"
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/npuguard/npuguard/internal/driver"
	"github.com/npuguard/npuguard/internal/host/retry"
	"github.com/npuguard/npuguard/internal/host/wakeup"
	"github.com/npuguard/npuguard/internal/model/switches"
	"github.com/npuguard/npuguard/internal/model/words"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
	"github.com/npuguard/npuguard/services/detector/core"
)

const (
	// switchListInterval is how often the list is read in case an event was lost. Each reading takes a process, and kernel memory.
	switchListInterval = 5 * time.Minute
	// A list or a subscription that fails is tried again after a wait that doubles between these.
	switchRetry, switchRetryMax = time.Second, 30 * time.Second
)

// switchWatch follows the switches of an A3 node. The service's lock guards known.
type switchWatch struct {
	*service
	known      *core.Switches
	relist     wakeup.Signal
	subscribed atomic.Bool
	stop       wakeup.Signal
}

// followSwitches starts or ends the watch, as the product demands. It needs the lock.
func (s *service) followSwitches(product pb.Product, saved *pb.SwitchReading) {
	switch wanted := product == pb.Product_PRODUCT_A3; {
	case wanted && s.switches == nil && s.cfg.Switches != nil:
		s.switches = &switchWatch{service: s, known: core.NewSwitches(saved), relist: wakeup.New(), stop: wakeup.New()}
		s.tracker.SetSwitches(s.switches.known)
		s.sh.Go(s.switches.run)
	case !wanted && s.switches != nil && product != pb.Product_PRODUCT_UNSPECIFIED:
		s.switches.stop.Raise()
		s.switches = nil
		s.tracker.SetSwitches(nil)
	}
}

// rereadSwitches has them listed and reported soon. It needs the lock.
func (s *service) rereadSwitches() {
	if s.switches != nil {
		s.switches.known.Ask()
		s.switches.relist.Raise()
	}
}

func (w *switchWatch) run(ctx context.Context) error {
	watching, cancel := context.WithCancel(ctx)
	defer cancel()
	w.sh.Go(func(context.Context) error { w.keepSubscribed(watching); return nil })
	w.sh.Go(func(context.Context) error { w.keepListing(watching); return nil })
	wakeup.Wait(ctx, w.stop)
	return nil
}

// tell changes what is known, and wakes the publisher if that makes news.
func (w *switchWatch) tell(change func()) {
	w.track(func(*core.Tracker) {
		if change(); w.known.Urgency() != core.Never {
			w.news.Raise()
		}
	})
}

// keepSubscribed has a list follow each beginning and each end of a subscription, so no event falls between the two.
func (w *switchWatch) keepSubscribed(ctx context.Context) {
	for first, backoff := true, retry.Doubling(switchRetry, switchRetryMax); ; first = false {
		began := w.sh.Clock.Now()
		err := w.cfg.Switches.WatchSwitches(ctx, func() {
			w.subscribed.Store(true)
			w.tell(w.known.Subscribed)
			w.relist.Raise()
		}, w.hear)
		if ctx.Err() != nil {
			return
		}
		stood := w.subscribed.Swap(false)
		w.tell(func() { w.known.Unsubscribed(cmp.Or(err, errors.New(words.Save("the subscription ended")))) })
		if stood || first {
			w.relist.Raise()
		}
		if stood && w.sh.Clock.Now().Sub(began) > switchRetryMax {
			backoff.Reset() // and no wait, as every moment may delay a fault
		} else {
			w.rest(ctx, backoff.NextBackOff(), nil)
		}
	}
}

func (w *switchWatch) hear(e driver.SwitchEvent) {
	w.tell(func() {
		if w.known.Event(e.Fault, e.Assertion, w.sh.Clock.Now()) {
			w.relist.Raise()
		}
	})
}

func (w *switchWatch) keepListing(ctx context.Context) {
	// The first list waits for the subscription, unless that hangs.
	for wait, backoff := w.cfg.Poll, retry.Doubling(switchRetry, switchRetryMax); w.rest(ctx, wait, w.relist); {
		switch listed := w.listOnce(ctx); {
		case !listed:
			wait = backoff.NextBackOff()
			continue
		case w.subscribed.Load():
			wait = max(switchListInterval, w.cfg.Poll)
		default:
			wait = w.cfg.Poll
		}
		backoff.Reset()
	}
}

// listOnce reports whether the switches could be read.
func (w *switchWatch) listOnce(ctx context.Context) (read bool) {
	w.tell(func() { w.known.BeginList(w.sh.Clock.Now()) })
	limited, cancel := context.WithTimeout(ctx, w.cfg.AnswerLimit)
	defer cancel()
	faults, err := w.cfg.Switches.SwitchFaults(limited)
	if ctx.Err() != nil {
		return false
	}
	if err != nil && limited.Err() != nil {
		err = errors.New(words.Save("the switches' driver has not answered for %v", words.Duration(w.cfg.AnswerLimit)))
	}
	w.tell(func() {
		if err != nil {
			w.known.ListFailed(err)
		} else {
			w.known.Listed(faults, w.sh.Clock.Now())
		}
		read = w.known.Reading().GetUnread() == ""
	})
	return read
}

// rest waits for the time or the signal, and reports whether to go on.
func (w *switchWatch) rest(ctx context.Context, d time.Duration, signal wakeup.Signal) bool {
	due, cancel := w.sh.Clock.WithTimeout(ctx, d)
	defer cancel()
	wakeup.Wait(due, signal)
	return ctx.Err() == nil
}

// logSwitches is part of [service.log].
func (s *service) logSwitches(seen *pb.SwitchesObserved) {
	if seen == nil {
		return
	}
	log, was, is := s.sh.Log, s.saved.GetSwitches(), seen.GetReading()
	if cause := is.GetUnread(); cause != "" && cause != was.GetUnread() {
		log.Error("the switches cannot be read; run \"npuguard doctor\"", "cause", cause)
	} else if cause == "" && was.GetUnread() != "" {
		log.Info("the switches can be read again")
	}
	if cause := is.GetPollingOnly(); cause != "" && cause != was.GetPollingOnly() {
		log.Warn("no switch events arrive, so their faults are found by polling alone", "cause", cause)
	} else if cause == "" && was.GetPollingOnly() != "" {
		log.Info("switch events arrive again")
	}
	list := func(message string, faults []*pb.SwitchFault) {
		for _, f := range faults[:min(len(faults), maxLogged)] {
			log.Info(message, "code", switches.CodeOf(f).String(), "where", switches.Where(words.Lang{}, f))
		}
		if len(faults) > maxLogged {
			log.Info("further switch faults are in the journal", "faults", len(faults)-maxLogged)
		}
	}
	list("switch fault", seen.GetBegan())
	list("switch fault ended", seen.GetEnded())
}
