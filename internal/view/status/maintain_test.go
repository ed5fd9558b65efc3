package status_test

import (
	"strings"
	"testing"
	"time"

	"github.com/npuguard/npuguard/internal/model/role"
	"github.com/npuguard/npuguard/internal/model/stamp"
	"github.com/npuguard/npuguard/internal/view/status"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

func TestMaintainIsNotSentToAnUpgraderThatLacksIt(t *testing.T) {
	for _, maintains := range []bool{false, true} {
		state := &pb.Snapshot_Upgrader{Upgrader: &pb.UpgraderState{Maintains: maintains}}
		n := status.Build(status.Input{Snapshots: map[role.Role]*pb.Snapshot{role.Upgrader: {Body: state}}}, time.Now())
		if refusal := n.Unmaintainable(); strings.Contains(refusal, "upgrade it first") == maintains || (refusal == "") != maintains {
			t.Errorf("with maintains %v: %q", maintains, refusal)
		}
	}
}

func TestANodeIsInMaintenanceOnlyWhileAllItsChipsAre(t *testing.T) {
	until := func(ms int64) status.Chip {
		return status.Chip{Maintenance: &status.Maintenance{Until: stamp.Millis(ms)}}
	}
	for want, chips := range map[int64][]status.Chip{5: {until(9), until(5), until(7)}, 0: {until(9), {}, until(7)}} {
		if got := (&status.Node{Chips: chips}).MaintainedUntil(); !got.Equal(stamp.Millis(want)) {
			t.Errorf("until %v, want %v", got, stamp.Millis(want))
		}
	}
}
