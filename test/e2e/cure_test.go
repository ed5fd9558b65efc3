package e2e

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/gofrs/flock"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/npuguard/npuguard/internal/config/configfile"
	"github.com/npuguard/npuguard/internal/driver/simulator"
	"github.com/npuguard/npuguard/internal/model/role"
	"github.com/npuguard/npuguard/internal/testkit/bustest"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
	"github.com/npuguard/npuguard/test/rig"
)

// awaitResetInfo waits until the Node's annotation has the text, and returns the Node as it then is.
func awaitResetInfo(t *testing.T, n *rig.Node, text string) (node *corev1.Node) {
	t.Helper()
	bustest.Eventually(t, "ResetInfo to have "+text, func() bool {
		var err error
		node, err = n.Kube.Client.CoreV1().Nodes().Get(t.Context(), n.Name, metav1.GetOptions{})
		bustest.Must(t, err)
		return strings.Contains(node.Annotations["ResetInfo"], text)
	})
	return node
}

func needsRepair(node *corev1.Node) bool {
	return slices.ContainsFunc(node.Status.Conditions, func(c corev1.NodeCondition) bool {
		return c.Type == "NPUNeedsRepair" && c.Status == corev1.ConditionTrue
	})
}

func TestAChipIsolatedWithItsFaultActiveIsResetAndThenReleased(t *testing.T) {
	t.Parallel()
	n := newResetting(t, rig.Options{Kube: true})
	n.WriteConfig(configfile.RulesName, `{"FaultFrequency": [
		{"EventId": ["80E18005"], "TimeWindow": 86400, "Times": 3, "FaultHandling": "ManuallySeparateNPU", "ReleaseTimeWindow": 21600}]}`)
	n.startWithKubelet()
	restore := n.slowClock(0) // so that no reset begins before the third occurrence
	n.Flap(7, flaky)
	n.Flap(7, flaky)
	bustest.Must(t, n.Chips.Raise(7, flaky))
	bustest.Eventually(t, "the isolation", func() bool { return n.Verdict(7).GetIsolationId() != "" })
	isolation := n.Verdict(7).GetIsolationId()
	restore()

	if got := n.record(1); !slices.Equal(got, []string{whole}) {
		t.Fatalf("the record is %q", got)
	}
	n.AwaitConfigMap("the chip isolated, and the rest back", func(v rig.View) bool { return isolates("Ascend910-7")(v) && v.Lists["Recovering"] == "" })
	if node := awaitResetInfo(t, n.Node, `"PhyID":7`); needsRepair(node) {
		t.Errorf("a chip that will release itself gives the conditions %v", node.Status.Conditions)
	}

	bustest.Must(t, n.Clock.Advance(6*time.Hour-5*time.Minute))
	confirm(t, n.Node)
	if v := n.Verdict(7); v.GetIsolationId() != isolation || len(v.GetFaults()) > 0 {
		t.Fatalf("before the window is over: %v", v)
	}
	if _, err := n.kubelet.Allocate(t.Context(), "Ascend910-7"); err == nil {
		t.Error("the chip was given out before its release")
	}
	bustest.Must(t, n.Clock.Advance(6*time.Minute))
	if v := n.AwaitConfigMap("the release", isolates("")); v.Releases["Ascend910-7"][0].ReleaseType != "Auto" {
		t.Errorf("the releases are %+v", v.Releases)
	}
	n.awaitAllOffered()
	awaitResetInfo(t, n.Node, `"ManualResetDevs":[]`)
	if resets := n.Chips.State().Resets; len(resets) != 1 {
		t.Errorf("the driver saw %+v", resets)
	}
}

func TestAChipThatAPersonIsolatedNeedsNoRepair(t *testing.T) {
	t.Parallel()
	n := bench.NewNode(t, rig.Options{Kube: true})
	n.Start()
	n.AwaitConfigMap("no isolation", isolates(""))
	n.EditList("Ascend910-3")
	if node := awaitResetInfo(t, n, `"PhyID":3`); needsRepair(node) {
		t.Errorf("the conditions are %v", node.Status.Conditions)
	}
	bustest.Must(t, n.Chips.Raise(2, stuck)) // and resets are off
	n.AwaitRepairMark(corev1.ConditionTrue)
}

