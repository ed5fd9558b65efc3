package explain_test

import (
	"strings"
	"testing"
	"time"

	"github.com/npuguard/npuguard/internal/model/role"
	"github.com/npuguard/npuguard/internal/view/explain"
	"github.com/npuguard/npuguard/internal/view/status"
	"github.com/npuguard/npuguard/internal/view/term"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

func TestARefusedDiePolicyIsANoteAndNoErrorInAFile(t *testing.T) {
	n := status.Build(status.Input{Node: "a", Snapshots: map[role.Role]*pb.Snapshot{
		role.Upgrader: {Body: &pb.Snapshot_Upgrader{Upgrader: &pb.UpgraderState{Policy: &pb.Policy{}, Health: &pb.Health{}}}},
		role.Detector: {Body: &pb.Snapshot_Detector{Detector: &pb.DetectorState{DiePolicyProblem: "it is not permitted"}}},
	}}, time.Unix(1060, 0))
	var out strings.Builder
	explain.Status(term.NewPrinter(&out), &n)
	if !strings.Contains(out.String(), "it is not permitted") || n.Policy.Broken() {
		t.Errorf("want the cause, and a sound policy, in\n%s", &out)
	}
}
