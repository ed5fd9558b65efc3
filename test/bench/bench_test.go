//go:build bench

// Package bench measures whole processes with a real API server and synced writes, and fails if a target is missed.
// The chips are simulated, and kubelet is a stand-in. Run it with "make bench".
package bench

import (
	"flag"
	"fmt"
	"os"
	"strings"
	"sync"
	"testing"

	"github.com/npuguard/npuguard/test/rig"
)

//nolint:gochecknoglobals // go test parses its flags before any test runs, and one API server serves all the measurements
var (
	release = flag.String("release", "", "the `commit` to compare with")
	bench   = rig.Rig{Cluster: true}
)

func TestMain(m *testing.M) { os.Exit(bench.Main(m)) }

// run is one pass through the measurements.
type run struct {
	scores
	binary string        // installed, for the nodes that run alone or whose memory does not count
	old    string        // the release, as built
	alone  chan struct{} // closed once only the idle nodes are left
}

func TestBench(t *testing.T) {
	r := &run{binary: install(t, bench.Binary), old: rig.BuildRelease(t, *release), alone: make(chan struct{})}

	// These have the machine to themselves.
	t.Run("latency", r.latency)
	t.Run("burst", r.burst)
	t.Run("journal", r.journal)

	// The idle nodes only sleep, and so do the others that wait. Light measurements use that time, one after another.
	awaitDay := meanwhile(t, "day", r.day)
	awaitIdle := meanwhile(t, "idle", r.idle)
	t.Run("storm", r.storm)
	awaitDay() // a node on the test clock is never quite still, so no latency is taken beside it
	awaitRelease := meanwhile(t, "long-release", r.longRelease)
	t.Run("short-release", r.shortRelease)
	awaitRelease()
	t.Run("edit", r.edit)
	t.Run("shares", r.shares)
	t.Run("slice", r.slice)
	close(r.alone)
	awaitIdle()

	fmt.Print("\n", strings.Join(r.rows, ""))
	if testing.Short() {
		fmt.Println("This was a short trial: its figures are not those of the targets.")
	}
	if r.missed > 0 {
		t.Errorf("%d of %d targets are missed", r.missed, len(r.rows))
	}
}

// meanwhile starts a measurement, and returns once that says that it has only to wait.
func meanwhile(t *testing.T, name string, measure func(t *testing.T, waiting func())) (await func()) {
	waits := make(chan struct{})
	waiting := sync.OnceFunc(func() { close(waits) })
	var running sync.WaitGroup
	running.Go(func() {
		defer waiting()
		t.Run(name, func(t *testing.T) { measure(t, waiting) })
	})
	<-waits
	return running.Wait
}

// sized chooses by -short.
func sized[T any](full, trial T) T {
	if testing.Short() {
		return trial
	}
	return full
}
