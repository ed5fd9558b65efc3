package nodelink

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/npuguard/npuguard/internal/bus"
	"github.com/npuguard/npuguard/internal/host/retry"
	"github.com/npuguard/npuguard/internal/hub"
	"github.com/npuguard/npuguard/internal/model/fact"
	"github.com/npuguard/npuguard/internal/model/role"
	"github.com/npuguard/npuguard/internal/view/status"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// Real time, as they bound I/O.
const (
	// firstLook is how long a healthy node needs to apply a command, and tell the hub.
	firstLook = 10 * time.Millisecond
	// probeEvery is how often a service that has not applied the command is asked whether it still runs.
	probeEvery = 250 * time.Millisecond
	// longestWait ends the wait for a service that answers and does not get on, as when it cannot save.
	longestWait = 30 * time.Second
)

// Outcome is what became of a command.
type Outcome string

// The outcomes.
const (
	Applied Outcome = "applied"
	Refused Outcome = "refused" // it changed nothing
	Stored  Outcome = "stored"  // it is on disk, and applies when its service gets to it
	Failed  Outcome = "failed"  // it is not known to have reached its node
)

// Result is the answer to a command. Its JSON form is public.
type Result struct {
	ID      string    `json:"id,omitempty"` // empty if it was refused before it was sent
	Outcome Outcome   `json:"outcome"`
	Detail  string    `json:"detail,omitempty"` // why it was refused, or is only stored
	Service role.Role `json:"service"`          // the one that applies it
}

// Send implements [Node]. It waits for the result, unless the service is down or frozen.
func (l Local) Send(ctx context.Context, c *pb.Command) (Result, error) {
	r := Result{ID: rand.Text(), Outcome: Stored, Service: fact.KindOfCommand(c).AppliedBy}
	ctx, cancel := context.WithTimeout(ctx, max(longestWait, l.Patience))
	defer cancel()
	if _, err := l.Page(ctx, &pb.JournalRequest{Limit: 1}); err != nil {
		return r, fmt.Errorf("nothing was sent: %w", err)
	}
	if err := l.Publish(ctx, &pb.Fact{Id: r.ID, Stamp: l.Clock.Now().Proto(), Body: &pb.Fact_Command{Command: c}}); err != nil {
		return r, fmt.Errorf(`the bus did not confirm the command, which may be stored all the same (see "npuguard history"): %w`, err)
	}
	return r.await(ctx, "the %s has not got to it yet", func(ask bool) (s *pb.Snapshot, stopped string) {
		if ask {
			if _, err := l.Probe(ctx, r.Service, l.Patience); errors.Is(err, bus.ErrUnreachable) {
				stopped = fmt.Sprintf("the %s is %s", r.Service, status.Down)
			} else if err != nil {
				stopped = fmt.Sprintf("the %s is %s", r.Service, status.Frozen)
			}
		}
		s, _ = l.Snapshot(ctx, r.Service) // the next look may fare better
		return s, stopped
	}), nil
}

// Send implements [Node]. The hub keeps no command for a node that is away.
func (h Hub) Send(ctx context.Context, c *pb.Command) (Result, error) {
	r := Result{ID: rand.Text(), Outcome: Stored, Service: fact.KindOfCommand(c).AppliedBy}
	ctx, cancel := context.WithTimeout(ctx, longestWait)
	defer cancel()
	if _, err := h.Client.Send(ctx, h.Name, &pb.Fact{Id: r.ID, Body: &pb.Fact_Command{Command: c}}); errors.Is(err, bus.ErrUnreachable) {
		return r, fmt.Errorf(`the node did not confirm the command, which may be stored all the same (see "npuguard history --node %s"): %w`, h.Name, err)
	} else if err != nil {
		return r, fmt.Errorf("the command was not stored: %w", err)
	}
	return r.await(ctx, "the hub has not heard that the %s applied it", func(ask bool) (_ *pb.Snapshot, stopped string) {
		look := h.Client.Node
		if ask {
			look = h.Client.Fresh
		}
		n, _, err := look(ctx, h.Name)
		switch {
		case err != nil || !ask:
		case n.Standing == hub.Silent:
			stopped = "the node has since gone silent"
		case !n.Service(r.Service).GetRunning():
			stopped = fmt.Sprintf("the %s is %s", r.Service, status.Down)
		}
		return n.Snapshots[r.Service], stopped
	}), nil
}

// Post implements [Node].
func (l Local) Post(ctx context.Context, c *pb.Command) error {
	return l.Publish(ctx, &pb.Fact{Id: rand.Text(), Stamp: l.Clock.Now().Proto(), Body: &pb.Fact_Command{Command: c}})
}

// Post implements [Node].
func (h Hub) Post(ctx context.Context, c *pb.Command) error {
	_, err := h.Client.Send(ctx, h.Name, &pb.Fact{Id: rand.Text(), Body: &pb.Fact_Command{Command: c}})
	return err
}

// await looks at the service's snapshot until that has the outcome, or the context ends, which the format late words.
// Once the outcome is overdue, look must also ask whether the service runs, and say why if waiting is of no more use.
func (r Result) await(ctx context.Context, late string, look func(ask bool) (s *pb.Snapshot, stopped string)) Result {
	for wait := firstLook; retry.Pause(ctx, wait); wait = min(2*wait, probeEvery) {
		s, stopped := look(wait == probeEvery)
		for _, done := range slices.Concat(s.GetUpgrader().GetCommands(), s.GetResetter().GetCommands(), s.GetDetector().GetCommands()) {
			if done.GetId() == r.ID {
				if r.Outcome, r.Detail = Applied, done.GetRefusal(); r.Detail != "" {
					r.Outcome = Refused
				}
				return r
			}
		}
		if r.Detail = stopped; stopped != "" && ctx.Err() == nil {
			return r
		}
	}
	r.Detail = fmt.Sprintf(late, r.Service)
	return r
}
