package core_test

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/npuguard/npuguard/internal/model/deviceinfo"
	"github.com/npuguard/npuguard/internal/model/npu"
	"github.com/npuguard/npuguard/internal/model/role"
	"github.com/npuguard/npuguard/internal/model/stamp"
	"github.com/npuguard/npuguard/internal/model/tracespan"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
	"github.com/npuguard/npuguard/services/cmwriter/core"
	upgrader "github.com/npuguard/npuguard/services/upgrader/core"
)

const (
	chipCount = 4
	startTime = 1_800_000_000
	// isolating has a rule by which its first occurrence isolates the chip. severe has none.
	isolating, severe = 0x80E18005, 0x8C03A000
)

type failer interface {
	Fatalf(format string, args ...any)
}

// world plays all that is around a machine: the shell, a journal, the upgrader's real core and an API server.
type world struct {
	prefix    string        // of custom names
	inventory *pb.Inventory // as last listed

	t   failer
	say func(format string, args ...any)
	server

	at   time.Duration
	now  stamp.Stamp
	jobs []job // in order of time

	store    string // names the journal
	journal  []*pb.Fact
	upgrader *upgrader.Upgrader
	verdict  *pb.Snapshot // the upgrader's, as the machine can get it
	latest   *pb.Snapshot // the same, as the node has it
	resetter *pb.ResetterState
	// resetterBehind has its snapshot come from an earlier boot.
	resetterBehind bool
	// allocator's doubts are also those that a cmwriter on the node finds for itself, but for those about flags.
	allocator *pb.AllocatorState
	awaited   string // the reset that waits to be shown
	epochs    int
	product   pb.Product // from the next wipe on
	// What is wrong.
	upgraderDown, cutOff, lagging bool
	detectorDown                  bool
	glossary                      *pb.Glossary
	switches                      *pb.SwitchHealth

	cfg     core.Config
	machine *core.Machine // nil while it is dead
	live    *pb.Snapshot  // what it would save
	saved   []byte
	wake    []stamp.Stamp
	waits   []string
	told    map[role.Role]any      // the peers' states that it has
	trap    func(core.Output) bool // says when to kill it between a save and what follows
	ordered func(*pb.Fact)
	// losesSave has it die at its next early request, which is made though the save is not.
	losesSave bool
}

type job struct {
	at time.Duration
	do func()
}

