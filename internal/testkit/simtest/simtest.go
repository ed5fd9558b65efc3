// Package simtest gives a test a simulated node, and drivers that reach it. The
// test binary must call [worker.RunIfChild] first in TestMain.
package simtest

import (
	"context"
	"testing"
	"time"

	"github.com/npuguard/npuguard/internal/driver/simsocket"
	"github.com/npuguard/npuguard/internal/driver/simulator"
	"github.com/npuguard/npuguard/internal/driver/worker"
	"github.com/npuguard/npuguard/internal/host/statedir"
	"github.com/npuguard/npuguard/internal/testkit/simlib"
)

// Patience is how long a test waits for what must happen, on a machine that may be loaded.
const Patience = time.Minute

// Node is a simulator that lasts as long as a test.
type Node struct {
	*simulator.Simulator
	StateDir statedir.Dir
	t        testing.TB
	variant  simlib.Variant
}

// Start starts a simulator on the default socket of dir. The test fails if any process's calls overlap.
func Start(t testing.TB, dir statedir.Dir, config simulator.Config) *Node {
	t.Helper()
	config.Socket = simsocket.Path(string(dir))
	s, err := simulator.Start(config)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		s.Close()
		if overlaps := s.State().Overlaps; len(overlaps) > 0 {
			t.Errorf("driver calls overlapped: %v", overlaps)
		}
	})
	n := &Node{Simulator: s, StateDir: dir, t: t, variant: simlib.Current}
	if config.OldDriver {
		n.variant = simlib.Old
	}
	return n
}

// Config returns the configuration of a driver for this node. [worker.DCMI] loads the simulated libraries.
func (n *Node) Config(kind worker.Kind) worker.Config {
	n.t.Helper()
	config := worker.Config{Kind: kind, StateDir: n.StateDir, QueryLimit: Patience}
	if kind == worker.DCMI {
		config.Library, config.LingquLibrary = simlib.Build(n.t, n.variant), simlib.BuildLingqu(n.t)
	}
	return config
}

// Driver returns a driver that is closed when the test ends.
func (n *Node) Driver(kind worker.Kind) *worker.Driver {
	n.t.Helper()
	return Open(n.t, n.Config(kind))
}

// Open is [Node.Driver] for a configuration that the test has changed.
func Open(t testing.TB, config worker.Config) *worker.Driver {
	t.Helper()
	d, err := worker.New(config)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = d.Close() }) // it has been killed, if not yet seen to go
	return d
}

// Await waits until done is true of the node, or fails the test.
func (n *Node) Await(what string, done func(simulator.State) bool) {
	n.t.Helper()
	ctx, cancel := context.WithTimeout(n.t.Context(), Patience)
	defer cancel()
	if err := n.WaitFor(ctx, done); err != nil {
		n.t.Fatalf("waiting for %s: %v; the node is %+v", what, err, n.State())
	}
}
