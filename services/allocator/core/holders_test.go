package core_test

import (
	"errors"
	"testing"
	"time"

	"github.com/npuguard/npuguard/internal/model/stamp"
	"github.com/npuguard/npuguard/internal/model/unit"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
	"github.com/npuguard/npuguard/services/allocator/core"
)

// takeOver opens empty books on healthy chips, among pods that are already there.
func takeOver(volcano bool, listing core.Listing, pods ...*core.Pod) *world {
	w := &world{cfg: core.Config{API: true, Volcano: volcano}, now: stamp.Stamp{Boot: "boot"}, listing: listing}
	w.start(nil)
	w.ledger.SetPods(pods)
	return w
}

func (w *world) wantGrant(t *testing.T, device unit.ID, want error) {
	t.Helper()
	if _, err := w.ledger.Grant(w.now, []unit.ID{device}); !errors.Is(err, want) {
		t.Fatalf("asking for device %d gave %v, want %v", device, err, want)
	}
}

func (w *world) wantFree(t *testing.T, chip uint32, want bool) {
	t.Helper()
	resp, err := w.ledger.Fence(w.now, &pb.FenceRequest{ResetId: "r", Chips: []uint32{chip}, Deadline: w.now.Add(time.Second).Proto()})
	if err != nil || resp.GetFree() != want {
		t.Fatalf("the fence on chip %d gave %v, %v; want free to be %t", chip, resp, err, want)
	}
}

func TestAResetKeepsItsChipsWhenTheFenceIsLost(t *testing.T) {
	w := takeOver(false, nil)
	w.ledger.SetResetter(&pb.ResetterState{Resetting: []uint32{1}})
	w.wantGrant(t, 1, core.ErrFenced)
	if devices := w.ledger.Devices(); devices[1].Healthy || !devices[0].Healthy {
		t.Errorf("kubelet is told %v", devices)
	}
	w.wantFree(t, 1, true) // the resetter asks again before its call
	if err := w.ledger.Unfence("r"); err != nil {
		t.Fatal(err)
	}
	w.ledger.SetResetter(&pb.ResetterState{})
	w.wantGrant(t, 1, nil)
}

func TestVolcanoCannotGiveAChipTwiceBeforeKubeletListsIt(t *testing.T) {
	first := &core.Pod{Name: "default/first", Uid: "1", Asks: 1, Chosen: []uint32{3}}
	second := &core.Pod{Name: "default/second", Uid: "2", Asks: 1, Chosen: []uint32{3}}
	w := takeOver(true, nil, first, second)
	if _, err := w.ledger.GrantChosen(w.now, []unit.ID{0}, first); err != nil {
		t.Fatal(err)
	}
	w.ledger.NotListed("it is busy")
	if _, err := w.ledger.GrantChosen(w.now, []unit.ID{1}, second); !errors.Is(err, core.ErrTaken) {
		t.Fatalf("the second pod got %v", err)
	}
	w.ledger.SetPod(first.GetName(), nil)
	if _, err := w.ledger.GrantChosen(w.now, []unit.ID{1}, second); err != nil {
		t.Fatalf("with the first pod gone: %v", err)
	}
}

func TestATakeoverThatForgetsVolcanoGivesNoChipTwice(t *testing.T) {
	old := &core.Pod{Name: "default/old", Uid: "1", Asks: 1, Chosen: []uint32{3}, Real: []uint32{3}, Admitted: true}
	w := takeOver(false, core.Listing{old.GetName(): {0}}, old)
	w.wantGrant(t, 3, core.ErrTaken)
	w.wantGrant(t, 2, nil)
	w.ledger.SetPod(old.GetName(), nil)
	w.wantGrant(t, 3, nil)
}

func TestAnInheritedInitContainerMayHoldAnyChip(t *testing.T) {
	w := takeOver(false, nil, &core.Pod{Name: "default/check", Uid: "1", Initializing: true, Admitted: true})
	w.wantFree(t, 0, false)
	w.ledger.SetPod("default/check", nil)
	w.wantFree(t, 0, true)

	// One that got its chips here holds back only those.
	w.wantGrant(t, 1, nil)
	w.ledger.SetPod("default/later", &core.Pod{Name: "default/later", Uid: "2", Initializing: true, Admitted: true})
	w.wantFree(t, 0, true)
	w.wantFree(t, 1, false)
}

func TestAnInheritedInitContainerMayHoldMoreThanItsPodKeeps(t *testing.T) {
	for asks, free := range map[uint32]bool{1: true, 2: false} {
		pod := &core.Pod{Name: "default/check", Uid: "1", Asks: 1, InitAsks: asks, Initializing: true, Admitted: true}
		takeOver(false, core.Listing{pod.GetName(): {0}}, pod).wantFree(t, 1, free)
	}
}
