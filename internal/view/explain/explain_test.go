package explain_test

import (
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/npuguard/npuguard/internal/model/answer"
	"github.com/npuguard/npuguard/internal/model/npu"
	"github.com/npuguard/npuguard/internal/model/role"
	"github.com/npuguard/npuguard/internal/model/words"
	"github.com/npuguard/npuguard/internal/view/explain"
	"github.com/npuguard/npuguard/internal/view/status"
	"github.com/npuguard/npuguard/internal/view/term"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

const nowMs = 1_800_000_000_000

// input is a node with one healthy chip, whose services all answer.
func input(resetter *pb.ResetterState) status.Input {
	chips := []*pb.ChipHealth{{Chip: &pb.Chip{Name: "Ascend910-0"}}}
	in := status.Input{Node: "node", Answers: map[role.Role]*pb.StatusResponse{}, Snapshots: map[role.Role]*pb.Snapshot{
		role.Upgrader: {Body: &pb.Snapshot_Upgrader{Upgrader: &pb.UpgraderState{Health: &pb.Health{Chips: chips}}}},
		role.Resetter: {Body: &pb.Snapshot_Resetter{Resetter: resetter}},
	}}
	for _, r := range role.Services() {
		in.Answers[r] = &pb.StatusResponse{}
	}
	return in
}

func build(in status.Input) *status.Node {
	return new(status.Build(in, time.UnixMilli(nowMs)))
}

func expect(t *testing.T, pattern string, write func(*term.Printer)) {
	t.Helper()
	var out strings.Builder
	if write(term.NewPrinter(&out)); !regexp.MustCompile(pattern).MatchString(out.String()) {
		t.Errorf("want %s in:\n%s", pattern, &out)
	}
}

func TestCommandsTellThePauseThatIsInForce(t *testing.T) {
	own, fleet := &pb.ResetPause{Who: "on-call", SinceMs: nowMs}, &pb.ResetPause{Who: "platform", SinceMs: nowMs, Fleet: true}
	pause, resume := &pb.Command{Action: &pb.Command_Pause_{}}, &pb.Command{Action: &pb.Command_Resume_{}}
	for _, c := range []struct {
		command       *pb.Command
		before, after *pb.ResetPause
		want          string
	}{
		{resume, own, fleet, `^Resets have not resumed on node\. .* still paused across the fleet by platform .*\n.*: npuguard resume\n$`},
		{resume, fleet, nil, `^Resumed resets on node\.\nThey were paused across the fleet by platform`},
		{pause, fleet, fleet, `^Paused resets on node\. For longer than that they are paused across the fleet by platform .*\n$`},
		{pause, fleet, own, `^Paused resets on node until "npuguard resume"\.\n$`},
		{pause, nil, nil, `^The pause .* has ended already\.\n$`},
	} {
		before, after := build(input(&pb.ResetterState{Pause: c.before})), build(input(&pb.ResetterState{Pause: c.after}))
		expect(t, c.want, func(p *term.Printer) { explain.Applied(p, c.command, before, after) })
	}
}

func TestAdviceNamesTheHubThatHoldsAResetBack(t *testing.T) {
	for age, want := range map[time.Duration]string{
		time.Minute:     `Next      wait for npuguard\n(?s:.*)What to do\n  Wait: its reset waits for the hub`,
		answer.Patience: `Next      inspect by a person\n(?s:.*)What to do\n  Bring back the hub`,
	} {
		n := build(faulty(&pb.ResetBlocked{Cause: pb.BlockCause_BLOCK_CAUSE_HUB_UNREACHABLE}, age))
		expect(t, want, func(p *term.Printer) { explain.Why(p, n, &n.Chips[0]) })
	}
}

// faulty is the node of input, whose chip has had a fault for some time, and is not reset.
func faulty(b *pb.ResetBlocked, age time.Duration) status.Input {
	in := input(&pb.ResetterState{Blocked: []*pb.ResetBlocked{b}})
	npu.AddFault(in.Snapshots[role.Upgrader].GetUpgrader().Health.Chips[0], &pb.Fault{
		Code: 0x8C03A000, Spelling: "8C03A000", Level: pb.Level_LEVEL_RESTART_NPU, Unhealthy: true, SinceMs: nowMs - age.Milliseconds(),
	})
	return in
}

func TestTheFleetListsAPersonsStepsFirst(t *testing.T) {
	var members []status.Member
	for name, age := range map[string]time.Duration{"a": time.Minute, "b": answer.Patience} {
		in := faulty(&pb.ResetBlocked{Cause: pb.BlockCause_BLOCK_CAUSE_FLEET_LIMIT}, age)
		in.Node, in.Hub = name, &status.Link{Standing: status.Current}
		members = append(members, status.Summarise(build(in)))
	}
	fleet := status.BuildFleet(words.Lang{}, members, nil, nil, time.UnixMilli(nowMs))
	expect(t, `\nNext      b, chip 0: inspect by a person\n +a, chip 0: reset by npuguard\n\nFor one node`, func(p *term.Printer) { explain.Fleet(p, fleet, false) })
}

func TestNoChipIsCalledHealthyFromStaleState(t *testing.T) {
	for _, stopped := range []role.Role{role.Detector, role.Upgrader} {
		in := input(nil)
		in.Answers[stopped] = nil
		n := build(in)
		expect(t, `^node: 1 chip, 1 last seen healthy (?s:.*)\nAscend910-0  last seen healthy `, func(p *term.Printer) { explain.Status(p, n) })
		expect(t, `^Ascend910-0 was last seen healthy\.(?s:.*)Faults +none known`, func(p *term.Printer) { explain.Why(p, n, &n.Chips[0]) })
		release := &pb.Command_Release{}
		expect(t, `may have a fault`, func(p *term.Printer) {
			explain.Applied(p, &pb.Command{Action: &pb.Command_Release_{Release: release}}, n, n)
		})
		if got := explain.Futile(release, n, &n.Chips[0]); strings.Contains(got, "if an isolation is waiting") != (stopped == role.Upgrader) {
			t.Errorf("with the %s frozen, a release is refused with %q", stopped, got)
		}
	}
}

func TestPodsAreShownOnceAndAsText(t *testing.T) {
	pod := &pb.Holder{Pod: "train/job-0\x1b[2J"}
	in := input(&pb.ResetterState{Blocked: []*pb.ResetBlocked{{Cause: pb.BlockCause_BLOCK_CAUSE_IN_USE, Holders: []*pb.Holder{pod}}}})
	usage := &pb.Usage{Holders: []*pb.Holder{pod, {Pod: "serve/web-0"}, {Chip: 1, Pod: "on/another-chip"}}}
	in.Snapshots[role.Allocator] = &pb.Snapshot{Body: &pb.Snapshot_Allocator{Allocator: &pb.AllocatorState{Usage: usage}}}
	n := build(in)
	expect(t, `\nAscend910-0 +healthy +- +- +train/job-0\\x1b\[2J \+1 `, func(p *term.Printer) { explain.Status(p, n) })
	expect(t, `\nUsed by +train/job-0\\x1b\[2J, serve/web-0\n`, func(p *term.Printer) { explain.Why(p, n, &n.Chips[0]) })
}

func TestIsolateSaysWhenTheSchedulerCannotBeTold(t *testing.T) {
	in := input(nil)
	in.Answers[role.Cmwriter].WaitingFor = []string{"the API server"}
	n, isolate := build(in), &pb.Command{Action: &pb.Command_Isolate_{Isolate: &pb.Command_Isolate{}}}
	expect(t, `\nThe ConfigMap may not say so yet: .* for the API server\n$`, func(p *term.Printer) { explain.Applied(p, isolate, n, n) })
}

func TestWhatIsNotUnderstoodAsksForAnEdit(t *testing.T) {
	in := input(&pb.ResetterState{})
	in.Snapshots[role.Upgrader].GetUpgrader().Health.Unread = []string{"acme-3"}
	n := build(in)
	chip := &n.Chips[0]
	if steps := n.Next(chip); chip.State != status.Withheld || !strings.Contains(chip.Withheld.Detail, "acme-3") || !strings.HasPrefix(steps[0].Text, "Edit") {
		t.Errorf("the chip is %s for %+v, and the advice is %v", chip.State, chip.Withheld, steps)
	}
}
