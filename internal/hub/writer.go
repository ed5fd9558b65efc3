package hub

import (
	"cmp"
	"context"
	"strconv"
	"strings"

	"github.com/npuguard/npuguard/internal/bus"
	"github.com/npuguard/npuguard/internal/model/role"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// fleetToken stands for no node in a subject. It is read as a dot, with which no node's name begins.
const fleetToken = "_"

// MarkName returns the name under which a shard of the cmwriter saves what is of no one node.
func MarkName(shard int) string {
	if shard == 0 {
		return "."
	}
	return "." + strconv.Itoa(shard)
}

func isMark(name string) bool {
	shard, _ := strconv.Atoi(strings.TrimPrefix(name, "."))
	return name == MarkName(shard)
}

// Saved is what the cluster's cmwriter has saved for one node.
type Saved struct {
	Snapshot *pb.Snapshot // nil if it cannot be decoded
	Version  uint64
}

// LoadWriter returns all that the cluster's cmwriter has saved, by node or [MarkName]. It misses no write that was acknowledged.
func (c *Client) LoadWriter(ctx context.Context) (map[string]Saved, error) {
	info, err := c.info(ctx, writerStream)
	if err != nil {
		return nil, err
	}
	all := map[string]Saved{}
	err = c.readTo(ctx, info, new(uint64), func(s bus.Stored) {
		if name, _ := bus.Split(s.Origin); isMark(name) || c.wants(s) {
			snapshot, _ := decode[*pb.Snapshot](s.Msg)
			all[name] = Saved{snapshot, s.Sequence}
		}
	})
	return all, err
}

// WriterAt returns the saved state of that version, or nil if it cannot be decoded. It fails for one that has been replaced.
func (c *Client) WriterAt(ctx context.Context, version uint64) (*pb.Snapshot, error) {
	page, err := c.read(ctx, writerStream, bus.Batch{From: version, Entries: 1})
	if len(page) == 0 || page[0].Sequence != version {
		return nil, cmp.Or(err, unreachable(errBehind))
	}
	snapshot, _ := decode[*pb.Snapshot](page[0].Msg)
	return snapshot, nil
}

// SaveWriter replaces the cmwriter's state for a node, or under a [MarkName], and
// returns its new version. The version given must be the one that is saved, or 0 if none is.
// Otherwise it gives a [ConflictError]: another writer has saved, or an attempt that seemed to fail has landed.
func (c *Client) SaveWriter(ctx context.Context, node string, s *pb.Snapshot, version uint64) (uint64, error) {
	if err := c.require(role.Cmwriter); err != nil {
		return 0, err
	}
	if err := CheckName(node); err != nil && !isMark(node) {
		return 0, err
	}
	subject := bus.Subject(writerIngest, node, "state")
	return store(ctx, c.nc, subject, s, expect(subject, version))
}
