// Package footprint keeps the processes of a node small and still. There are nine of them, they
// are idle nearly always, and the node's cores and memory are there for its jobs.
package footprint

import (
	"os"
	"runtime"
	"runtime/debug"
	"time"
	_ "unsafe" // for go:linkname

	_ "github.com/nats-io/nats-server/v2/server/pse" // for sampledFile
)

// An idle process allocates too little for Go to return its garbage to the system.
const (
	firstSweep = 5 * time.Second // outlasts a start
	// sweepEvery is within the two minutes after which Go would collect anyway.
	sweepEvery = 110 * time.Second
)

// sampledFile is read every second by a timer that nats-server starts in each program that links it,
// for a CPU figure that a node never asks for. The timer has no switch, but ends when a read fails.
//
//go:linkname sampledFile github.com/nats-io/nats-server/v2/server/pse.procStatFile
var sampledFile string //nolint:gochecknoglobals // it is the library's

// Shrink tunes this process for good. GOMAXPROCS in the environment still wins.
// It leaves GOGC alone: a lower one saves little, and puts collections in the way of a fault.
func Shrink() {
	if os.Getenv("GOMAXPROCS") == "" {
		// With more, each timer and each message wakes a second thread, which finds nothing to do.
		runtime.GOMAXPROCS(1)
	}
	sampledFile = sampledFile[:0] // only the length changes, so the timer cannot see half a string
	time.AfterFunc(firstSweep, sweep)
}

func sweep() {
	debug.FreeOSMemory()
	time.AfterFunc(sweepEvery, sweep)
}
