package core_test

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"testing"
	"time"

	"google.golang.org/protobuf/proto"
	"pgregory.net/rapid"

	"github.com/npuguard/npuguard/internal/model/pick"
	"github.com/npuguard/npuguard/internal/model/stamp"
	"github.com/npuguard/npuguard/internal/model/unit"
	"github.com/npuguard/npuguard/internal/testkit/scenario"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
	"github.com/npuguard/npuguard/services/allocator/core"
)

const splitChips, coresEach = 2, 8

// truth is a vNPU as it really is. Its driver never says that one is in use, so the books alone must know.
type truth struct {
	*pb.Vnpu
	chip uint32
	ours bool
	owed bool // it is ours, and nothing has happened that hides that
	pod  string
}

func coresOf(template string) int {
	t, _ := unit.FindTemplate(pb.Product_PRODUCT_310P, template)
	return t.Cores
}

// splitWorld is a node with dynamic vNPU. It makes the ledger's calls in the allocator's order, and may crash between any two.
type splitWorld struct {
	*rapid.T
	ledger *core.Ledger
	now    stamp.Stamp

	vnpus   []*truth
	pods    map[string]*core.Pod
	chipOf  map[string]uint32
	listing core.Listing
	fenced  map[uint32]string
	serial  int

	kubeletBlank, apiAway bool
}

func (w *splitWorld) on(chip uint32) []*truth {
	return pick.All(w.vnpus, func(v *truth) bool { return v.chip == chip })
}

func (w *splitWorld) listOf(chip uint32) []*pb.Vnpu {
	list := pick.Each(w.on(chip), func(v *truth) *pb.Vnpu { return proto.CloneOf(v.Vnpu) })
	slices.SortFunc(list, func(a, b *pb.Vnpu) int { return int(a.GetId()) - int(b.GetId()) })
	return list
}

func (w *splitWorld) room(chip uint32) int {
	room := coresEach
	for _, v := range w.on(chip) {
		room -= coresOf(v.GetTemplate())
	}
	for pod, devices := range w.listing {
		if len(devices) == coresEach && w.chipOf[pod] == chip {
			room -= coresEach
		}
	}
	return room
}

// create gives the lowest id that is free, as the driver does. It returns nil if there is no room.
func (w *splitWorld) create(chip uint32, template string, ours bool) *truth {
	if w.room(chip) < coresOf(template) {
		return nil
	}
	v := &truth{Vnpu: &pb.Vnpu{Id: 100 + 16*chip, Template: template}, chip: chip, ours: ours, owed: ours}
	for slices.ContainsFunc(w.vnpus, func(other *truth) bool { return other.GetId() == v.GetId() }) {
		v.Id++
	}
	w.vnpus = append(w.vnpus, v)
	return v
}

func (w *splitWorld) remove(gone func(*truth) bool) { w.vnpus = slices.DeleteFunc(w.vnpus, gone) }

func (w *splitWorld) chip() uint32 { return rapid.Uint32Range(0, splitChips-1).Draw(w.T, "chip") }

func (w *splitWorld) oneOf(label string, all ...string) string {
	return rapid.SampledFrom(all).Draw(w.T, label)
}

func (w *splitWorld) detect() {
	h := &pb.Health{Inventory: &pb.Inventory{
		Product: pb.Product_PRODUCT_310P, NamePrefix: "Ascend310P", Resource: "huawei.com/Ascend310P", AiCores: coresEach,
		Offering: &pb.Offering{Division: pb.Division_DIVISION_DYNAMIC_VNPU},
	}}
	for id := range uint32(splitChips) {
		chip := &pb.Chip{Id: id, VnpuList: w.listOf(id), Vnpus: uint32(len(w.on(id)))}
		h.Inventory.Chips, h.Chips = append(h.Inventory.Chips, chip), append(h.Chips, &pb.ChipHealth{Chip: chip})
	}
	w.ledger.SetHealth(h)
}

func (w *splitWorld) livePods() []*core.Pod {
	return pick.Each(slices.Collect(maps.Values(w.pods)), proto.CloneOf[*core.Pod])
}

func (w *splitWorld) look() {
	if w.apiAway {
		w.ledger.PodsUnwatched()
	} else {
		w.ledger.SetPods(w.livePods())
	}
	if w.kubeletBlank {
		w.ledger.Listed(w.now, nil)
	} else {
		w.ledger.Listed(w.now, w.listing)
	}
}

