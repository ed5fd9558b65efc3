package nodelink

import (
	"context"
	"crypto/rand"
	"fmt"
	"slices"
	"time"

	"github.com/npuguard/npuguard/internal/bus"
	"github.com/npuguard/npuguard/internal/host/retry"
	"github.com/npuguard/npuguard/internal/model/fact"
	"github.com/npuguard/npuguard/internal/model/role"
	"github.com/npuguard/npuguard/internal/model/stamp"
	"github.com/npuguard/npuguard/internal/view/status"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// Real time, as they bound I/O.
const (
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

// send stores the command and waits for its result, unless its service is down or silent for patience.
// It fails only if the command is not known to be stored.
func send(ctx context.Context, conn *bus.Conn, c *pb.Command, now stamp.Stamp, patience time.Duration) (Result, error) {
	r := Result{ID: rand.Text(), Outcome: Stored, Service: fact.KindOfCommand(c).AppliedBy}
	ctx, cancel := context.WithTimeout(ctx, max(longestWait, patience))
	defer cancel()
	end, err := conn.Page(ctx, &pb.JournalRequest{Limit: 1})
	var updates <-chan bus.Update
	if err == nil {
		updates, err = conn.Follow(ctx, &pb.Position{StoreId: end.GetStoreId(), Sequence: end.GetLast()}, r.Service)
	}
	if err != nil {
		return r, fmt.Errorf("nothing was sent: %w", err)
	}
	if err := conn.Publish(ctx, &pb.Fact{Id: r.ID, Stamp: now.Proto(), Body: &pb.Fact_Command{Command: c}}); err != nil {
		return r, fmt.Errorf(`the bus did not confirm the command, which may be stored all the same (see "npuguard history"): %w`, err)
	}

	stopped := make(chan string, 1)
	go func() { stopped <- awaitStop(ctx, conn, r.Service, patience) }()
	for {
		select {
		case r.Detail = <-stopped:
			return r, nil
		case u := <-updates:
			peer, _ := u.(bus.Peer)
			if r.settle(peer.Snapshot) {
				return r, nil
			}
		}
	}
}

// settle takes the outcome from the snapshot of the command's service, and reports whether it is there.
func (r *Result) settle(s *pb.Snapshot) bool {
	for _, done := range slices.Concat(s.GetUpgrader().GetCommands(), s.GetResetter().GetCommands()) {
		if done.GetId() == r.ID {
			if r.Outcome, r.Detail = Applied, done.GetRefusal(); r.Detail != "" {
				r.Outcome = Refused
			}
			return true
		}
	}
	return false
}

// awaitStop returns, with the cause, once waiting for the service is of no more use.
func awaitStop(ctx context.Context, conn *bus.Conn, service role.Role, patience time.Duration) string {
	for {
		retry.Pause(ctx, probeEvery)
		switch answer, present := probe(ctx, conn, service, patience); {
		case ctx.Err() != nil:
			return fmt.Sprintf("the %s has not got to it yet", service)
		case !present:
			return fmt.Sprintf("the %s is %s", service, status.Down)
		case answer == nil:
			return fmt.Sprintf("the %s is %s", service, status.Frozen)
		}
	}
}
