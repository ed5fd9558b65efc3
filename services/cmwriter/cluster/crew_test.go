package cluster

import (
	"math/rand/v2"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
)

func TestEveryWakeIsFollowedByARoundAndRoundsNeverOverlap(t *testing.T) {
	for seed := range uint64(20) {
		synctest.Test(t, func(t *testing.T) {
			c := &crew{tasks: &tasks{}}
			members := make([]struct {
				job
				told    atomic.Int64
				seen    int64
				running atomic.Bool
			}, 100)
			for i := range members {
				m, random := &members[i], rand.New(rand.NewPCG(seed, uint64(i)))
				m.round = func() {
					if m.running.Swap(true) {
						t.Errorf("seed %d: two rounds at once", seed)
					}
					m.seen = m.told.Load()
					for range random.IntN(3) {
						c.stepAside(&m.job)
					}
					runtime.Gosched()
					m.running.Store(false)
				}
			}
			var waking sync.WaitGroup
			for waker := range uint64(4) {
				waking.Go(func() {
					random := rand.New(rand.NewPCG(waker, seed))
					for range 300 {
						m := &members[random.IntN(len(members))]
						m.told.Add(1)
						if c.wake(&m.job, later+haste(random.IntN(2))); random.IntN(20) == 0 {
							runtime.Gosched()
						}
					}
				})
			}
			waking.Wait()
			synctest.Wait()
			c.tasks.finish()
			for i := range members {
				if m := &members[i]; m.seen != m.told.Load() {
					t.Errorf("seed %d: member %d has seen %d of %d wakes", seed, i, m.seen, m.told.Load())
				}
			}
			if left := c.shifts[later].workers + c.shifts[soon].workers; left != 0 {
				t.Errorf("seed %d: %d workers are still counted", seed, left)
			}
		})
	}
}

func TestStuckRoundsHoldUpOnlyTheirOwnHaste(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, release := &crew{tasks: &tasks{}}, make(chan struct{})
		defer close(release)
		var begun atomic.Int64
		jobs := make([]job, 200)
		expect := func(what string, want int64) {
			t.Helper()
			if synctest.Wait(); begun.Load() != want {
				t.Errorf("%s: %d rounds have begun, want %d", what, begun.Load(), want)
			}
		}
		for i := range jobs {
			jobs[i].round = func() {
				begun.Add(1)
				<-release
			}
			c.wake(&jobs[i], later)
		}
		expect("a backlog", workersForLater)
		c.stepAside(&jobs[0])
		expect("one waits for its node", workersForLater+1)
		for i := range jobs {
			c.wake(&jobs[i], soon)
		}
		expect("all have news", workersForLater+1+workersForSoon)
	})
}