func (w *splitWorld) start(saved *pb.AllocatorState) {
	w.ledger = core.New(core.Config{Volcano: true, API: true, Splits: true}, saved)
	w.detect()
	w.look()
	w.ledger.SurveysDue(w.now)
}

func (w *splitWorld) crash() { w.start(w.ledger.State()) }

// tidy reports whether the allocator lived through it.
func (w *splitWorld) tidy(chip uint32, trouble string) bool {
	if trouble == "no survey" {
		w.ledger.Surveyed(w.now, chip, nil, nil, errors.New(trouble))
		return true
	}
	if !w.ledger.Surveyed(w.now, chip, w.listOf(chip), nil, nil) {
		return true
	}
	pods, unlisted := w.livePods(), error(nil)
	if w.apiAway {
		pods, unlisted = nil, errors.New("away")
	}
	for w.look(); ; {
		intent, doomed := w.ledger.Doom(w.now, chip, pods, unlisted)
		if doomed == nil {
			return true
		}
		v := pick.First(w.on(chip), func(v *truth) bool { return v.GetId() == doomed.GetId() })
		if !v.ours || v.pod != "" {
			w.Fatalf("it would destroy %+v", v)
		}
		if trouble != "crash before" && trouble != "refused" {
			w.remove(func(other *truth) bool { return other == v })
		}
		switch trouble {
		case "crash before", "crash after":
			v.owed = false
			w.crash()
			return false
		case "refused", "no answer":
			w.ledger.NotDestroyed(intent, doomed, errors.New(trouble), trouble == "no answer")
		default:
			w.ledger.Destroyed(intent, doomed)
		}
	}
}

func (w *splitWorld) tidyDue(trouble string) {
	due, _ := w.ledger.SurveysDue(w.now)
	for _, chip := range due {
		if !w.tidy(chip, trouble) {
			return
		}
	}
}

func (w *splitWorld) freeCores() (free []unit.ID) {
	held := slices.Concat(slices.Collect(maps.Values(w.listing))...)
	for _, d := range w.ledger.Devices() {
		if d.Healthy && !slices.Contains(held, d.ID) {
			free = append(free, d.ID)
		}
	}
	return free
}

func (w *splitWorld) admit(*rapid.T) {
	chip, template := w.chip(), w.oneOf("template", "vir02", "vir04", "")
	count, free := coresOf(template), w.freeCores()
	if template == "" {
		count = coresEach
	}
	if len(free) < count || w.apiAway || w.kubeletBlank {
		return
	}
	w.serial++
	name, devices := fmt.Sprint("default/p", w.serial), free[:count]
	pod := &core.Pod{Name: name, Uid: name, Asks: uint32(count), Chosen: []uint32{chip}, Cores: &pb.AllocatorMemory_Cores{Count: uint32(count), Template: template}}
	w.pods[name] = pod
	if w.look(); w.serve(devices, pod) {
		w.listing[name], w.chipOf[name], pod.Admitted = devices, chip, true
		if w.room(chip) < 0 || w.fenced[chip] != "" {
			w.Fatalf("%s got chip %d, which has %d cores left and the fence %q", name, chip, w.room(chip), w.fenced[chip])
		}
	} else {
		delete(w.pods, name)
	}
}

func (w *splitWorld) serve(devices []unit.ID, pod *core.Pod) (served bool) {
	chip, template := pod.GetChosen()[0], pod.GetCores().GetTemplate()
	if w.ledger.TakeOrder(devices, pod) != nil || !w.tidy(chip, "") {
		return false
	}
	_, intent, err := w.ledger.GrantCores(w.now, devices, pod)
	if intent == nil {
		return err == nil
	}
	if w.fenced[chip] != "" {
		w.Fatalf("it would split the fenced chip %d", chip)
	}
	trouble := w.oneOf("trouble", "", "", "", "", "unsaved", "crash before", "crash after", "crash unanswered", "no answer", "late", "gave up")
	var v *truth
	if trouble != "unsaved" && trouble != "crash before" && trouble != "late" {
		if v = w.create(chip, template, true); v != nil {
			v.owed = trouble != "crash after" && trouble != "no answer"
		}
	}
	switch {
	case trouble == "unsaved":
		w.ledger.NotAsked(intent)
	case trouble == "crash before", trouble == "crash after":
		w.crash()
	case trouble == "late":
		w.ledger.NotMade(intent, false)
		if rapid.Bool().Draw(w.T, "a person comes first") {
			w.create(chip, template, false)
		}
		v = w.create(chip, template, true)
		if w.tidy(chip, ""); v != nil {
			w.ledger.MadeUnwanted(intent, proto.CloneOf(v.Vnpu))
		}
	case trouble == "no answer", v == nil:
		w.ledger.NotMade(intent, trouble != "no answer")
	default:
		switch w.ledger.Made(intent, proto.CloneOf(v.Vnpu)); trouble {
		case "crash unanswered":
			w.crash()
		case "gave up":
			w.ledger.MadeUnwanted(intent, proto.CloneOf(v.Vnpu))
		default:
			v.pod = pod.GetName()
			return true
		}
	}
	return false
}