func TestLaterResetsAreBookedToTheChipThatBeganThem(t *testing.T) {
	t.Parallel()
	n := newResetting(t, rig.Options{Args: []string{"--reset-boot-timeout=1s"}})
	bustest.Must(t, n.Chips.SetResetOutcome(simulator.NeverReturns))
	n.Start()
	bustest.Must(t, n.Chips.Raise(4, stuck))
	for _, f := range n.AwaitFacts("reset.finished", 3) {
		if info := f.GetResetFinished().GetInfo(); info.GetChip() != 4 {
			t.Errorf("%s is booked to chip %d", info.GetId(), info.GetChip())
		}
	}
	bustest.Eventually(t, "only that chip to need a person", func() bool {
		s := n.Snapshot(role.Resetter).GetResetter()
		return len(s.GetRepairs()) == 1 && s.GetRepairs()[0].GetChip() == 4 && len(s.GetSidelined()) == 7
	})
}

func TestACardWithOneChipGoneIsResetOnceTheOtherIsIdle(t *testing.T) {
	t.Parallel()
	for _, hardware := range []simulator.Hardware{simulator.Duo, simulator.A3} {
		t.Run(string(hardware), func(t *testing.T) {
			t.Parallel()
			n := newResetting(t, rig.Options{Chips: simulator.Config{Hardware: hardware}, SimDriver: true})
			n.Start()
			bustest.Must(t, n.Chips.SetProcesses(2, 4242))
			bustest.Must(t, n.Chips.Lose(3, simulator.Vanished))
			n.Kill(role.Detector) // a driver that is loaded now lists neither chip
			awaitBlocked(t, n.Node, pb.BlockCause_BLOCK_CAUSE_IN_USE)
			bustest.Must(t, n.Chips.SetProcesses(2))
			if got := n.record(1); !slices.Equal(got, []string{whole}) {
				t.Errorf("the record is %q", got)
			}
			n.AwaitConfigMap("the recovery", func(v rig.View) bool { return v.Lists["Unhealthy"]+v.Lists["Recovering"] == "" })
		})
	}
}

func TestTheDriverIsCalledOnceTheConfigMapShowsTheReset(t *testing.T) {
	t.Parallel()
	n := newResetting(t, rig.Options{Args: []string{"--reset-idle-wait=10s"}})
	n.Start()
	n.Chips.Hold(simulator.InCall)
	// Writes are a second apart, so one that is made just before the reset starts holds back the reset's own.
	restore := n.holdAt("idle wait")
	bustest.Must(t, n.Clock.Advance(2*time.Second))
	n.AwaitConfigMap("the fault", func(v rig.View) bool { return v.Lists["Unhealthy"] == "Ascend910-1" })
	bustest.Must(t, n.Clock.Advance(7900*time.Millisecond))
	bustest.Must(t, n.Chips.Raise(5, stuck))
	n.AwaitConfigMap("another", func(v rig.View) bool { return strings.Contains(v.Lists["Unhealthy"], "Ascend910-5") })
	restore()
	n.Chips.Await("the reset call", func(s simulator.State) bool { return len(s.Resets) > 0 })
	thaw := n.freeze(role.Cmwriter)
	v := n.AwaitConfigMap("anything", func(rig.View) bool { return true })
	// On a machine so busy that the write takes over 2 s, the reset rightly goes ahead, and says so.
	if !strings.Contains(v.Object.Annotations["npuguard.io/resets"], "running") || !strings.Contains(v.Lists["Recovering"], "Ascend910-0") {
		if !strings.Contains(n.Log(), "going ahead before the ConfigMap shows the reset") {
			t.Errorf("at the driver call the ConfigMap has %v and %v", v.Lists, v.Object.Annotations)
		}
	}
	n.Chips.Release(simulator.InCall)
	n.record(1)

	// A cmwriter that does not answer holds no reset up.
	bustest.Must(t, n.Clock.SetRate(5))
	n.raise()
	if got := n.record(2); !slices.Equal(got, []string{whole, whole}) || !strings.Contains(n.Log(), "going ahead before the ConfigMap shows the reset") {
		t.Errorf("the record is %q", got)
	}
	thaw()
}

