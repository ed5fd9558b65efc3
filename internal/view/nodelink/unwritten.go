package nodelink

import (
	"context"
	"slices"
	"time"

	"github.com/npuguard/npuguard/internal/model/stamp"
	"github.com/npuguard/npuguard/internal/view/status"
)

// overdue is a minute more than the cmwriter's heartbeat.
const overdue = 6 * time.Minute

// Unwritten counts the current nodes whose ConfigMap the cluster's cmwriter should have written
// by now, the hub's time, and has not. A node that it has never written counts.
func (l *Live) Unwritten(now time.Time) (int, error) {
	nodes, client, err := l.known()
	nodes = slices.DeleteFunc(nodes, func(n *followed) bool { return !n.Delegated || n.Standing != status.Current })
	if len(nodes) == 0 {
		return 0, err
	}
	ctx, cancel := context.WithTimeout(l.ctx, hubPatience)
	defer cancel()
	saved, err := client.LoadWriter(ctx)
	if err != nil {
		return 0, err
	}
	count := 0
	for _, n := range nodes {
		if now.Sub(stamp.From(saved[n.Node].Snapshot.GetCmwriter().GetWritten()).Wall) > overdue {
			count++
		}
	}
	return count, nil
}
