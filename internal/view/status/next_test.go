package status_test

import (
	"strings"
	"testing"
	"time"

	"github.com/npuguard/npuguard/internal/model/role"
	"github.com/npuguard/npuguard/internal/view/status"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// An upgrader that does not know the command would pass over it, while the person is told that it is stored.
func TestForgetIsNotSentToAnUpgraderThatLacksIt(t *testing.T) {
	for _, forgets := range []bool{false, true} {
		state := &pb.UpgraderState{Forgets: forgets, Health: &pb.Health{Chips: []*pb.ChipHealth{{Chip: &pb.Chip{}, Absent: true}}}}
		n := status.Build(status.Input{Snapshots: map[role.Role]*pb.Snapshot{role.Upgrader: {Body: &pb.Snapshot_Upgrader{Upgrader: state}}}}, time.Now())
		if refusal := n.Unforgettable(&n.Chips[0]); strings.Contains(refusal, "upgrade it first") == forgets || (refusal == "") != forgets {
			t.Errorf("with forgets %v: %q", forgets, refusal)
		}
	}
}