func newWorld(t failer) *world {
	w := &world{
		t: t, say: func(string, ...any) {}, ordered: func(*pb.Fact) {}, server: server{events: map[string]bool{}},
		now: stamp.Stamp{Boot: "first", Uptime: time.Hour, Wall: time.Unix(startTime, 0)},
		cfg: core.Config{Node: "a", Writer: deviceinfo.WriterNode},
	}
	w.wipe()
	return w
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func name(chip uint32) string { return npu.ChipID(chip).Name("Ascend910") }

// wipe gives the node an empty disk.
func (w *world) wipe() {
	w.kill()
	w.saved, w.journal, w.upgrader, w.upgraderDown = nil, nil, upgrader.Restore(nil), false
	w.store = "first"
	w.latest = &pb.Snapshot{Epoch: w.newEpoch(), Position: &pb.Position{}}
	inventory, seen := &pb.Inventory{NamePrefix: "Ascend910", Resource: "huawei.com/Ascend910", Product: cmp.Or(w.product, pb.Product_PRODUCT_A2), ChipModel: "910B3"}, &pb.FaultsObserved{}
	for id := range uint32(chipCount) {
		inventory.Chips = append(inventory.Chips, &pb.Chip{Id: id, Name: name(id), LogicId: int32(id), CardId: int32(id)})
		seen.Readings = append(seen.Readings, &pb.ChipReading{Chip: id, Stamp: w.now.Proto()})
	}
	w.record(&pb.Fact{Body: &pb.Fact_Policy{Policy: &pb.Policy{
		Table: &pb.CodeTable{Entries: []*pb.CodeTable_Entry{{Code: isolating, Level: pb.Level_LEVEL_NOT_HANDLE_FAULT}, {Code: severe, Level: pb.Level_LEVEL_RESTART_NPU}}},
		Rules: &pb.Rules{Frequency: []*pb.FrequencyRule{{Codes: []uint64{isolating}, WindowSeconds: 1, Times: 1, Level: pb.Level_LEVEL_MANUALLY_SEPARATE_NPU}}},
	}}})
	w.listChips(inventory)
	w.record(&pb.Fact{Body: &pb.Fact_Faults{Faults: seen}})
}

func (w *world) newEpoch() string {
	w.epochs++
	return fmt.Sprint("e", w.epochs)
}

func (w *world) record(f *pb.Fact) {
	if f.Id == "" {
		f.Id, f.Stamp = fmt.Sprint(w.latest.Epoch, "-", w.store, "-", len(w.journal)), w.now.Proto()
	}
	w.journal = append(w.journal, f)
}

func (w *world) fault(chip uint32, code uint64, assertions ...pb.Assertion) {
	seen := &pb.FaultsObserved{}
	for _, a := range assertions {
		seen.Events = append(seen.Events, &pb.FaultEvent{Chip: chip, Code: code, Assertion: a, Stamp: w.now.Proto()})
	}
	w.record(&pb.Fact{Body: &pb.Fact_Faults{Faults: seen}})
}

// command is an operator's, which does not go through the ConfigMap.
func (w *world) command(chip uint32, isolate bool) {
	c := &pb.Command{Who: "on-call", Action: &pb.Command_Release_{Release: &pb.Command_Release{Chip: chip}}}
	if isolate {
		c.Action = &pb.Command_Isolate_{Isolate: &pb.Command_Isolate{Chip: chip}}
	}
	w.record(&pb.Fact{Body: &pb.Fact_Command{Command: c}})
}

// isolation returns the id of the chip's isolation, as the upgrader has it, or "".
func (w *world) isolation(chip uint32) string {
	return npu.FindChip(w.upgrader.Health(), chip).GetIsolationId()
}

// judge lets the upgrader read on.
func (w *world) judge() {
	read := w.latest.Position.Sequence
	if w.latest.Position.StoreId != w.store {
		read = 0
	}
	if !w.upgraderDown && read < uint64(len(w.journal)) {
		for ; read < uint64(len(w.journal)); read++ {
			for _, f := range w.upgrader.ApplyNow(w.journal[read], w.now, w.latest.Epoch).Facts {
				w.record(f)
			}
		}
		w.latest = &pb.Snapshot{
			Stamp:  w.now.Proto(),
			Source: string(role.Upgrader), Epoch: w.latest.Epoch, Revision: w.latest.Revision + 1,
			Position: &pb.Position{StoreId: w.store, Sequence: read}, Body: &pb.Snapshot_Upgrader{Upgrader: w.upgrader.State()},
		}
		w.latest.GetUpgrader().Glossary, w.latest.GetUpgrader().Switches = w.glossary, w.switches
	}
	if !w.lagging && !w.cutOff && w.latest.Body != nil {
		w.verdict = w.latest
	}
}

func (w *world) start() {
	w.kill()
	w.live = &pb.Snapshot{Epoch: w.newEpoch(), Position: &pb.Position{StoreId: w.store}, Body: &pb.Snapshot_Cmwriter{Cmwriter: &pb.CmwriterState{}}}
	if w.saved != nil && proto.Unmarshal(w.saved, w.live) != nil {
		w.t.Fatalf("the saved state does not open")
	}
	w.machine, w.told = core.New(w.cfg, w.live.GetCmwriter(), w.now), map[role.Role]any{}
	w.save()
	w.publish()
	w.watch()
}

func (w *world) kill() { w.machine, w.wake = nil, nil }

func (w *world) save() { w.saved = must(proto.Marshal(w.live)) }

func (w *world) publish() {
	for _, f := range w.live.Outbox {
		if !slices.ContainsFunc(w.journal, func(other *pb.Fact) bool { return other.Id == f.Id }) {
			w.ordered(f)
			w.record(f)
		}
	}
	w.live.Outbox = nil
}

func (w *world) after(d time.Duration, do func()) {
	i := slices.IndexFunc(append(w.jobs, job{at: w.at + d + 1}), func(j job) bool { return j.at > w.at+d })
	w.jobs = slices.Insert(w.jobs, i, job{w.at + d, do})
}

// tell is news for the machine that lives now, and for no later one.
func (w *world) tell(d time.Duration, do func()) {
	m := w.machine
	w.after(d, func() {
		if m != nil && m == w.machine {
			do()
		}
	})
}

// decide is one round of the shell, and reports whether it published anything.
func (w *world) decide() bool {
	w.judge()
	m := w.machine
	if m == nil {
		return false
	}
	if w.live.Position.StoreId != w.store {
		w.live.Position = &pb.Position{StoreId: w.store}
		m.Gap()
	}
	for at := w.live.Position; !w.cutOff && at.Sequence < uint64(len(w.journal)); at.Sequence++ {
		m.Fact(w.now, at.Sequence+1, w.journal[at.Sequence])
	}
	if w.verdict != nil && w.told[role.Upgrader] != w.verdict {
		w.told[role.Upgrader] = w.verdict
		m.Peer(w.now, w.verdict)
	}
	if w.resetter != nil && w.told[role.Resetter] != w.resetter {
		w.told[role.Resetter] = w.resetter
		at := w.latest.GetStamp()
		if w.resetterBehind {
			at = &pb.Stamp{BootId: "an earlier one"}
		}
		m.Peer(w.now, &pb.Snapshot{Source: string(role.Resetter), Epoch: "resetter", Stamp: at, Body: &pb.Snapshot_Resetter{Resetter: w.resetter}})
	}
	if w.allocator != nil && w.told[role.Allocator] != w.allocator {
		w.told[role.Allocator] = w.allocator
		m.Peer(w.now, &pb.Snapshot{Source: string(role.Allocator), Body: &pb.Snapshot_Allocator{Allocator: w.allocator}})
	}
	if w.cfg.Writer == deviceinfo.WriterNode {
		own := slices.DeleteFunc(slices.Clone(w.allocator.GetDoubts()), func(d *pb.Doubt) bool { return d.GetCause() == pb.WithholdCause_WITHHOLD_CAUSE_FLAGS })
		m.SetVerdict(w.verdict.GetUpgrader().GetHealth(), own, w.upgraderDown)
		m.SetSwitches(func(*pb.ResetterState) *pb.SwitchHealth { return w.switches }) // which the detector tells while the upgrader cannot
	}
	m.SetDetecting(!w.detectorDown)
	out := m.Decide(w.now, w.store)
	w.wake, w.waits = out.Wake, out.WaitingFor
	for _, f := range out.Facts {
		w.live.Serial++
		f.Id, f.Stamp, w.live.Outbox = fmt.Sprint(w.live.Epoch, "-", w.live.Serial), w.now.Proto(), append(w.live.Outbox, f)
		m.Published(f.Id)
	}
	if i := slices.IndexFunc(out.Requests, func(r core.Request) bool { return r.Early }); i >= 0 && w.losesSave {
		w.say("killed before its save")
		w.serve(out.Requests[i])
		w.losesSave = false
		w.kill()
		return false
	}
	if out.Changed {
		w.save()
	}
	if w.trap != nil && w.trap(out) {
		w.say("killed")
		w.trap = nil
		w.kill()
		return false
	}
	w.publish()
	for _, r := range out.Requests {
		w.serve(r)
	}
	for _, span := range out.Spans {
		w.say("span of write %d in %s, %s, lasting %v", must(strconv.Atoi(span.Attributes["update_time"]))-startTime,
			span.Attributes["reset.id"], span.Attributes["reset.phase"], span.End.Sub(span.Start))
		if span.Parent != tracespan.Root(span.Attributes["reset.id"]) {
			w.t.Fatalf("%v is not in its reset's trace", span)
		}
	}
	if w.awaited != "" {
		w.tellResetter()
	}
	if out.Reread {
		w.say("watch anew")
		w.watch()
	}
	return len(out.Facts) > 0
}

func (w *world) tellResetter() {
	switch shown, err := w.machine.ShowsReset(w.awaited); {
	case err != nil:
		w.say("%s waits in vain: %v", w.awaited, err)
	case shown:
		w.say("%s is shown", w.awaited)
	default:
		return
	}
	w.awaited = ""
}

// runUntil lets time pass. The machine decides only after an input, and when it has asked to.
func (w *world) runUntil(end time.Duration) {
	for rounds := 0; ; rounds++ {
		if rounds > 100_000 {
			w.t.Fatalf("the machine does not come to rest at %v", w.at)
		}
		next := end + 1
		if w.wake != nil {
			next = w.at + w.now.Until(slices.MinFunc(w.wake, func(a, b stamp.Stamp) int { return cmp.Compare(a.Sub(b), 0) }))
		}
		isJob := len(w.jobs) > 0 && w.jobs[0].at <= next
		if isJob {
			next = w.jobs[0].at
		}
		w.at, w.now = min(next, end), w.now.Add(min(next, end)-w.at)
		if next > end {
			return
		}
		if isJob {
			do := w.jobs[0].do
			w.jobs = w.jobs[1:]
			do()
		}
		w.react()
	}
}

// react lets the machine and the upgrader answer each other.
func (w *world) react() {
	for rounds := 0; w.decide(); rounds++ {
		if rounds > 100 {
			w.t.Fatalf("the machine does not stop giving orders at %v", w.at)
		}
		w.judge()
	}
}
