package core

import (
	"slices"
	"strings"
	"time"

	"github.com/npuguard/npuguard/internal/model/pick"
	"github.com/npuguard/npuguard/internal/model/words"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

const (
	// EvictLife is how long after it was sent a request may still evict. No other task runs meanwhile.
	// Half of it may go on waiting for kubelet, which reports to the API server every 10 s.
	EvictLife = 30 * time.Second
	// How soon the allocator is asked again while pods stay: after an obstacle, and when all of them are on their way out.
	evictEvery   = time.Minute
	leavingEvery = 10 * time.Minute
	// promiseLife is how long the token and the fleet's slot are kept for a group whose pods were evicted.
	// A pod that never ends must not stop every other reset in the fleet.
	promiseLife = 30 * time.Minute
	// maxEvictions bounds the requests that are kept for the trace.
	maxEvictions = 8
)

// evictsAt returns from when a drain's pods are evicted, and whether they will be.
func (m *Machine) evictsAt(d *drain) (time.Duration, bool) {
	at := time.Duration(d.GetHeldFromNanos()) + m.cfg.EvictAfter
	return at, m.cfg.Drain == pb.DrainMode_DRAIN_MODE_EVICT && d.held() && !d.GetGivenUp() && !m.doubtful(d) && at < m.drainEnd(d)
}

// evictionDue reports whether all is ready for an eviction, but for the fleet's slot.
func (m *Machine) evictionDue(d *drain) bool {
	at, will := m.evictsAt(d)
	return will && d.sure && len(m.pods(d.GetGroup())) > 0 && m.reached(max(at, d.tryAt)) &&
		m.mem.Attempt == nil && !m.lifting() && !m.behind(d.GetGroup()...)
}

func (m *Machine) mayEvict(d *drain) bool {
	return m.evictionDue(d) && (!m.cfg.Fleet || m.slot.ends != nil)
}

// promised reports whether pods may have been evicted for a reset that has yet to start.
func (m *Machine) promised(d *drain) bool {
	return d != nil && d.PromisedNanos != nil && !m.inReset(d.GetGroup()) && !m.reached(time.Duration(d.GetPromisedNanos()))
}

// drainsWantSlot reports whether the node must have, and keep, one of the fleet's slots for an eviction.
func (m *Machine) drainsWantSlot() bool {
	return slices.ContainsFunc(m.drains, func(d *drain) bool { return m.promised(d) || m.evictionDue(d) })
}

func (m *Machine) evict(d *drain) {
	// Saved before the request, as the answer may be lost.
	first, began := d.PromisedNanos == nil, m.now
	if first {
		d.PromisedNanos = new(m.in(promiseLife))
	}
	faults := pick.All(d.GetGroup(), func(chip uint32) bool { return faulty(m.health(chip)) })
	d.asking = true
	m.ask(Task{Kind: Evict, Chips: d.GetGroup(), Faulty: faults}, func(a *Answer) {
		d.asking = false
		if d.tryAt, d.Obstacles = m.now.Elapsed+leavingEvery, obstacles(a); len(d.Obstacles) > 0 {
			d.tryAt = m.now.Elapsed + evictEvery
		}
		pods := pick.Each(pick.Last(a.Evict.GetEvicted(), maxHolders), func(pod string) string { return words.Clip(pod, maxText) })
		if len(pods) == 0 {
			if first && len(a.Evict.GetObstacles()) > 0 {
				d.PromisedNanos = nil
			}
			return
		}
		d.PromisedNanos, d.Evicted = new(m.in(promiseLife)), pick.Last(pick.Distinct(slices.Concat(d.GetEvicted(), pods)), maxHolders)
		if len(d.Evictions) < maxEvictions {
			d.Evictions = append(d.Evictions, &pb.DrainMemory_Eviction{Began: began.Proto(), Ended: m.now.Proto(), Pods: words.Clip(strings.Join(pods, ","), maxText)})
		}
		m.announce(d, pb.DrainStep_KIND_EVICTED, pods, "")
	})
}

func obstacles(a *Answer) []*pb.EvictionObstacle {
	if a.Evict == nil {
		return []*pb.EvictionObstacle{{Detail: words.Clip(words.Save("the allocator did not answer: %v", a.Err), maxText)}}
	}
	return pick.Each(pick.Last(a.Evict.GetObstacles(), maxHolders), func(o *pb.EvictionObstacle) *pb.EvictionObstacle {
		return &pb.EvictionObstacle{Pod: words.Clip(o.GetPod(), maxText), Detail: words.Clip(o.GetDetail(), maxText)}
	})
}
