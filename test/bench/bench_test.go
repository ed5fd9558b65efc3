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
	binary string // installed, for the nodes that run alone or whose memory does not count
	old    string // the release, as built
}

func TestBench(t *testing.T) {
	r := &run{binary: install(t, bench.Binary), old: rig.BuildRelease(t, *release)}

	t.Run("start", r.firstConfigMap)
	t.Run("burst", r.burst)

	// Work that is not timed shares the cores.
	finishJournal := meanwhile(t, "journal", r.journal)
	finishDay := meanwhile(t, "day", r.day)
	finishJournal()

	// So do measurements that sleep nearly all the time. The others take turns beside them.
	finishIdle := meanwhile(t, "idle", r.idle)
	t.Run("storm", r.storm)
	finishDay() // a node on the test clock is never quite still, so no event is timed beside it
	finishRelease := meanwhile(t, "long-release", r.longRelease)
	finishEdit := meanwhile(t, "edit", r.edit)
	t.Run("short-release", r.shortRelease)
	finishEdit()
	finishRelease()
	t.Run("shares", r.shares)
	t.Run("slice", r.slice)
	t.Run("latency", r.latency)
	finishIdle()

	fmt.Print("\n", strings.Join(r.rows, ""))
	if testing.Short() {
		fmt.Println("This was a short trial: its figures are not those of the targets.")
	}
	if r.missed > 0 {
		t.Errorf("%d of %d targets are missed", r.missed, len(r.rows))
	}
}

// sharing is how a measurement shares the machine.
type sharing struct {
	allow func()          // lets the next one begin
	alone <-chan struct{} // closed once no other is at work
}

// meanwhile starts a measurement, and returns once that allows it. finish gives it the machine until it ends.
func meanwhile(t *testing.T, name string, measure func(*testing.T, sharing)) (finish func()) {
	allowed, alone := make(chan struct{}), make(chan struct{})
	others := sharing{sync.OnceFunc(func() { close(allowed) }), alone}
	var running sync.WaitGroup
	running.Go(func() {
		defer others.allow()
		t.Run(name, func(t *testing.T) { measure(t, others) })
	})
	<-allowed
	return func() {
		close(alone)
		running.Wait()
	}
}

// sized chooses by -short.
func sized[T any](full, trial T) T {
	if testing.Short() {
		return trial
	}
	return full
}
