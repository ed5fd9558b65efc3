package core_test

import (
	"fmt"
	"testing"

	"google.golang.org/protobuf/proto"
	"pgregory.net/rapid"

	"github.com/npuguard/npuguard/services/allocator/core"
)

func queued(turn uint64, chip uint32) *core.Pod {
	return &core.Pod{Name: fmt.Sprint("default/p", turn), Uid: fmt.Sprint(turn), Asks: 1, Chosen: []uint32{chip}, Queued: &turn}
}

func TestAnAdmittedPodIsNotInLine(t *testing.T) {
	for name, c := range map[string]struct {
		admitted bool
		listing  core.Listing
	}{
		"by its status":     {true, nil},
		"by kubelet's list": {false, core.Listing{"default/p1": {0}}},
	} {
		running, next := queued(1, 0), queued(2, 1)
		running.Admitted = c.admitted
		l := takeOver(true, c.listing, running, next).ledger
		if got := l.NextInLine(l.WatchedPods(), 1); got != next {
			t.Errorf("%s: %v is next", name, got)
		}
		// Nor once the next has had its turn, and kubelet has yet to say so.
		l.PassOver(next)
		if got := l.NextInLine(l.WatchedPods(), 1); got != nil {
			t.Errorf("%s: then %v is next", name, got)
		}
	}
}

func TestPodsAdmittedInAnyOrderAllGetChipsOfTheirOwn(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		running := queued(0, 0)
		running.Admitted = true
		var waiting []*core.Pod
		for chip := range uint32(rapid.IntRange(1, chips-1).Draw(t, "pods")) {
			waiting = append(waiting, queued(uint64(chip+1), chip+1))
		}
		w := takeOver(true, core.Listing{running.GetName(): {0}}, append(waiting, running)...)
		given := map[uint32]bool{0: true}
		for _, p := range rapid.Permutation(waiting).Draw(t, "order") {
			turn, device := w.ledger.NextInLine(w.ledger.WatchedPods(), 1), w.freeDevices()[:1]
			if turn == nil {
				t.Fatalf("no turn is left for %s", p.GetName())
			}
			got, err := w.ledger.GrantChosen(w.now, device, turn)
			if err != nil || given[got[0].GetId()] {
				t.Fatalf("%s got %v, %v", p.GetName(), got, err)
			}
			given[got[0].GetId()], w.listing[p.GetName()] = true, device
			if rapid.Bool().Draw(t, "heard of") {
				p = proto.CloneOf(p)
				p.Admitted = true
				w.ledger.SetPod(p.GetName(), p)
				w.ledger.Listed(w.now, w.listing)
			}
		}
	})
}
