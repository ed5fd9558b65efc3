package hub

import (
	"time"

	"github.com/npuguard/npuguard/internal/model/role"
	"github.com/npuguard/npuguard/internal/model/stamp"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// maxValid bounds how long a node may ask to be believed without being heard.
const maxValid = 5 * time.Minute

// Standing says how far a node's snapshots at the hub can be trusted.
type Standing int

// The standings. Only Current means that the snapshots are fresh.
const (
	Silent  Standing = iota // not heard from in time, or stopped
	Behind                  // heard from, and some of its snapshots have yet to arrive
	Current                 // heard from, and the hub has every snapshot that it had then
)

func (s Standing) String() string { return [...]string{"silent", "behind", "current"}[s] }

// Node is what the hub knows of one node. Its map and messages must not be changed.
type Node struct {
	Name      string
	Snapshots map[role.Role]*pb.Snapshot
	Presence  *pb.Presence // nil if it has never sent one
	Heard     time.Time    // when the hub stored Presence, by the hub's clock
	Standing  Standing
}

// Service returns how a service was when the node was last heard from, or nil.
func (n Node) Service(r role.Role) *pb.Presence_Service {
	for _, s := range n.Presence.GetServices() {
		if s.GetSource() == string(r) {
			return s
		}
	}
	return nil
}

// The time in transit, up to [ioTimeout] for each of two exchanges, looks like a clock that is behind. So an
// offset counts only from leastOffset on, and is rounded, so that two looks at a node agree on it.
const leastOffset, offsetStep = 15 * time.Second, 10 * time.Second

// ClockAhead returns how far the node's wall clock was ahead of the hub's when it was last heard from.
func (n Node) ClockAhead() time.Duration {
	if n.Presence.GetStamp() == nil {
		return 0
	}
	ahead := stamp.From(n.Presence.GetStamp()).Wall.Sub(n.Heard)
	if ahead.Abs() < leastOffset {
		return 0
	}
	return ahead.Round(offsetStep)
}

// Delegated reports whether the node leaves its ConfigMap to the cluster's cmwriter. A cmwriter
// on the node has the right of way, whatever its bus was told.
func (n Node) Delegated() bool {
	return n.Service(role.Bus).GetStatus().GetClusterWriter() && !n.Service(role.Cmwriter).GetRunning() &&
		n.Snapshots[role.Resetter].GetResetter().GetMode() != pb.ResetMode_RESET_MODE_DRY_RUN
}

// Answers returns the readiness of the services that were running. A frozen one's is nil.
func (n Node) Answers() map[role.Role]*pb.StatusResponse {
	answers := map[role.Role]*pb.StatusResponse{}
	for _, s := range n.Presence.GetServices() {
		if s.GetRunning() {
			answers[role.Role(s.GetSource())] = s.GetStatus()
		}
	}
	return answers
}

// judge returns the node's standing at the hub's time now, as far as the given services go.
func (n Node) judge(now time.Time, roles []role.Role) Standing {
	valid := min(time.Duration(n.Presence.GetValidMs())*time.Millisecond, maxValid)
	if n.Presence == nil || n.Presence.GetLeaving() || n.Presence.GetForgotten() || now.Sub(n.Heard) > valid {
		return Silent
	}
	for _, r := range roles {
		if told, have := n.Service(r), n.Snapshots[r]; told.GetEpoch() != "" && (have.GetEpoch() != told.GetEpoch() || have.GetRevision() < told.GetRevision()) {
			return Behind
		}
	}
	return Current
}
