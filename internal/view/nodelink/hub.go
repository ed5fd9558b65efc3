package nodelink

import (
	"context"
	"fmt"

	"github.com/npuguard/npuguard/internal/bus"
	"github.com/npuguard/npuguard/internal/hub"
	"github.com/npuguard/npuguard/internal/model/words"
	"github.com/npuguard/npuguard/internal/view/status"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// Hub is one node, seen from the hub. With no name its journal is that of the whole fleet.
type Hub struct {
	Client *hub.Client
	Name   string
	Lang   words.Lang // of the status
}

// Via implements [Node].
func (Hub) Via() string { return "hub" }

// Node implements [Node].
func (h Hub) Node() string { return h.Name }

// Page implements [Node].
func (h Hub) Page(ctx context.Context, req *pb.JournalRequest) (*pb.JournalResponse, error) {
	return h.Client.Page(ctx, h.Name, req)
}

// Record returns a page of the hub's copy of the record.
func (h Hub) Record(ctx context.Context, req *pb.RecordRequest) (*pb.RecordResponse, error) {
	return h.Client.Record(ctx, h.Name, req)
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
	return Describe(h.Lang, n, now), nil
}

// Now implements [Node].
func (h Hub) Now(ctx context.Context) (*pb.Stamp, error) {
	presence, err := h.Client.Probe(ctx, h.Name)
	return presence.GetStamp(), err
}

// Follow implements [Node].
func (h Hub) Follow(ctx context.Context, from *pb.Position) (<-chan bus.Update, error) {
	return h.Client.Follow(ctx, h.Name, from)
}
