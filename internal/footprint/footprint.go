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

const (
	// gcPercent also lowers the heap that Go lets grow before it collects at all, from 4 MiB to 1 MiB.
	gcPercent = 25
	// startTime outlasts a start. An idle process allocates too little for Go to return that garbage by itself.
	startTime = 5 * time.Second
)

// sampledFile is read every second by a timer that nats-server starts in each program that links it,
// for a CPU figure that a node never asks for. The timer has no switch, but ends when a read fails.
//
//go:linkname sampledFile github.com/nats-io/nats-server/v2/server/pse.procStatFile
var sampledFile string //nolint:gochecknoglobals // it is the library's

// Shrink tunes this process for good. GOMAXPROCS and GOGC in the environment still win.
func Shrink() {
	if os.Getenv("GOMAXPROCS") == "" {
		// With more, each timer and each message wakes a second thread, which finds nothing to do.
		runtime.GOMAXPROCS(1)
	}
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(gcPercent)
	}
	sampledFile = sampledFile[:0] // only the length changes, so the timer cannot see half a string
	time.AfterFunc(startTime, debug.FreeOSMemory)
}
