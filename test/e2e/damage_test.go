package e2e

import (
	"bytes"
	"os"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"github.com/npuguard/npuguard/internal/config/configfile"
	"github.com/npuguard/npuguard/internal/model/role"
	"github.com/npuguard/npuguard/internal/testkit/bustest"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
	"github.com/npuguard/npuguard/test/rig"
)

const isolateAtOnce = `{"FaultFrequency": [
	{"EventId": ["80E21007"], "TimeWindow": 60, "Times": 1, "FaultHandling": "ManuallySeparateNPU", "ReleaseTimeWindow": 3600}]}`

func isolatedNode(t *testing.T, opts rig.Options) *rig.Node {
	n := bench.NewNode(t, opts)
	n.WriteConfig(configfile.RulesName, isolateAtOnce)
	n.Start()
	n.Flap(1, harmless)
	n.AwaitConfigMap("the isolation", isolates("Ascend910-1"))
	return n
}

func TestUnreadableStateIsSetAsideAndCostsNoIsolation(t *testing.T) {
	t.Parallel()
	n := isolatedNode(t, rig.Options{Kube: true, Resets: true})
	n.KillAll()
	blocks, err := filepath.Glob(filepath.Join(n.Dir.Service(role.Bus), "jetstream/*/streams/*/msgs/*.blk"))
	bustest.Must(t, err)
	blocks = append(blocks, filepath.Join(n.Dir.Service(role.Bus), "seal"))
	garbage := bytes.Repeat([]byte("garbage "), 1000)
	for _, block := range blocks {
		bustest.Must(t, os.WriteFile(block, garbage, 0o600))
	}

	n.Start()
	if v := n.Verdict(1); v.GetIsolationId() == "" {
		t.Errorf("the first verdict is %v", v)
	}
	kept, _ := filepath.Glob(filepath.Join(n.Dir.Service(role.Bus), "damaged-*/STATE/*.blk.from-0"))
	if len(kept) == 0 {
		t.Fatal("nothing was set aside")
	}
	if got, _ := os.ReadFile(kept[0]); !bytes.Equal(got, garbage) {
		t.Error("what was set aside is not what was found")
	}
	bustest.Must(t, n.Chips.Raise(2, stuck))
	awaitBlocked(t, n, pb.BlockCause_BLOCK_CAUSE_BUDGET)
}

func TestWallStepBeforeARebootReleasesNothing(t *testing.T) {
	t.Parallel()
	n := isolatedNode(t, rig.Options{})
	checkpoints := len(n.AwaitFacts("input.checkpoint", 1))
	bustest.Must(t, n.Clock.StepWall(72*time.Hour))
	n.AwaitFacts("input.checkpoint", checkpoints+1)
	n.KillAll()
	bustest.Must(t, n.Clock.Reboot(time.Minute))
	n.Start()
	if confirm(t, n); n.Verdict(1).GetIsolationId() == "" {
		t.Error("the chip was released")
	}
}

func TestWallStepAcrossARebootReleasesNothingAndCostsLittleQuietTime(t *testing.T) {
	t.Parallel()
	n := isolatedNode(t, rig.Options{})
	checkpoints := len(n.AwaitFacts("input.checkpoint", 1))
	bustest.Must(t, n.Clock.Advance(50*time.Minute))
	n.AwaitFacts("input.checkpoint", checkpoints+1)
	n.KillAll()
	bustest.Must(t, n.Clock.StepWall(72*time.Hour))
	bustest.Must(t, n.Clock.Reboot(time.Minute))
	n.Start()
	if confirm(t, n); n.Verdict(1).GetIsolationId() == "" {
		t.Fatal("the chip was released")
	}
	due := time.UnixMilli(n.Verdict(1).GetReasons()[0].GetReleaseDueMs())
	if left := due.Sub(n.Clock.Now().Wall); left < 8*time.Minute || left > 11*time.Minute {
		t.Errorf("the release is said to be due in %v, want the rest of its hour", left)
	}
	bustest.Must(t, n.Clock.Advance(11*time.Minute))
	bustest.Eventually(t, "the release, after a quiet hour in all", func() bool { return n.Verdict(1).GetIsolationId() == "" })
}

func TestOverdueReleaseObeysThePolicyOnDisk(t *testing.T) {
	t.Parallel()
	n := isolatedNode(t, rig.Options{})
	n.Signal(role.Upgrader, syscall.SIGSTOP)
	bustest.Must(t, n.Clock.Advance(2*time.Hour))
	n.WriteConfig(configfile.RulesName, `{}`)
	readings := len(n.Facts("fault.>"))
	n.Kill(role.Detector)
	n.AwaitFacts("fault.>", readings+1)
	n.Kill(role.Upgrader)
	n.AwaitFacts("input.policy", 2)
	if confirm(t, n); n.Verdict(1).GetIsolationId() == "" {
		t.Error("the chip was released by a rule that had been removed")
	}
}
