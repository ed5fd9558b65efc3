package cmwriter

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/npuguard/npuguard/internal/bus/shell"
	"github.com/npuguard/npuguard/internal/model/deviceinfo"
	"github.com/npuguard/npuguard/internal/model/stamp"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
	"github.com/npuguard/npuguard/services/cmwriter/core"
)

// Remote holds the ports of a node's loop that runs away from the node, in the cluster's cmwriter.
type Remote struct {
	ConfigMap Store
	Node      NodeStore
	Send      func(context.Context, *corev1.Event) error
	// Confirm asks the node whether its health holds. The answer may name snapshots that must be waited for.
	Confirm func(context.Context) (*pb.Presence, error)
}

// HurriedPause is the least time between two reads that fail.
const HurriedPause = core.HurriedPause

// LoggedError is a failure to read that all nodes share, and that each need not log again.
type LoggedError struct{ Cause error }

func (e LoggedError) Error() string { return e.Cause.Error() }

// Spec returns the loop of a node, the very one that it would run itself.
func (r Remote) Spec(node string) shell.Spec {
	return spec(func(sh *shell.Shell, state *pb.CmwriterState) *service {
		// The last leader's clocks were another machine's. Its waits would all be over, and every heartbeat due at once.
		now := sh.Clock.Now()
		rebase := func(s **pb.Stamp) {
			if *s != nil {
				*s = now.Add(-now.Sub(stamp.From(*s))).Proto()
			}
		}
		rebase(&state.Attempted)
		rebase(&state.Written)
		for _, showing := range state.Showings {
			rebase(&showing.Since)
		}
		return newService(sh, state, ports{Config: core.Config{Node: node, Writer: deviceinfo.WriterCluster}, confirm: r.Confirm, send: r.Send, target: r.ConfigMap, nodes: r.Node})
	})
}

// DropOrders takes what was still to be ordered out of a loop's snapshot, and reports whether there was any.
func DropOrders(snapshot *pb.Snapshot) (dropped bool) {
	state := snapshot.GetCmwriter()
	dropped = len(snapshot.Outbox) > 0 || len(state.Orders) > 0 || state.Edits != nil
	state.MustAdopt = state.MustAdopt || core.Adopting(state)
	snapshot.Outbox, state.Orders, state.Edits = nil, nil, nil
	return dropped
}

// NodeEvent makes an Event that is sent beside the node's loop. Its name follows from the node, the reason and since.
func NodeEvent(node string, since time.Time, e *pb.CmwriterState_Event) *corev1.Event {
	name := core.EventName(node, since, e.Reason, e.Reason)
	return eventObject(node, "", core.Event{Name: name, Reason: e.Reason, Action: e.Reason, Message: e.Message, Time: stamp.From(e.Stamp).Wall, Warning: e.Warning})
}

// Trim cuts a snapshot down to what the cmwriter reads.
func Trim(s *pb.Snapshot) {
	s.Outbox = nil
	if resetter := s.GetResetter(); resetter != nil {
		resetter.Memory, resetter.Commands, resetter.Blocked = nil, nil, nil
	}
	if allocator := s.GetAllocator(); allocator != nil {
		allocator.Memory, allocator.Usage = nil, nil
	}
	if upgrader := s.GetUpgrader(); upgrader != nil {
		upgrader.Memory, upgrader.Policy = nil, &pb.Policy{Table: upgrader.GetPolicy().GetTable()}
	}
}
