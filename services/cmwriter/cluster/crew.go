package cluster

import "sync"

// haste says how soon a member's round is wanted.
type haste int

const (
	never haste = iota
	// later is for what comes in floods and decides no ConfigMap: the journal's facts, the fate of Events, and a term's start.
	later
	// soon is for what may lead to a write.
	soon
)

// A round is mostly a wait for the hub's disk. Few of them are for later, so that a backlog leaves the processors to faults.
const (
	workersForSoon  = 64
	workersForLater = 8
)

// crew runs the members' rounds on a few goroutines, so that a node at rest has none, and a fleet that wakes at once has no more.
// Each haste has its own queue and workers, so neither waits for the other.
type crew struct {
	tasks *tasks

	mu     sync.Mutex
	shifts [soon + 1]struct {
		queue   []*job
		workers int
	}
}

// job is one member's rounds, which never overlap. The crew's lock guards all but round.
type job struct {
	round  func()
	wanted haste // of the round that has yet to begin
	busy   bool
	taken  haste // whose worker the round in hand takes up; never once it has stepped aside
}

// wake has a round begin after the call. Calls that come before it does count as one.
func (c *crew) wake(j *job, h haste) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if h > j.wanted {
		if j.wanted = h; !j.busy {
			c.enqueue(j)
		}
	}
}

// stepAside is for a round that may have to wait for its node. Another worker takes its place.
func (c *crew) stepAside(j *job) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if h := j.taken; h != never {
		j.taken = never
		c.shifts[h].workers--
		c.hire(h)
	}
}

// behind reports whether rounds of that haste wait for a worker.
func (c *crew) behind(h haste) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return len(c.shifts[h].queue) > 0
}

func (c *crew) enqueue(j *job) {
	c.shifts[j.wanted].queue = append(c.shifts[j.wanted].queue, j)
	c.hire(j.wanted)
}

func (c *crew) hire(h haste) {
	most := workersForLater
	if h == soon {
		most = workersForSoon
	}
	if shift := &c.shifts[h]; len(shift.queue) > 0 && shift.workers < most {
		shift.workers++
		c.tasks.start(func() { c.work(h) })
	}
}

func (c *crew) work(h haste) {
	c.mu.Lock()
	defer c.mu.Unlock()
	shift := &c.shifts[h]
	for len(shift.queue) > 0 {
		j := shift.queue[0]
		if shift.queue = shift.queue[1:]; j.wanted != h || j.busy {
			continue // it was wanted sooner since
		}
		j.wanted, j.busy, j.taken = never, true, h
		c.mu.Unlock()
		j.round()
		c.mu.Lock()
		if j.busy = false; j.wanted != never {
			c.enqueue(j)
		}
		if j.taken == never {
			return
		}
	}
	shift.workers--
}
