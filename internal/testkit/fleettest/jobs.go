package fleettest

import (
	"fmt"
	"math"
	"math/rand/v2"
	"time"

	"github.com/npuguard/npuguard/internal/model/pick"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

const (
	jobEvery    = 3 * time.Minute // while a chip is on offer, on average
	shortestJob = 30 * time.Minute
	longestJob  = 48 * time.Hour
	crashAfter  = time.Minute // a job's, once its chip is faulty
)

type job struct{ pod, uid string }

// queue is an endless one, of jobs of 1, 2, 4 or 8 chips.
type queue struct {
	chance  *rand.Rand
	coming  bool
	started int
}

func (n *node) onOffer(id uint32) bool {
	return n.repair == nil && n.chips[id].job == nil && !n.chips[id].out
}

func (n *node) tendQueue() {
	for id := range uint32(Chips) {
		if !n.queue.coming && n.onOffer(id) {
			n.queue.coming = true
			n.after(exponential(n.queue.chance, jobEvery), n.schedule)
		}
	}
}

// schedule starts the next job, if it fits.
func (n *node) schedule() {
	q := &n.queue
	q.coming = false
	size, free := 1<<q.chance.IntN(4), pick.All(allChips(), n.onOffer)
	if size > len(free) {
		return
	}
	q.started++
	j := &job{fmt.Sprintf("train/job-%d-%d", n.index, q.started), token(q.chance)}
	for _, id := range free[:size] {
		n.chips[id].job = j
	}
	n.tellUsage()
	n.after(time.Duration(float64(shortestJob)*math.Pow(float64(longestJob/shortestJob), q.chance.Float64())), func() { n.end(j) })
}

func (n *node) crash(j *job) { n.after(crashAfter, func() { n.end(j) }) }

// end does nothing to a job that has ended.
func (n *node) end(j *job) {
	ran := false
	for id := range n.chips {
		if c := &n.chips[id]; j != nil && c.job == j {
			c.job, ran = nil, true
		}
	}
	if ran {
		n.tellUsage()
	}
}

func (n *node) tellUsage() {
	n.Usage = &pb.Usage{}
	for id := range uint32(Chips) {
		if j := n.chips[id].job; j != nil {
			n.Usage.Holders = append(n.Usage.Holders, &pb.Holder{Chip: id, Pod: j.pod, Uid: j.uid})
		}
	}
	n.publish(&pb.Fact{Body: &pb.Fact_Usage{Usage: n.Usage}})
}

func (n *node) pods() []string {
	return pick.Distinct(pick.Each(n.Usage.GetHolders(), (*pb.Holder).GetPod))
}
