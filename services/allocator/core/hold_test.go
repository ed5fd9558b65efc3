package core_test

import (
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/npuguard/npuguard/internal/model/unit"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
	"github.com/npuguard/npuguard/services/allocator/core"
)

func (w *world) hold(group ...uint32) {
	w.ledger.SetResetter(&pb.ResetterState{Drains: []*pb.Drain{{Group: group, HoldLapses: w.now.Add(time.Minute).Proto()}}})
	w.ledger.ReviewHolds(w.now)
}

func (w *world) healthyDevices() (healthy []unit.ID) {
	for id, d := range w.ledger.Devices() {
		if d.Healthy {
			healthy = append(healthy, unit.ID(id))
		}
	}
	return healthy
}

// Volcano counts as free what is in no pod and not in -Recovering, and refuses a node that has fewer chips idle.
func TestUnderAHoldTheNodeHasAsManyChipsIdleAsAreFree(t *testing.T) {
	check(t, func(t *rapid.T) {
		var pods []*core.Pod
		listing, free := core.Listing{}, []uint32{0, 1, 2, 3, 4, 5}
		used := rapid.SliceOfDistinct(rapid.Uint32Range(0, chips-1), rapid.ID).Draw(t, "used")
		devices := rapid.Permutation([]unit.ID{0, 1, 2, 3, 4, 5}).Draw(t, "devices")
		for i, chip := range used {
			name := fmt.Sprint("default/p", i)
			pods = append(pods, &core.Pod{Name: name, Uid: name, Asks: 1, Chosen: []uint32{chip}, Leaving: rapid.Bool().Draw(t, "leaving")})
			listing[name] = devices[i : i+1]
		}
		w, held := takeOver(true, listing, pods...), rapid.SliceOfDistinct(rapid.Uint32Range(0, chips-1), rapid.ID).Draw(t, "held")
		w.hold(held...)
		free = slices.DeleteFunc(free, func(chip uint32) bool { return slices.Contains(used, chip) || slices.Contains(held, chip) })
		if idle := len(w.healthyDevices()) - len(used); idle != len(free) {
			t.Fatalf("%d chips are idle, and %v are free", idle, free)
		}
		for _, d := range devices[:len(used)] {
			if !w.ledger.Devices()[d].Healthy {
				t.Fatalf("device %d is unhealthy under its pod", d)
			}
		}
	})
}

func TestVolcanoCannotGiveOutAHeldChip(t *testing.T) {
	late := &core.Pod{Name: "default/late", Uid: "1", Asks: 1, Chosen: []uint32{3}}
	w := takeOver(true, nil, late)
	w.hold(3)
	if _, err := w.ledger.GrantChosen(w.now, []unit.ID{0}, late); !errors.Is(err, core.ErrWithheld) {
		t.Fatalf("the pod got %v", err)
	}
}

func TestAHeldChipStaysHealthyForAsLongAsItsPodStays(t *testing.T) {
	job := &core.Pod{Name: "default/job", Uid: "1", Asks: 1}
	w := takeOver(false, core.Listing{job.Name: {0}}, job, &core.Pod{Name: "default/unlisted", Uid: "2", Asks: 1, Real: []uint32{1}})
	w.wantGrant(t, 2, nil) // as for an init container, which kubelet never lists
	w.hold(0, 1, 2, 3)
	want := func(when string, healthy ...unit.ID) {
		t.Helper()
		if got := w.healthyDevices(); !slices.Equal(got, healthy) {
			t.Errorf("%s, the healthy devices are %v, want %v", when, got, healthy)
		}
	}
	want("at first", 0, 1, 2, 4, 5)
	w.ledger.Listed(w.now, nil)
	want("while a kubelet that has just started lists nothing", 0, 1, 2, 4, 5)
	w.ledger.SetPod(job.Name, nil)
	want("once the pod has ended, and before kubelet is asked", 1, 2, 4, 5)
	for device := range unit.ID(4) {
		w.wantGrant(t, device, core.ErrWithheld)
	}
}
