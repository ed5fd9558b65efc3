package cluster

import (
	"testing"
	"testing/synctest"
	"time"
)

func TestTheClockIsTheServersHoweverWrongOurs(t *testing.T) {
	for ahead, want := range map[time.Duration]time.Duration{-time.Hour: 0, 300 * time.Millisecond: 300 * time.Millisecond, time.Hour: time.Second} {
		synctest.Test(t, func(t *testing.T) {
			var c serverClock
			date := time.Now().Add(-ahead)
			c.set(date, time.Now())
			time.Sleep(time.Minute)
			if got := c.now().Sub(date); got != time.Minute+want {
				t.Errorf("with our clock %v ahead, a minute later is %v after the date", ahead, got)
			}
		})
	}
}
