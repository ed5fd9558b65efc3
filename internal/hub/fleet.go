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
}

func newFleet(roles []role.Role) *fleet {
	if len(roles) == 0 {
		roles = role.Services()
	}
	return &fleet{roles: roles, nodes: map[string]Node{}, trim: func(*pb.Snapshot) {}, tables: tables{}}
}

// add returns the node that the message has changed, if any.
func (f *fleet) add(s bus.Stored) (n Node, changed bool) {
	name, kind := bus.Split(s.Origin)
	n = f.nodes[name]
	readAgain := !s.At.After(f.latest)
	if !readAgain {
		f.latest = s.At
	}
	if source := role.Role(strings.TrimPrefix(kind, "state.")); slices.Contains(f.roles, source) {
		snapshot, err := f.tables.snapshot(s.Msg)
		if err != nil || snapshot.GetNode() != name || snapshot.GetSource() != string(source) {
			return n, false
		}
		// A node sends all of its snapshots again after a break, and a hub that has lost its last writes holds
		// older ones. An older one that is newly stored does count: its node was restored from a backup.
		if old := n.Snapshots[source]; old != nil && old.GetEpoch() == snapshot.GetEpoch() &&
			(snapshot.GetRevision() == old.GetRevision() || readAgain && snapshot.GetRevision() < old.GetRevision()) {
			return n, false
		}
		f.trim(snapshot)
		snapshots := map[role.Role]*pb.Snapshot{}
		maps.Copy(snapshots, n.Snapshots)
		snapshots[source], n.Snapshots = snapshot, snapshots
	} else if kind == presenceKind {
		presence, err := decode[*pb.Presence](s.Msg)
		if err != nil || presence.GetNode() != name {
			return n, false
		}
		n.Presence, n.Heard = presence, s.At
	} else {
		return n, false
	}
	n.Name, n.Standing = name, n.judge(f.now, f.roles)
	f.nodes[name] = n
	return n, true
}
