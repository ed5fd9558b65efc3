package status_test

import (
	"encoding/json"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/npuguard/npuguard/internal/model/role"
	"github.com/npuguard/npuguard/internal/model/stamp"
	"github.com/npuguard/npuguard/internal/view/status"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

const nowMs = 1_800_000_000_000

func build(h *pb.ChipHealth, down ...role.Role) status.Chip {
	in := status.Input{Answers: map[role.Role]*pb.StatusResponse{}, Snapshots: map[role.Role]*pb.Snapshot{
		role.Upgrader: {Body: &pb.Snapshot_Upgrader{Upgrader: &pb.UpgraderState{
			Health: &pb.Health{Chips: []*pb.ChipHealth{h}},
			Policy: &pb.Policy{
				Rules: &pb.Rules{Frequency: []*pb.FrequencyRule{{Codes: []uint64{0xA, 0xB, 0xC}, Times: 3, WindowSeconds: 60}}},
			},
		}}},
	}}
	for _, r := range role.Services() {
		in.Answers[r] = &pb.StatusResponse{}
	}
	for _, r := range down {
		delete(in.Answers, r)
	}
	return status.Build(in, time.UnixMilli(nowMs)).Chips[0]
}

func TestNothingKnown(t *testing.T) {
	n := status.Build(status.Input{Answers: map[role.Role]*pb.StatusResponse{role.Bus: {}, role.Detector: nil, role.Upgrader: {WaitingFor: []string{"x"}}}}, time.Now())
	for r, want := range map[role.Role]status.ServiceState{
		role.Bus: status.Ready, role.Detector: status.Frozen, role.Upgrader: status.Waiting,
		role.Resetter: status.Down, role.Allocator: status.Unused,
	} {
		if got := n.Service(r).State; got != want {
			t.Errorf("the %s is %s, want %s", r, got, want)
		}
	}
	if text, err := json.Marshal(n); err != nil || strings.Contains(string(text), "null") {
		t.Errorf("%s, %v", text, err)
	}
}

func TestState(t *testing.T) {
	for want, h := range map[status.State]*pb.ChipHealth{
		status.Isolated:  {IsolationId: "x", Absent: true, Unhealthy: true},
		status.Absent:    {Absent: true, Unhealthy: true},
		status.Unhealthy: {Unhealthy: true, Blind: "x"},
		status.Blind:     {Blind: "x"},
		status.Draining:  {Level: pb.Level_LEVEL_PRE_SEPARATE_NPU, InUse: true},
		status.Degraded:  {NetworkUnhealthy: true},
		status.Healthy:   {Level: pb.Level_LEVEL_NOT_HANDLE_FAULT},
	} {
		if got := build(h).State; got != want {
			t.Errorf("%v is %s, want %s", h, got, want)
		}
	}
}

func TestProgressAgesWithoutANewSnapshot(t *testing.T) {
	var got []string
	for _, p := range build(&pb.ChipHealth{Progress: []*pb.Progress{
		{Code: 0xA, OccurrencesMs: []int64{nowMs - 60_001, nowMs - 60_000}},
		{Code: 0xB, Spelling: "000B", OccurrencesMs: []int64{nowMs - 1, nowMs}},
		{Code: 0xC, OccurrencesMs: []int64{nowMs - 60_001}},
	}}).Progress {
		got = append(got, p.Code+": "+p.Text)
	}
	if diff := cmp.Diff([]string{"000B: 2 of 3 in 1m", "A: 1 of 3 in 1m"}, got); diff != "" {
		t.Error(diff)
	}
}

func TestReleaseGoesByTheLastReason(t *testing.T) {
	timed := func(dueMs int64) *pb.Reason {
		return &pb.Reason{Code: 0xA, ReleaseAfterSeconds: new(uint32(60)), ReleaseDueMs: dueMs}
	}
	check := func(h *pb.ChipHealth, obstacle status.Obstacle, dueMs int64, down ...role.Role) {
		t.Helper()
		if got := build(h, down...).Release; got.Obstacle != obstacle || !got.Due.Equal(stamp.Millis(dueMs)) {
			t.Errorf("got %+v", got)
		}
	}
	check(&pb.ChipHealth{Reasons: []*pb.Reason{timed(nowMs + 9), timed(nowMs + 1)}}, "", nowMs+9)
	check(&pb.ChipHealth{Reasons: []*pb.Reason{timed(nowMs), {Who: "on-call"}}}, status.NeedsPerson, 0)
	check(&pb.ChipHealth{Reasons: []*pb.Reason{timed(nowMs), timed(0)}, Faults: []*pb.Fault{{Code: 0xA}}}, status.FaultActive, 0)
	check(&pb.ChipHealth{Reasons: []*pb.Reason{timed(nowMs)}, Blind: "x"}, status.Unreadable, nowMs)
	check(&pb.ChipHealth{Reasons: []*pb.Reason{timed(nowMs)}}, status.ServiceDown, nowMs, role.Detector)
}

func TestTheUpgradersOutlookIsShownAsItIs(t *testing.T) {
	for obstacle, want := range map[pb.ReleaseObstacle]status.Obstacle{
		pb.ReleaseObstacle_RELEASE_OBSTACLE_UNSPECIFIED: status.NoObstacle,
		pb.ReleaseObstacle_RELEASE_OBSTACLE_UNSEEN:      status.Unreadable,
		99: status.OtherObstacle,
	} {
		// By its own fields this reason would wait for a person.
		outlook := &pb.Outlook{DueMs: nowMs, Obstacle: obstacle}
		c := build(&pb.ChipHealth{Life: &pb.Life{}, Outlook: outlook, Reasons: []*pb.Reason{{Outlook: outlook}}})
		if got := *c.Release; got.Obstacle != want || got.Due.UnixMilli() != nowMs || got != *c.Reasons[0].Release {
			t.Errorf("%v is shown as %+v", obstacle, got)
		}
	}
}

func TestAChipIsOutWithItsCardByAnyUpgrader(t *testing.T) {
	withCard, faulty := &pb.Life{Stage: pb.Stage_STAGE_OUT_WITH_CARD}, &pb.Life{Stage: pb.Stage_STAGE_FAULTY}
	for h, want := range map[*pb.ChipHealth]bool{
		{Unhealthy: true, Life: withCard, Level: pb.Level_LEVEL_NOT_HANDLE_FAULT}: true,
		{Unhealthy: true, Life: faulty, Level: pb.Level_LEVEL_RESTART_NPU}:        false,
		{Unhealthy: true}: true,
		{Unhealthy: true, Level: pb.Level_LEVEL_RESTART_NPU}: false,
	} {
		if c := build(h); c.WithCard != want || c.State != status.Unhealthy {
			t.Errorf("%v is %s, and with its card: %v", h, c.State, c.WithCard)
		}
	}
}

func TestAnAllocatorThatWasRemovedIsNotMissed(t *testing.T) {
	for removed, want := range map[bool]status.ServiceState{false: status.Down, true: status.Unused} {
		n := status.Build(status.Input{Snapshots: map[role.Role]*pb.Snapshot{
			role.Upgrader:  {Body: &pb.Snapshot_Upgrader{Upgrader: &pb.UpgraderState{Health: &pb.Health{Chips: []*pb.ChipHealth{{}}}}}},
			role.Resetter:  {Body: &pb.Snapshot_Resetter{Resetter: &pb.ResetterState{NoAllocator: removed}}},
			role.Allocator: {Body: &pb.Snapshot_Allocator{Allocator: &pb.AllocatorState{Usage: &pb.Usage{Holders: []*pb.Holder{{Pod: "a/b"}}}}}},
		}}, time.Now())
		if got := n.Service(role.Allocator).State; got != want || (len(n.Chips[0].UsedBy) == 0) != removed {
			t.Errorf("removed is %v: the allocator is %s, and the chip is used by %v", removed, got, n.Chips[0].UsedBy)
		}
	}
}
