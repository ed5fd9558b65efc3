package core_test

import (
	"errors"
	"flag"
	"fmt"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/npuguard/npuguard/internal/model/stamp"
	"github.com/npuguard/npuguard/internal/model/unit"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
	"github.com/npuguard/npuguard/services/allocator/core"
)

const chips = 6

// world is the truth that the ledger must follow: a kubelet, an API server and an upgrader.
type world struct {
	cfg    core.Config
	ledger *core.Ledger
	now    stamp.Stamp

	listing   core.Listing
	pods      map[string]*core.Pod
	holder    map[uint32]string // by chip
	unhealthy [chips]bool
	fences    map[string]uint32
	serial    int
}

func (w *world) start(saved *pb.AllocatorState) {
	w.ledger = core.New(w.cfg, saved)
	w.judge()
	w.ledger.Listed(w.now, w.listing)
	var pods []*core.Pod
	for _, p := range w.pods {
		pods = append(pods, p)
	}
	w.ledger.SetPods(pods)
}

func (w *world) judge() {
	h := &pb.Health{Inventory: &pb.Inventory{NamePrefix: "Ascend910", Resource: "huawei.com/Ascend910"}}
	for id, unhealthy := range w.unhealthy {
		chip := &pb.Chip{Id: uint32(id)}
		h.Inventory.Chips, h.Chips = append(h.Inventory.Chips, chip), append(h.Chips, &pb.ChipHealth{Chip: chip, Unhealthy: unhealthy})
	}
	w.ledger.SetHealth(h)
}

func (w *world) usable(chip uint32) bool {
	for _, fenced := range w.fences {
		if fenced == chip {
			return false
		}
	}
	return !w.unhealthy[chip]
}

func (w *world) freeDevices() (free []unit.ID) {
	for d := range unit.ID(chips) {
		free = append(free, d)
	}
	for _, held := range w.listing {
		free = slices.DeleteFunc(free, func(d unit.ID) bool { return slices.Contains(held, d) })
	}
	return free
}

func (w *world) admit(t *rapid.T) {
	free := w.freeDevices()
	if len(free) == 0 {
		return
	}
	w.serial++
	devices := []unit.ID{rapid.SampledFrom(free).Draw(t, "device")}
	name, chip := fmt.Sprint("default/p", w.serial), uint32(devices[0])
	pod := &core.Pod{Name: name, Uid: name, Asks: 1}
	var err error
	if w.cfg.Volcano {
		chip = rapid.Uint32Range(0, chips-1).Draw(t, "chip")
		pod.Chosen = []uint32{chip}
		w.ledger.SetPod(name, pod)
		w.ledger.Listed(w.now, w.listing)
		_, err = w.ledger.GrantChosen(w.now, devices, pod)
	} else {
		w.ledger.SetPod(name, pod)
		_, err = w.ledger.Grant(w.now, devices)
	}
	if (err == nil) != (w.usable(chip) && w.holder[chip] == "") {
		t.Fatalf("chip %d, held by %q: %v", chip, w.holder[chip], err)
	}
	if err != nil {
		w.ledger.SetPod(name, nil)
		return
	}
	w.listing[name], w.pods[name], w.holder[chip] = devices, pod, name
}

func (w *world) end(t *rapid.T) {
	chip := rapid.Uint32Range(0, chips-1).Draw(t, "chip")
	name := w.holder[chip]
	delete(w.holder, chip)
	delete(w.listing, name)
	delete(w.pods, name)
	w.ledger.SetPod(name, nil)
}

func (w *world) fence(t *rapid.T) {
	w.serial++
	id, chip := fmt.Sprint("r", w.serial), rapid.Uint32Range(0, chips-1).Draw(t, "chip")
	// A kubelet that has just started lists nothing, and that must free no chip.
	if rapid.Bool().Draw(t, "kubelet is starting") {
		w.ledger.Listed(w.now, nil)
	} else {
		w.ledger.Listed(w.now, w.listing)
	}
	resp, err := w.ledger.Fence(w.now, &pb.FenceRequest{ResetId: id, Chips: []uint32{chip}, Deadline: w.now.Add(time.Second).Proto()})
	if err != nil || resp.GetFree() && w.holder[chip] != "" {
		t.Fatalf("chip %d, held by %q: %v, %v", chip, w.holder[chip], resp, err)
	}
	w.fences[id] = chip
}

