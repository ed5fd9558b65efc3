package core_test

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/npuguard/npuguard/internal/model/pick"
	"github.com/npuguard/npuguard/internal/model/stamp"
	"github.com/npuguard/npuguard/internal/model/unit"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
	"github.com/npuguard/npuguard/services/allocator/core"
)

// sharer is a pod with units of one chip.
type sharer struct {
	*core.Pod
	chip    uint32
	devices []core.Device
}

func (s sharer) kind() unit.Kind { return s.devices[0].ID.Kind() }

// divided is a node of three 310P chips whose division may change under its pods.
type divided struct {
	cfg    core.Config
	ledger *core.Ledger
	now    stamp.Stamp

	offering *pb.Offering
	split    [3]bool   // into two vNPUs
	trouble  [3]string // "faulty", "failing", "maintained" or nothing
	pods     []sharer
	serial   int
}

func (n *divided) health() *pb.Health {
	h := &pb.Health{Inventory: &pb.Inventory{
		Product: pb.Product_PRODUCT_310P, NamePrefix: "Ascend310P", Resource: "huawei.com/Ascend310P", AiCores: 4, Offering: n.offering,
	}}
	for id, trouble := range n.trouble {
		chip := &pb.Chip{Id: uint32(id)}
		// Under dynamic vNPU they would take cores, which another test follows.
		if first := uint32(100 + 16*id); n.split[id] && n.offering.GetDivision() != pb.Division_DIVISION_DYNAMIC_VNPU {
			chip.Vnpus, chip.VnpuList = 2, []*pb.Vnpu{{Id: first, Template: "vir02"}, {Id: first + 1, Template: "vir04"}}
		}
		verdict := &pb.ChipHealth{Chip: chip, Unhealthy: trouble == "faulty"}
		switch trouble {
		case "failing":
			verdict.Level, verdict.Unhealthy = pb.Level_LEVEL_PRE_SEPARATE_NPU, len(n.on(chip.GetId())) == 0
		case "maintained":
			verdict.Maintenance = &pb.Maintenance{}
		}
		h.Inventory.Chips, h.Chips = append(h.Inventory.Chips, chip), append(h.Chips, verdict)
	}
	return h
}

func (n *divided) on(chip uint32) []sharer {
	return pick.All(n.pods, func(s sharer) bool { return s.chip == chip })
}

// sources returns what tells the ledger the truth.
func (n *divided) sources() []func() {
	var held []core.Held
	for _, s := range n.pods {
		for _, d := range s.devices {
			held = append(held, core.Held{Pod: s.GetName(), Label: core.Label{Resource: d.Resource, Name: d.Name}})
		}
	}
	return []func(){
		func() { n.ledger.SetHealth(n.health()) },
		func() { n.ledger.ListedAs(n.now, held) },
		func() { n.ledger.SetPods(pick.Each(n.pods, func(s sharer) *core.Pod { return s.Pod })) },
	}
}

func (n *divided) tell() {
	for _, source := range n.sources() {
		source()
	}
}

func (n *divided) start(t *rapid.T, saved *pb.AllocatorState) {
	n.ledger = core.New(n.cfg, saved)
	for _, i := range rapid.Permutation([]int{0, 1, 2}).Draw(t, "order") {
		n.sources()[i]()
	}
}

// room returns the kind of a chip's units, and how many more pods may get. It is -1 under a pod of another kind.
func (n *divided) room(chip uint32) (unit.Kind, int) {
	h := n.health()
	units := unit.Of(h.GetInventory(), h.GetChips()[chip].GetChip())
	kind, room := units[0].ID.Kind(), len(units)
	for _, s := range n.on(chip) {
		if room -= len(s.devices); s.kind() != kind {
			return kind, -1
		}
	}
	if n.trouble[chip] != "" {
		return kind, 0
	}
	return kind, max(room, 0)
}

// free returns the devices that kubelet takes for free.
func (n *divided) free() []core.Device {
	return pick.All(n.ledger.Devices(), func(d core.Device) bool {
		return !slices.ContainsFunc(n.pods, func(s sharer) bool {
			return slices.ContainsFunc(s.devices, func(own core.Device) bool { return own.Resource == d.Resource && own.Name == d.Name })
		})
	})
}

