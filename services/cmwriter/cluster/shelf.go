package cluster

import (
	"context"
	"errors"

	"google.golang.org/protobuf/proto"

	"github.com/npuguard/npuguard/internal/hub"
	"github.com/npuguard/npuguard/internal/model/role"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
	"github.com/npuguard/npuguard/services/cmwriter"
)

// shelf is the place at the hub of one node's saved state, or with no name of the fleet's. One goroutine uses it at a time.
type shelf struct {
	cluster *cluster
	name    string
	saved   hub.Saved
	unsure  bool // whether a save that seemed to fail may have landed
}

func (s *shelf) Snapshot(context.Context, role.Role) (*pb.Snapshot, error) {
	return proto.CloneOf(s.saved.Snapshot), nil
}

// Save comes before every write, so a leader that another has overtaken at the hub writes no more.
func (s *shelf) Save(ctx context.Context, snapshot *pb.Snapshot) error {
	snapshot.Node, snapshot.Source = s.name, string(role.Cmwriter)
	version, err := s.cluster.hub.SaveWriter(ctx, s.name, snapshot, s.saved.Version)
	var conflict hub.ConflictError
	switch {
	case err == nil:
		s.saved, s.unsure = hub.Saved{Snapshot: proto.CloneOf(snapshot), Version: version}, false
	case !errors.As(err, &conflict):
		s.unsure = true
	case (s.unsure || conflict.Last == 0) && s.cluster.election.Leading(): // our own, or the hub was wiped
		s.saved.Version = conflict.Last
	default:
		s.cluster.resign(errDeposed)
	}
	return err
}

// dropOrders forgets what was still to be ordered. The node's own cmwriter reads the same from the
// ConfigMap, so by the time that the node is ours again it is old, and may have been undone.
func (s *shelf) dropOrders(ctx context.Context) error {
	snapshot := proto.CloneOf(s.saved.Snapshot)
	if snapshot.GetCmwriter() == nil || (!cmwriter.DropOrders(snapshot) && !s.unsure) {
		return nil
	}
	return s.Save(ctx, snapshot)
}
