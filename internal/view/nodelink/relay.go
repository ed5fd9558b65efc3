package nodelink

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"time"

	"github.com/npuguard/npuguard/internal/bus"
	"github.com/npuguard/npuguard/internal/host/retry"
	"github.com/npuguard/npuguard/internal/hub"
	"github.com/npuguard/npuguard/internal/model/fact"
	"github.com/npuguard/npuguard/internal/view/status"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// firstLook is how long a healthy node needs to apply a command and tell the hub. Real time.
const firstLook = 10 * time.Millisecond

// relay is [send] through the hub, which keeps no command for a node that is away.
func relay(ctx context.Context, client *hub.Client, node string, c *pb.Command) (Result, error) {
	r := Result{ID: rand.Text(), Outcome: Stored, Service: fact.KindOfCommand(c).AppliedBy}
	ctx, cancel := context.WithTimeout(ctx, longestWait)
	defer cancel()
	if _, err := client.Send(ctx, node, &pb.Fact{Id: r.ID, Body: &pb.Fact_Command{Command: c}}); errors.Is(err, bus.ErrUnreachable) {
		return r, fmt.Errorf(`the node did not confirm the command, which may be stored all the same (see "npuguard history --node %s"): %w`, node, err)
	} else if err != nil {
		return r, fmt.Errorf("the command was not stored: %w", err)
	}
	for wait := firstLook; ; wait = min(2*wait, probeEvery) {
		if !retry.Pause(ctx, wait) {
			r.Detail = fmt.Sprintf("the hub has not heard that the %s applied it", r.Service)
			return r, nil
		}
		look := client.Node
		if wait == probeEvery {
			look = client.Fresh
		}
		n, _, err := look(ctx, node)
		switch service := n.Service(r.Service); {
		case r.settle(n.Snapshots[r.Service]):
			return r, nil
		case err != nil || wait < probeEvery:
		case n.Standing == hub.Silent:
			r.Detail = "the node has since gone silent"
		case !service.GetRunning():
			r.Detail = fmt.Sprintf("the %s is %s", r.Service, status.Down)
		}
		if r.Detail != "" {
			return r, nil
		}
	}
}
