// Package footprint keeps the processes of a node small and still. There are ten of them, they
// are idle nearly always, and the node's cores and memory are there for its jobs.
package footprint

import (
	"os"
	"runtime"
	"runtime/debug"
	"time"
)

// An idle process allocates too little for Go to return its garbage to the system.
const (
	firstSweep = 5 * time.Second // outlasts a start
	// sweepEvery is within the two minutes after which Go would collect anyway.
	sweepEvery = 110 * time.Second
)

// Shrink tunes this process for good. GOMAXPROCS in the environment still wins.
// It leaves GOGC alone: a lower one saves little, and puts collections in the way of a fault.
func Shrink() {
	if os.Getenv("GOMAXPROCS") == "" {
		// With more, each timer and each message wakes a second thread, which finds nothing to do.
		runtime.GOMAXPROCS(1)
	}
	time.AfterFunc(firstSweep, func() {
		unmapCode()
		sweep()
	})
}

func sweep() {
	debug.FreeOSMemory()
	time.AfterFunc(sweepEvery, sweep)
}
