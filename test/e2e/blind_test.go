package e2e

import (
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/npuguard/npuguard/internal/driver/simulator"
	"github.com/npuguard/npuguard/internal/model/npu"
	"github.com/npuguard/npuguard/internal/model/role"
	"github.com/npuguard/npuguard/internal/testkit/bustest"
	"github.com/npuguard/npuguard/internal/testkit/kubelettest"
	"github.com/npuguard/npuguard/test/rig"
)

// fatal is at SeparateNPU in our example table.
const fatal npu.Code = 0x80E3A201

// offering is a node with an allocator, as kubelet and schedulers see it.
type offering struct {
	*rig.Node
	t       *testing.T
	kubelet *kubelettest.Kubelet
}

func newOffering(t *testing.T, opts rig.Options) offering {
	kubelet := kubelettest.New(t)
	opts.Kube, opts.Args = true, append(opts.Args, "--kubelet-dir", kubelet.Dir, "--chip-access=env")
	n := offering{bench.NewNode(t, opts), t, kubelet}
	n.Start()
	n.await(nil, nil)
	return n
}

func chipNames(ids []npu.ChipID) (names []string) {
	for _, id := range ids {
		names = append(names, id.Name("Ascend910"))
	}
	return names
}

func allBut(out ...npu.ChipID) (ids []npu.ChipID) {
	for id := range npu.ChipID(8) {
		if !slices.Contains(out, id) {
			ids = append(ids, id)
		}
	}
	return ids
}

// await waits until kubelet and the ConfigMap agree that just these chips are out.
func (n offering) await(faulty, withheld []npu.ChipID) {
	n.t.Helper()
	list := func(ids []npu.ChipID) string { return strings.Join(chipNames(ids), ",") }
	free := allBut(slices.Concat(faulty, withheld)...)
	n.kubelet.AwaitHealthy(chipNames(free)...)
	n.AwaitConfigMap("the chips that are out", func(v rig.View) bool {
		return v.Lists[""] == list(free) && v.Lists["Unhealthy"] == list(faulty) && v.Lists["Recovering"] == list(withheld)
	})
}

func (n offering) wantEvent(reason, text string) {
	n.t.Helper()
	if message := n.AwaitEvent(reason).Message; !strings.Contains(message, text) {
		n.t.Errorf("the Event %s says %q, want %q in it", reason, message, text)
	}
}

func (n offering) wantRefusal(chip npu.ChipID, text string) {
	n.t.Helper()
	if _, err := n.kubelet.Allocate(n.t.Context(), chip.Name("Ascend910")); err == nil || !strings.Contains(err.Error(), text) {
		n.t.Errorf("Allocate gave %v, want a refusal with %q", err, text)
	}
}

func TestABlindChipIsWithheldAfterTheLimitAndComesBack(t *testing.T) {
	t.Parallel()
	n := newOffering(t, rig.Options{})
	bustest.Must(t, n.Clock.SetRate(0))
	bustest.Must(t, n.Chips.Break(simulator.Trouble{Effect: simulator.Fail, Chips: []npu.ChipID{3}}))
	bustest.Must(t, n.Clock.Advance(5*time.Second))
	bustest.Eventually(t, "the allocator to doubt the chip", func() bool { return len(n.Snapshot(role.Allocator).GetAllocator().GetDoubts()) == 1 })
	n.await(nil, nil)

	bustest.Must(t, n.Clock.Advance(2*time.Minute))
	bustest.Must(t, n.Clock.SetRate(1))
	n.await(nil, []npu.ChipID{3})
	n.wantEvent("NPUWithheld", "no new pod gets Ascend910-3: the chip cannot be read")
	n.wantRefusal(3, "is withheld: the chip cannot be read")

	told := len(n.kubelet.History())
	n.KillAll()
	n.Launch()
	n.AwaitReady(role.Allocator, role.Cmwriter)
	n.await(nil, []npu.ChipID{3})
	if slices.ContainsFunc(n.kubelet.History()[told:], func(v kubelettest.View) bool { return slices.Contains(v.Healthy(), "Ascend910-3") }) {
		t.Error("a restart put the chip on offer")
	}

	n.Chips.Mend()
	bustest.Must(t, n.Clock.Advance(time.Minute))
	n.await(nil, nil)
	n.wantEvent("NPUOfferedAgain", "Ascend910-3")
}

func TestAFrozenPartWithholdsEveryChip(t *testing.T) {
	t.Parallel()
	for _, part := range []role.Role{role.Detector, role.Upgrader, role.Bus} {
		t.Run(string(part), func(t *testing.T) {
			t.Parallel()
			n := newOffering(t, rig.Options{})
			n.Signal(part, syscall.SIGSTOP)
			bustest.Must(t, n.Clock.Advance(2*time.Minute))
			n.await(nil, allBut())
			n.wantEvent("NPUWithheld", "the "+string(part)+" does not answer")
			n.wantRefusal(0, "is withheld")
			n.Signal(part, syscall.SIGCONT)
			n.await(nil, nil)
		})
	}
}

func TestBadNewsPassesAFrozenUpgraderAndAnEditThatWaitsForIt(t *testing.T) {
	t.Parallel()
	n := newOffering(t, rig.Options{Args: []string{"--blind-limit=0"}})
	n.Signal(role.Upgrader, syscall.SIGSTOP)
	n.EditList("Ascend910-5")
	n.AwaitFacts("command.isolate", 1)
	bustest.Must(t, n.Chips.Raise(2, fatal))
	bustest.Must(t, n.Clock.Advance(time.Hour))
	n.kubelet.AwaitHealthy(chipNames(allBut(2))...)
	n.AwaitConfigMap("the fault and the edit", func(v rig.View) bool {
		return v.Lists["Unhealthy"] == "Ascend910-2,Ascend910-5" && v.Isolated == "Ascend910-5"
	})
	n.Signal(role.Upgrader, syscall.SIGCONT)
	n.await([]npu.ChipID{2, 5}, nil)
}
