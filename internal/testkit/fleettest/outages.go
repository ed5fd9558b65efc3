package fleettest

import (
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/npuguard/npuguard/internal/model/outage"
	"github.com/npuguard/npuguard/internal/model/role"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// told is what the services have last said that they keep out.
type told struct {
	upgrader, resetter *pb.Outages
	at                 time.Duration // the age at which the upgrader did
}

// tellVerdict has the upgrader tell its outages if they have changed, or in any case with again.
func (n *node) tellVerdict(again bool) {
	if now := n.upgrader.Outages(); again || !proto.Equal(now, n.told.upgrader) {
		n.told.upgrader, n.told.at = now, n.age
		n.publishAs(role.Upgrader, "input.outages", &pb.Fact{Body: &pb.Fact_Outages{Outages: now}})
	}
}

// tellRepair follows each change of the repair.
func (n *node) tellRepair() {
	n.Resetter = &pb.ResetterState{}
	switch r := n.repair; {
	case r == nil:
	case r.reset != nil:
		n.Resetter.Current, n.Resetter.Resetting = r.reset, allChips()
	default:
		n.Resetter.Drains = []*pb.Drain{{Chip: r.chip, Group: allChips(), SinceMs: n.now.Wall.UnixMilli(), HoldLapses: n.now.Add(n.fleet.EvictAfter + idleWait).Proto()}}
	}
	if now := outage.OfResetter(n.Resetter); !proto.Equal(now, n.told.resetter) {
		n.told.resetter = now
		n.publishAs(role.Resetter, "input.outages", &pb.Fact{Body: &pb.Fact_Outages{Outages: now}})
	}
}
