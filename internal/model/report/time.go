package report

import (
	"cmp"
	"slices"
	"strings"

	"github.com/npuguard/npuguard/internal/model/outage"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// addTime divides the period for one chip, and returns what is not known of it.
// Stretches overlap where the clock was set back, or two records read one journal. The later is believed.
func (s *Sum) addTime(all slots, c *slot) (unknown []period) {
	var known []period
	var last struct {
		until int64
		out   *Out
	}
	for _, st := range slices.Backward(c.stretches) {
		free := without(st.within(s.period), known)
		at, outMs, was := st.from, int64(st.GetOutBeforeMs()), (*pb.Outage)(nil)
		for i, index := range st.GetSpans() {
			state, span := st.States[index], period{at, at + int64(st.LengthsMs[i])}
			if i == len(st.GetSpans())-1 {
				span.until = st.until
			}
			own := outage.Own(state.GetCause())
			if i > 0 && own != outage.Own(was.GetCause()) && s.has(at) && !slices.ContainsFunc(known, func(p period) bool { return p.from < at && at <= p.until }) {
				if own {
					st.part.outages++
				} else {
					s.returns[(outMs+500)/1000]++
				}
			}
			if !own {
				outMs = 0
			}
			for _, p := range free {
				if p = p.within(span); p.empty() {
					continue
				}
				if s.book(all, st, state, p); p.until > last.until {
					if last.until, last.out = p.until, nil; own {
						last.out = &Out{st.slot, outage.Name(state.GetCause()), codeOf(state), float64((outMs + p.until - at + 500) / 1000)}
					}
				}
			}
			if own {
				outMs += span.until - at
			}
			at, was = span.until, state
		}
		known = union(append(known, st.period))
	}
	if last.until == 0 {
		return nil // the chip was not there, or nothing is known of the node
	}
	if s.chips++; last.out != nil {
		s.stillOut = append(s.stillOut, *last.out)
	}
	unknown = without(s.period, known)
	for _, p := range unknown {
		s.eachDay(p, func(d *daySum, ms int64) { d.lacking += ms })
	}
	return unknown
}

// book counts a time in which a chip was in one state.
func (s *Sum) book(all slots, st stretch, state *pb.Outage, p period) {
	cause, code, ms := state.GetCause(), codeOf(state), p.until-p.from
	if cause == pb.OutageCause_OUTAGE_CAUSE_UNSPECIFIED {
		s.eachDay(p, func(d *daySum, ms int64) { d.available += ms })
		return
	}
	s.eachDay(p, func(d *daySum, ms int64) { d.lost[cause] += ms })
	s.causes[causeKey{cause, code}] += ms
	switch {
	case outage.Own(cause):
		st.part.charge(code, ms)
	case outage.Neighbour(cause):
		culprit := s.partAt(all, state.GetForChip(), p.from)
		culprit.charge(code, ms)
		culprit.neighbours += ms
	}
}

// codeOf drops the zeros with which a table may pad a code, as resets and releases have none.
func codeOf(state *pb.Outage) string { return strings.TrimLeft(state.GetSpelling(), "0") }

// union joins periods that touch, and puts them in order.
func union(periods []period) (joined []period) {
	slices.SortFunc(periods, func(a, b period) int { return cmp.Compare(a.from, b.from) })
	for _, p := range periods {
		if last := len(joined) - 1; last >= 0 && p.from <= joined[last].until {
			joined[last].until = max(joined[last].until, p.until)
		} else if !p.empty() {
			joined = append(joined, p)
		}
	}
	return joined
}

// without returns the parts of a period that lie outside a [union].
func without(p period, taken []period) (left []period) {
	for _, t := range taken {
		if before := (period{p.from, min(t.from, p.until)}); !before.empty() {
			left = append(left, before)
		}
		p.from = max(p.from, t.until)
	}
	if !p.empty() {
		left = append(left, p)
	}
	return left
}
