package clock

import (
	"testing"
	"time"
)

func TestNoSleepEndsLateByTheKernelsSlack(t *testing.T) {
	for _, whole := range []time.Duration{time.Millisecond, shortSleep, shortSleep + 1, time.Minute, 240 * time.Hour} {
		left, pieces := whole, 0
		for ; left > 0; pieces++ {
			piece := beforeSlack(left)
			left -= piece + piece/1000
		}
		if -left > shortSleep/1000 || pieces > 4 {
			t.Errorf("a sleep of %v ends %v late, after %d pieces", whole, -left, pieces)
		}
	}
}
