package hub

import (
	"context"
	"errors"
	"time"

	"github.com/npuguard/npuguard/internal/bus"
)

// A node's snapshots travel apart from its answer, so they get a moment to follow it. Real time.
const (
	catchUpTries = 20
	catchUpPause = 50 * time.Millisecond
)

// Fresh is [Client.Node] judged by the node's answer now, not by when it was last heard from.
func (c *Client) Fresh(ctx context.Context, name string) (Node, time.Time, error) {
	presence, away := c.Probe(ctx, name)
	if away != nil && !errors.Is(away, bus.ErrUnreachable) {
		return Node{}, time.Time{}, away
	}
	for try := 1; ; try++ {
		n, now, err := c.Node(ctx, name)
		if err != nil || away != nil {
			n.Standing = Silent
			return n, now, err
		}
		f := newFleet(nil)
		f.now, n.Presence, n.Heard = now, presence, now
		if n.Standing = f.judge(n); n.Standing != Behind || try == catchUpTries {
			return n, now, nil
		}
		time.Sleep(catchUpPause)
	}
}
