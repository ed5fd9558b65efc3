package hub

import (
	"context"
	"strings"

	"github.com/npuguard/npuguard/internal/bus"
	"github.com/npuguard/npuguard/internal/model/role"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// fleetToken stands for the node "" in a subject. No node's name begins with a dot.
const fleetToken = "_"

// Saved is what the cluster's cmwriter has saved for one node.
type Saved struct {
	Snapshot *pb.Snapshot // nil if it cannot be decoded
	Version  uint64
}

// LoadWriter returns all that the cluster's cmwriter has saved, by node. It misses no write that was acknowledged.
func (c *Client) LoadWriter(ctx context.Context) (map[string]Saved, error) {
	info, err := c.info(ctx, writerStream)
	if err != nil {
		return nil, err
	}
	all := map[string]Saved{}
	err = c.readTo(ctx, info, new(uint64), func(s bus.Stored) {
		node, _ := bus.Split(s.Origin)
		snapshot, _ := decode[*pb.Snapshot](s.Msg)
		all[strings.TrimPrefix(node, ".")] = Saved{snapshot, s.Sequence}
	})
	return all, err
}

// SaveWriter replaces the cmwriter's state for a node, or with node "" for the whole fleet, and
// returns its new version. The version given must be the one that is saved, or 0 if none is.
// Otherwise it gives a [ConflictError]: another writer has saved, or an attempt that seemed to fail has landed.
func (c *Client) SaveWriter(ctx context.Context, node string, s *pb.Snapshot, version uint64) (uint64, error) {
	if err := c.require(role.Cmwriter); err != nil {
		return 0, err
	}
	if node == "" {
		node = fleetToken
	} else if err := CheckName(node); err != nil {
		return 0, err
	}
	subject := bus.Subject(writerIngest, node, "state")
	return store(ctx, c.nc, subject, s, expect(subject, version))
}
