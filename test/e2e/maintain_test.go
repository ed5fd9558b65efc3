package e2e

import (
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/npuguard/npuguard/internal/model/npu"
	"github.com/npuguard/npuguard/internal/model/role"
	"github.com/npuguard/npuguard/internal/testkit/bustest"
	"github.com/npuguard/npuguard/internal/testkit/kubelettest"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
	"github.com/npuguard/npuguard/test/rig"
)

// thrice isolates a chip at its third occurrence, by our example rules.
const thrice npu.Code = 0x80E18005

// expect runs a command, which must end with the status and print what matches each pattern.
func (n resetting) expect(status int, line string, patterns ...string) {
	n.t.Helper()
	cmd := n.Command(append(strings.Fields(line), "--timeout", bustest.Patience.String())...)
	out, _ := cmd.CombinedOutput() // the status is checked below
	unmatched := slices.DeleteFunc(patterns, func(p string) bool { return regexp.MustCompile("(?m)" + p).Match(out) })
	if cmd.ProcessState.ExitCode() != status || len(unmatched) > 0 {
		n.t.Fatalf("%s ended with %d, and lacks %q:\n%s", line, cmd.ProcessState.ExitCode(), unmatched, out)
	}
}

func TestAMaintenanceCountsNothingOutlivesTheStateAndEndsByItself(t *testing.T) {
	t.Parallel()
	n := newResetting(t, rig.Options{Kube: true})
	n.startWithKubelet()
	n.awaitAllOffered()
	n.expect(1, "maintain 0", "say for how long")
	n.expect(1, "maintain 0 --for 0s", "from 1s to 30d")
	n.expect(1, "maintain 0 --for 31d", "from 1s to 30d")
	n.expect(1, "maintain 0 --for 1h --end", "not both")
	n.expect(1, "maintain 0,99 --for 1h", `has no chip "99"`)
	n.expect(1, "maintain --end", "nothing changed: there is no such maintenance")
	n.expect(1, "maintain --for 1h --reason rack 3", "name the chips before --reason")

	// Only a program on the bus can name a chip that the node lacks.
	checkpoints := len(n.AwaitFacts("input.checkpoint", 1))
	refused := &pb.Command_Maintain_{Maintain: &pb.Command_Maintain{Chips: []uint32{7, 9}, Seconds: 3600}}
	n.Publish(role.Operator, &pb.Fact{Body: &pb.Fact_Command{Command: &pb.Command{Action: refused}}})
	n.AwaitFacts("input.checkpoint", checkpoints+1)
	n.Flap(7, thrice)
	n.expect(0, "history 7", "fault 80E18005 occurred$")

	n.expect(0, "maintain 0,2 --for 2h --reason cables", `^Began maintenance of chips 0, ?2 on .* for 2h\. .* npuguard maintain --end 0,2`)
	n.kubelet.AwaitHealthy(chipNames([]npu.ChipID{1, 3, 4, 5, 6, 7})...)
	n.AwaitEvent("NPUMaintenanceBegan")
	for range 3 {
		n.Flap(2, thrice)
	}
	if v := n.Verdict(2); len(v.GetReasons())+len(v.GetProgress()) > 0 {
		t.Fatalf("the faults were counted: %v", v)
	}
	n.expect(0, "history 2", "was begun by .* for 2h: cables", "fault 80E18005 occurred, in maintenance and not counted")

	n.expect(0, "reset 2")

	n.AwaitConfigMap("the maintenance", func(v rig.View) bool {
		return strings.Contains(v.Object.Annotations["npuguard.io/maintenance"], "cables")
	})
	n.wipe(t)
	n.Start()
	n.raise() // on chip 1, whose reset would take chip 0 down
	awaitBlocked(t, n.Node, pb.BlockCause_BLOCK_CAUSE_MAINTENANCE)

	bustest.Must(t, n.Clock.Advance(2*time.Hour))
	n.AwaitEvent("NPUMaintenanceEnded")
	bustest.Eventually(t, "a reset", func() bool { return n.Snapshot(role.Resetter).GetResetter().GetLast() != nil })
	n.expect(0, "history --kind maintenance", "goes on, as the ConfigMap said: cables", "ended, as its time was over")
	n.expect(0, "replay --config-dir "+n.ConfigDir, "this policy gives exactly what happened")
}

func TestOneJobsErrorIsolatesNoChip(t *testing.T) {
	t.Parallel()
	n := newResetting(t, rig.Options{})
	n.startWithKubelet()
	n.awaitAllOffered()
	_, err := n.kubelet.Admit(t.Context(), kubelettest.Pod{Namespace: "ml", Name: "train"}, 8)
	bustest.Must(t, err)
	bustest.Eventually(t, "the pod to be known", func() bool {
		return len(n.Snapshot(role.Upgrader).GetUpgrader().GetMemory().GetJobs()) == 1
	})
	n.Flap(0, thrice)
	n.Flap(0, thrice)
	bustest.Must(t, n.Clock.Advance(time.Minute))
	for chip := range npu.ChipID(4) {
		n.Flap(chip, thrice)
	}
	if v := n.Verdict(0); v.GetUnhealthy() || len(v.GetReleases()) != 1 || len(v.GetProgress()[0].GetOccurrencesMs()) != 2 {
		t.Fatalf("the isolation was not taken back: %v", v)
	}
	n.Kill(role.Upgrader) // its successor publishes whatever it had yet to
	n.AwaitReady(role.Upgrader)
	n.expect(0, "history", `Ascend910-3 +80E18005 was not counted, as one job's error: pod ml/train`,
		`Ascend910-0 +no longer at ManuallySeparateNPU: taken back, as 80E18005 was put down to pod ml/train`,
		`^Ascend910-0 +0 +2 \(and 1 put down to jobs\) +0 +0 +80E18005 +2 `)
	n.expect(0, "replay --config-dir "+n.ConfigDir, "80E18005 on chips 0-3 of pod ml/train", "this policy gives exactly what happened")
}