func (w *splitWorld) annotate() {
	w.look()
	for _, a := range w.ledger.Unannotated() {
		pod := w.pods[a.Pod.GetName()]
		want := fmt.Sprint("Ascend310P-", w.chipOf[pod.GetName()])
		if v := pick.First(w.vnpus, func(v *truth) bool { return v.pod == pod.GetName() }); v != nil {
			want, pod.Cores.Vnpu = fmt.Sprintf("Ascend310P-%dc-%d-%d_0", coresOf(v.GetTemplate()), v.GetId(), v.chip), new(v.GetId())
		}
		if !slices.Equal(a.Real, []string{want}) {
			w.Fatalf("%s is said to have %v, and has %s", pod.GetName(), a.Real, want)
		}
		pod.Annotated, pod.Real = true, pod.GetChosen()
	}
	w.look()
}

func (w *splitWorld) end(*rapid.T) {
	if len(w.pods) == 0 {
		return
	}
	name := w.oneOf("pod", slices.Sorted(maps.Keys(w.pods))...)
	delete(w.pods, name)
	delete(w.listing, name)
	for _, v := range w.vnpus {
		if v.pod == name {
			v.pod = ""
		}
	}
	w.look()
}

// pass lets time go by.
func (w *splitWorld) pass(d time.Duration) {
	for chip := range uint32(splitChips) {
		w.tidy(chip, "")
	}
	w.now = w.now.Add(d)
	w.look()
	w.ledger.SurveysDue(w.now)
}

func (w *splitWorld) byHand(*rapid.T) {
	w.create(w.chip(), w.oneOf("template", "vir02", "vir04"), false)
}

func (w *splitWorld) calm() {
	w.kubeletBlank, w.apiAway = false, false
	w.annotate()
}

// hide is for what leaves no proof of who made a vNPU.
func (w *splitWorld) hide(vnpus []*truth) {
	for _, v := range vnpus {
		v.owed = false
	}
}

// remake replaces the unused vNPUs of a chip with the operator's own, of the same ids and templates.
func (w *splitWorld) remake(chip uint32) {
	unused := pick.All(w.on(chip), func(v *truth) bool { return v.pod == "" })
	if w.hide(unused); rapid.Bool().Draw(w.T, "made again by hand") {
		for _, v := range unused {
			v.ours = false
		}
	}
}

func (w *splitWorld) fence(*rapid.T) {
	chip := w.chip()
	if w.fenced[chip] == "" {
		w.serial++
		w.fenced[chip] = fmt.Sprint("r", w.serial)
	}
	w.look()
	resp, err := w.ledger.Fence(w.now, &pb.FenceRequest{ResetId: w.fenced[chip], Chips: []uint32{chip}, Deadline: w.now.Add(time.Second).Proto()})
	if err != nil {
		w.Fatal(err)
	}
	if resp.GetFree() {
		for pod := range w.pods {
			if w.chipOf[pod] == chip {
				w.Fatalf("chip %d is called free under %s", chip, pod)
			}
		}
		w.remake(chip)
	}
}

func (w *splitWorld) lift(*rapid.T) {
	for _, id := range w.fenced {
		if err := w.ledger.Unfence(id); err != nil {
			w.Fatal(err)
		}
	}
	clear(w.fenced)
}

