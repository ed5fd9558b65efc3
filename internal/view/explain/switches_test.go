package explain_test

import (
	"strings"
	"testing"
	"time"

	"github.com/npuguard/npuguard/internal/model/role"
	"github.com/npuguard/npuguard/internal/model/stamp"
	"github.com/npuguard/npuguard/internal/model/switches"
	"github.com/npuguard/npuguard/internal/model/words"
	"github.com/npuguard/npuguard/internal/view/explain"
	"github.com/npuguard/npuguard/internal/view/history"
	"github.com/npuguard/npuguard/internal/view/status"
	"github.com/npuguard/npuguard/internal/view/term"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

func portDown(port uint32) *pb.SwitchFault {
	return &pb.SwitchFault{
		EventType: switches.EventPortDown, SubType: switches.SubPortDown, PeerKind: switches.PeerNPU, PeerId: 3, SwitchChip: 2, Port: port,
		Stamp: stamp.Stamp{Wall: time.Unix(1000, 0)}.Proto(),
	}
}

// switchViews gives status, why of a sound chip, why of the switches, and the fleet.
func switchViews(verdict *pb.SwitchHealth, down role.Role) [4]string {
	in := status.Input{Node: "a", Hub: &status.Link{Standing: status.Current}, Answers: map[role.Role]*pb.StatusResponse{}, Snapshots: map[role.Role]*pb.Snapshot{
		role.Detector: {Body: &pb.Snapshot_Detector{Detector: &pb.DetectorState{Switches: &pb.SwitchReading{}}}},
		role.Upgrader: {Body: &pb.Snapshot_Upgrader{Upgrader: &pb.UpgraderState{
			Switches: verdict, Policy: &pb.Policy{}, Health: &pb.Health{Chips: []*pb.ChipHealth{{Chip: &pb.Chip{Name: "c0"}}}},
		}}},
	}}
	for _, r := range role.Services() {
		if r != down {
			in.Answers[r] = &pb.StatusResponse{}
		}
	}
	n := status.Build(in, time.Unix(1060, 0))
	var out [4]strings.Builder
	explain.Status(term.NewPrinter(&out[0]), &n)
	explain.Why(term.NewPrinter(&out[1]), &n, &n.Chips[0])
	explain.WhySwitches(term.NewPrinter(&out[2]), &n)
	explain.Fleet(term.NewPrinter(&out[3]), status.BuildFleet(words.Lang{}, []status.Member{status.Summarise(&n)}, nil, nil, n.Time), false)
	return [4]string{out[0].String(), out[1].String(), out[2].String(), out[3].String()}
}

func TestNoViewTakesDeadOrUnknownSwitchesForHealthy(t *testing.T) {
	dead := &pb.SwitchHealth{Level: pb.SwitchLevel_SWITCH_LEVEL_SEPARATE, Since: portDown(0).GetStamp()}
	for port := range uint32(6) {
		dead.Faults = append(dead.Faults, &pb.JudgedSwitchFault{Fault: portDown(port), Level: dead.GetLevel(), Listed: true})
	}
	broken := &pb.SwitchHealth{Problems: []*pb.Problem{{File: "SwitchFaultCode.json", Message: "not valid JSON"}}}
	for name, c := range map[string]struct {
		verdict *pb.SwitchHealth
		down    role.Role
		want    [4]string
	}{
		"healthy":      {&pb.SwitchHealth{}, "", [4]string{"Switches  healthy", "Nothing.", "Nothing.", "No node needs attention."}},
		"dead":         {dead, "", [4]string{"1 healthy; switches unhealthy", "Volcano places no job on this node", "switch chip 2 port 5", "switches unhealthy"}},
		"dead, stale":  {dead, role.Detector, [4]string{"and 2 more", "npuguard why switches", "nothing newer is known: the detector is down", "switches unhealthy"}},
		"unread":       {&pb.SwitchHealth{Unknown: "no library"}, "", [4]string{"switches unknown", "are unknown: no library", "npuguard doctor", "switches unknown"}},
		"stale":        {&pb.SwitchHealth{}, role.Upgrader, [4]string{"Switches  unknown", "last seen", "are unknown: the upgrader is down", "upgrader is down"}},
		"not judged":   {nil, "", [4]string{"switches unknown", "not reported their health", "not reported their health", "switches unknown"}},
		"broken table": {broken, "", [4]string{"SwitchFaultCode.json: not valid JSON", "Nothing.", "are healthy", "configuration has errors"}},
	} {
		for i, got := range switchViews(c.verdict, c.down) {
			if !strings.Contains(got, c.want[i]) {
				t.Errorf("%s: no %q in\n%s", name, c.want[i], got)
			}
		}
	}
}

func TestHistoryOfSwitches(t *testing.T) {
	both, judged := []*pb.SwitchFault{portDown(1), portDown(2)}, func(level pb.SwitchLevel) *pb.Fact {
		h := &pb.SwitchHealth{Level: level, Faults: []*pb.JudgedSwitchFault{{Fault: portDown(1)}}}
		return &pb.Fact{Body: &pb.Fact_SwitchesJudged{SwitchesJudged: &pb.SwitchesJudged{Health: h}}}
	}
	var got []string
	for _, f := range []*pb.Fact{
		{Body: &pb.Fact_SwitchesObserved{SwitchesObserved: &pb.SwitchesObserved{Began: both, Ended: both, Reading: &pb.SwitchReading{Active: both[:1]}}}},
		judged(pb.SwitchLevel_SWITCH_LEVEL_SEPARATE), judged(pb.SwitchLevel_SWITCH_LEVEL_NOT_HANDLE),
	} {
		for _, it := range history.Items(&pb.JournalEntry{Fact: f}) {
			got = append(got, it.Text)
		}
	}
	const want = `switch fault [0x08520003,na,npu,na] recovered on switch chip 2 port 1, towards NPU 3
switch fault [0x08520003,na,npu,na] occurred on switch chip 2 port 1, towards NPU 3
switch fault [0x08520003,na,npu,na] occurred on switch chip 2 port 2, towards NPU 3
switch fault [0x08520003,na,npu,na] recovered on switch chip 2 port 2, towards NPU 3
the switches are at Separate: switch chip 2 port 1, towards NPU 3: the port is down [0x08520003,na,npu,na]
the switches are healthy`
	if text := strings.Join(got, "\n"); text != want {
		t.Errorf("got\n%s", text)
	}
}
