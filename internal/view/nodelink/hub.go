package nodelink

import (
	"context"
	"fmt"

	"github.com/npuguard/npuguard/internal/bus"
	"github.com/npuguard/npuguard/internal/host/wakeup"
	"github.com/npuguard/npuguard/internal/hub"
	"github.com/npuguard/npuguard/internal/view/status"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// Hub is one node, seen from the hub. With no name its journal is that of the whole fleet.
type Hub struct {
	Client *hub.Client
	Name   string
}

// Via implements [Node].
func (Hub) Via() string { return "hub" }

// Node implements [Node].
func (h Hub) Node() string { return h.Name }

// Page implements [Node].
func (h Hub) Page(ctx context.Context, req *pb.JournalRequest) (*pb.JournalResponse, error) {
	return h.Client.Page(ctx, h.Name, req)
}

// Status implements [Node]. A node that is away is described as it was, and marked.
func (h Hub) Status(ctx context.Context) (*status.Node, error) {
	n, now, err := h.Client.Fresh(ctx, h.Name)
	if err != nil {
		return nil, err
	}
	if n.Presence == nil && len(n.Snapshots) == 0 {
		return nil, fmt.Errorf("the hub has never heard of the node %s: check the name, and the log of that node's bus", h.Name)
	}
	return Describe(n, now), nil
}

// Follow implements [Node].
func (h Hub) Follow(ctx context.Context, from *pb.Position) (<-chan bus.Update, error) {
	all, err := h.Client.Follow(ctx, from)
	if err != nil {
		return nil, err
	}
	out := make(chan bus.Update)
	go func() {
		defer close(out)
		for u := range all {
			var update bus.Update
			switch {
			case u.Jump != nil:
				update = *u.Jump
			case u.CaughtUp != nil:
				update = bus.CaughtUp(*u.CaughtUp)
			case h.Name == "" || u.Entry.GetFact().GetNode() == h.Name:
				update = bus.Entry{JournalEntry: u.Entry.JournalEntry}
			default:
				continue
			}
			wakeup.Send(ctx, out, update)
		}
	}()
	return out, nil
}