// settle ends all trouble. Then nothing of ours is left over, the rest is shown, kubelet's count is exact, and all is quiet.
func (w *splitWorld) settle(*rapid.T) {
	w.lift(nil)
	w.calm()
	w.tidyDue("")
	w.pass(core.GrantLife)
	w.tidyDue("")
	w.detect()
	w.tidyDue("")
	idle, room := pick.All(w.vnpus, func(v *truth) bool { return v.pod == "" }), 0
	if v := pick.First(idle, func(v *truth) bool { return v.owed }); v != nil {
		w.Fatalf("%+v is left behind", v)
	}
	if problems := w.ledger.State().GetVnpuProblems(); len(problems) != len(idle) {
		w.Fatalf("%d vNPUs have no pod, and it tells of %q", len(idle), problems)
	}
	for chip := range uint32(splitChips) {
		room += w.room(chip)
	}
	if free := w.freeCores(); len(free) != room {
		w.Fatalf("kubelet sees %d free cores, and there are %d", len(free), room)
	}
	if usage, _ := w.ledger.TellUsage(); len(usage.GetHolders()) != len(w.pods) || usage.GetUnknown() != "" {
		w.Fatalf("usage is %v, with %d pods", usage, len(w.pods))
	}
	if due, next := w.ledger.SurveysDue(w.now); len(due) > 0 || next+w.ledger.LookAgain(w.now) > 0 {
		w.Fatalf("it would survey %v now, or in %v, and ask kubelet in %v", due, next, w.ledger.LookAgain(w.now))
	}
}

func TestOnlyOurUnusedVNPUsAreDestroyed(t *testing.T) {
	scenario.Random(t, 600, func(t *rapid.T) {
		w := &splitWorld{
			T: t, now: stamp.Stamp{Boot: "boot"},
			pods: map[string]*core.Pod{}, chipOf: map[string]uint32{}, listing: core.Listing{}, fenced: map[uint32]string{},
		}
		w.start(nil)
		t.Repeat(map[string]func(*rapid.T){
			"admit": w.admit, "admit more": w.admit, "admit still more": w.admit, "end": w.end, "by hand": w.byHand,
			"fence": w.fence, "lift": w.lift, "settle": w.settle,
			"end on a broken chip": func(t *rapid.T) {
				w.pass(core.GrantLife)
				w.end(t)
				w.tidyDue("no survey")
				w.fence(t)
			},
			"detect":  func(*rapid.T) { w.detect() },
			"calm":    func(*rapid.T) { w.calm() },
			"restart": func(*rapid.T) { w.crash() },
			"wait":    func(*rapid.T) { w.pass(2 * core.GrantLife) },
			"tidy": func(*rapid.T) {
				w.tidyDue(w.oneOf("trouble", "", "no survey", "refused", "no answer", "crash before", "crash after"))
			},
			"outage": func(t *rapid.T) {
				w.kubeletBlank, w.apiAway = rapid.Bool().Draw(t, "kubelet lists nothing"), rapid.Bool().Draw(t, "the API server is away")
				w.look()
			},
			"wipe": func(*rapid.T) {
				w.calm()
				w.hide(w.vnpus)
				clear(w.fenced)
				w.start(nil)
			},
			"reboot": func(t *rapid.T) {
				w.calm()
				saved := w.ledger.State()
				w.ledger = core.New(core.Config{}, nil) // it hears nothing while the node is down
				if rapid.Bool().Draw(t, "a pod does not come back") {
					w.end(t)
				}
				for chip := range uint32(splitChips) {
					w.remake(chip)
				}
				w.now, w.apiAway = stamp.Stamp{Boot: w.now.Boot + "+"}, rapid.Bool().Draw(t, "the API server is away")
				w.start(saved)
				w.tidyDue("")
				w.calm()
				w.tidyDue("")
			},
		})
		w.settle(t)
	})
}

func TestVolcanosChoiceOfCores(t *testing.T) {
	for choice, want := range map[string]string{
		"0-vir02": "[0] vir02", "12-vir10_3c_16g_nm": "[12] vir10_3c_16g_nm", "3": "[3] ", "3,1": "[3 1] ",
		"": "", "0-": "", "-vir02": "", "0,1-vir02": "", "1,1": "", "0,": "", "256": "", "Ascend310P-0": "", "0-" + string(make([]byte, 33)): "",
	} {
		chips, template, err := core.ReadChoice(choice)
		if got := fmt.Sprint(chips, " ", template); (err != nil) != (want == "") || err == nil && got != want {
			t.Errorf("%q is read as %s, %v; want %q", choice, got, err, want)
		}
	}
}
