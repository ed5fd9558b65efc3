//go:build bench

package bench

import (
	"fmt"
	"testing"
	"time"

	"github.com/npuguard/npuguard/internal/testkit/bustest"
	"github.com/npuguard/npuguard/test/rig"
)

// day steps the test clock through 24 hours. Each minute has a fault event and a scrape, and every eighth hour a reset.
func (r *run) day(t *testing.T, others sharing) {
	const (
		step   = 25 * time.Millisecond // of real time for a minute, in which every sleeper notices that the clock has moved
		resets = 3
		// slack is for the difference between two readings of a node that has not changed.
		slack = 1 // MiB
	)
	n := newNode(t, install(t, bench.Binary))
	n.Env = append(n.Env, n.Clock.Env())
	start(n)
	rested := n.lowest(settle)

	url, minutes := n.URL()+"/metrics", sized(24*60, 96)
	for minute := range minutes {
		if minute%(minutes/resets) == 0 {
			n.cure()
		}
		next := time.After(step)
		bustest.Must(t, n.Clock.Advance(time.Minute))
		n.flicker(minute)
		rig.Get(t, url)
		<-next
	}
	others.allow()
	after := n.lowest(sized(2*time.Minute, 15*time.Second)) // Go collects at least that often
	n.awaitFlickers(minutes)

	text := ""
	for _, reading := range []struct {
		title string
		usage
	}{{"before the day", rested}, {"after the day", after}} {
		text += "     " + reading.title + "\n"
		for _, p := range append(reading.processes, reading.total()) {
			text += p.memory() + "\n"
		}
	}
	fmt.Print(text)
	was, is := rested.total(), after.total()
	r.report("memory after a day of faults and scrapes", fmt.Sprint("<= ", restingMiB, " MiB"), is.pss <= restingMiB, "%.1f MiB PSS", is.pss)
	r.report("  the same, over the node at rest", fmt.Sprint("no more, within ", slack, " MiB"), is.pss <= was.pss+slack,
		"%+.1f MiB: %+.1f anonymous, %+.1f of files", is.pss-was.pss, is.anon-was.anon, is.file-was.file)
}

// cure has a chip fail, and be reset. The clock takes small steps, as a large one would time the reset out.
func (n node) cure() {
	resets := len(n.Chips.State().Resets)
	bustest.Must(n.t, n.Chips.Raise(5, severe))
	bustest.Eventually(n.t, "a reset to bring the chips back", func() bool {
		bustest.Must(n.t, n.Clock.Advance(time.Second))
		told := n.kubelet.History()
		return len(n.Chips.State().Resets) > resets && len(told[len(told)-1].Healthy()) == 8
	})
}

// lowest returns the node's processes, each with the least anonymous memory that it had in that time.
// Following the test clock makes garbage all the time, which a node on the machine's clock does not have.
func (n node) lowest(span time.Duration) (u usage) {
	least := map[int]float64{}
	for began := time.Now(); time.Since(began) < span; time.Sleep(250 * time.Millisecond) {
		u = n.usage()
		for i, p := range u.processes {
			if was, seen := least[p.pid]; !seen || p.anon < was {
				least[p.pid] = p.anon
			}
			u.processes[i].pss, u.processes[i].anon = p.pss-p.anon+least[p.pid], least[p.pid]
		}
	}
	return u
}
