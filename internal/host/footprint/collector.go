package footprint

import (
	"context"
	"os"
	"runtime/debug"
	"runtime/metrics"
	"time"

	"github.com/npuguard/npuguard/internal/host/retry"
)

// Go lets a heap double between collections. Most of a large fleet's is kept for each node, and lasts, so a third is room enough.
// A small heap keeps Go's pace, as each collection also drops the blocks that a hub's streams have cached.
const (
	leastPercent, mostPercent = 33, 100
	leastRoom                 = 128 << 20 // bytes, as far as mostPercent allows
)

// PaceCollector keeps the garbage of a process that serves a whole fleet in proportion, until the context ends. GOGC in the environment wins.
func PaceCollector(ctx context.Context) {
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	for percent := mostPercent; os.Getenv("GOGC") == "" && retry.Pause(ctx, time.Second); {
		metrics.Read(live)
		if due := growthPercent(live[0].Value.Uint64()); due != percent {
			percent = due
			debug.SetGCPercent(percent)
		}
	}
}

func growthPercent(liveBytes uint64) int {
	return int(min(max(100*leastRoom/max(liveBytes, 1), leastPercent), mostPercent))
}
