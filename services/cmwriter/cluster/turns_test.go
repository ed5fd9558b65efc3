package cluster

import (
	"context"
	"sync"
	"testing"
	"time"
)

// desk steps the turns by hand.
type desk struct {
	*turns
	now time.Time

	guard sync.Mutex
	given [lanes]int
	held  []func() // the ends of the requests in flight
}

func newDesk(perSecond, burst int) *desk {
	return &desk{turns: newTurns(nil, &tasks{}, perSecond, burst), now: time.Unix(1000, 0)}
}

func (d *desk) queue(ctx context.Context, l lane, count int) (last *ticket) {
	for range count {
		last = d.ask(ctx, l, func(done func()) {
			d.guard.Lock()
			defer d.guard.Unlock()
			d.given[l]++
			d.held = append(d.held, done)
		})
	}
	return last
}

func (d *desk) step() {
	d.serve(d.now)
	d.tasks.running.Wait()
}

// drain lets time pass, and then ends each request as soon as it is made, until no turn is due.
func (d *desk) drain(passed time.Duration) {
	d.now = d.now.Add(passed)
	for d.step(); len(d.held) > 0; d.step() {
		for _, done := range d.held {
			done()
			done()
		}
		d.held = nil
	}
}

func (d *desk) expect(t *testing.T, what string, want [lanes]int) {
	t.Helper()
	if d.given != want {
		t.Fatalf("%s: the lanes have had %v turns, want %v", what, d.given, want)
	}
}

func TestRequestsInFlightAreBounded(t *testing.T) {
	d := newDesk(200, 3000)
	d.queue(t.Context(), laneExtras, 40)
	d.step()
	written := d.occupy()
	d.queue(t.Context(), laneNews, 100)
	d.step()
	d.expect(t, "with one write out", [lanes]int{laneNews: mostWrites - 1, laneExtras: mostExtras})
	written()
	d.step()
	d.expect(t, "after it", [lanes]int{laneNews: mostWrites, laneExtras: mostExtras})
	d.drain(0)
	d.expect(t, "in the end", [lanes]int{laneNews: 100, laneExtras: 40})
	if writes, extras := *d.queues[laneNews].places, *d.queues[laneExtras].places; writes != mostWrites || extras != mostExtras {
		t.Errorf("%d and %d places are free", writes, extras)
	}
}

func TestOnlyNewsUsesTheBurst(t *testing.T) {
	d := newDesk(8, 24)
	last := d.queue(t.Context(), laneRoutine, 100)
	d.queue(t.Context(), laneDigests, 100)
	d.drain(0)
	d.expect(t, "heartbeats", [lanes]int{laneRoutine: 8, laneDigests: 2})
	d.promote(last)
	d.drain(0)
	d.expect(t, "one that has news by now", [lanes]int{laneRoutine: 9, laneDigests: 2})
	d.queue(t.Context(), laneNews, 100)
	d.drain(0)
	d.expect(t, "news", [lanes]int{laneNews: 15, laneRoutine: 9, laneDigests: 2})
	d.drain(time.Second)
	d.expect(t, "a second later", [lanes]int{laneNews: 23, laneRoutine: 9, laneDigests: 4})
}

func TestNewsGoesFirstAndStarvesNoHeartbeat(t *testing.T) {
	d := newDesk(1, 1)
	d.queue(t.Context(), laneRoutine, 10)
	void, cancel := context.WithCancel(t.Context())
	d.queue(void, laneNews, 5)
	cancel()
	d.queue(t.Context(), laneNews, 100)
	for spell := range 2 {
		for range patience {
			d.drain(time.Second)
		}
		d.expect(t, "news", [lanes]int{laneNews: (spell + 1) * patience, laneRoutine: spell})
		d.drain(time.Second)
		d.expect(t, "then a heartbeat", [lanes]int{laneNews: (spell + 1) * patience, laneRoutine: spell + 1})
	}
}
