package footprint

import (
	"runtime"
	"runtime/debug"
)

// EmptyPools returns to the system what lies unused in any [sync.Pool], too. That outlives one collection, and so a sweep.
func EmptyPools() {
	runtime.GC()
	debug.FreeOSMemory()
}
