package fleetstatus

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/npuguard/npuguard/internal/stamp"
)

// overdue is a minute more than the cmwriter's heartbeat.
const overdue = 6 * time.Minute

// Unwritten counts the current nodes whose ConfigMap the cluster's cmwriter should have written
// by now, the hub's time, and has not. A node that it has never written counts.
func (l *Live) Unwritten(now time.Time) (int, error) {
	l.mu.Lock()
	names, client := slices.Collect(maps.Keys(l.delegated)), l.client
	l.mu.Unlock()
	if client == nil {
		return 0, errCatchingUp
	}
	if len(names) == 0 {
		return 0, nil
	}
	ctx, cancel := context.WithTimeout(l.ctx, patience)
	defer cancel()
	saved, err := client.LoadWriter(ctx)
	if err != nil {
		return 0, err
	}
	count := 0
	for _, name := range names {
		if now.Sub(stamp.From(saved[name].Snapshot.GetCmwriter().GetWritten()).Wall) > overdue {
			count++
		}
	}
	return count, nil
}
