package nodelink

import (
	"context"
	"time"

	"github.com/npuguard/npuguard/internal/hub"
	"github.com/npuguard/npuguard/internal/view/status"
)

// Describe returns the node's own status, with a word on how fresh it is.
func Describe(n hub.Node, now time.Time) *status.Node {
	link := &status.Link{Standing: status.Standing(n.Standing.String()), Heard: n.Heard.UTC().Truncate(time.Millisecond), ClockAhead: int64(n.ClockAhead() / time.Second)}
	return new(status.Build(status.Input{Node: n.Name, Snapshots: n.Snapshots, Answers: n.Answers(), Hub: link}, now))
}

// ReadFleet asks the hub for everything, once.
func ReadFleet(ctx context.Context, c *hub.Client) (status.Fleet, error) {
	pause, err := c.Paused(ctx)
	if err != nil {
		return status.Fleet{}, err
	}
	slots, err := c.Slots(ctx)
	if err != nil {
		return status.Fleet{}, err
	}
	seen, now, err := c.Nodes(ctx)
	if err != nil {
		return status.Fleet{}, err
	}
	nodes := make([]status.Member, len(seen))
	for i, n := range seen {
		nodes[i] = status.Summarise(Describe(n, now))
	}
	return status.BuildFleet(nodes, pause, slots, now), nil
}
