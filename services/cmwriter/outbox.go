package cmwriter

import (
	"context"
	"log/slog"
	"slices"
	"time"

	"golang.org/x/time/rate"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/npuguard/npuguard/internal/bus/shell"
	"github.com/npuguard/npuguard/internal/model/stamp"
	"github.com/npuguard/npuguard/internal/model/words"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

const (
	// Each class gets one Event every eventInterval, and a burst. Only faults come in storms; the
	// others' burst lets every chip of a node be isolated or released at once.
	eventInterval = 6 * time.Second
	faultBurst    = 10
	otherBurst    = 64
	// maxQueued bounds each class's share of the saved state while the API server is away.
	maxQueued = 64
	// headlineEvery is how often a chip's escalation to a level may pass the rate limit, and maxHeadlines how many more places those have in the queue.
	headlineEvery = 10 * time.Minute
	maxHeadlines  = 64
	// eventLife is how long an API server keeps an Event by default. An older one is not worth sending.
	eventLife = time.Hour
	// faultDelay, in real time, keeps a fault's Event and the save that queues it out of the way of the ConfigMap's write.
	faultDelay = 100 * time.Millisecond
)

type event = pb.CmwriterState_Event

// outbox sends the Events of the saved queue, one at a time.
type outbox struct {
	pace
	pod      string
	send     func(context.Context, *corev1.Event) error
	limiters map[pb.EventClass]*rate.Limiter
	dropping map[pb.EventClass]bool
	told     map[headline]stamp.Stamp
	// saveDrops is when new drops must be on disk. A storm is not worth a synced write for each of its messages.
	saveDrops *stamp.Stamp
	holding   bool // fault Events, for faultDelay
}

func newOutbox(pod string, send func(context.Context, *corev1.Event) error) outbox {
	return outbox{
		pod: pod, send: send, limiters: map[pb.EventClass]*rate.Limiter{}, dropping: map[pb.EventClass]bool{}, told: map[headline]stamp.Stamp{},
	}
}

// headline is the news that a chip stands at a level. A storm of escalations on one chip must not crowd out another's.
type headline struct {
	chip  uint32
	level pb.Level
}

// fresh reports whether the headline has not been told of late, and takes it as told.
func (o *outbox) fresh(h headline, now stamp.Stamp) bool {
	if last, told := o.told[h]; told && now.Sub(last) < headlineEvery {
		return false
	}
	o.told[h] = now
	return true
}

func (o *outbox) allow(class pb.EventClass, now stamp.Stamp) bool {
	if o.limiters[class] == nil {
		burst := otherBurst
		if class == pb.EventClass_EVENT_CLASS_FAULT {
			burst = faultBurst
		}
		o.limiters[class] = rate.NewLimiter(rate.Every(eventInterval), burst)
	}
	return o.limiters[class].AllowN(time.Unix(0, int64(now.Uptime)), 1)
}

func logEvent(log *slog.Logger) func(context.Context, *corev1.Event) error {
	return func(_ context.Context, e *corev1.Event) error {
		log.Info("event", "type", e.Type, "reason", e.Reason, "message", e.Message)
		return nil
	}
}

// enqueue puts an Event in the saved state, so that neither a restart nor an outage loses it, or else drops it.
func (s *service) enqueue(step *shell.Step, e *event, isHeadline bool) (kept bool) {
	queued, now := 0, step.Now()
	for _, other := range s.state.Events {
		if other.Class == e.Class {
			queued++
		}
	}
	switch {
	case expired(e, now):
		s.drop(step, e, "it is over an hour old")
	case queued >= maxQueued+maxHeadlines, queued >= maxQueued && !isHeadline:
		s.drop(step, e, "the queue is full")
	case !s.outbox.allow(e.Class, now) && !isHeadline:
		s.drop(step, e, "the rate limit is reached")
	default:
		e.Reason, e.Message = words.Clip(e.Reason, maxWord), words.Clip(e.Message, maxMessage)
		s.state.Events = append(s.state.Events, e)
		s.outbox.dropping[e.Class] = false
		if e.Fault == nil {
			step.Changed()
		} else if !s.outbox.holding {
			s.holdFaults(step)
		}
		return true
	}
	return false
}

// holdFaults puts off the save. A crash meanwhile loses nothing, as the saved position is still before the fault.
func (s *service) holdFaults(step *shell.Step) {
	s.outbox.holding = true
	s.request(step, func(context.Context) error { time.Sleep(faultDelay); return nil }, func(step *shell.Step, _ error) {
		s.outbox.holding = false
		step.Changed()
	})
}

func expired(e *event, now stamp.Stamp) bool { return now.Sub(stamp.From(e.Stamp)) > eventLife }

// drop logs only the first of a run.
func (s *service) drop(step *shell.Step, e *event, cause string) {
	i := slices.IndexFunc(s.state.DroppedEvents, func(d *pb.CmwriterState_Drops) bool { return d.Class == e.Class })
	if i < 0 {
		i, s.state.DroppedEvents = len(s.state.DroppedEvents), append(s.state.DroppedEvents, &pb.CmwriterState_Drops{Class: e.Class})
	}
	s.state.DroppedEvents[i].Count++
	if s.outbox.saveDrops == nil {
		s.outbox.saveDrops = new(step.Now().Add(spacing))
	}
	if !s.outbox.dropping[e.Class] {
		s.outbox.dropping[e.Class] = true
		s.sh.Log.Warn("dropping Events", "class", e.Class.String(), "cause", cause, "dropped_so_far", s.state.DroppedEvents[i].Count)
	}
}

// sendEvent begins to send the oldest Event, faults last.
func (s *service) sendEvent(step *shell.Step) {
	if due := s.outbox.saveDrops; due != nil && reached(step, *due) {
		s.outbox.saveDrops = nil
		step.Changed()
	}
	if len(s.state.Events) == 0 || !s.outbox.ready(step) {
		return
	}
	e := s.state.Events[max(slices.IndexFunc(s.state.Events, func(e *event) bool { return e.Fault == nil }), 0)]
	if e.Fault != nil && (s.health() == nil || s.outbox.holding) {
		return
	}
	object := eventObject(s.name, s.outbox.pod, e)
	if e.Fault != nil {
		s.wordFault(object, e.Fault)
	}
	s.outbox.busy = true
	s.request(step, func(ctx context.Context) error { return s.outbox.send(ctx, object) }, func(step *shell.Step, err error) {
		if apierrors.IsInvalid(err) || apierrors.IsBadRequest(err) || (err != nil && expired(e, step.Now())) {
			s.drop(step, e, err.Error())
			err = nil
		}
		if err == nil {
			s.state.Events = slices.DeleteFunc(s.state.Events, func(other *event) bool { return other == e })
			step.Changed()
		}
		s.outbox.done(step, 0, err, s.sh.Log, "send Events")
	})
}
