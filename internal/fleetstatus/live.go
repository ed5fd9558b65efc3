package fleetstatus

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"

	"github.com/npuguard/npuguard/internal/hub"
)

var errCatchingUp = errors.New("the hub has yet to list its nodes")

// Live follows the hub, so that a look costs no reading of snapshots. It is safe for concurrent use.
type Live struct {
	client *hub.Client

	mu       sync.Mutex
	nodes    map[string]Node
	caughtUp bool
}

// Follow keeps up until the context ends.
func Follow(ctx context.Context, c *hub.Client) (*Live, error) {
	updates, err := c.Watch(ctx)
	if err != nil {
		return nil, err
	}
	l := &Live{client: c, nodes: map[string]Node{}}
	go func() {
		for u := range updates {
			l.mu.Lock()
			if l.caughtUp = u.CaughtUp; u.Node != nil {
				l.nodes[u.Node.Name] = summarise(*u.Node, u.Now)
			}
			l.mu.Unlock()
		}
	}()
	return l, nil
}

// Look returns the fleet as it is now. While the hub is out of reach it fails, and gives nothing old.
func (l *Live) Look(ctx context.Context) (Fleet, error) {
	pause, err := l.client.Paused(ctx)
	if err != nil {
		return Fleet{}, err
	}
	now, err := l.client.Now(ctx)
	if err != nil {
		return Fleet{}, err
	}
	l.mu.Lock()
	nodes, caughtUp := slices.Collect(maps.Values(l.nodes)), l.caughtUp
	l.mu.Unlock()
	if !caughtUp {
		return Fleet{}, errCatchingUp
	}
	return build(nodes, pause, now), nil
}
