package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/gofrs/flock"

	"github.com/npuguard/npuguard/internal/driver/call"
	"github.com/npuguard/npuguard/internal/driver/simulator"
	"github.com/npuguard/npuguard/internal/model/role"
	"github.com/npuguard/npuguard/internal/model/words"
	"github.com/npuguard/npuguard/internal/testkit/bustest"
	"github.com/npuguard/npuguard/internal/testkit/kubelettest"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
	"github.com/npuguard/npuguard/test/rig"
)

// resetting is a node whose reset a test can hold at any step. Its one plugin
// claims no repair, and waits in a hook for as long as that hook's gate is shut.
type resetting struct {
	*rig.Node
	t       *testing.T
	kubelet *kubelettest.Kubelet // nil unless the node has an allocator
}

func newResetting(t *testing.T, opts rig.Options) resetting {
	opts.Resets = true
	n := resetting{Node: bench.NewNode(t, opts), t: t}
	withProbe(n.Node, fmt.Sprintf(`cd %q; echo "$TRACEPARENT"; touch "in-$1"; while [ -e "gate-$1" ]; do sleep 0.05; done; [ "$1" != CustomReset ]`, n.HooksDir))
	return n
}

// startWithKubelet starts the node with an allocator, so that resets need a fence.
func (n *resetting) startWithKubelet() {
	n.kubelet = kubelettest.New(n.t)
	n.Args = append(n.Args, "--kubelet-dir="+n.kubelet.Dir, "--chip-access=env")
	n.Start()
	n.AwaitReady(role.Allocator)
}

func (n resetting) fences() []*pb.Fence { return n.Snapshot(role.Allocator).GetAllocator().GetFences() }

func (n resetting) awaitAllOffered() {
	n.t.Helper()
	bustest.Eventually(n.t, "every fence to lift", func() bool {
		return len(n.Snapshot(role.Resetter).GetResetter().GetMemory().GetHolds())+len(n.fences()) == 0
	})
	n.kubelet.Await("every chip to be offered", func(v kubelettest.View) bool { return len(v.Devices) > 0 && len(v.Healthy()) == len(v.Devices) })
}

func (n resetting) raise() { bustest.Must(n.t, n.Chips.Raise(1, stuck)) }

func (n resetting) awaitPhase(phase pb.ResetPhase) {
	n.t.Helper()
	bustest.Eventually(n.t, phase.String(), func() bool {
		return n.Snapshot(role.Resetter).GetResetter().GetMemory().GetAttempt().GetPhase() == phase
	})
}

// holdInHook raises the fault, and returns when the plugin is inside the hook.
func (n resetting) holdInHook(hook string) (open func()) {
	gate := filepath.Join(n.HooksDir, "gate-"+hook)
	bustest.Must(n.t, os.WriteFile(gate, nil, 0o644))
	n.raise()
	bustest.Eventually(n.t, "the plugin to enter "+hook, func() bool {
		_, err := os.Stat(filepath.Join(n.HooksDir, "in-"+hook))
		return err == nil
	})
	return func() { bustest.Must(n.t, os.Remove(gate)) }
}

func (n resetting) holdChips(at simulator.Point, phase pb.ResetPhase) (release func()) {
	n.Chips.Hold(at)
	n.raise()
	n.Chips.Await("the reset call", func(s simulator.State) bool { return len(s.Resets) > 0 })
	n.awaitPhase(phase)
	return func() { n.Chips.Release(at) }
}

func (n resetting) freeze(r role.Role) (thaw func()) {
	n.Signal(r, syscall.SIGSTOP)
	return func() { n.Signal(r, syscall.SIGCONT) }
}

func (n resetting) slowClock(rate float64) (restore func()) {
	bustest.Must(n.t, n.Clock.SetRate(rate))
	return func() { bustest.Must(n.t, n.Clock.SetRate(1)) }
}

