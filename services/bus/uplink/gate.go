package uplink

import (
	"context"
	"time"

	"github.com/npuguard/npuguard/internal/host/wakeup"
)

// Gate holds a backlog back while there is no link, and then until the node's state has gone ahead.
// It is for one sender. A nil gate is always open.
type Gate struct {
	isOpen func() bool
	opened wakeup.Signal
}

// pass waits for the pause, and then until the gate is open. It reports whether to go on.
// An opening ends the pause, as the hub has just answered.
func (g *Gate) pass(ctx context.Context, pause time.Duration) bool {
	var opened wakeup.Signal
	if g != nil {
		opened = g.opened
	}
	if pause > 0 {
		select {
		case <-ctx.Done():
		case <-opened:
		case <-time.After(pause):
		}
	}
	for g != nil && !g.isOpen() {
		if !wakeup.Wait(ctx, opened) {
			break
		}
	}
	return ctx.Err() == nil
}
