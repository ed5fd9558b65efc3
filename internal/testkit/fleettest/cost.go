package fleettest

import (
	"time"

	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// Cost is what faults really cost. The times are of chips, so two chips for an hour make two hours.
type Cost struct {
	Out  time.Duration // unhealthy, for whatever cause; in a reset that is the whole group
	Held time.Duration // healthy, but kept from new jobs for a reset

	Faults     int // harmful ones
	Met        int // those of them that met a job
	Isolations int
	Resets     int
	Cured      int // resets after which the chip had no fault
}

func (c *Cost) add(more Cost) {
	*c = Cost{
		c.Out + more.Out, c.Held + more.Held, c.Faults + more.Faults, c.Met + more.Met,
		c.Isolations + more.Isolations, c.Resets + more.Resets, c.Cured + more.Cured,
	}
}

// booking is counts at a moment, or a stretch for which some chips were out or held.
type booking struct {
	at        time.Time
	counts    Cost
	lasts     time.Duration
	out, held int
}

func (n *node) book(counts Cost) { n.costs = append(n.costs, booking{at: n.now.Wall, counts: counts}) }

// bookTime is given the time that is about to pass.
func (n *node) bookTime(d time.Duration) {
	b := booking{at: n.now.Wall, lasts: d}
	for id := range n.chips {
		switch c := &n.chips[id]; {
		case c.out:
			b.out++
		case n.repair != nil:
			b.held++
		}
	}
	if b.out+b.held > 0 {
		n.costs = append(n.costs, b)
	}
}

// Cost returns the node's from one moment up to another.
func (n *Node) Cost(from, to time.Time) (sum Cost) {
	for _, b := range n.costs {
		if !b.at.Before(from) && b.at.Before(to) {
			sum.add(b.counts)
		}
		overlap := max(min(b.lasts, to.Sub(b.at))-max(from.Sub(b.at), 0), 0)
		sum.add(Cost{Out: overlap * time.Duration(b.out), Held: overlap * time.Duration(b.held)})
	}
	return sum
}

// CostUnder runs the fleet again with the policy in force from its start, and returns what a period of it cost.
// Unlike a replay it knows what a chip would have done that was not isolated. The policy is nil for [Stock].
func (f Fleet) CostUnder(policy *pb.Policy, from, to time.Time) (sum Cost) {
	f.Policy = policy
	for n := range f.All() {
		sum.add(n.Cost(from, to))
	}
	return sum
}
