package tune

import (
	"context"
	"math"
	"slices"

	"github.com/npuguard/npuguard/internal/model/npu"
	"github.com/npuguard/npuguard/internal/model/pick"
)

const (
	// risk bounds the chance that luck alone carries any of all the candidates of a run.
	risk = 0.05
	// shift is the time within which a node's faults count as one piece of evidence, as faults come in clusters.
	shift = 6 * hour
	// mostShifts bounds those that are told apart. Older ones count as one.
	mostShifts = 366 * day / shift
)

// outcome is how a candidate fared against the first of its list.
type outcome struct {
	change Cost
	// The gain is weighed twice. The first way is the cost as it is reported. The second takes no unseen fault
	// for a gain, and knows that a job which is kept off one chip meets the fleet's average on another.
	evidence [2]evidence
	byShift  []float64 // the faults that it spared jobs
}

// evidence sums gains that are taken to be independent: each node's hours, and each node's faults in each shift.
type evidence struct{ sum, squares float64 }

func (e *evidence) add(gain float64) { e.sum, e.squares = e.sum+gain, e.squares+gain*gain }

// chance bounds how often gains of these sizes would sum to this much, if each were as likely to be a loss (Hoeffding).
func (e evidence) chance() float64 {
	if e.sum <= 0 {
		return 1
	}
	return math.Exp(-e.sum * e.sum / (2 * e.squares))
}

func (o outcome) gain() float64 { return o.evidence[0].sum }

// sure reports whether the gain is beyond chance among so many candidates, and is not all one day's, as a storm's would be.
func (o outcome) sure(tried int, price float64) bool {
	var bestDay float64
	for i := range o.byShift {
		var spared float64
		for _, n := range pick.Last(o.byShift[:i+1], day/shift) {
			spared += n
		}
		bestDay = max(bestDay, price*spared)
	}
	return !slices.ContainsFunc(o.evidence[:], func(e evidence) bool { return e.chance()*float64(tried) > risk || e.sum <= bestDay })
}

// try gives the code each of the candidates in turn, beside the other codes' rules.
func (p part) try(ctx context.Context, nodes []*node, rules plan, code npu.Code, list []rule, price float64) ([]outcome, error) {
	shifts := int(min((p.to-p.from)/shift+1, mostShifts))
	outcomes, costs, spared := make([]outcome, len(list)), make([]Cost, len(list)), make([]float64, len(list)*shifts)
	for i := range outcomes {
		outcomes[i].byShift = make([]float64, shifts)
	}
	var spans []span
	for _, n := range nodes {
		if _, some := p.of(n); !some {
			continue
		}
		touched := false
		for _, c := range n.chips {
			at, has := pick.Search(c.tracks, func(t track) npu.Code { return t.code }, code)
			if !has {
				continue
			}
			l, faults, most := p.ledger(n, c, rules, code, quick), c.tracks[at].faults, uint32(0)
			for _, f := range faults {
				most += uint32(f.count)
			}
			for i, r := range list {
				if r.Times > most {
					continue
				}
				spans = quick(spans[:0], r, faults, c.freed, l.to)
				for _, s := range spans {
					l.hold(s, &costs[i], spared[i*shifts:][:shifts])
					touched = true
				}
			}
		}
		if !touched {
			continue
		}
		for i := range outcomes {
			outcomes[i].weigh(costs[i].plus(costs[0], -1), spared[i*shifts:][:shifts], spared[:shifts], price, p.rate)
		}
		clear(costs)
		clear(spared)
		if err := ctx.Err(); err != nil {
			return nil, err
		}
	}
	return outcomes, nil
}

// weigh adds one node.
func (o *outcome) weigh(change Cost, spared, sparedInForce []float64, price, rate float64) {
	o.change = o.change.plus(change, 1)
	o.evidence[0].add(-change.hours() - price*change.Unseen)
	o.evidence[1].add(-change.hours() * max(1, price*rate))
	for d := range spared {
		more := spared[d] - sparedInForce[d]
		o.byShift[d] += more
		o.evidence[0].add(price * more)
		o.evidence[1].add(price * more)
	}
}
