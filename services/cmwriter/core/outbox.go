package core

import (
	"errors"
	"slices"
	"time"

	"github.com/npuguard/npuguard/internal/model/pick"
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

type queued = pb.CmwriterState_Event

// outbox sends the Events of the saved queue, one at a time in each of two lanes.
type outbox struct {
	pace
	toPods   pace                          // a job's namespace may fail in ways of its own, which must delay no other Event
	refilled map[pb.EventClass]stamp.Stamp // when each class has its whole burst again
	dropping map[pb.EventClass]bool
	told     map[headline]stamp.Stamp
	// saveDrops is when new drops must be on disk. A storm is not worth a synced write for each of its messages.
	saveDrops *stamp.Stamp
	holding   bool // fault Events, for faultDelay
}

func newOutbox() outbox {
	return outbox{
		pace: pace{what: "send Events"}, toPods: pace{what: "send Events about pods"},
		refilled: map[pb.EventClass]stamp.Stamp{}, dropping: map[pb.EventClass]bool{}, told: map[headline]stamp.Stamp{},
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
	burst := otherBurst * eventInterval
	if class == pb.EventClass_EVENT_CLASS_FAULT {
		burst = faultBurst * eventInterval
	}
	owed := now.Until(o.refilled[class]) + eventInterval
	if owed <= burst {
		o.refilled[class] = now.Add(owed)
	}
	return owed <= burst
}

// enqueue puts an Event in the saved state, so that neither a restart nor an outage loses it, or else drops it.
func (m *Machine) enqueue(seed string, e *queued, isHeadline bool) {
	count := 0
	for _, other := range m.state.Events {
		if other.Class == e.Class {
			count++
		}
	}
	switch {
	case m.expired(e):
		m.drop(e, "it is over an hour old")
	case count >= maxQueued+maxHeadlines, count >= maxQueued && !isHeadline:
		m.drop(e, "the queue is full")
	case !m.outbox.allow(e.Class, m.now) && !isHeadline:
		m.drop(e, "the rate limit is reached")
	default:
		e.Name = EventName(m.cfg.Node, stamp.From(e.Stamp).Wall, seed, e) // only now: in a flood nearly all are dropped, and a name costs a hash
		e.Reason, e.Message = words.Clip(e.Reason, maxWord), words.Clip(e.Message, maxMessage)
		m.state.Events, m.outbox.dropping[e.Class] = append(m.state.Events, e), false
		if e.Fault == nil {
			m.out.Changed = true
		} else if !m.outbox.holding {
			// The save is put off. A crash meanwhile loses nothing, as the saved position is still before the fault.
			m.outbox.holding = true
			m.ask(Request{Kind: Pause, Pause: faultDelay}, func(Answer) { m.outbox.holding, m.out.Changed = false, true })
		}
	}
}

func (m *Machine) expired(e *queued) bool { return m.now.Sub(stamp.From(e.Stamp)) > eventLife }

// drop logs only the first of a run.
func (m *Machine) drop(e *queued, cause string) {
	i := slices.IndexFunc(m.state.DroppedEvents, func(d *pb.CmwriterState_Drops) bool { return d.Class == e.Class })
	if i < 0 {
		i, m.state.DroppedEvents = len(m.state.DroppedEvents), append(m.state.DroppedEvents, &pb.CmwriterState_Drops{Class: e.Class})
	}
	m.state.DroppedEvents[i].Count++
	if m.outbox.saveDrops == nil {
		m.outbox.saveDrops = new(m.now.Add(spacing))
	}
	if !m.outbox.dropping[e.Class] {
		m.outbox.dropping[e.Class] = true
		m.warn("dropping Events", "class", e.Class.String(), "cause", cause, "dropped_so_far", m.state.DroppedEvents[i].Count)
	}
}

// sendEvent begins to send each lane's oldest Event, faults last.
func (m *Machine) sendEvent() {
	if due := m.outbox.saveDrops; due != nil && (m.out.Changed || m.reached(*due)) {
		m.outbox.saveDrops, m.out.Changed = nil, true
	}
	next := pick.First(m.state.Events, func(e *queued) bool { return e.Fault == nil && e.Pod == "" })
	if next == nil && m.health != nil && !m.outbox.holding {
		next = pick.First(m.state.Events, func(e *queued) bool { return e.Fault != nil })
	}
	m.send(&m.outbox.pace, next)
	m.send(&m.outbox.toPods, pick.First(m.state.Events, func(e *queued) bool { return e.Pod != "" }))
}

func (m *Machine) send(lane *pace, e *queued) {
	if e == nil || !m.ready(lane) {
		return
	}
	lane.busy = true
	m.ask(Request{Kind: SendEvent, Event: m.word(e)}, func(a Answer) {
		if errors.Is(a.Err, ErrInvalid) || (a.Err != nil && m.expired(e)) {
			m.drop(e, a.Err.Error())
			a.Err = nil
		}
		if a.Err == nil {
			m.state.Events = slices.DeleteFunc(m.state.Events, func(other *queued) bool { return other == e })
			m.out.Changed = true
		}
		m.done(lane, a.Err)
	})
}
