package core_test

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/npuguard/npuguard/internal/model/stamp"
	"github.com/npuguard/npuguard/internal/model/tracespan"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
	"github.com/npuguard/npuguard/services/resetter/core"
)

const (
	chipCount = 4 // in two groups: 0 and 1, 2 and 3
	never     = 1000 * time.Hour
)

func groupOf(chip uint32) []uint32 { return []uint32{chip &^ 1, chip | 1} }

type failer interface{ Fatalf(string, ...any) }

// chip is the truth about one chip.
type chip struct {
	faults  []*pb.Fault
	reasons []*pb.Reason
	process bool
	pod     bool
	trouble string        // absent, forgotten, blind, dropped, mute (queries fail), cured (only the driver knows), groupless, sibling or occupied (a container has a vNPU)
	upAt    time.Duration // when it has booted
	calm    time.Duration // since when it has been in no use that anyone could have seen
	ailing  time.Duration // since when it has had a fault, but for gaps under 5 s
	cleared time.Duration // when its last fault went, if ever
}

// world is a node around a machine: its chips, the other services, and a shell that can crash.
// It fails the test as soon as the machine breaks a rule of safety.
type world struct {
	t   failer
	cfg core.Config
	at  time.Duration // true time
	now stamp.Stamp

	chips    [chipCount]chip
	episodes uint64
	behave   map[string]string // how the driver's reset, the hooks and each other service behave
	lockFree time.Duration     // when the reset lock is free
	slotEnds time.Duration     // when the hub frees the node's slot
	fences   map[string][]uint32
	journal  []*pb.Fact
	store    string // names the journal
	verdict  *pb.Snapshot

	machine   *core.Machine // nil while the resetter is down
	epoch     string
	damaged   bool
	read      int // journal entries that it has been given
	saved     *pb.ResetterState
	savedRead int
	wake      []stamp.Stamp
	quiet     bool
	pending   func() core.Answer
	pendingAt time.Duration
	ambush    func(core.Kind)                      // is told of each task as it begins
	trap      func(core.Output) (dies, saves bool) // decides whether a decision is the resetter's last

	checks    checks
	evictions int
	baseless  [chipCount]*time.Duration // since when each chip has been held with no cause

	ledger ledger
	onSave func(before, after *pb.ResetterState, out core.Output)
	say    func(format string, args ...any)
}

func newWorld(t failer, cfg core.Config) *world {
	w := &world{
		t: t, cfg: cfg, epoch: "e", behave: map[string]string{}, fences: map[string][]uint32{},
		now:    stamp.Stamp{Boot: "first", Uptime: time.Hour, Wall: time.Unix(1_800_000_000, 0)},
		onSave: func(_, _ *pb.ResetterState, _ core.Output) {}, say: func(string, ...any) {},
	}
	w.judge()
	return w
}

func (w *world) start() {
	w.machine, w.read = core.New(w.cfg, w.epoch, w.saved), w.savedRead
	if after, ok := pb.ResetPhase_value["RESET_PHASE_"+w.behave["wait-after"]]; ok {
		w.machine.AddWait(99, pb.ResetPhase(after), time.Minute)
	}
	if w.damaged && w.saved == nil {
		w.machine.Damaged()
	}
	w.machine.Peer(w.verdict)
	if w.behave["allocator"] != "new" {
		w.machine.Peer(w.usageSnapshot())
	}
	if w.behave["plugin"] == "slow" {
		limits := &pb.HookrunnerState{PreResetLimitSeconds: 120}
		w.machine.Peer(&pb.Snapshot{Body: &pb.Snapshot_Hookrunner{Hookrunner: limits}})
	}
	if e := w.ledger.current; w.damaged && e != nil && e.custom != nil {
		w.machine.Peer(&pb.Snapshot{Body: &pb.Snapshot_Hookrunner{Hookrunner: &pb.HookrunnerState{Resets: []*pb.HookedReset{e.hooked()}}}})
	}
	w.showHookrunner()
	w.decide()
}

func (w *world) crash() {
	w.breakOffCheck()
	w.machine, w.pending, w.wake, w.baseless = nil, nil, nil, [chipCount]*time.Duration{}
}

// lose takes the resetter's state, and leaves the journal and the fences.
func (w *world) lose() {
	w.crash()
	w.saved, w.savedRead, w.damaged, w.epoch = nil, 0, true, w.epoch+"'"
	w.ledger.causes = [chipCount]pb.BlockCause{}
	if e := w.ledger.current; e != nil {
		e.inherited = true
	}
}