// admit also asks for unhealthy devices, as kubelet does when the news is on its way.
func (n *divided) admit(t *rapid.T) {
	free := n.free()
	if len(free) == 0 {
		return
	}
	n.serial++
	first, name := rapid.SampledFrom(free).Draw(t, "device"), fmt.Sprint("default/p", n.serial)
	s := sharer{&core.Pod{Name: name, Uid: name, Asks: 1, Admitted: true}, uint32(first.ID.Chip()), []core.Device{first}}
	var err error
	if n.ledger.VolcanoChooses(s.kind()) {
		if others := pick.All(free, func(d core.Device) bool { return d != first && d.Resource == first.Resource }); s.kind() != unit.Whole {
			s.devices = append(s.devices, others[:rapid.IntRange(0, min(len(others), 2)).Draw(t, "more")]...)
		}
		s.chip = rapid.Uint32Range(0, 2).Draw(t, "chip")
		if s.Asks, s.Chosen = uint32(len(s.devices)), []uint32{s.chip}; s.kind() == unit.Percent {
			s.Quota = &pb.AllocatorMemory_Quota{Cores: s.Asks}
		}
		_, err = n.ledger.GrantChosen(n.now, pick.Each(s.devices, func(d core.Device) unit.ID { return d.ID }), s.Pod)
	} else {
		_, err = n.ledger.Grant(n.now, []unit.ID{first.ID})
	}
	kind, room := n.room(s.chip)
	fits := kind == s.kind() && room >= len(s.devices)
	if err == nil && !fits || err != nil && fits && (first.Healthy || len(s.Chosen) > 0) {
		t.Fatalf("%v on chip %d, which has room for %d: %v", s.devices, s.chip, room, err)
	}
	if err == nil {
		if s.kind() != unit.VNPU {
			s.Real = []uint32{s.chip}
		}
		n.pods = append(n.pods, s)
		n.tell()
	}
}

func (n *divided) check(t *rapid.T) {
	usage, _ := n.ledger.TellUsage()
	for _, s := range n.pods {
		h := pick.First(usage.GetHolders(), func(h *pb.Holder) bool { return h.GetPod() == s.GetName() })
		if parts := uint32(len(s.devices)); h == nil || h.GetChip() != s.chip || s.kind() != unit.Whole && (h.GetUnits() != parts || h.GetUnit() == "") {
			t.Fatalf("%s has %v on chip %d, and the books say %v", s.GetName(), s.devices, s.chip, h)
		}
		if named := pick.Distinct(append([]string{h.GetUnit()}, h.GetOtherUnits()...)); s.kind() == unit.Share && len(named) != len(s.devices) {
			t.Fatalf("%s has %v, and the books name %v", s.GetName(), s.devices, named)
		}
	}
	if len(usage.GetHolders()) != len(n.pods) || usage.GetUnknown() != "" {
		t.Fatalf("usage is %v, with %d pods", usage, len(n.pods))
	}
	devices, rooms, settled := n.ledger.Devices(), 0, true
	for chip := range uint32(3) {
		_, room := n.room(chip)
		rooms, settled = rooms+max(room, 0), settled && room >= 0
		for _, s := range n.on(chip) {
			for _, own := range s.devices {
				d := pick.First(devices, func(d core.Device) bool { return d.ID == own.ID })
				if room >= 0 && d.Healthy != (n.trouble[chip] != "faulty") {
					t.Fatalf("%s is on chip %d, which is %q, and kubelet is told %+v", s.GetName(), chip, n.trouble[chip], d)
				}
			}
		}
	}
	// While a pod from another division runs, its devices may stand in the way of others.
	if offered := pick.All(n.free(), func(d core.Device) bool { return d.Healthy }); len(offered) > rooms || settled && len(offered) < rooms {
		t.Fatalf("kubelet sees %v free, and there is room for %d", offered, rooms)
	}
}

