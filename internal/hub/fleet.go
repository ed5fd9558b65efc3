package hub

import (
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/npuguard/npuguard/internal/bus"
	"github.com/npuguard/npuguard/internal/model/role"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// fleet folds the state stream into nodes.
type fleet struct {
	roles  []role.Role
	nodes  map[string]Node
	tables tables
	now    time.Time // the newest reading of the hub's clock
	latest time.Time // when the newest message that was added had been stored
	trim   func(*pb.Snapshot)
	// whole keeps the upgrader's memory. That is much of a snapshot, and no reader of all nodes looks at it.
	whole bool
}

func newFleet(roles []role.Role) *fleet {
	if len(roles) == 0 {
		roles = role.Services()
	}
	return &fleet{roles: roles, nodes: map[string]Node{}, trim: func(*pb.Snapshot) {}, tables: tables{}}
}

// report is a snapshot or a presence that has yet to be decoded.
type report struct {
	node      string
	source    role.Role // empty for a presence
	at        time.Time
	readAgain bool // it is no newer than one that was read before
	encoded   []byte
	table     *pb.CodeTable // what [tables.take] has taken out of a snapshot
}

// add returns the node that the message has changed, if any.
func (f *fleet) add(s bus.Stored) (n Node, changed bool) {
	r, wanted := f.read(s)
	if !wanted {
		return n, false
	}
	if n, changed = f.with(f.nodes[r.node], r); changed {
		f.nodes[r.node] = n
	}
	return n, changed
}

// read takes the stream's messages in their order. One that does not name its type is not wanted: see [decode].
func (f *fleet) read(s bus.Stored) (r report, wanted bool) {
	node, kind := bus.Split(s.Origin)
	r = report{node: node, at: s.At, readAgain: !s.At.After(f.latest), encoded: s.Data}
	if !r.readAgain {
		f.latest = s.At
	}
	if kind == presenceKind {
		return r, isA[*pb.Presence](s.Msg)
	}
	if r.source = role.Role(strings.TrimPrefix(kind, "state.")); !slices.Contains(f.roles, r.source) || !isA[*pb.Snapshot](s.Msg) {
		return r, false
	}
	var err error
	if r.encoded, r.table, err = f.tables.take(s.Data); !f.whole {
		r.encoded, _ = lift(r.encoded, snapshotSchema(), "upgrader", "memory")
	}
	return r, err == nil
}

// with returns the node as it is after its report. It changes neither the node given nor the fleet.
func (f *fleet) with(n Node, r report) (_ Node, changed bool) {
	if r.source == "" {
		presence, err := bus.Decode[*pb.Presence](r.encoded)
		if err != nil || presence.GetNode() != r.node {
			return n, false
		}
		n.Presence, n.Heard = presence, r.at
	} else {
		snapshot, err := decodeWith(r.encoded, r.table)
		if err != nil || snapshot.GetNode() != r.node || snapshot.GetSource() != string(r.source) {
			return n, false
		}
		// A node sends all of its snapshots again after a break, and a hub that has lost its last writes holds
		// older ones. An older one that is newly stored does count: its node was restored from a backup.
		if old := n.Snapshots[r.source]; old != nil && old.GetEpoch() == snapshot.GetEpoch() &&
			(snapshot.GetRevision() == old.GetRevision() || r.readAgain && snapshot.GetRevision() < old.GetRevision()) {
			return n, false
		}
		f.trim(snapshot)
		snapshots := map[role.Role]*pb.Snapshot{}
		maps.Copy(snapshots, n.Snapshots)
		snapshots[r.source], n.Snapshots = snapshot, snapshots
	}
	n.Name, n.Standing = r.node, n.judge(f.now, f.roles)
	return n, true
}
