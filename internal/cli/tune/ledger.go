package tune

import (
	"sort"

	"github.com/npuguard/npuguard/internal/model/npu"
)

// Cost is what a policy costs the fleet in one part of the history.
type Cost struct {
	ChipHours  float64 `json:"chipHours"`  // out of service, for whatever cause
	HoursAfter float64 `json:"hoursAfter"` // still to be waited when the part ends, up to seven days a chip
	Faults     float64 `json:"faults"`     // that met a job
	// Unseen is the faults that are assumed for the time in which the recorded policy kept a chip out, and this one would not.
	Unseen float64 `json:"unseenFaults"`
	Total  float64 `json:"total"` // in chip-hours, with each fault at its price
}

func (c Cost) plus(d Cost, sign float64) Cost {
	return Cost{
		ChipHours: c.ChipHours + sign*d.ChipHours, HoursAfter: c.HoursAfter + sign*d.HoursAfter,
		Faults: c.Faults + sign*d.Faults, Unseen: c.Unseen + sign*d.Unseen,
	}
}

func (c Cost) hours() float64 { return c.ChipHours + c.HoursAfter }

// priced fills in the total, and clears the dust that sums and differences leave.
func (c Cost) priced(price float64) Cost {
	c = Cost{ChipHours: max(c.ChipHours, 0), HoursAfter: max(c.HoursAfter, 0), Faults: c.Faults, Unseen: max(c.Unseen, 0)}
	c.Total = c.hours() + price*(c.Faults+c.Unseen)
	return c
}

// plan is the rules that keep chips out, by code.
type plan map[npu.Code]rule

// part is a stretch of the history, in Unix seconds. Nothing after it bears on what it costs.
type part struct {
	span
	inForce plan
	rate    float64 // the faults that met a job in an average chip-hour of service
}

// of returns the node's share of the part, on its own timeline.
func (p part) of(n *node) (s span, some bool) {
	s = span{max(p.from-n.epoch, n.from), min(p.to-n.epoch, n.to)}
	return s, s.from < s.to
}

// ledger is one chip in one part, under the rules of all codes but one. It tells what holding the chip longer would change.
type ledger struct {
	span
	end       int64 // the part's own end, from which shifts are counted back
	held, out cover // by the rules; by them or by anything else
	met       []int32
	blind     []blindSpan
}

// blindSpan is a time in which the chip ran no job, with the faults an hour that a job would be taken to have met.
type blindSpan struct {
	span
	pace float64
}

func (p part) ledger(n *node, c *chip, rules plan, except npu.Code, by judge) ledger {
	l := ledger{end: p.to - n.epoch}
	l.span, _ = p.of(n)
	var held []span
	for _, t := range c.tracks {
		if r, ruled := rules[t.code]; ruled && t.code != except {
			held = by(held, r, t.faults, c.freed, l.to)
		}
	}
	l.held = coverOf(held)
	out := append(make([]span, 0, len(l.held.spans)+len(c.out)+1), l.held.spans...)
	for _, s := range c.out {
		if s.from < l.to && s.to > l.from {
			out = append(out, span{s.from, min(s.to, l.to)})
		}
	}
	if c.inherited >= l.to {
		out = append(out, span{l.to, l.to + horizon})
	}
	l.out = coverOf(out)
	for _, t := range c.met[upTo(c.met, l.from-1):upTo(c.met, l.to-1)] {
		if !l.held.spares(int64(t)) {
			l.met = append(l.met, t)
		}
	}
	for _, s := range c.blind {
		if s.from >= l.to || s.to <= l.from {
			continue
		}
		b := blindSpan{span{max(s.from, l.from), s.to}, max(p.rate, c.pace(span{s.from, min(s.to, l.to)}))}
		if s.to >= l.to {
			b.to = p.heldUntil(c, l.to)
		}
		l.blind = append(l.blind, b)
	}
	return l
}

// heldUntil returns when the rules in force would let the chip go. Up to then it stays as unknown as it is at the cut.
func (p part) heldUntil(c *chip, cut int64) int64 {
	until := cut
	for _, t := range c.tracks {
		for _, s := range quick(nil, p.inForce[t.code], t.faults, c.freed, cut) {
			until = max(until, s.to)
		}
	}
	return until
}

// pace returns the worst that the chip's harmful faults an hour were, in the day and the ten days before it was taken out, and meanwhile.
func (c *chip) pace(out span) float64 {
	before := upTo(c.harms, out.from)
	pace := float64(upTo(c.harms, out.to-1)-before) * hour / float64(max(out.to-out.from, hour))
	for _, back := range []int64{day, 10 * day} {
		if recent := c.harms[upTo(c.harms, out.from-back-1):before]; len(recent) > 0 {
			pace = max(pace, float64(len(recent))*hour/float64(back), float64(len(recent)-1)*hour/float64(max(out.from-int64(recent[0]), hour)))
		}
	}
	return pace
}

// cost returns what the chip costs as it is.
func (l *ledger) cost() Cost {
	c := Cost{Faults: float64(len(l.met)), Unseen: l.unseen(span{l.from, l.to + horizon})}
	c.ChipHours, _ = l.out.hours(l.from, l.to)
	c.HoursAfter, _ = l.out.hours(l.to, l.to+horizon)
	return c
}

func (l *ledger) unseen(s span) (faults float64) {
	for _, b := range l.blind[sort.Search(len(l.blind), func(i int) bool { return l.blind[i].to > s.from }):] {
		if b.from >= s.to {
			break
		}
		_, free := l.held.hours(max(b.from, s.from), min(b.to, s.to))
		faults += free * b.pace
	}
	return faults
}

// hold adds to c what it changes to keep the chip out for the span, and to spared the faults that it spares jobs in each shift,
// from the newest back. The last stands for all earlier ones too.
func (l *ledger) hold(s span, c *Cost, spared []float64) {
	_, within := l.out.hours(max(s.from, l.from), min(s.to, l.to))
	_, after := l.out.hours(l.to, s.to)
	c.ChipHours, c.HoursAfter, c.Unseen = c.ChipHours+within, c.HoursAfter+after, c.Unseen-l.unseen(s)
	for rest := l.met[upTo(l.met, s.from):]; len(rest) > 0 && int64(rest[0]) <= s.to; {
		back := (l.end - int64(rest[0])) / shift
		n := upTo(rest, min(s.to, l.end-back*shift))
		spared[min(back, int64(len(spared)-1))] += float64(n)
		c.Faults, rest = c.Faults-float64(n), rest[n:]
	}
}

// cost returns what the rules cost the fleet in the part.
func (p part) cost(nodes []*node, rules plan, by judge) (sum Cost) {
	for _, n := range nodes {
		if _, some := p.of(n); !some {
			continue
		}
		for _, c := range n.chips {
			l := p.ledger(n, c, rules, 0, by)
			sum = sum.plus(l.cost(), 1)
		}
	}
	return sum
}
