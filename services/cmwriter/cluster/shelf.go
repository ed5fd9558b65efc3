package cluster

import (
	"context"
	"errors"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/npuguard/npuguard/internal/hub"
	"github.com/npuguard/npuguard/internal/model/role"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
	"github.com/npuguard/npuguard/services/cmwriter"
)

// shelf is the place at the hub of one node's saved state, or of a shard's own. One goroutine uses it at a time.
type shelf struct {
	cluster *cluster
	name    string
	saved   []byte // the snapshot, which is seldom read, and far smaller so; nil if there is none
	version uint64
	unsure  []*pb.Snapshot // the saves since then that seemed to fail, and may have landed
}

func newShelf(c *cluster, name string, saved hub.Saved) shelf {
	s := shelf{cluster: c, name: name}
	s.keep(saved.Snapshot, saved.Version)
	return s
}

func (s *shelf) keep(snapshot *pb.Snapshot, version uint64) {
	s.saved, _ = proto.Marshal(snapshot) // it has been on the wire
	s.version, s.unsure = version, nil
}

func (s *shelf) Snapshot(context.Context, role.Role) (snapshot *pb.Snapshot, err error) {
	if s.saved != nil {
		snapshot = &pb.Snapshot{}
		err = proto.Unmarshal(s.saved, snapshot)
	}
	return snapshot, err
}

// Save comes before every write, so a leader that another has overtaken at the hub writes no more.
// While the number of shards changes, that other one holds a Lease too.
func (s *shelf) Save(ctx context.Context, snapshot *pb.Snapshot) error {
	snapshot.Node, snapshot.Source = s.name, string(role.Cmwriter)
	version, err := s.cluster.hub.SaveWriter(ctx, s.name, snapshot, s.version)
	switch conflict, refused := errors.AsType[hub.ConflictError](err); {
	case err == nil:
		s.keep(snapshot, version)
	case refused:
		s.resolve(ctx, conflict.Last)
	case !s.mayHaveLanded(snapshot):
		s.unsure = append(s.unsure, proto.CloneOf(snapshot))
	}
	return err
}

func (s *shelf) mayHaveLanded(snapshot *pb.Snapshot) bool {
	return slices.ContainsFunc(s.unsure, func(tried *pb.Snapshot) bool { return proto.Equal(tried, snapshot) })
}

// resolve lets the next save replace the version that the hub has, if that is our own or the hub was wiped.
func (s *shelf) resolve(ctx context.Context, last uint64) {
	ours := last == 0
	if !ours && len(s.unsure) > 0 {
		found, err := s.cluster.hub.WriterAt(ctx, last)
		if err != nil {
			return // the next save is refused too
		}
		ours = s.mayHaveLanded(found)
	}
	if ours && s.cluster.election.Leading() {
		s.version = last
	} else {
		s.cluster.resign(errDeposed)
	}
}

// dropOrders forgets what was still to be ordered. The node's own cmwriter reads the same from the
// ConfigMap, so by the time that the node is ours again it is old, and may have been undone.
func (s *shelf) dropOrders(ctx context.Context) error {
	snapshot, err := s.Snapshot(ctx, role.Cmwriter)
	if snapshot.GetCmwriter() == nil || (!cmwriter.DropOrders(snapshot) && len(s.unsure) == 0) {
		return err
	}
	return s.Save(ctx, snapshot)
}
