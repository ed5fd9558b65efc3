package detector_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/npuguard/npuguard/internal/config/configfile"
	"github.com/npuguard/npuguard/internal/driver/call"
	"github.com/npuguard/npuguard/internal/driver/simulator"
	"github.com/npuguard/npuguard/internal/model/hang"
	"github.com/npuguard/npuguard/internal/model/npu"
	"github.com/npuguard/npuguard/internal/model/pick"
	"github.com/npuguard/npuguard/internal/model/role"
	"github.com/npuguard/npuguard/internal/testkit/bustest"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// minutely lets samples fall due until the condition holds.
func (n *node) minutely(what string, holds func() bool) {
	n.t.Helper()
	n.inTime(what, func() bool {
		if holds() {
			return true
		}
		n.advance(hang.Interval)
		return false
	})
}

// asked lists the chip of each call of that function.
func (n *node) asked(f call.Func) (chips []npu.ChipID) {
	for _, c := range n.sim.Calls() {
		if c.Func == f {
			chips = append(chips, *c.Chip)
		}
	}
	return chips
}

func (n *node) state() *pb.DetectorState { return n.Snapshot(role.Detector).GetDetector() }

func TestAHangNamesOnlyThePodOfItsProcesses(t *testing.T) {
	const uid = "11111111-2222-3333-4444-555555555555"
	n := newNode(t, simulator.Ascend310P)
	n.bind(`exit 1`)
	n.worker.ProcDir = t.TempDir()
	for chip, cgroup := range []string{"/kubepods/pod" + uid + "/" + strings.Repeat("a", 64), "/user.slice/session-4.scope"} {
		dir := filepath.Join(n.worker.ProcDir, fmt.Sprint(10+chip))
		n.must(os.Mkdir(dir, 0o755), os.WriteFile(filepath.Join(dir, "cgroup"), []byte("0::"+cgroup+"\n"), 0o644),
			os.WriteFile(filepath.Join(dir, "stat"), []byte("10 (job) S"+strings.Repeat(" 0", 49)+"\n"), 0o644),
			n.sim.SetProcesses(npu.ChipID(chip), int32(10+chip)), n.sim.Still(npu.ChipID(chip)))
	}
	hold := func(holders ...*pb.Holder) {
		n.Save(role.Allocator, &pb.Snapshot{Body: &pb.Snapshot_Allocator{Allocator: &pb.AllocatorState{Usage: &pb.Usage{Holders: holders}}}})
	}
	expect := func() {
		t.Helper()
		if got := fmt.Sprint(pick.Each(n.state().GetHangs(), (*pb.Hang).GetPods)); got != "[[a/hung] []]" {
			t.Errorf("the hangs are of %s", got)
		}
	}
	hold(&pb.Holder{Chip: 0, Pod: "a/hung", Uid: uid}, &pb.Holder{Chip: 1, Pod: "a/bystander"})
	n.start()
	n.AwaitReady(role.Detector)
	n.minutely("both hangs", func() bool { return len(n.state().GetHangs()) == 2 })
	expect()
	hold(&pb.Holder{Chip: 0, Pod: "a/next", Uid: strings.ReplaceAll(uid, "1", "9")})
	n.minutely("a sample beside the next pod", func() bool { return len(n.state().GetContests()) > 0 })
	expect()
}

func TestAProcessThatSleepsHangs(t *testing.T) {
	n := newNode(t, simulator.A2)
	runs := filepath.Join(t.TempDir(), "runs")
	n.bind(`case "$*" in *-stat*) echo "$*" >> ` + runs + `; printf 'roce_tx_all_pkt_num:7\nroce_rx_all_pkt_num:9\n' ;; *) echo "link status: UP" ;; esac`)
	sleeper := exec.CommandContext(t.Context(), "sleep", "600")
	n.must(sleeper.Start())
	t.Cleanup(func() { _ = sleeper.Wait() }) // it is killed
	pid := int32(sleeper.Process.Pid)
	const unseen = 1<<22 + 1 // above any id that Linux gives
	n.must(n.sim.SetProcesses(1, pid), n.sim.Still(1), n.sim.SetProcesses(2, pid), n.sim.SetProcesses(3, unseen), n.sim.Still(3))
	n.start()
	n.AwaitReady(role.Detector)
	n.minutely("the hang, and word of the process that cannot be seen", func() bool { return len(n.state().GetHangs()) > 0 && len(n.state().GetUnsampled()) > 0 })
	n.expect("1 200001002 OCCUR POLL")
	if h, u := n.state().GetHangs()[0], n.state().GetUnsampled()[0]; !slices.Equal(h.GetPids(), []int32{pid}) || h.Traffic == nil || h.MemoryChange == nil ||
		u.GetChip() != 3 || !strings.Contains(u.GetCause(), "PID namespace") {
		t.Errorf("the state has %v and %v", h, u)
	}
	log, err := os.ReadFile(runs)
	n.must(err)
	if strings.Contains(string(log), "-i 0 ") || !strings.Contains(string(log), "-i 2 -stat -g\n") || slices.Contains(n.asked(call.CoreUse), 0) {
		t.Errorf("an idle chip was sampled, or a busy one has no baseline: hccn_tool ran with %q", log)
	}

	n.must(n.sim.Break(simulator.Trouble{Effect: simulator.Fail, Func: call.Processes, Chips: []npu.ChipID{1}, Times: 1}))
	before := len(n.asked(call.CoreUse))
	n.minutely("samples after a list that failed", func() bool {
		return len(pick.All(n.asked(call.CoreUse)[before:], func(chip npu.ChipID) bool { return chip == 1 })) > 2
	})
	n.expect("1 200001002 OCCUR POLL")

	n.stop()
	n.start()
	n.AwaitReady(role.Detector)
	n.expectActive(1, npu.CodeHang)
	n.must(n.sim.SetProcesses(1, pid))
	n.minutely("the recovery", n.heard(2))
	n.expect("1 200001002 OCCUR POLL", "1 200001002 RECOVER POLL")
}

func TestTheHangFileIsFollowed(t *testing.T) {
	n := newNode(t, simulator.Ascend310P)
	n.config.ConfigDir = t.TempDir()
	write := func(text string) {
		n.must(os.WriteFile(filepath.Join(n.config.ConfigDir, configfile.HangName), []byte(text), 0o644))
	}
	n.must(n.sim.SetProcesses(1, 41), n.sim.Still(1))
	n.start()
	n.AwaitReady(role.Detector)
	n.minutely("a hang, with no file", n.heard(1))
	write(`{"HangDetection":{"Enabled":false}}`)
	n.expect("1 200001002 OCCUR POLL", "1 200001002 RECOVER POLL")

	write(`{"HangDetection":`)
	bustest.Eventually(t, "the problem", func() bool { return len(n.state().GetProblems()) > 0 })
	n.stop()
	before := len(n.asked(call.Processes))
	n.start()
	n.AwaitReady(role.Detector)
	for range 3 {
		n.advance(hang.Interval)
		n.idle(1)
	}
	if after := len(n.asked(call.Processes)); after != before {
		t.Errorf("the last good file switches it off, and processes were listed %d times", after-before)
	}
	n.must(os.Remove(filepath.Join(n.config.ConfigDir, configfile.HangName)))
	bustest.Eventually(t, "the problem to go", func() bool { return len(n.state().GetProblems()) == 0 })
	n.minutely("the defaults again", n.heard(3))
}
