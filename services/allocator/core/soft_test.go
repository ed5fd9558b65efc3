package core_test

import (
	"fmt"
	"maps"
	"slices"
	"testing"

	"google.golang.org/protobuf/proto"
	"pgregory.net/rapid"

	"github.com/npuguard/npuguard/internal/model/stamp"
	"github.com/npuguard/npuguard/internal/model/unit"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
	"github.com/npuguard/npuguard/services/allocator/core"
)

const softChips, softMemory = 2, 10

// softWorld is kubelet and the API server of a node that shares its chips by quota.
type softWorld struct {
	ledger  *core.Ledger
	now     stamp.Stamp
	listing core.Listing
	pods    map[string]*core.Pod
	serial  int
}

func (w *softWorld) start(saved *pb.AllocatorState) {
	h := &pb.Health{Inventory: &pb.Inventory{
		NamePrefix: "Ascend910", Resource: "huawei.com/Ascend910", MemoryMib: softMemory,
		Offering: &pb.Offering{Division: pb.Division_DIVISION_SOFT_SHARES, Shares: unit.MaxShares},
	}}
	for id := range uint32(softChips) {
		chip := &pb.Chip{Id: id}
		h.Inventory.Chips, h.Chips = append(h.Inventory.Chips, chip), append(h.Chips, &pb.ChipHealth{Chip: chip})
	}
	w.ledger = core.New(core.Config{Volcano: true, API: true}, saved)
	w.ledger.SetHealth(h)
	w.ledger.Listed(w.now, w.listing)
	w.ledger.SetPods(slices.Collect(maps.Values(w.pods)))
}

func (w *softWorld) load(chip uint32) (cores uint32, memory uint64, policy string) {
	for _, p := range w.pods {
		if q := p.GetQuota(); p.GetChosen()[0] == chip {
			cores, memory, policy = cores+q.GetCores(), memory+q.GetMemoryMib(), q.GetPolicy()
		}
	}
	return cores, memory, policy
}

func (w *softWorld) admit(t *rapid.T) {
	q := &core.Quota{
		Cores: rapid.SampledFrom([]uint32{1, 25, 49, 50, 100}).Draw(t, "cores"), MemoryMib: rapid.Uint64Range(1, softMemory+1).Draw(t, "memory"),
		Policy: rapid.SampledFrom([]string{"elastic", "elastic", "best-effort"}).Draw(t, "policy"),
	}
	held := slices.Concat(slices.Collect(maps.Values(w.listing))...)
	var free []unit.ID
	for _, d := range w.ledger.Devices() {
		if d.Healthy && !slices.Contains(held, d.ID) {
			free = append(free, d.ID)
		}
	}
	if len(free) != softChips*unit.MaxShares-len(held) {
		t.Fatalf("%d devices are free beside %d that are held", len(free), len(held))
	}
	if len(free) < int(q.GetCores()) {
		return
	}
	w.serial++
	name, chip, devices := fmt.Sprint("ns/", w.serial), rapid.Uint32Range(0, softChips-1).Draw(t, "chip"), free[:q.GetCores()]
	pod := &core.Pod{Name: name, Uid: name, Asks: q.GetCores(), Chosen: []uint32{chip}, Queued: new(uint64(w.serial)), Quota: q}
	w.ledger.SetPod(name, proto.CloneOf(pod))
	cores, memory, policy := w.load(chip)
	fits := cores+q.GetCores() <= 100 && memory+q.GetMemoryMib() <= softMemory && (policy == "" || policy == q.GetPolicy())
	if given, err := w.ledger.GrantShare(w.now, devices, pod); fits != (err == nil) || fits && given.GetId() != chip {
		t.Fatalf("it fits: %t, and got %v, %v", fits, given, err)
	}
	if !fits {
		w.ledger.SetPod(name, nil)
		return
	}
	pod.Queued, pod.Admitted, w.pods[name], w.listing[name] = nil, true, pod, devices
	// What was given counts, whatever the pod comes to say.
	edited := proto.CloneOf(pod)
	edited.Quota.MemoryMib = 1
	w.ledger.SetPod(name, edited)
}

func TestAShareIsGivenExactlyIfItFits(t *testing.T) {
	check(t, func(t *rapid.T) {
		w := &softWorld{listing: core.Listing{}, pods: map[string]*core.Pod{}}
		w.start(nil)
		t.Repeat(map[string]func(*rapid.T){
			"admit":   w.admit,
			"look":    func(*rapid.T) { w.ledger.Listed(w.now, w.listing) },
			"restart": func(*rapid.T) { w.start(w.ledger.State()) },
			"wipe":    func(*rapid.T) { w.start(nil) },
			"end": func(t *rapid.T) {
				if len(w.pods) == 0 {
					t.Skip()
				}
				name := rapid.SampledFrom(slices.Sorted(maps.Keys(w.pods))).Draw(t, "pod")
				w.ledger.Listed(w.now, w.listing)
				delete(w.pods, name)
				delete(w.listing, name)
				w.ledger.SetPod(name, nil)
				w.ledger.Listed(w.now, w.listing)
			},
			"": func(t *rapid.T) {
				var roomy []uint32
				for chip := range uint32(softChips) {
					if cores, memory, _ := w.load(chip); cores > 0 && cores < 100 && memory < softMemory {
						roomy = append(roomy, chip)
					}
				}
				if got := w.ledger.State().GetRoomy(); !slices.Equal(got, roomy) {
					t.Fatalf("there is room on %v, want %v", got, roomy)
				}
				if sharers, known := w.ledger.Sharers(); !known || len(sharers) != len(w.pods) {
					t.Fatalf("the sharers are %v, %t; want %d", sharers, known, len(w.pods))
				}
			},
		})
	})
}
