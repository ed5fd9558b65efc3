package core

import (
	"time"

	"github.com/npuguard/npuguard/internal/model/stamp"
)

// bucket is a token bucket. The zero value is full.
type bucket struct {
	refilled stamp.Stamp // when it will be full again
}

// take spends a token, if there is one. A token returns at each interval.
func (b *bucket) take(now stamp.Stamp, burst int, interval time.Duration) bool {
	debt := now.Until(b.refilled) + interval
	if debt > time.Duration(burst)*interval {
		return false
	}
	b.refilled = now.Add(debt)
	return true
}

func (b *bucket) full(now stamp.Stamp) bool { return now.Until(b.refilled) == 0 }

// backoff is a wait that doubles. The zero value starts afresh.
type backoff time.Duration

func (b *backoff) next(least, most time.Duration) time.Duration {
	wait := min(max(2*time.Duration(*b), least), most)
	*b = backoff(wait)
	return wait
}
