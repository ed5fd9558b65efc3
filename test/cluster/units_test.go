//go:build cluster

package cluster

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/npuguard/npuguard/internal/driver/simulator"
	"github.com/npuguard/npuguard/internal/model/npu"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

const (
	// partsOfAChip is enough for two pods that run, and one that only a fault keeps waiting.
	partsOfAChip = 3
	// pollEvery is how long a fault may go unseen on a chip that sends no events.
	pollEvery = 5 * time.Second
)

func TestStaticVNPU(t *testing.T) {
	const chip = 2
	b := newBenchOf(t, simulator.A2Cards)
	var want []string
	for range partsOfAChip {
		id, err := b.chips.CreateVNPU(chip, "vir05_1c_8g")
		b.must(err)
		want = append(want, fmt.Sprint(id, " VIRTUAL"))
	}
	// A split chip is reset only where all the host's processes can be seen, and this node has a PID namespace of its own.
	// So the resetter is shown a host with no processes, and only the allocator's books keep the reset from the pods.
	namespaces := filepath.Join(benchDir, "proc/self/ns")
	b.must(os.MkdirAll(namespaces, 0o755))
	b.run("ln", "--symbolic", "--force", "pid:[4026531836]", filepath.Join(namespaces, "pid"))
	b.install("--set=resets.enabled=true,services.resetter.extraArgs={--proc-dir=/bench/proc}")
	b.awaitAllocatable(chipCount - 1)
	got := b.liveOnParts(chip, resource+"-5c.1cpu.8g")
	if got[0] == got[1] || slices.ContainsFunc(got, func(said string) bool { return !slices.Contains(want, said) }) {
		t.Errorf("the pods got %q of %q, and the first two ran at once", got, want)
	}
}

func TestPlainSharing(t *testing.T) {
	b := newBenchOf(t, simulator.Ascend310B)
	b.install(fmt.Sprint("--set=resets.enabled=true,shareCount=", partsOfAChip))
	if got := b.liveOnParts(0, "huawei.com/Ascend310"); !slices.Equal(got, []string{"0", "0", "0"}) {
		t.Errorf("the pods got %q, want the one chip each", got)
	}
}

// liveOnParts takes a resource whose units all belong to one chip through restarts, a fault and a reset.
// It returns what each of three pods found in its container. The last comes after the reset.
func (b *bench) liveOnParts(chip npu.ChipID, name corev1.ResourceName) (got []string) {
	ask := func(pod string) {
		b.create(metav1.ObjectMeta{Name: pod}, workloadOf(limit(name, 1), `echo "$ASCEND_VISIBLE_DEVICES $ASCEND_RUNTIME_OPTIONS"`+stay))
	}
	b.awaitAllocatableOf(name, partsOfAChip)
	ask("first")
	got = append(got, b.awaitOutput("first"))

	first := b.pod("first")
	b.replaceAllocator()
	b.restartKubelet()
	b.awaitAllocatableOf(name, partsOfAChip)
	ask("second")
	got = append(got, b.awaitOutput("second"))
	b.stillRuns(first)

	b.must(b.chips.Raise(chip, broken))
	b.must(b.clock.Advance(pollEvery))
	b.awaitAllocatableOf(name, 0)
	ask("late")
	b.awaitTurnedDown("late", "Insufficient "+string(name))

	// The pod that stays is the one from before the restarts.
	b.deletePods("second")
	b.resetOnlyAfter("first", chip)
	got = append(got, b.awaitOutput("late"))
	b.awaitAllocatableOf(name, partsOfAChip)
	b.checkNothingRefused()
	return got
}

// resetOnlyAfter sees that the last pod of a faulty chip's group holds the reset off, deletes it, and waits for the reset.
func (b *bench) resetOnlyAfter(pod string, chip npu.ChipID) {
	before := len(b.chips.State().Resets)
	b.awaitBlocked(chip, pb.BlockCause_BLOCK_CAUSE_IN_USE)
	b.must(b.clock.Advance(3 * idleWait))
	b.stillRuns(b.pod(pod))

	leaving := b.clock.Now().Wall
	b.deletePods(pod)
	b.awaitBlocked(chip, pb.BlockCause_BLOCK_CAUSE_IDLE_WAIT)
	b.must(b.clock.Advance(idleWait))
	b.await("the reset", func() bool { return len(b.chips.State().Resets) > before })
	if call := b.chips.State().Resets[before]; call.At.Before(leaving.Add(idleWait)) || !slices.Contains(call.Down, chip) {
		b.Fatalf("the pod left chip %d at %s, and the driver saw %+v", chip, leaving, call)
	}
}