// holdAt raises the fault, and returns when the reset has come to the step, where it stays until let go.
func (n resetting) holdAt(step string) (letGo func()) {
	switch step {
	case "idle wait":
		letGo = n.slowClock(0)
		n.raise()
		awaitBlocked(n.t, n.Node, pb.BlockCause_BLOCK_CAUSE_IDLE_WAIT)
	case "confirm":
		restore := n.holdAt("idle wait")
		bustest.Must(n.t, n.Chips.Break(simulator.Trouble{Effect: simulator.Hang, Func: call.Health}))
		bustest.Must(n.t, n.Clock.Advance(time.Second))
		n.awaitPhase(pb.ResetPhase_RESET_PHASE_CONFIRM)
		restore()
		letGo = n.Chips.Mend
	case "fence":
		letGo = n.freeze(role.Allocator)
		n.raise()
		n.awaitPhase(pb.ResetPhase_RESET_PHASE_FENCE)
	case "refence":
		open := n.holdInHook("PreReset")
		letGo = n.freeze(role.Allocator)
		open()
		n.awaitPhase(pb.ResetPhase_RESET_PHASE_REFENCE)
	case "drain":
		open := n.holdInHook("CustomReset")
		lock, restore := flock.New(n.Dir.ResetLock()), n.slowClock(0)
		bustest.Must(n.t, lock.Lock())
		open()
		n.awaitPhase(pb.ResetPhase_RESET_PHASE_DRAIN)
		letGo = func() { bustest.Must(n.t, lock.Close()); restore() }
	case "recheck":
		open := n.holdInHook("PreReset")
		bustest.Must(n.t, n.Chips.Break(simulator.Trouble{Effect: simulator.Hang, Func: call.Processes}))
		open()
		n.awaitPhase(pb.ResetPhase_RESET_PHASE_RECHECK)
		letGo = n.Chips.Mend
	case "call":
		letGo = n.holdChips(simulator.InCall, pb.ResetPhase_RESET_PHASE_CALL)
	case "boot":
		letGo = n.holdChips(simulator.Booting, pb.ResetPhase_RESET_PHASE_BOOT)
	case "verify":
		release := n.holdChips(simulator.Booting, pb.ResetPhase_RESET_PHASE_BOOT)
		letGo = n.slowClock(0.2)
		release()
		n.awaitPhase(pb.ResetPhase_RESET_PHASE_VERIFY)
	case "reread":
		open := n.holdInHook("CustomReset")
		letGo = n.freeze(role.Detector)
		open()
		n.awaitPhase(pb.ResetPhase_RESET_PHASE_REREAD)
	default:
		letGo = n.holdInHook(step)
	}
	return letGo
}

// record waits for the given number of resets to be over, and tells each in a line.
func (n resetting) record(resets int) (lines []string) {
	n.t.Helper()
	bustest.Eventually(n.t, "every AfterReset", func() bool {
		after := slices.DeleteFunc(n.Facts("reset.hook"), func(f *pb.Fact) bool { return f.GetHookRan().GetHook() != pb.Hook_HOOK_AFTER_RESET })
		return len(after) >= resets
	})
	for _, started := range n.Facts("reset.started") {
		id := started.GetResetStarted().GetInfo().GetId()
		var hooks, results []string
		for _, f := range n.Facts("reset.>") {
			if h := f.GetHookRan(); h.GetResetId() == id {
				hooks = append(hooks, words.Enum(h.GetHook(), "HOOK_")+" "+words.Enum(h.GetOutcome(), "HOOK_OUTCOME_"))
			}
			if end := f.GetResetFinished(); end.GetInfo().GetId() == id {
				results = append(results, words.Enum(end.GetResult().GetOutcome(), "OUTCOME_"))
			}
		}
		lines = append(lines, strings.Join(results, " and ")+": "+strings.Join(hooks, ", "))
	}
	return lines
}

// Two lines of a record. The plugin's CustomReset "fails" by claiming no repair.
const (
	whole    = "succeeded: pre reset ok, custom reset failed, after reset ok"
	noCustom = "succeeded: pre reset ok, after reset ok"
)

