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

func TestStatusSaysWhoHangsAndWhereAHangWouldGoUnseen(t *testing.T) {
	var chips []*pb.ChipHealth
	for id := range uint32(3) {
		chips = append(chips, &pb.ChipHealth{Chip: &pb.Chip{Id: id}})
	}
	n := status.Build(status.Input{Node: "a", Snapshots: map[role.Role]*pb.Snapshot{
		role.Upgrader: {Body: &pb.Snapshot_Upgrader{Upgrader: &pb.UpgraderState{Policy: &pb.Policy{}, Health: &pb.Health{Chips: chips}}}},
		role.Detector: {Body: &pb.Snapshot_Detector{Detector: &pb.DetectorState{
			Hangs:     []*pb.Hang{{Chip: 0, Pids: []int32{7}}},
			Unsampled: []*pb.Unsampled{{Chip: 1, Cause: "chip 1: no tool"}, {Chip: 2, Cause: "chip 2: no tool"}},
		}}},
	}}, time.Unix(1060, 0))
	var out strings.Builder
	explain.Status(term.NewPrinter(&out), &n)
	for _, want := range []string{"chip 0: process 7 hangs", "2: a hang would go unseen: no tool"} {
		if !strings.Contains(out.String(), want) || strings.Count(out.String(), "no tool") != 1 {
			t.Errorf("want %q, and the cause once, in\n%s", want, &out)
		}
	}
}
