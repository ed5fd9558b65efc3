//go:build cluster

package cluster

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"google.golang.org/protobuf/testing/protocmp"
	corev1 "k8s.io/api/core/v1"

	"github.com/npuguard/npuguard/internal/cli/demo/tracesink"
	"github.com/npuguard/npuguard/internal/driver/simulator"
	"github.com/npuguard/npuguard/internal/model/npu"
	"github.com/npuguard/npuguard/internal/model/role"
	"github.com/npuguard/npuguard/internal/model/tracespan"
	"github.com/npuguard/npuguard/internal/testkit/deviceinfotest"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

const (
	// flaky isolates a chip at its third occurrence, until releaseWindow has passed. By itself it is harmless.
	flaky         npu.Code = 0x80E21007
	releaseWindow          = time.Hour
	// broken calls for a reset, which on this hardware takes every chip down.
	broken   npu.Code = 0x8C03A000
	idleWait          = time.Minute

	isolatedChip = 3
	countingChip = 4
	brokenChip   = 5
)

// TestLifeOfANode is one story, since an install takes a while. Each step begins where the last one ended.
func TestLifeOfANode(t *testing.T) {
	b := newBench(t)
	sink, err := tracesink.Start()
	b.must(err)
	defer sink.Close()
	_, collector, _ := strings.Cut(sink.Env()[0], "=")
	b.install("--values=testdata/resets.yaml", "--set=tracing.endpoint="+collector)
	b.awaitAllocatable(chipCount)

	for _, step := range []struct {
		name string
		run  func(*bench)
	}{
		{"each pod has its own credential and no more rights than it needs", func(b *bench) { b.checkCredentials(); b.checkRights() }},
		{"a pod gets its chips, and never an isolated one", (*bench).allocate},
		{"running pods outlast a new allocator and a new kubelet", (*bench).disturb},
		{"no reset while a pod holds a member of the group", (*bench).holdOffReset},
		{"no pod runs during the reset", (*bench).scheduleDuringReset},
		{"an upgrade restarts one service and loses nothing", (*bench).upgradeDuringReset},
		{"the pods run after the reset", (*bench).finishReset},
		{"the reset has its hooks, Events and trace", func(b *bench) { b.checkRecord(sink) }},
		{"the released chip is given out again, and the count goes on", (*bench).release},
		{"the API server refused nothing", func(b *bench) { b.checkNothingRefused() }},
	} {
		if !t.Run(step.name, func(t *testing.T) { step.run(&bench{connect(t), b.chips, b.clock}) }) {
			return
		}
	}
}

func (b *bench) allocate() {
	b.must(b.chips.Burst(isolatedChip, flaky, 3))
	b.must(b.chips.Burst(countingChip, flaky, 2))
	b.awaitAllocatable(chipCount - 1)
	b.awaitDeviceInfo("the isolation", func(v deviceinfotest.View) bool { return slices.Equal(v.Isolated, []string{chipName(isolatedChip)}) })

	b.createPod("two", 2, nil)
	b.createPod("rest", chipCount-3, nil)
	two, rest := b.awaitChips("two"), b.awaitChips("rest")
	all := slices.Compact(slices.Sorted(slices.Values(slices.Concat(two, rest))))
	if len(two) != 2 || len(all) != chipCount-1 || slices.Contains(all, chipName(isolatedChip)) {
		b.Fatalf("the pods got %v and %v, and chip %d is isolated", two, rest, isolatedChip)
	}
	b.await("the pod's annotation", func() bool { return b.pod("two").Annotations["huawei.com/AscendReal"] == strings.Join(two, ",") })
	b.createPod("extra", 1, nil)
	b.awaitUnschedulable("extra")
	b.deletePods("extra", "rest")
}

func (b *bench) disturb() {
	two := b.pod("two")
	b.upgrade(role.Allocator, "next")
	b.stillRuns(two)
	b.restartKubelet()
	b.awaitAllocatable(chipCount - 1)
	// That a new pod runs shows that kubelet has gone through the old ones.
	b.createPod("after", 1, nil)
	if got, held := b.awaitChips("after"), b.awaitChips("two"); slices.Contains(held, got[0]) {
		b.Errorf("the new pod got %v, and another holds %v", got, held)
	}
	b.stillRuns(two)
	b.deletePods("after")
}

func (b *bench) awaitBlocked(chip npu.ChipID, cause pb.BlockCause) {
	b.await(fmt.Sprint("the reset to wait with ", cause), func() bool {
		return slices.ContainsFunc(b.resetter().GetBlocked(), func(block *pb.ResetBlocked) bool {
			return npu.ChipID(block.GetChip()) == chip && block.GetCause() == cause
		})
	})
}

func (b *bench) holdOffReset() {
	b.chips.Hold(simulator.Booting)
	b.must(b.chips.Raise(brokenChip, broken))
	b.awaitBlocked(brokenChip, pb.BlockCause_BLOCK_CAUSE_IN_USE)
	b.must(b.clock.Advance(3 * idleWait))
	b.stillRuns(b.pod("two"))

	leaving := b.clock.Now().Wall
	b.deletePods("two")
	b.awaitBlocked(brokenChip, pb.BlockCause_BLOCK_CAUSE_IDLE_WAIT)
	b.must(b.clock.Advance(idleWait))
	b.await("the reset", func() bool { return b.resetter().GetPhase() == pb.ResetPhase_RESET_PHASE_BOOT })
	if calls := b.chips.State().Resets; len(calls) != 1 || calls[0].At.Before(leaving.Add(idleWait)) {
		b.Fatalf("the pod left at %s, and the driver saw %+v", leaving, calls)
	}
}