func TestKillAtEveryStepOfAReset(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		step                 string
		resetter, hookrunner []string // the record, after a kill of each
	}{
		{"idle wait", []string{whole}, []string{whole}},
		{"confirm", []string{whole}, []string{whole}},
		{"fence", []string{whole}, []string{whole}},
		{
			"PreReset",
			[]string{"aborted: pre reset interrupted, after reset ok", whole},
			[]string{"succeeded: pre reset interrupted, custom reset failed, after reset ok"},
		},
		{"refence", []string{"aborted: pre reset ok, after reset ok", whole}, []string{whole}},
		{"recheck", []string{"aborted: pre reset ok, after reset ok", whole}, []string{whole}},
		{"call", []string{noCustom}, []string{whole}},
		{"boot", []string{noCustom}, []string{whole}},
		{"verify", []string{noCustom}, []string{whole}},
		{"CustomReset", []string{whole}, []string{"succeeded: pre reset ok, custom reset interrupted, after reset ok"}},
		{"drain", []string{whole}, []string{whole}},
		{"reread", []string{whole}, []string{whole}},
		{"AfterReset", []string{whole}, []string{whole}},
	} {
		for victim, want := range map[role.Role][]string{role.Resetter: c.resetter, role.Hookrunner: c.hookrunner} {
			t.Run(string(victim)+" in "+c.step, func(t *testing.T) {
				t.Parallel()
				n := newResetting(t, rig.Options{})
				n.startWithKubelet()
				letGo := n.holdAt(c.step)
				n.Kill(victim)
				if slices.Contains([]string{"call", "boot", "CustomReset", "drain"}, c.step) && len(n.fences()) == 0 {
					t.Error("the group is not fenced")
				}
				if c.step == "PreReset" && victim == role.Resetter {
					n.AwaitFacts("reset.hook", 1) // or else the plugin might finish before it is called off
				}
				letGo()
				if got := n.record(len(want)); !slices.Equal(got, want) {
					t.Errorf("the record is\n%q, want\n%q", got, want)
				}
				n.AwaitConfigMap("all chips in service", func(v rig.View) bool { return v.Lists["Unhealthy"]+v.Lists["Recovering"] == "" })
				n.awaitAllOffered()
				if calls := n.Chips.State().Resets; len(calls) != 1 {
					t.Errorf("the driver saw %+v", calls)
				}
				if left := n.Snapshot(role.Resetter).GetResetter().GetBudget().GetNode().GetLeft(); left != 2 {
					t.Errorf("%d tokens are left, want 2", left)
				}
			})
		}
	}
}

func TestBudgetOutlivesKillsAndReboots(t *testing.T) {
	t.Parallel()
	n := newResetting(t, rig.Options{Kube: true})
	bustest.Must(t, n.Chips.SetResetOutcome(simulator.CallFails))
	n.Start()
	n.raise()
	awaitBlocked(t, n.Node, pb.BlockCause_BLOCK_CAUSE_BUDGET)
	n.record(3)
	n.AwaitRepairMark("True")

	n.KillAll()
	bustest.Must(t, n.Clock.StepWall(48*time.Hour))
	bustest.Must(t, n.Clock.Reboot(time.Minute))
	n.Start()
	bustest.Must(t, n.Clock.Advance(5*time.Hour))
	bustest.Must(t, n.Clock.StepWall(48*time.Hour))
	bustest.Must(t, n.Clock.Advance(30*time.Minute))
	bustest.Eventually(t, "the resetter to decide again", func() bool {
		saved := n.Snapshot(role.Resetter)
		return saved.GetStamp().GetBootId() == n.Clock.Now().Boot && saved.GetStamp().GetBootNanos() > int64(330*time.Minute)
	})
	if state := n.Snapshot(role.Resetter).GetResetter(); len(n.Chips.State().Resets) != 3 || state.GetBudget().GetNode().GetLeft() != 0 {
		t.Fatalf("within six hours: %d resets, and the budget %v", len(n.Chips.State().Resets), state.GetBudget())
	}

	bustest.Must(t, n.Chips.SetResetOutcome(simulator.Cures))
	bustest.Must(t, n.Clock.Advance(31*time.Minute))
	if last := n.record(4)[3]; !strings.HasPrefix(last, "succeeded") {
		t.Errorf("once a token was back: %s", last)
	}
	n.AwaitRepairMark("False")
}
