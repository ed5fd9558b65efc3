package cmwriter

import (
	"github.com/npuguard/npuguard/internal/bus/sentry"
	"github.com/npuguard/npuguard/internal/bus/shell"
	"github.com/npuguard/npuguard/internal/model/deviceinfo"
	"github.com/npuguard/npuguard/internal/model/orders"
	"github.com/npuguard/npuguard/internal/model/pick"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
	"github.com/npuguard/npuguard/services/cmwriter/core"
)

// Remote returns the loop of a node for the cluster's cmwriter. It is the very one that the node would run itself.
func Remote(node string, p Ports) shell.Spec {
	return spec(func(sh *shell.Shell, state *pb.CmwriterState) *service {
		return newService(sh, state, core.Config{Node: node, Writer: deviceinfo.WriterCluster, BlindLimit: sentry.DefaultLimit}, p)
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

// Trim cuts a snapshot down to what the cmwriter reads.
func Trim(s *pb.Snapshot) {
	s.Outbox = nil
	if resetter := s.GetResetter(); resetter != nil {
		resetter.Commands = pick.All(resetter.Commands, func(r *pb.CommandResult) bool { _, ours := orders.OfFact(r.GetId()); return ours })
		resetter.Memory = nil
	}
	if allocator := s.GetAllocator(); allocator != nil {
		allocator.Memory = nil
	}
	if upgrader := s.GetUpgrader(); upgrader != nil {
		upgrader.Memory, upgrader.SwitchMemory = nil, &pb.SwitchMemory{Table: upgrader.GetSwitchMemory().GetTable()} // for the policy's hash
	}
}
