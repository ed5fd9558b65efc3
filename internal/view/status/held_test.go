package status_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/npuguard/npuguard/internal/model/role"
	"github.com/npuguard/npuguard/internal/model/stamp"
	"github.com/npuguard/npuguard/internal/model/words"
	"github.com/npuguard/npuguard/internal/view/status"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// heldNode holds chips 0 to 3 for a minute from the given time.
func heldNode(from stamp.Stamp) status.Input {
	health := &pb.Health{Chips: []*pb.ChipHealth{
		{Unhealthy: true}, {}, {Blind: "no answer"}, {Maintenance: &pb.Maintenance{}}, {Maintenance: &pb.Maintenance{}, Blind: "no answer"}, {},
	}}
	for id, h := range health.Chips {
		h.Chip = &pb.Chip{Id: uint32(id)}
	}
	in := status.Input{Answers: map[role.Role]*pb.StatusResponse{}, Snapshots: map[role.Role]*pb.Snapshot{
		role.Upgrader: {Body: &pb.Snapshot_Upgrader{Upgrader: &pb.UpgraderState{Health: health}}},
		role.Resetter: {Body: &pb.Snapshot_Resetter{Resetter: &pb.ResetterState{
			Drains: []*pb.Drain{{Group: []uint32{0, 1, 2, 3}, HoldLapses: from.Add(time.Minute).Proto()}},
		}}},
	}}
	for _, r := range role.Services() {
		in.Answers[r] = &pb.StatusResponse{}
	}
	return in
}

func TestAHoldAndMaintenanceAreNoTrouble(t *testing.T) {
	from := stamp.Stamp{Boot: "boot", Wall: time.UnixMilli(nowMs)}
	in := heldNode(from)
	in.Hub = &status.Link{Standing: status.Current}
	n := status.Build(in, from.Wall)
	if got := fmt.Sprint(status.List(n.Chips, n.Seen)); got != "[unhealthy held blind maintenance maintenance healthy]" {
		t.Errorf("the states are %s", got)
	}
	member := status.Summarise(&n)
	if !slices.Equal(member.Concerns, []string{"chip 0 unhealthy", "chip 2 unreadable"}) {
		t.Errorf("the concerns are %q", member.Concerns)
	}
	totals := status.BuildFleet(words.Lang{}, []status.Member{member}, nil, nil, from.Wall).Chips
	if totals[status.Held] != 1 || totals[status.InMaintenance] != 2 || totals[status.Unhealthy] != 1 || totals[status.Withheld] != 0 {
		t.Errorf("the fleet's totals are %v", totals)
	}
}

func TestAHoldEndsByTheNodesClocks(t *testing.T) {
	from := stamp.Stamp{Boot: "boot", Wall: time.UnixMilli(nowMs)}
	for _, c := range []struct {
		when   string
		clocks stamp.Stamp
		wall   time.Duration
		want   status.State
	}{
		{"on the node, after a step forward", from.Add(59 * time.Second), time.Hour, status.Held},
		{"on the node, after a step back", from.Add(time.Minute), -time.Hour, status.Healthy},
		{"from afar, before its end", stamp.Stamp{}, 59 * time.Second, status.Held},
		{"from afar, at its end", stamp.Stamp{}, time.Minute, status.Healthy},
	} {
		in := heldNode(from)
		in.Clocks = c.clocks
		if got := status.Build(in, from.Wall.Add(c.wall)).Chips[1].State; got != c.want {
			t.Errorf("%s the chip is %s, want %s", c.when, got, c.want)
		}
	}
}
