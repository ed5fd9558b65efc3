package status

import (
	"strings"
	"testing"
	"time"

	"github.com/npuguard/npuguard/internal/model/role"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

func TestAWornChipCallsForASpare(t *testing.T) {
	health := &pb.Health{Chips: []*pb.ChipHealth{
		{Chip: &pb.Chip{Id: 0}, Wear: &pb.Wear{RetiredPages: 15}}, {Chip: &pb.Chip{Id: 1}, Wear: &pb.Wear{RetiredPages: 16}},
	}}
	in := Input{
		Answers:   map[role.Role]*pb.StatusResponse{},
		Snapshots: map[role.Role]*pb.Snapshot{role.Upgrader: {Body: &pb.Snapshot_Upgrader{Upgrader: &pb.UpgraderState{Health: health}}}},
	}
	for _, r := range role.Services() {
		in.Answers[r] = &pb.StatusResponse{}
	}
	n := Build(in, time.Unix(1_700_000_000, 0))
	for i, want := range []string{"Nothing.", "Order a spare card"} {
		if got := n.Next(&n.Chips[i]); len(got) != 1 || !strings.HasPrefix(got[0].Text, want) {
			t.Errorf("chip %d: got %v, want %q", i, got, want)
		}
	}
}
