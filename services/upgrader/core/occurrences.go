package core

import (
	"slices"
	"time"

	"github.com/npuguard/npuguard/internal/model/stamp"
)

// occurrence is one, or in a storm several that were merged.
type occurrence struct {
	at     stamp.Moment
	lasted time.Duration // how long the episode that it began is known to have lasted
	merged int           // how many earlier ones count as if they had happened with it
}

func count(list []occurrence) int {
	n := len(list)
	for _, o := range list {
		n += o.merged
	}
	return n
}

// millis gives the wall time of each.
func millis(list []occurrence) (times []int64) {
	for _, o := range list {
		for range o.merged + 1 {
			times = append(times, o.at.Wall.UnixMilli())
		}
	}
	return times
}

func within(list []occurrence, now stamp.Moment, window time.Duration) []occurrence {
	for len(list) > 0 && now.Sub(list[0].at) > window {
		list = list[1:]
	}
	return list
}

// latest keeps n occurrences, however they are merged.
func latest(list []occurrence, n int) []occurrence {
	for over := count(list) - n; over > 0; list = list[1:] {
		if list[0].merged >= over {
			list[0].merged -= over
			break
		}
		over -= list[0].merged + 1
	}
	return list
}

// merge shortens the list to n entries and keeps its count. It moves occurrences as little as it
// can, and only to a later time, so that a rule may fire early and never fails to.
func merge(list []occurrence, n int) []occurrence {
	shift := func(i int) float64 { return float64(list[i].merged+1) * float64(list[i+1].at.Sub(list[i].at)) }
	for len(list) > n {
		least := 0
		for i := range len(list) - 1 {
			if shift(i) < shift(least) {
				least = i
			}
		}
		list[least+1].merged += list[least].merged + 1
		list = slices.Delete(list, least, least+1)
	}
	return list
}
