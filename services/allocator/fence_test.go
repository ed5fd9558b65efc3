package allocator_test

import (
	"fmt"
	"log/slog"
	"math/rand/v2"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/npuguard/npuguard/internal/model/npu"
	"github.com/npuguard/npuguard/internal/model/role"
	"github.com/npuguard/npuguard/internal/model/stamp"
	"github.com/npuguard/npuguard/internal/testkit/bustest"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
	"github.com/npuguard/npuguard/services/allocator/core"
)

func TestAFenceOutlivesRestarts(t *testing.T) {
	t.Parallel()
	n := newNode(t, "node").ready()
	want(t, n.fence("wide", 0, 1), "free")
	n.restart()
	n.kubelet.AwaitHealthy(names(2, 3)...)
	n.wantRefusal("Ascend910-1 is held back for a reset", names(1, 2)...)

	want(t, n.fence("narrow", 1), "free")
	n.unfence("wide")
	n.kubelet.AwaitHealthy(names(0, 2, 3)...)
	n.unfence("narrow")
	n.unfence("narrow")
	n.kubelet.AwaitHealthy(names(0, 1, 2, 3)...)
}

func TestTheFenceSeesWhatWasNeverAnnounced(t *testing.T) {
	t.Parallel()
	n := newNode(t, "node").ready()
	bustest.Must(t, n.Clock.SetRate(0))
	_, err := n.kubelet.Allocate(t.Context(), "Ascend910-1")
	bustest.Must(t, err)
	n.restart()
	n.kubelet.Hold(pod("quiet"), resource, "Ascend910-0")
	want(t, n.fence("r", 0, 1, 2), "0:quiet 1:")

	n.kubelet.Release(pod("quiet"))
	n.advance(core.GrantLife)
	want(t, n.fence("r", 0, 1, 2), "free")
	n.kubelet.Stop()
	want(t, n.fence("r", 0, 1, 2), "unknown")
}

func TestALateOrBadCallRaisesNoFence(t *testing.T) {
	t.Parallel()
	n := newNode(t, "node").ready()
	n.unfence("overtaken")
	n.restart()
	for _, c := range []struct {
		id    string
		life  time.Duration
		chips []uint32
		want  error
	}{
		{"overtaken", time.Hour, []uint32{0}, core.ErrLifted},
		{"late", -time.Second, []uint32{0}, core.ErrLate},
		{"", time.Hour, []uint32{0}, core.ErrBadFence},
		{strings.Repeat("x", 200), time.Hour, []uint32{0}, core.ErrBadFence},
		{"none", time.Hour, nil, core.ErrBadFence},
		{"huge", time.Hour, []uint32{0, 256}, core.ErrBadFence},
	} {
		if _, err := n.tryFence(c.id, c.life, c.chips...); err == nil || !strings.Contains(err.Error(), c.want.Error()) {
			t.Errorf("fence %.20q gave %v, want %v", c.id, err, c.want)
		}
	}
	want(t, n.admit("job", 4), "0,1,2,3")
}

func TestAFenceStandsUntilItIsLiftedThoughTheResetterForgetsIt(t *testing.T) {
	t.Parallel()
	n := newNode(t, "node")
	n.ready()
	want(t, n.fence("forgotten", 1), "free")
	n.Save(role.Resetter, &pb.Snapshot{Epoch: "WIPED", Body: &pb.Snapshot_Resetter{Resetter: &pb.ResetterState{}}})
	n.advance(24 * time.Hour)
	// The cmwriter stops listing a fence that has lapsed, and Volcano would then give out a chip that kubelet does not have.
	bustest.Eventually(t, "the fence to be renewed", func() bool {
		fences := n.Snapshot(role.Allocator).GetAllocator().GetFences()
		return len(fences) == 1 && n.Clock.Now().Until(stamp.From(fences[0].GetLapses())) > 0
	})
	n.restart()
	n.kubelet.AwaitHealthy(names(0, 2, 3)...)
	n.wantRefusal("held back", "Ascend910-1")
	n.unfence("forgotten")
	n.kubelet.AwaitHealthy(names(0, 1, 2, 3)...)
}

func TestAResetThatTheConfigMapShowsIsFencedBeforeTheResetterIsBack(t *testing.T) {
	t.Parallel()
	n := newNode(t, "node")
	adoption := n.Publish(role.Cmwriter, &pb.Fact{Body: &pb.Fact_Adoption{Adoption: &pb.Adoption{Resets: &pb.ResetLedger{
		Running: &pb.Reset{Id: "running", Group: []*pb.Chip{{Id: 0}, {Id: 1}}}, Held: []uint32{3},
	}}}})
	n.ready()
	n.kubelet.AwaitHealthy(names(2)...)
	n.unfence("running")
	n.unfence(adoption)
	n.kubelet.AwaitHealthy(names(0, 1, 2, 3)...)
}

// TestAllocateRacesTheFence sets one Allocate for each chip against one fence for each group, in a random order.
func TestAllocateRacesTheFence(t *testing.T) {
	t.Parallel()
	const races, chips, groupSize = 10_000, 40, 20
	n := newNode(t, "node")
	n.chips, n.Log = chips, slog.New(slog.DiscardHandler)
	n.ready()
	var granted int
	for round := range races / chips {
		id := fmt.Sprint("r", round)
		var gave, reported [chips]bool
		var calls []func()
		var group []uint32
		for chip := range uint32(chips) {
			calls = append(calls, func() {
				_, err := n.kubelet.Allocate(t.Context(), names(npu.ChipID(chip))...)
				if gave[chip] = err == nil; err != nil && !strings.Contains(err.Error(), core.ErrFenced.Error()) {
					t.Error(err)
				}
			})
			if group = append(group, chip); len(group) < groupSize {
				continue
			}
			members := group
			group, calls = nil, append(calls, func() {
				resp, err := n.tryFence(id, time.Hour, members...)
				if err != nil || resp.GetFree() != (len(resp.GetHolders()) == 0) {
					t.Errorf("the fence gave %v, %v", resp, err)
				}
				for _, h := range resp.GetHolders() {
					reported[h.GetChip()] = true
				}
			})
		}
		var all sync.WaitGroup
		for _, i := range rand.Perm(len(calls)) {
			all.Go(calls[i])
			// Without a stagger, one side's shorter way would win nearly every race.
			if rand.N(10) == 0 {
				time.Sleep(rand.N(time.Millisecond))
			}
		}
		all.Wait()
		if gave != reported {
			t.Fatalf("round %d: given out were\n%v\nand the fence reported\n%v", round, gave, reported)
		}
		for _, won := range gave {
			if won {
				granted++
			}
		}
		n.advance(core.GrantLife)
		n.unfence(id)
	}
	t.Logf("Allocate won %d races and the fence %d", granted, races-granted)
	if granted == 0 || granted == races {
		t.Error("one side never won, so nothing was raced")
	}
}
