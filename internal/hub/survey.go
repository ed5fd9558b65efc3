package hub

import (
	"context"
	"maps"
	"runtime"
	"slices"
	"sync"
	"time"

	"github.com/npuguard/npuguard/internal/bus"
	"github.com/npuguard/npuguard/internal/model/role"
)

// Survey returns what describe makes of each node that [Client.Nodes] would return, in that order, and the hub's time.
// A node is decoded only for its call of describe, as it then takes several times the room. Calls overlap.
func Survey[T any](ctx context.Context, c *Client, describe func(n Node, now time.Time) T, roles ...role.Role) ([]T, time.Time, error) {
	info, err := c.info(ctx, stateStream)
	if err != nil {
		return nil, time.Time{}, err
	}
	f, said := newFleet(roles), map[string][]report{}
	f.now = info.TimeStamp
	if err := c.readTo(ctx, info, new(uint64), func(s bus.Stored) {
		if r, wanted := f.read(s); wanted {
			said[r.node] = append(said[r.node], r)
		}
	}); err != nil {
		return nil, time.Time{}, err
	}

	names, workers := slices.Sorted(maps.Keys(said)), runtime.GOMAXPROCS(0)
	shares := make([][]T, workers)
	var working sync.WaitGroup
	for i := range shares {
		working.Go(func() {
			for _, name := range names[i*len(names)/workers : (i+1)*len(names)/workers] {
				var n Node
				for _, r := range said[name] {
					n, _ = f.with(n, r)
				}
				if n.Name != "" && !n.Presence.GetForgotten() {
					shares[i] = append(shares[i], describe(n, f.now))
				}
			}
		})
	}
	working.Wait()
	return slices.Concat(shares...), f.now, nil
}
