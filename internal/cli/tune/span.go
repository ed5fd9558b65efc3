package tune

import (
	"cmp"
	"slices"
	"sort"
)

// Lengths of time, in seconds.
const (
	hour = 3600
	day  = 24 * hour
)

// span is a stretch of a node's time, in seconds.
type span struct{ from, to int64 }

// cover is a union of spans.
type cover struct {
	spans []span  // ascending and apart
	sums  []int64 // the length of those before each
}

// coverOf takes the list for its own.
func coverOf(spans []span) cover {
	slices.SortFunc(spans, func(a, b span) int { return cmp.Compare(a.from, b.from) })
	c, sum := cover{spans[:0], make([]int64, 0, len(spans))}, int64(0)
	for _, s := range spans {
		last := len(c.spans) - 1
		if last >= 0 && s.from <= c.spans[last].to {
			c.spans[last].to = max(c.spans[last].to, s.to)
			continue
		}
		if last >= 0 {
			sum += c.spans[last].to - c.spans[last].from
		}
		c.spans, c.sums = append(c.spans, s), append(c.sums, sum)
	}
	return c
}

// last returns the index of the last span that begins before t, or -1.
func (c cover) last(t int64) int {
	return sort.Search(len(c.spans), func(i int) bool { return c.spans[i].from >= t }) - 1
}

func (c cover) before(t int64) int64 {
	i := c.last(t)
	if i < 0 {
		return 0
	}
	return c.sums[i] + min(t, c.spans[i].to) - c.spans[i].from
}

// hours returns how much of the time between the two is covered, and how much is not.
func (c cover) hours(from, to int64) (covered, free float64) {
	if from >= to {
		return 0, 0
	}
	seconds := c.before(to) - c.before(from)
	return float64(seconds) / hour, float64(to-from-seconds) / hour
}

// spares reports whether a fault at t finds the chip out. The one that takes it out does not.
func (c cover) spares(t int64) bool {
	i := c.last(t)
	return i >= 0 && t <= c.spans[i].to
}

// upTo returns how many of the ascending times are at or before t.
func upTo(times []int32, t int64) int {
	return sort.Search(len(times), func(i int) bool { return int64(times[i]) > t })
}