func (b *bench) scheduleDuringReset() {
	b.awaitAllocatable(0)
	b.createPod("late", 1, nil)
	b.awaitUnschedulable("late")

	early := b.createJob("early")
	b.bind(early)
	b.await("kubelet to refuse the pod", func() bool { return b.pod(early).Status.Phase == corev1.PodFailed })
	if status := b.pod(early).Status; status.Reason != "UnexpectedAdmissionError" {
		b.Errorf("the pod failed with %s: %s", status.Reason, status.Message)
	}
}

// upgrade gives one service another image, and checks that no other pod noticed.
func (b *bench) upgrade(service role.Role, tag string) {
	before := b.servicePods()
	b.helm(fmt.Sprintf("--set-string=services.%s.image.tag=%s", service, tag))
	for name, pod := range b.servicePods() {
		if same := life(pod) == life(before[name]); same == (name == string(service)) {
			b.Fatalf("after an upgrade of the %s:\nwas %s\n is %s", service, life(before[name]), life(pod))
		}
	}
}

func (b *bench) upgradeDuringReset() {
	type memory struct {
		Reasons  []*pb.Reason
		Progress []*pb.Progress
		Reset    string
		Tokens   uint32
	}
	recall := func() memory {
		state := b.resetter()
		return memory{b.health(isolatedChip).GetReasons(), b.health(countingChip).GetProgress(), state.GetCurrent().GetId(), state.GetBudget().GetNode().GetLeft()}
	}
	before, offers := recall(), len(b.offers())
	if len(before.Reasons) != 1 || len(before.Progress) != 1 || before.Reset == "" || before.Tokens != 2 {
		b.Fatalf("want an isolation, a count, a reset and a spent token, and have %+v", before)
	}
	for _, service := range role.Services() {
		tag := "next"
		if service == role.Allocator {
			tag = "" // it has had that one
		}
		b.upgrade(service, tag)
		// A chip that is down shows no deadline, in either field. It is checked after the reset.
		if diff := cmp.Diff(before, recall(), protocmp.Transform(), protocmp.IgnoreFields(&pb.Reason{}, "release_due_ms", "outlook")); diff != "" {
			b.Fatalf("the upgrade of the %s changed:\n%s", service, diff)
		}
	}
	if since := b.offers()[offers:]; len(since) == 0 || slices.Max(since) != 0 {
		b.Errorf("during the reset kubelet was offered %v chips", since)
	}
	b.awaitUnschedulable("late")
}

func (b *bench) finishReset() {
	b.chips.Release(simulator.Booting)
	b.awaitChips("late")
	b.run("kubectl", "wait", "--for=condition=Complete", "job/early", "--timeout="+patience.String())
	b.deletePods("late")

	state := b.resetter()
	if calls := b.chips.State().Resets; len(calls) != 1 || len(b.journal("reset.started")) != 1 || len(calls[0].Down) != chipCount {
		b.Errorf("want one reset of the whole node, and the driver saw %+v", calls)
	}
	if state.GetLast().GetResult().GetOutcome() != pb.Outcome_OUTCOME_SUCCEEDED || state.GetBudget().GetNode().GetLeft() != 2 {
		b.Errorf("want a success and two tokens left, and have %v and %v", state.GetLast(), state.GetBudget().GetNode())
	}
}

func (b *bench) checkRecord(sink *tracesink.Sink) {
	want := "PreReset " + chipName(brokenChip) + "\nAfterReset " + chipName(brokenChip) + "\n"
	b.await("the script to have run before and after", func() bool {
		said, _ := os.ReadFile(filepath.Join(benchDir, "hooks.log")) // the comparison fails if it is missing
		return string(said) == want
	})
	b.await("the Event", func() bool {
		return b.run("kubectl", "get", "events", "--namespace", system, "--field-selector=reason=HotResetComplete", "--output=name") != ""
	})
	trace := tracespan.Context(b.resetter().GetLast().GetInfo().GetTraceparent()).TraceID()
	b.await("spans from five services", func() bool { return len(tracesink.Services(sink.Trace(trace))) >= 5 })
}

func (b *bench) release() {
	b.createPod("all", chipCount, nil)
	b.awaitUnschedulable("all")
	reason := b.health(isolatedChip).GetReasons()[0]
	due := time.UnixMilli(reason.GetReleaseDueMs())
	if want := time.UnixMilli(reason.GetUpgradeTimeMs()).Add(releaseWindow); due.Sub(want).Abs() > time.Second {
		b.Fatalf("the release is due at %s, want %s", due, want)
	}
	b.must(b.clock.Advance(due.Sub(b.clock.Now().Wall)))
	if got := b.awaitChips("all"); !slices.Contains(got, chipName(isolatedChip)) {
		b.Errorf("the pod got %v", got)
	}

	b.must(b.chips.Burst(countingChip, flaky, 1))
	b.awaitDeviceInfo("an isolation at the third fault", func(v deviceinfotest.View) bool { return slices.Equal(v.Isolated, []string{chipName(countingChip)}) })
}
