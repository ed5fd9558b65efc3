//go:build bench

package bench

import (
	"fmt"
	"testing"
	"time"

	"github.com/npuguard/npuguard/internal/config/configfile"
	"github.com/npuguard/npuguard/internal/testkit/bustest"
)

const releaseTarget = 25 * time.Millisecond

// releasingNode isolates a chip at its first harmless fault, for the window.
func (r *run) releasingNode(t *testing.T, window time.Duration) node {
	n := newNode(t, r.binary)
	n.WriteConfig(configfile.RulesName, fmt.Sprintf(`{"FaultFrequency": [
		{"EventId": [%q], "TimeWindow": 60, "Times": 1, "FaultHandling": "ManuallySeparateNPU", "ReleaseTimeWindow": %d}]}`, harmless, window/time.Second))
	return n
}

// isolations returns what has a chip isolated. That in turn returns what waits for the release, and says how late it was.
func (n node) isolations() func() (lateness func() time.Duration) {
	await := n.watch(n.ConfigMapName())
	return func() func() time.Duration {
		bustest.Must(n.t, n.Chips.Burst(1, harmless, 1))
		await(unhealthy(1))
		bustest.Eventually(n.t, "the isolation's deadline", func() bool { return len(n.Verdict(1).GetReasons()) > 0 })
		due := time.UnixMilli(n.Verdict(1).GetReasons()[0].GetReleaseDueMs())
		return func() time.Duration {
			late := await(unhealthy(0)).Sub(due)
			if late < 0 {
				n.t.Errorf("the chip was released %v early", -late)
			}
			return late
		}
	}
}

// longRelease gives each chip a node of its own. Linux lets a sleep overrun by a thousandth of its length, and
// on one node only the first release would follow a long sleep.
func (r *run) longRelease(t *testing.T, others sharing) {
	const apart = 500 * time.Millisecond
	window := sized(time.Minute, 15*time.Second)
	var nodes []node
	for range sized(9, 2) {
		nodes = append(nodes, r.releasingNode(t, window))
	}
	start(nodes...)
	var releases []func() time.Duration
	for _, n := range nodes {
		releases = append(releases, n.isolations()())
		time.Sleep(apart)
	}
	others.allow()
	var late samples
	for _, lateness := range releases {
		late = append(late, lateness())
	}
	r.reportMedian(fmt.Sprintf("release after a window of %g s", window.Seconds()), late, releaseTarget)
}

func (r *run) shortRelease(t *testing.T) {
	n := r.releasingNode(t, 4*time.Second)
	start(n)
	isolate := n.isolations()
	var late samples
	for range sized(9, 2) {
		lateness := isolate()
		late = append(late, lateness())
	}
	r.reportMedian("release after a window of 4 s", late, releaseTarget)
}

func (r *run) edit(t *testing.T, others sharing) {
	n := newNode(t, r.binary)
	start(n)
	others.allow()
	await := n.watch(n.ConfigMapName())
	var took samples
	for range sized(9, 2) {
		n.EditList("Ascend910-2")
		await(unhealthy(1))
		time.Sleep(quiet)
		began := time.Now()
		n.EditList("")
		took = append(took, await(unhealthy(0)).Sub(began))
		time.Sleep(quiet)
	}
	r.reportMedian("hand edit to healthy", took, 50*time.Millisecond)
}
