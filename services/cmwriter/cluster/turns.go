package cluster

import (
	"container/list"
	"context"
	"math"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/npuguard/npuguard/internal/host/clock"
	"github.com/npuguard/npuguard/internal/host/wakeup"
)

// lane is a queue of requests of one kind. A node has at most a place or two in each, so the noisiest goes to the back like any other.
type lane int

const (
	laneNews    lane = iota // writes of a ConfigMap that is out of date
	laneRoutine             // heartbeats, and writes for the digest alone
	laneExtras              // Events and Node patches
	laneDigests             // come before a turn in laneRoutine, and cost the API server nothing
	lanes
)

const (
	// mostWrites and mostExtras bound the requests in flight, so that a burst goes at the API server's own pace.
	mostWrites = 64
	mostExtras = 16
	// patience is how many turns of news pass one that waits in another lane.
	patience = 32
	// forever is a wait that only the end of a request or a new ticket can end.
	forever = time.Duration(math.MaxInt64)
)

// turns says when the fleet's requests may be made. News comes first, and only news may use the burst. One that waits has no goroutine.
type turns struct {
	clock   *clock.Clock
	tasks   *tasks
	changed wakeup.Signal

	mu     sync.Mutex
	queues [lanes]queue
}

type queue struct {
	tickets list.List
	limiter *rate.Limiter
	reserve float64 // turns of the limiter that are left to news
	places  *int    // how many more requests may be in flight
	passed  int     // turns of news since its own last
}

// ticket is a place in a lane. Its work must call done, which it may do early, and more than once.
type ticket struct {
	ctx   context.Context // it gets no turn once this has ended
	work  func(done func())
	lane  lane
	place *list.Element // nil once its turn has come
}

func newTurns(clk *clock.Clock, t *tasks, perSecond, burst int) *turns {
	writes, writing, quarter := rate.NewLimiter(rate.Limit(perSecond), burst), new(mostWrites), (perSecond+3)/4
	return &turns{clock: clk, tasks: t, changed: wakeup.New(), queues: [lanes]queue{
		laneNews:    {limiter: writes, places: writing},
		laneRoutine: {limiter: writes, places: writing, reserve: float64(max(burst-perSecond, 0))},
		laneExtras:  {limiter: rate.NewLimiter(rate.Limit(quarter), quarter), places: new(mostExtras)},
		laneDigests: {limiter: rate.NewLimiter(rate.Limit(quarter), quarter), places: new(math.MaxInt)},
	}}
}

func (t *turns) ask(ctx context.Context, l lane, work func(done func())) *ticket {
	t.mu.Lock()
	defer t.mu.Unlock()
	k := &ticket{ctx: ctx, work: work, lane: l}
	k.place = t.queues[l].tickets.PushBack(k)
	t.changed.Raise()
	return k
}

// promote moves a routine ticket that still waits to the back of the news.
func (t *turns) promote(k *ticket) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if k.place != nil && k.lane == laneRoutine {
		t.queues[laneRoutine].tickets.Remove(k.place)
		k.lane, k.place = laneNews, t.queues[laneNews].tickets.PushBack(k)
		t.changed.Raise()
	}
}

// occupy counts a write that has had its turn as in flight, even if that makes too many.
func (t *turns) occupy() (done func()) {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.take(t.queues[laneNews].places)
}

func (t *turns) take(places *int) (done func()) {
	*places--
	return sync.OnceFunc(func() {
		t.mu.Lock()
		defer t.mu.Unlock()
		*places++
		t.changed.Raise()
	})
}

func (t *turns) run(ctx context.Context) {
	for ctx.Err() == nil {
		now, stop := t.clock.Now(), func() {}
		if wait := t.serve(time.Unix(0, int64(now.Uptime))); wait != forever {
			stop = t.clock.AfterFunc(now.Add(wait), t.changed.Raise)
		}
		wakeup.Wait(ctx, t.changed)
		stop()
	}
}

// serve gives all the turns that are due, and returns how long it is until the next may be.
func (t *turns) serve(now time.Time) time.Duration {
	t.mu.Lock()
	defer t.mu.Unlock()
	for {
		least := forever
		// News is looked at last, so that a lane whose patience is over gets the next turn.
		for l := lanes - 1; l >= laneNews && least > 0; l-- {
			wait := t.wait(l, now)
			if least = min(least, wait); wait == 0 {
				t.give(l, now)
			}
		}
		if least > 0 {
			return least
		}
	}
}

// wait returns how long it is until the lane's next turn.
func (t *turns) wait(l lane, now time.Time) time.Duration {
	q, news := &t.queues[l], &t.queues[laneNews]
	if !q.waits() || *q.places <= 0 {
		return forever
	}
	need := 1.0
	if q.passed < patience {
		// While it is the rate that holds news back, the API server has time for Events.
		if need += q.reserve; news.waits() && (l == laneRoutine || l == laneExtras && *news.places <= 0) {
			return forever
		}
	}
	return max(time.Duration((need-q.limiter.TokensAt(now))/float64(q.limiter.Limit())*float64(time.Second)), 0)
}

func (t *turns) give(l lane, now time.Time) {
	q := &t.queues[l]
	k, _ := q.tickets.Remove(q.tickets.Front()).(*ticket)
	k.place, q.passed = nil, 0
	q.limiter.ReserveN(now, 1)
	for other := laneNews + 1; l == laneNews && other < lanes; other++ {
		if t.queues[other].tickets.Len() > 0 {
			t.queues[other].passed++
		}
	}
	work, done := k.work, t.take(q.places)
	k.work = nil // its holder may keep the ticket for long
	t.tasks.start(func() { work(done) })
}

// waits drops the first tickets if they are void.
func (q *queue) waits() bool {
	for q.tickets.Len() > 0 {
		k, _ := q.tickets.Front().Value.(*ticket)
		if k.ctx.Err() == nil {
			return true
		}
		q.tickets.Remove(k.place)
		k.place = nil
	}
	return false
}