// settle lets every grant run out, after which the books must be exact.
func (w *world) settle(t *rapid.T) {
	w.ledger.Listed(w.now, w.listing)
	w.now = w.now.Add(core.GrantLife)
	w.ledger.Listed(w.now, w.listing)
	usage, _ := w.ledger.TellUsage()
	if len(usage.GetHolders()) != len(w.holder) || usage.GetUnknown() != "" ||
		slices.ContainsFunc(usage.GetHolders(), func(h *pb.Holder) bool { return w.holder[h.GetChip()] != h.GetPod() }) {
		t.Fatalf("usage is %v, and the truth %v", usage, w.holder)
	}
	if wait := w.ledger.LookAgain(w.now); wait != 0 {
		t.Fatalf("it would ask kubelet again in %v", wait)
	}
	devices, spare := w.ledger.Devices(), 0
	for chip := range uint32(chips) {
		if name := w.holder[chip]; name != "" && devices[w.listing[name][0]].Healthy != w.usable(chip) {
			t.Fatalf("the device of %s does not show the health of chip %d: %v", name, chip, devices)
		} else if name == "" && w.usable(chip) {
			spare++
		}
	}
	if offered := slices.DeleteFunc(w.freeDevices(), func(d unit.ID) bool { return !devices[d].Healthy }); len(offered) != spare {
		t.Fatalf("kubelet sees %v free, and %d chips are", offered, spare)
	}
}

// check tries a property from a fixed seed, if none is given.
func check(t *testing.T, property func(*rapid.T)) {
	if seed := flag.Lookup("rapid.seed"); seed.Value.String() == "0" {
		if err := seed.Value.Set("1"); err != nil {
			t.Fatal(err)
		}
	}
	rapid.Check(t, property)
}

func TestTheBooksFollowARandomHistory(t *testing.T) {
	check(t, func(t *rapid.T) {
		w := &world{
			cfg: core.Config{API: true, Volcano: rapid.Bool().Draw(t, "volcano")}, now: stamp.Stamp{Boot: "boot"},
			listing: core.Listing{}, pods: map[string]*core.Pod{}, holder: map[uint32]string{}, fences: map[string]uint32{},
		}
		w.start(nil)
		t.Repeat(map[string]func(*rapid.T){
			"admit": w.admit, "admit more": w.admit, "end": w.end, "fence": w.fence, "settle": w.settle,
			"restart": func(*rapid.T) { w.start(w.ledger.State()) },
			"wipe":    func(*rapid.T) { clear(w.fences); w.start(nil) },
			"judge": func(t *rapid.T) {
				w.unhealthy[rapid.IntRange(0, chips-1).Draw(t, "chip")] = rapid.Bool().Draw(t, "unhealthy")
				w.judge()
			},
			"lift": func(t *rapid.T) {
				for id := range w.fences {
					if err := w.ledger.Unfence(id); err != nil {
						t.Fatal(err)
					}
				}
				clear(w.fences)
			},
		})
		w.settle(t)
	})
}

func TestAChipKeptHealthyForItsPodGoesToNoOther(t *testing.T) {
	l := core.New(core.Config{}, nil)
	l.SetHealth(&pb.Health{
		Inventory: &pb.Inventory{NamePrefix: "Ascend910", Resource: "huawei.com/Ascend910"},
		Chips:     []*pb.ChipHealth{{Chip: &pb.Chip{}, Level: pb.Level_LEVEL_PRE_SEPARATE_NPU, InUse: true}},
	})
	if _, err := l.Grant(stamp.Stamp{}, []unit.ID{0}); !errors.Is(err, core.ErrUnhealthy) || !l.Devices()[0].Healthy {
		t.Errorf("got %v, with devices %v", err, l.Devices())
	}
}