func TestNoChangeOfDivisionHidesAPodOrGivesAChipTwice(t *testing.T) {
	offerings := []*pb.Offering{
		nil, {Division: pb.Division_DIVISION_SHARES, Shares: 2}, {Division: pb.Division_DIVISION_SHARES, Shares: 4},
		{Division: pb.Division_DIVISION_SOFT_SHARES, Shares: 4}, {Division: pb.Division_DIVISION_DYNAMIC_VNPU},
	}
	check(t, func(t *rapid.T) {
		n := &divided{cfg: core.Config{API: true, Volcano: true}, now: stamp.Stamp{Boot: "boot"}}
		chip := func(t *rapid.T) int { return rapid.IntRange(0, 2).Draw(t, "chip") }
		n.offering = rapid.SampledFrom(offerings).Draw(t, "offering")
		n.start(t, nil)
		t.Repeat(map[string]func(*rapid.T){
			"": n.check, "admit": n.admit, "admit more": n.admit, "admit again": n.admit,
			"restart": func(t *rapid.T) { n.start(t, n.ledger.State()) },
			"wipe":    func(t *rapid.T) { n.start(t, nil) },
			"divide":  func(t *rapid.T) { n.offering = rapid.SampledFrom(offerings).Draw(t, "offering"); n.tell() },
			"split":   func(t *rapid.T) { n.split[chip(t)] = rapid.Bool().Draw(t, "split"); n.tell() },
			"trouble": func(t *rapid.T) {
				n.trouble[chip(t)] = rapid.SampledFrom([]string{"", "", "faulty", "failing", "maintained"}).Draw(t, "trouble")
				n.tell()
			},
			"end": func(t *rapid.T) {
				if len(n.pods) > 0 {
					i := rapid.IntRange(0, len(n.pods)-1).Draw(t, "pod")
					n.ledger.SetPod(n.pods[i].GetName(), nil)
					n.pods = slices.Delete(n.pods, i, i+1)
					n.tell()
				}
			},
			"fence": func(t *rapid.T) {
				n.serial++
				id, chip := fmt.Sprint("r", n.serial), uint32(chip(t))
				n.ledger.ListedAs(n.now, nil) // kubelet has just started
				resp, err := n.ledger.Fence(n.now, &pb.FenceRequest{ResetId: id, Chips: []uint32{chip}, Deadline: n.now.Add(time.Second).Proto()})
				if err := errors.Join(err, n.ledger.Unfence(id)); err != nil || resp.GetFree() != (len(n.on(chip)) == 0) {
					t.Fatalf("chip %d has %d pods: %v, %v", chip, len(n.on(chip)), resp, err)
				}
			},
		})
	})
}

func TestEveryPodOfASharedChipIsEvictedOrNone(t *testing.T) {
	n := &divided{ledger: core.New(core.Config{API: true}, nil), offering: &pb.Offering{Division: pb.Division_DIVISION_SHARES, Shares: 3}}
	n.now.Wall = time.Unix(1e9, 0)
	n.tell()
	tenants := map[string]core.Tenant{}
	for name, device := range map[string]int{"a": 0, "b": 1, "c": 3} {
		n.pods = append(n.pods, sharer{&core.Pod{Name: name, Uid: name}, uint32(device / 3), n.ledger.Devices()[device : device+1]})
		tenants[name] = core.Tenant{Name: name, UID: name}
	}
	n.tell()
	outcome := func() string {
		evictees, obstacles := n.ledger.Evictees(n.now, &pb.EvictRequest{Group: []uint32{0}}, slices.Collect(maps.Values(tenants)))
		return fmt.Sprint(pick.Each(evictees, func(t core.Tenant) string { return t.Name }), pick.Each(obstacles, (*pb.EvictionObstacle).GetDetail))
	}
	want := func(begins string) {
		t.Helper()
		if got := outcome(); !strings.HasPrefix(got, begins) {
			t.Fatalf("got %q, want %q", got, begins)
		}
	}
	want("[a b] []")

	last := []unit.ID{unit.NewID(unit.Share, 0, 2)}
	if _, err := n.ledger.Grant(n.now, last); err != nil {
		t.Fatal(err)
	}
	want("[] [a chip of the group has just been given")
	n.ledger.Revoke(last)

	n.ledger.SetResetter(&pb.ResetterState{Drains: []*pb.Drain{{Group: []uint32{0}, HoldLapses: n.now.Add(time.Minute).Proto()}}})
	n.ledger.ReviewHolds(n.now)
	n.ledger.Condemn([]core.Tenant{tenants["a"]})
	if got := pick.Each(n.ledger.Devices()[:4], func(d core.Device) bool { return d.Healthy }); !slices.Equal(got, []bool{false, true, false, true}) {
		t.Errorf("with one pod on its way out, these shares are healthy: %v", got)
	}

	tenants["b"] = core.Tenant{Name: "b", UID: "b", Controller: "DaemonSet"}
	want("[] [it belongs to a DaemonSet")
}

func TestSharesThatWereListedBeforeTheChipsAreKnownHoldBackAReset(t *testing.T) {
	w := &world{ledger: core.New(core.Config{}, nil)}
	w.ledger.ListedAs(w.now, []core.Held{{Pod: "a", Label: core.Label{Resource: "huawei.com/Ascend310P", Name: "Ascend310P-0-2"}}})
	w.wantFree(t, 0, false)
	w.ledger.SetHealth(new(divided).health())
	w.wantFree(t, 0, false)
	w.wantFree(t, 2, true)
}