// wipe takes the whole state directory. Only the ConfigMap's copy of the ledger is left.
func (w *world) wipe() {
	ledger := w.saved.GetLedger()
	if slices.ContainsFunc(w.journal[min(w.savedRead, len(w.journal)):], func(f *pb.Fact) bool { return f.GetCommand().GetPause() != nil }) {
		w.ledger.pausedTill = 0 // the resetter never took it up
	}
	w.lose()
	clear(w.fences)
	w.checks = checks{tries: w.checks.tries, passes: w.checks.passes} // the other services have died with their states
	w.journal, w.damaged, w.ledger.fleetTill = nil, false, 0          // the hub gives its pause again
	w.record(&pb.Fact{Body: &pb.Fact_Adoption{Adoption: &pb.Adoption{Resets: ledger}}})
	upgrader := w.behave["upgrader"]
	delete(w.behave, "upgrader") // its old verdict has gone too
	w.judge()
	w.behave["upgrader"] = upgrader
}

func (w *world) reboot(down time.Duration) {
	w.crash()
	w.at += down
	w.now = stamp.Stamp{Boot: fmt.Sprint(w.now.Boot, "+"), Wall: w.now.Wall.Add(down)}
	w.lockFree, w.checks.endsAt, w.checks.goneAt = 0, 0, 0
}

// runUntil lets time pass.
func (w *world) runUntil(end time.Duration) {
	for spins := 0; ; spins++ {
		next := never
		if w.wake != nil {
			next = w.at + w.now.Until(slices.MinFunc(w.wake, func(a, b stamp.Stamp) int { return cmp.Compare(a.Sub(b), 0) }))
		}
		if w.pending != nil {
			next = min(next, w.pendingAt)
		}
		if next = min(next, w.checkAnswerAt()); next > w.at {
			spins = 0
		} else if spins > 100 {
			w.t.Fatalf("the machine spins at %v", w.at)
		}
		step := max(min(next, end)-w.at, 0)
		w.at, w.now = w.at+step, w.now.Add(step)
		if next > end {
			return
		}
		if done := w.pending; done != nil && w.pendingAt <= w.at {
			w.pending = nil
			w.machine.Answer(done())
		}
		if w.checkAnswerAt() <= w.at {
			w.answerCheck()
		}
		w.decide()
	}
}

// decide does what the shell does: catch up, decide, save, publish, act.
func (w *world) decide() {
	for again := true; again && w.machine != nil; {
		for ; w.read < len(w.journal); w.read++ {
			w.machine.Fact(w.now, uint64(w.read+1), w.journal[w.read])
		}
		out := w.machine.Decide(w.now, &pb.Position{StoreId: w.store, Sequence: uint64(w.read)})
		var dies, saves bool
		if w.trap != nil {
			dies, saves = w.trap(out)
		}
		if !dies || saves {
			w.commit(out)
		}
		if dies {
			w.trap = nil
			w.crash()
			return
		}
		w.auditHolds()
		w.wake, w.quiet, again = out.Wake, out.Quiet, len(out.Facts) > 0
		if out.Task != nil {
			w.perform(*out.Task)
		}
		if out.Check != nil {
			w.askForCheck(*out.Check)
		}
	}
}

func (w *world) commit(out core.Output) {
	if !out.Changed && len(out.Facts) == 0 {
		return
	}
	before := w.saved
	w.saved, w.savedRead = w.throughDisk(w.machine.State()), w.read
	for _, f := range out.Facts {
		w.audit(f)
		w.record(f)
		if f.GetResetFinished() != nil || f.GetCheckStarted() != nil || f.GetCheckFinished() != nil {
			w.judge()
		}
	}
	w.onSave(before, w.saved, out)
	w.auditHandover(before)
}

func (w *world) record(f *pb.Fact) {
	f.Stamp = w.now.Proto()
	w.journal = append(w.journal, f)
}

// judge has the upgrader save its verdict, unless it is down.
func (w *world) judge() {
	if w.behave["upgrader"] == "down" {
		return
	}
	health := &pb.Health{Inventory: &pb.Inventory{Product: pb.Product_PRODUCT_A3, BootTimeoutSeconds: 120}}
	if how := w.behave["missing"]; how != "" { // "lately" or "overdue"
		health.Inventory.MissingChips, health.Inventory.MissingOverdue = 1, how == "overdue"
	}
	for id := range uint32(chipCount) {
		c := &w.chips[id]
		h := &pb.ChipHealth{
			Chip:   &pb.Chip{Id: id, Name: fmt.Sprint("Ascend910-", id), CardId: int32(id / 2), ResetGroup: groupOf(id), ResetTarget: id},
			Faults: slices.Clone(c.faults), Reasons: c.reasons, Absent: c.trouble == "absent", Check: w.checks.owed[id],
		}
		for _, f := range c.faults {
			if f.GetCode() != linkDown {
				h.Level = max(h.Level, f.GetLevel())
			}
		}
		for _, r := range c.reasons {
			h.Level = max(h.Level, r.GetLevel())
		}
		h.Unhealthy = h.Absent || c.trouble == "sibling" || h.Level >= pb.Level_LEVEL_RESTART_REQUEST
		switch c.trouble {
		case "maintained":
			h.Maintenance = &pb.Maintenance{Who: "on-call", Why: "new cables", UntilMs: w.now.Wall.Truncate(24 * time.Hour).Add(24 * time.Hour).UnixMilli()}
		case "blind":
			h.Blind = "the query hangs"
		case "groupless":
			h.Chip.ResetGroup = nil
		}
		if c.trouble != "forgotten" {
			health.Chips = append(health.Chips, h)
		}
	}
	w.verdict = &pb.Snapshot{
		Position: &pb.Position{StoreId: w.store, Sequence: uint64(len(w.journal))},
		Body: &pb.Snapshot_Upgrader{Upgrader: &pb.UpgraderState{Health: health, Policy: &pb.Policy{Table: &pb.CodeTable{
			Entries: []*pb.CodeTable_Entry{{Code: 0xB1, Level: pb.Level_LEVEL_NOT_HANDLE_FAULT}, {Code: 0xB2, Level: pb.Level_LEVEL_RESTART_BUSINESS}},
		}}}},
	}
	if w.machine != nil {
		w.machine.Peer(w.verdict)
	}
}

