package detector_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/npuguard/npuguard/internal/driver/simulator"
	"github.com/npuguard/npuguard/internal/model/contest"
	"github.com/npuguard/npuguard/internal/model/role"
	"github.com/npuguard/npuguard/internal/model/words"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

func TestContainersThatHoldOneChipAreNamed(t *testing.T) {
	const uid, other = "11111111-2222-3333-4444-555555555555", "aaaaaaaa-bbbb-cccc-dddd-eeeeeeeeeeee"
	id := func(digit string) string { return strings.Repeat(digit, 64) }
	n := newNode(t, simulator.A2)
	n.bind(`echo "link status: UP"`)
	n.worker.ProcDir = t.TempDir()
	ofJob := "0::/../../kubepods-burstable-pod" + strings.ReplaceAll(uid, "-", "_") + ".slice/cri-containerd-" + id("a") + ".scope"
	for pid, cgroups := range map[int]string{
		10: ofJob, 11: ofJob,
		20: "5:rdma:/\n4:memory:/docker/" + id("f") + "/kubepods/besteffort/pod" + other + "/" + id("b"),
		30: "0::/system.slice/docker-" + id("c") + ".scope",
		40: "0::/user.slice/user-0.slice/session-4.scope",
	} {
		dir := filepath.Join(n.worker.ProcDir, fmt.Sprint(pid))
		n.must(os.Mkdir(dir, 0o755), os.WriteFile(filepath.Join(dir, "cgroup"), []byte(cgroups+"\n"), 0o644))
	}
	var usage pb.Usage
	for chip := range uint32(3) {
		usage.Holders = append(usage.Holders, &pb.Holder{Chip: chip, Pod: "train/job", Uid: uid})
	}
	n.Save(role.Allocator, &pb.Snapshot{Body: &pb.Snapshot_Allocator{Allocator: &pb.AllocatorState{Usage: &usage}}})
	const ended = 50
	n.must(n.sim.SetProcesses(0, 11, 10, 40, ended), n.sim.SetProcesses(1, 20, 11), n.sim.SetProcesses(2, 30), n.sim.SetProcesses(3, 30))
	n.start()
	n.AwaitReady(role.Detector)
	expect := func(want ...string) {
		t.Helper()
		n.minutely(fmt.Sprint("the contests ", want), func() bool {
			var got []string
			for _, c := range n.state().GetContests() {
				got = append(got, fmt.Sprint(c.GetChip(), " ", contest.Names(words.Lang{}, c)))
			}
			return slices.Equal(slices.Sorted(slices.Values(got)), want)
		})
	}
	both := "1 [train/job (container aaaaaaaaaaaa, pid 11) container bbbbbbbbbbbb (pod UID " + other + ", pid 20)]"
	expect(both, "2 [train/job container cccccccccccc (in no pod, pid 30)]")
	n.must(n.sim.SetProcesses(2))
	expect(both)
	n.must(n.sim.Lose(1, simulator.Vanished))
	expect()
}
