package core_test

import (
	"fmt"
	"maps"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/npuguard/npuguard/internal/model/unit"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
	"github.com/npuguard/npuguard/services/allocator/core"
)

// Claims and a device plugin's pods share one node here, as they do after a change of front.
func TestNoChipIsGivenTwiceOrHiddenUnderEitherFront(t *testing.T) {
	check(t, func(t *rapid.T) {
		w := &world{cfg: core.Config{API: true}, listing: core.Listing{}, pods: map[string]*core.Pod{}, holder: map[uint32]string{}, fences: map[string]uint32{}}
		w.start(nil)
		claims, listed := map[string]*core.ResourceClaim{}, map[string]core.Claimed{} // by pod; a claim has its pod's name
		look := func() {
			w.ledger.Listed(w.now, w.listing)
			w.ledger.ListedClaims(w.now, slices.Collect(maps.Values(listed)))
		}
		chip := rapid.Uint32Range(0, chips-1)
		admit := func(t *rapid.T, pod *core.Pod, id uint32, err error) bool {
			if free := w.usable(id) && w.holder[id] == ""; free != (err == nil) {
				t.Fatalf("asking for chip %d gave %v, and it is free: %v", id, err, free)
			}
			if err == nil {
				w.pods[pod.GetName()], w.holder[id] = pod, pod.GetName()
				w.ledger.SetPod(pod.GetName(), pod)
			}
			return err == nil
		}
		newName := func() string { w.serial++; return fmt.Sprint("default/", w.serial) }
		t.Repeat(map[string]func(*rapid.T){
			"prepare": func(t *rapid.T) {
				name, id := newName(), chip.Draw(t, "chip")
				c := &core.ResourceClaim{Name: name, Uid: name, Chips: []uint32{id}}
				if _, _, err := w.ledger.Prepare(w.now, c); admit(t, &core.Pod{Name: name, Uid: name, Claims: []string{name}}, id, err) {
					if claims[name] = c; rapid.Bool().Draw(t, "listed") {
						listed[name] = core.Claimed{Pod: name, Claim: name, Chip: id}
					}
				}
			},
			"allocate": func(t *rapid.T) {
				name, id := newName(), chip.Draw(t, "chip")
				if !slices.Contains(w.freeDevices(), unit.ID(id)) {
					t.Skip("kubelet does not ask for a device that it has given out")
				}
				if _, err := w.ledger.Grant(w.now, []unit.ID{unit.ID(id)}); admit(t, &core.Pod{Name: name, Uid: name, Asks: 1}, id, err) {
					w.listing[name] = []unit.ID{unit.ID(id)}
					look()
				}
			},
			"end": func(t *rapid.T) {
				id := chip.Draw(t, "chip")
				name := w.holder[id]
				delete(w.holder, id)
				delete(w.pods, name)
				delete(w.listing, name)
				delete(claims, name)
				delete(listed, name)
				w.ledger.SetPod(name, nil)
				if look(); rapid.Bool().Draw(t, "unprepared") {
					w.ledger.Unprepare(name, name)
				} else {
					w.now = w.now.Add(core.GrantLife)
					look()
				}
			},
			"health": func(t *rapid.T) {
				w.unhealthy[chip.Draw(t, "chip")] = rapid.Bool().Draw(t, "unhealthy")
				w.judge()
			},
			"wait":    func(*rapid.T) { w.now = w.now.Add(time.Hour); look() },
			"restart": func(*rapid.T) { w.start(w.ledger.State()) },
			"": func(t *rapid.T) {
				for _, c := range claims {
					if _, again, err := w.ledger.Prepare(w.now, c); !again || err != nil {
						t.Fatalf("preparing %v again gave %v, %v", c, again, err)
					}
				}
				usage, _ := w.ledger.TellUsage()
				for _, s := range w.ledger.Standings() {
					pod := w.holder[s.Chip]
					if out := w.unhealthy[s.Chip] || w.listing[pod] != nil; out != (s.Out != "") {
						t.Fatalf("the standing is %v, and the chip is out: %v", s, out)
					}
					if held := slices.ContainsFunc(usage.GetHolders(), func(h *pb.Holder) bool { return h.GetChip() == s.Chip && h.GetPod() == pod }); held != (pod != "") {
						t.Fatalf("%q has chip %d, and the usage is %v", pod, s.Chip, usage)
					}
				}
			},
		})
	})
}