const (
	linkDown = 0x81078603
	drop     = 0x40F84E00
)

func (w *world) observed(chip uint32) {
	w.record(&pb.Fact{Body: &pb.Fact_Faults{Faults: &pb.FaultsObserved{Events: []*pb.FaultEvent{{Chip: chip}}}}})
	w.judge()
}

func (w *world) raise(id uint32, code uint64, level pb.Level) {
	w.episodes++
	c := &w.chips[id]
	if len(c.faults) == 0 && (c.cleared == 0 || w.at-c.cleared >= 5*time.Second) {
		c.ailing = w.at
	}
	c.faults = append(c.faults, &pb.Fault{
		Code: code, Level: level, Unhealthy: level >= pb.Level_LEVEL_RESTART_REQUEST, Episode: w.episodes, SinceMs: w.now.Wall.UnixMilli(),
		Traceparent: string(tracespan.Root(fmt.Sprint("fault", w.episodes))),
	})
	w.observed(id)
}

func (w *world) clear(id uint32) {
	if len(w.chips[id].faults) > 0 {
		w.chips[id].cleared = w.at
	}
	w.chips[id].faults, w.chips[id].reasons = nil, nil
	w.observed(id)
}

func (w *world) usage() *pb.Usage {
	u := &pb.Usage{}
	for id, c := range w.chips {
		if c.pod {
			u.Holders = append(u.Holders, &pb.Holder{Chip: uint32(id), Pod: "train/job"})
		}
	}
	return u
}

func (w *world) usageSnapshot() *pb.Snapshot {
	state := &pb.AllocatorState{Usage: w.usage()}
	for _, id := range slices.Sorted(maps.Keys(w.fences)) {
		state.Fences = append(state.Fences, &pb.Fence{ResetId: id, Chips: w.fences[id]})
	}
	return &pb.Snapshot{Stamp: w.now.Proto(), Body: &pb.Snapshot_Allocator{Allocator: state}}
}

// setPod journals a pod's coming or going. The snapshot is left to [world.showUsage], as readers may skip one.
func (w *world) setPod(id uint32, holds bool) {
	if c := &w.chips[id]; c.pod != holds {
		c.pod, c.calm = holds, w.at
		w.record(&pb.Fact{Body: &pb.Fact_Usage{Usage: w.usage()}})
	}
}

func (w *world) showUsage() {
	if w.machine != nil {
		w.machine.Peer(w.usageSnapshot())
	}
}

func (w *world) fenced(chip uint32) bool {
	for _, chips := range w.fences {
		if slices.Contains(chips, chip) {
			return true
		}
	}
	return false
}

func (w *world) command(c *pb.Command) {
	w.record(&pb.Fact{Id: fmt.Sprint("command-", len(w.journal)), Body: &pb.Fact_Command{Command: c}})
}

// fleetCommand gives the order to the fleet, with a serial above all before.
func (w *world) fleetCommand(c *pb.Command) {
	c.FleetOrder = uint64(len(w.journal) + 1)
	w.command(c)
}

func pause(d time.Duration) *pb.Command {
	return &pb.Command{Who: "on-call", Why: "firmware upgrade", Action: &pb.Command_Pause_{Pause: &pb.Command_Pause{Seconds: uint32(d.Seconds())}}}
}

func resume() *pb.Command {
	return &pb.Command{Action: &pb.Command_Resume_{Resume: &pb.Command_Resume{}}}
}

// throughDisk returns the state as a restart would find it.
func (w *world) throughDisk(s *pb.ResetterState) *pb.ResetterState {
	data, err := proto.Marshal(s)
	back := &pb.ResetterState{}
	if err == nil {
		err = proto.Unmarshal(data, back)
	}
	if err != nil {
		w.t.Fatalf("the state cannot be saved: %v", err)
	}
	return back
}
