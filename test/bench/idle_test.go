//go:build bench

package bench

import (
	"fmt"
	"testing"
	"time"

	"github.com/npuguard/npuguard/test/rig"
)

// restingMiB is the most memory that a node at rest may have.
const restingMiB = 58

// pair starts a node of this checkout and one of the release, and lets them come to rest.
func (r *run) pair(t *testing.T) (ours, old node) {
	ours, old = newNode(t, install(t, bench.Binary)), newNode(t, install(t, r.old))
	start(ours, old)
	time.Sleep(settle)
	return ours, old
}

func (r *run) idle(t *testing.T, others sharing) {
	others.allow()
	ours, old := r.pair(t)
	before, oldBefore := ours.usage(), old.usage()
	time.Sleep(sized(4*time.Minute, 15*time.Second)) // long enough to hold every periodic task but the heartbeat
	after, oldAfter := ours.usage(), old.usage()
	after.print("idle", before)
	oldAfter.print("idle, "+*release, oldBefore)
	mib, share, oldShare := after.total().pss, after.share(before), oldAfter.share(oldBefore)
	r.report("idle memory", fmt.Sprint("<= ", restingMiB, " MiB"), mib <= restingMiB,
		"%.1f MiB PSS in %d processes (%s: %.1f)", mib, len(after.processes), *release, oldAfter.total().pss)
	r.report("idle CPU", "<= "+*release, share <= oldShare, "%.3f%% of a core (%s: %.3f%%)", share, *release, oldShare)

	// The scrapes would disturb what is measured meanwhile.
	<-others.alone
	const scrapes = 100
	url, idle := ours.URL()+"/metrics", ours.usage().total()
	for range scrapes {
		rig.Get(t, url)
	}
	scraped := ours.usage().total()
	fmt.Printf("       a scrape takes %v of CPU; after %d in a row the node has %.0f MiB PSS\n", ((scraped.cpu - idle.cpu) / scrapes).Round(100*time.Microsecond), scrapes, scraped.pss)
}
