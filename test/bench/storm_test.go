//go:build bench

package bench

import (
	"testing"
	"time"
)

// storm gives both versions the same ten events a second. They take turns, so that neither works while the other does.
func (r *run) storm(t *testing.T) {
	const perSecond = 10
	ours, old := r.pair(t)
	before, oldBefore := ours.usage(), old.usage()
	var peak, oldPeak float64
	turn, events := time.NewTicker(time.Second/perSecond/2), perSecond*sized(60, 15)
	defer turn.Stop()
	for i := range events {
		ours.flicker(i)
		<-turn.C
		old.flicker(i)
		<-turn.C
		if i%perSecond == 0 {
			peak, oldPeak = max(peak, ours.usage().total().pss), max(oldPeak, old.usage().total().pss)
		}
	}
	after, oldAfter := ours.usage(), old.usage()
	peak, oldPeak = max(peak, after.total().pss), max(oldPeak, oldAfter.total().pss)
	ours.awaitFlickers(events)
	old.awaitFlickers(events)
	after.print("ten events a second", before)
	oldAfter.print("ten events a second, "+*release, oldBefore)
	share, oldShare := after.share(before), oldAfter.share(oldBefore)
	r.report("ten events a second: memory", "<= 80 MiB", peak <= 80, "peak %.1f MiB PSS (%s: %.1f)", peak, *release, oldPeak)
	r.report("ten events a second: CPU", "<= a third of "+*release, 3*share <= oldShare,
		"%.2f%% of a core (%s: %.2f%%), or %.2f of it", share, *release, oldShare, share/oldShare)
}
