package nodelink

import (
	"context"
	"time"

	"github.com/npuguard/npuguard/internal/hub"
	"github.com/npuguard/npuguard/internal/model/words"
	"github.com/npuguard/npuguard/internal/view/status"
)

// Describe returns the node's own status, with a word on how fresh it is.
func Describe(l words.Lang, n hub.Node, now time.Time) *status.Node {
	link := &status.Link{Standing: status.Standing(n.Standing.String()), Heard: status.Exact(n.Heard), ClockAhead: int64(n.ClockAhead() / time.Second)}
	return new(status.Build(status.Input{Lang: l, Node: n.Name, Snapshots: n.Snapshots, Answers: n.Answers(), Hub: link}, now))
}

func summarise(l words.Lang, n hub.Node, now time.Time) status.Member {
	m := status.Summarise(Describe(l, n, now))
	m.Delegated = n.Delegated()
	return m
}

// ReadFleet asks the hub for everything, once.
func ReadFleet(ctx context.Context, c *hub.Client, l words.Lang) (status.Fleet, error) {
	s, err := sightOf(ctx, c)
	if err != nil {
		return status.Fleet{}, err
	}
	members, now, err := hub.Survey(ctx, c, func(n hub.Node, now time.Time) status.Member { return summarise(l, n, now) })
	return status.BuildFleet(l, members, s.pause, s.slots, now), err
}