// wipe kills the node and removes what it has stored.
func (n *resetting) wipe(t *testing.T) {
	t.Helper()
	n.KillAll()
	// The simulator's socket and the credentials stay, as the test needs them.
	for _, r := range role.Services() {
		bustest.Must(t, os.RemoveAll(n.Dir.Service(r)))
	}
	bustest.Must(t, os.RemoveAll(n.Dir.Service(role.Bus)))
}

func TestAWipedStateDirectoryForgetsNoPause(t *testing.T) {
	t.Parallel()
	n := newResetting(t, rig.Options{Kube: true})
	n.startWithKubelet()
	if out, err := n.Command("pause", "--for", "2h", "--reason", "firmware").CombinedOutput(); err != nil {
		t.Fatalf("pause: %v: %s", err, out)
	}
	n.AwaitConfigMap("the pause", func(v rig.View) bool { return strings.Contains(v.Object.Annotations["npuguard.io/resets"], "firmware") })
	n.wipe(t)
	n.Start()
	n.raise()
	awaitBlocked(t, n.Node, pb.BlockCause_BLOCK_CAUSE_PAUSED)
}

func TestAWipedStateDirectoryForgetsNoTokenAndNoReset(t *testing.T) {
	t.Parallel()
	n := newResetting(t, rig.Options{Kube: true, Args: []string{"--reset-budget=2"}})
	n.startWithKubelet()
	n.raise()
	n.record(1)
	boot := n.holdSecondResetInBoot()
	running := n.Snapshot(role.Resetter).GetResetter().GetCurrent().GetId()
	n.AwaitConfigMap("the reset", func(v rig.View) bool { return strings.Contains(v.Object.Annotations["npuguard.io/resets"], running) })
	n.wipe(t)

	n.Launch()
	n.awaitPhase(pb.ResetPhase_RESET_PHASE_BOOT)
	boot()
	end := n.AwaitFacts("reset.finished", 1)[0].GetResetFinished()
	if end.GetInfo().GetId() != running || end.GetResult().GetOutcome() != pb.Outcome_OUTCOME_SUCCEEDED {
		t.Errorf("%s ended with %v", running, end)
	}
	if hook := n.AwaitFacts("reset.hook", 1)[0].GetHookRan(); hook.GetHook() != pb.Hook_HOOK_AFTER_RESET || hook.GetResetId() != running {
		t.Errorf("the first hook since is %v", hook)
	}
	n.awaitAllOffered()
	n.raise()
	awaitBlocked(t, n.Node, pb.BlockCause_BLOCK_CAUSE_BUDGET)
	if resets := n.Chips.State().Resets; len(resets) != 2 {
		t.Errorf("the driver saw %+v", resets)
	}
}

func (n resetting) holdSecondResetInBoot() (release func()) {
	n.Chips.Hold(simulator.Booting)
	n.raise()
	n.awaitPhase(pb.ResetPhase_RESET_PHASE_BOOT)
	return func() { n.Chips.Release(simulator.Booting) }
}

func TestWhatAHookLeftBehindDiesWhenTheHookrunnerIsBack(t *testing.T) {
	t.Parallel()
	n := newResetting(t, rig.Options{})
	withProbe(n.Node, `[ "$1" = PreReset ] || exec [ "$1" = AfterReset ]
setsid -f flock "$NPUGUARD_PLUGIN_DIR/held" sh -c 'touch "$NPUGUARD_PLUGIN_DIR/locked"; sleep 120'
sleep 120`)
	n.Start()
	n.raise()
	own := filepath.Join(n.Dir.Service(role.Hookrunner), "plugins", "probe")
	bustest.Eventually(t, "the daemon", func() bool { _, err := os.Stat(filepath.Join(own, "locked")); return err == nil })
	n.Kill(role.Hookrunner)
	lock := flock.New(filepath.Join(own, "held"))
	defer lock.Close()
	bustest.Eventually(t, "the daemon to die", func() bool { free, _ := lock.TryLock(); return free })
}
