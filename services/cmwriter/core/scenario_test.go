package core_test

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/proto"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/npuguard/npuguard/internal/model/deviceinfo"
	"github.com/npuguard/npuguard/internal/model/tracespan"
	"github.com/npuguard/npuguard/internal/testkit/scenario"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
	"github.com/npuguard/npuguard/services/cmwriter/core"
)

// TestScenarios plays timelines on a node of four chips. What happens between two steps is listed, with its
// time, under the later one. "write 7" has an UpdateTime of 7 s after the start. An ITEM is a chip's number,
// or else text as it is typed. The verbs:
//
//	start [afar] [dry-run] [node] [orders]   afar is the cluster's cmwriter; with node, the Node is looked after too; with orders, it takes those
//	kill                            the cmwriter dies
//	kill-at order|write             it dies when it has saved the state for that, and before it goes on
//	kill-at early                   it dies when it has begun a write that does not wait for the save, and that save is lost
//	lose, wipe                      it dies, and its state is lost; or the whole disk is
//	occur CHIP, recover CHIP        a fault that makes the chip unhealthy
//	blip CHIP [TIMES]               it comes and goes at once
//	rule CHIP                       a rule isolates the chip
//	one-release                     from now on that rule releases a chip after 10 s, once
//	read CHIP                       the detector reads the chip, and finds nothing new
//	words TITLE [broken]            the upgrader's words for the fault of occur, and whether their file now has an error
//	isolate CHIP, release CHIP      an operator's command
//	resetting [CHIP...], repair [CHIP...]   what the resetter says
//	spent CHIP [asked|starting|tried|earlier]   it says that resets have not cured the chip, and what of a reboot; earlier is a request of another boot
//	reset ID CHIP, reset-over       a reset begins, and waits to be shown; it ends
//	fence CHIP D                    the allocator's fence, which lapses after so long
//	doubt [CHIP...], withhold CHIP...   the chips whose verdict is not confirmed; and has not been for too long
//	use [POD=CHIP,...]...           the pods that hold chips; a POD with a dash has the name before it, and another UID
//	use-unknown                     the allocator has lost its state, and knows of no pod yet
//	drain [idle|hold|evict|given-up CHIP...]   the resetter frees a group for its first chip; a hold lapses after a minute
//	drain-step KIND                 the resetter tells of a drain of chips 0 and 1
//	names [PREFIX]                  the chips get custom names, or their own again
//	missing COUNT [overdue]         chips that the driver counts, and that have never answered
//	a3                              the node is an A3, with no verdict on its switches yet
//	switches [LEVEL] [unknown] [broken]   the upgrader's verdict on them; broken is their table
//	their-switches STATUS           another device plugin writes the ConfigMap, with that NodeStatus
//	add ITEM, delete ITEM           a hand edit of the list
//	open, save [+ITEM] [-ITEM]      kubectl edit, which saves the list that it opened over whatever is there
//	incumbent [ITEM...]             another device plugin writes its list
//	touch, spoil, remove            someone adds a key, breaks the CheckCode, deletes the object
//	add-node, unlabel               the Node is made; it loses its labels
//	api up|down|read-only|loses-answers|stuck-watch, latency D
//	detector up|down, upgrader up|down, link up|down|lags
//	gap                             the journal loses the last fact before anyone has read it
//	new-journal                     an empty one takes its place, and the snapshots stay
//	wall STEP                       the wall clock is stepped
//	move                            the cmwriter dies, and the next runs by another machine's clocks
//	reboot                          the node reboots, and neither the upgrader nor the resetter comes back
//	kubelet same|BOOT               it reports the node's boot id, or another
//	show events                     list the Events of faults, escalations and releases too
//	status                          print what is isolated, saved as in doubt, waited for and dropped
//	wait
//
// The verbs for orders are in errands_test.go.
func TestScenarios(t *testing.T) {
	scenario.Run(t, "testdata/*.txt", func(t *testing.T) func(scenario.Step) []string {
		p := &player{world: newWorld(t)}
		p.say, p.ordered, p.wrote, p.sent = p.print, p.printOrder, p.printWrite, p.printEvent
		return p.play
	})
}

type player struct {
	*world
	lines     []string
	opened    []string
	allEvents bool
	backup    *corev1.ConfigMap
}

func item(arg string) string {
	if id, err := strconv.Atoi(arg); err == nil {
		return name(uint32(id))
	}
	return arg
}

func (p *player) play(s scenario.Step) []string {
	p.lines = nil
	p.runUntil(s.At)
	arg := append(s.Args, "", "")
	chip := func(arg string) uint32 { return uint32(must(strconv.Atoi(arg))) }
	switch s.Verb {
	case "start":
		p.configure(s.Args)
		p.start()
	case "kill":
		p.kill()
	case "kill-at":
		if p.losesSave = arg[0] == "early"; !p.losesSave {
			p.trap = trap(arg[0])
		}
	case "lose":
		p.kill()
		p.saved = nil
	case "wipe":
		p.wipe()
	case "occur":
		p.fault(chip(arg[0]), severe, pb.Assertion_ASSERTION_OCCUR)
	case "recover":
		p.fault(chip(arg[0]), severe, pb.Assertion_ASSERTION_RECOVER)
	case "blip":
		for range chip(cmp.Or(arg[1], "1")) {
			p.fault(chip(arg[0]), severe, pb.Assertion_ASSERTION_OCCUR, pb.Assertion_ASSERTION_RECOVER)
		}
	case "rule":
		p.fault(chip(arg[0]), isolating, pb.Assertion_ASSERTION_OCCUR, pb.Assertion_ASSERTION_RECOVER)
	case "one-release":
		policy := proto.CloneOf(p.upgrader.Policy())
		policy.Rules.Frequency[0].ReleaseSeconds, policy.Rules.Frequency[0].MaxReleases = 10, 1
		p.record(&pb.Fact{Body: &pb.Fact_Policy{Policy: policy}})
	case "read":
		p.record(&pb.Fact{Body: &pb.Fact_Faults{Faults: &pb.FaultsObserved{Readings: []*pb.ChipReading{{Chip: chip(arg[0]), Stamp: p.now.Proto()}}}}})
	case "words":
		p.glossary = &pb.Glossary{Entries: []*pb.Glossary_Entry{{Code: uint64(severe), Title: arg[0] + "\x1b"}}}
		if arg[1] == "broken" {
			p.glossary.Problems = []*pb.Problem{{File: "kg-config.json", Line: 2, Column: 3, Message: "not valid JSON"}}
		}
		p.record(&pb.Fact{}) // so that the upgrader saves
	case "isolate", "release":
		p.command(chip(arg[0]), s.Verb == "isolate")
	case "resetting", "repair":
		p.resetter = &pb.ResetterState{}
		for _, id := range s.Args {
			if s.Verb == "repair" {
				p.resetter.Repairs = append(p.resetter.Repairs, &pb.RepairMark{Chip: chip(id), Cause: "no reset cured it", Kind: pb.BlockCause_BLOCK_CAUSE_OTHER_RESET})
			} else {
				p.resetter.Resetting = append(p.resetter.Resetting, chip(id))
			}
		}
	case "spent":
		ids, reboots := []uint32{chip(arg[0])}, &pb.Reboots{}
		switch arg[1] {
		case "asked", "earlier":
			reboots.Asked = ids
		case "starting", "tried":
			reboots.Tried, reboots.Starting = ids, arg[1] == "starting"
		}
		mark := &pb.RepairMark{Chip: ids[0], Cause: "no reset is left", Kind: pb.BlockCause_BLOCK_CAUSE_BUDGET}
		p.resetter, p.resetterBehind = &pb.ResetterState{Repairs: []*pb.RepairMark{mark}, Reboots: reboots}, arg[1] == "earlier"
	case "reset":
		reset := &pb.Reset{Id: arg[0], Chip: chip(arg[1]), Group: []*pb.Chip{{Id: chip(arg[1])}}, Traceparent: string(tracespan.Root(arg[0]))}
		p.resetter = &pb.ResetterState{Current: reset, Resetting: []uint32{reset.Chip}, Ledger: &pb.ResetLedger{Running: reset}, Last: p.resetter.GetLast()}
		p.awaited = reset.Id
	case "reset-over":
		p.resetter = &pb.ResetterState{Ledger: &pb.ResetLedger{}, Last: &pb.ResetFinished{Info: p.resetter.GetCurrent(), FinishedMs: p.now.Wall.UnixMilli()}}
	case "fence":
		p.allocator = &pb.AllocatorState{Fences: []*pb.Fence{{Chips: []uint32{chip(arg[0])}, Lapses: p.now.Add(must(time.ParseDuration(arg[1]))).Proto()}}}
	case "doubt", "withhold":
		p.allocator = &pb.AllocatorState{}
		for _, id := range s.Args {
			p.allocator.Doubts = append(p.allocator.Doubts, &pb.Doubt{
				Chip: chip(id), Withheld: s.Verb == "withhold", Cause: pb.WithholdCause_WITHHOLD_CAUSE_DETECTOR, Detail: "the detector does not answer",
			})
		}
	case "misfit":
		p.allocator = &pb.AllocatorState{Doubts: []*pb.Doubt{{
			Chip: chip(arg[0]), Withheld: true, Cause: pb.WithholdCause_WITHHOLD_CAUSE_FLAGS, Detail: "the flags differ",
		}}}
	case "use", "use-unknown":
		p.use(s.Args, s.Verb == "use")
	case "drain":
		p.drain(s.Args)
	case "drain-step":
		step := &pb.DrainStep{Kind: pb.DrainStep_Kind(pb.DrainStep_Kind_value["KIND_"+arg[0]]), Group: []uint32{0, 1}, Pods: []string{"train/job"}}
		p.record(&pb.Fact{Body: &pb.Fact_DrainStep{DrainStep: step}})
	case "names":
		p.prefix = arg[0]
		p.listChips(p.inventory)
	case "missing":
		inventory := proto.CloneOf(p.upgrader.Health().GetInventory())
		inventory.MissingChips, inventory.MissingOverdue = chip(arg[0]), arg[1] == "overdue"
		p.record(&pb.Fact{Body: &pb.Fact_Inventory{Inventory: inventory}})
	case "a3", "switches", "their-switches":
		p.actOnSwitches(s.Verb, s.Args)
	case "upgrader":
		p.upgraderDown = arg[0] == "down"
	case "detector":
		p.detectorDown = arg[0] == "down"
	case "link":
		p.cutOff, p.lagging = arg[0] == "down", arg[0] == "lags"
	case "gap":
		p.journal[len(p.journal)-1] = &pb.Fact{}
		p.machine.Gap()
	case "new-journal":
		p.store, p.journal = "second", nil
	case "wall":
		p.now.Wall = p.now.Wall.Add(must(time.ParseDuration(arg[0])))
	case "move":
		p.kill()
		p.now.Boot, p.now.Uptime = "another machine's", time.Minute
	case "reboot":
		p.kill()
		p.now.Boot, p.now.Uptime, p.upgraderDown = "the next", time.Minute, true
	case "kubelet":
		p.node = p.node.DeepCopy()
		p.node.ResourceVersion, p.node.Status.NodeInfo.BootID = p.newVersion(), strings.Replace(arg[0], "same", p.latest.GetStamp().GetBootId(), 1)
		p.reportNode()
	case "show":
		p.allEvents = true
	case "status":
		p.status()
	case "wait":
	default:
		p.actOnServer(s.Verb, s.Args)
	}
	p.react()
	p.runUntil(p.at)
	return p.lines
}

func (p *player) actOnServer(verb string, args []string) {
	switch verb {
	case "add", "delete":
		p.edit(item(args[0]), verb == "add")
	case "open":
		p.opened = p.list()
	case "save":
		for _, arg := range args {
			if p.opened = slices.DeleteFunc(p.opened, func(other string) bool { return other == item(arg[1:]) }); arg[0] == '+' {
				p.opened = append(p.opened, item(arg[1:]))
			}
		}
		p.setList("kubectl-edit", p.opened)
	case "incumbent":
		var items []string
		for _, arg := range args {
			items = append(items, item(arg))
		}
		p.change(func(c *corev1.ConfigMap) {
			c.Data, c.Annotations = map[string]string{deviceinfo.KeyIsolated: strings.Join(items, ",")}, nil
			info := deviceinfo.Info{UpdateTime: p.now.Wall.Unix()}
			c.Data[deviceinfo.KeyDeviceInfo] = fmt.Sprintf(`{"DeviceInfo":{"DeviceList":null,"UpdateTime":%d},"CheckCode":%q}`, info.UpdateTime, info.CheckCode())
		})
	case "digest":
		p.playDigest(args[0])
	case "touch":
		p.touch()
	case "spoil":
		p.change(func(c *corev1.ConfigMap) { c.Data[deviceinfo.KeyDeviceInfo] = "{}" })
	case "remove":
		p.object = nil
		p.report()
	case "add-node", "unlabel":
		p.node = cmp.Or(p.node, &corev1.Node{ObjectMeta: metav1.ObjectMeta{Annotations: map[string]string{}}}).DeepCopy()
		p.node.ResourceVersion, p.node.Labels = p.newVersion(), map[string]string{}
		p.reportNode()
	case "api":
		p.setAPI(args[0])
	case "latency":
		p.latency = must(time.ParseDuration(args[0]))
	default:
		p.actOnOrders(verb, args)
	}
}

func (w *world) touch() { w.change(func(c *corev1.ConfigMap) { c.Data["Other"] = c.ResourceVersion }) }

func (w *world) setAPI(how string) {
	w.down, w.readOnly, w.losesAnswers, w.stuck = how == "down", how == "read-only", how == "loses-answers", w.stuck || how == "stuck-watch"
	if w.down && !w.stuck {
		w.report()
	}
}

func trap(what string) func(core.Output) bool {
	return func(out core.Output) bool {
		if what == "order" {
			return len(out.Facts) > 0
		}
		return slices.ContainsFunc(out.Requests, func(r core.Request) bool { return r.Kind == core.WriteConfigMap })
	}
}

func (p *player) configure(args []string) {
	dry := slices.Contains(args, "dry-run")
	p.cfg = core.Config{Node: "a", Pod: "npuguard-a", Writer: deviceinfo.WriterNode, DryRun: dry, Apart: dry, HasNode: slices.Contains(args, "node")}
	p.cfg.BlindLimit, p.cfg.TakesOrders = 2*time.Minute, slices.Contains(args, "orders")
	if slices.Contains(args, "afar") {
		p.cfg.Writer = deviceinfo.WriterCluster
	}
}

func (p *player) print(format string, args ...any) {
	p.lines = append(p.lines, fmt.Sprintf("%-9v", p.at)+fmt.Sprintf(format, args...))
}

// some lists items after a title, chips by their numbers, and gives nothing for none.
func some(title string, items []string) string {
	if len(items) == 0 {
		return ""
	}
	return ", " + title + " " + strings.ReplaceAll(strings.Join(items, " "), "Ascend910-", "")
}

func (p *player) printOrder(f *pb.Fact) {
	switch c, a := f.GetCommand(), f.GetAdoption(); {
	case c.GetDeadline() != nil, c.GetRenew() != nil:
		p.printCommand(f)
	case c.GetIsolate() != nil:
		p.print("order: isolate %d, by %s", c.GetIsolate().GetChip(), c.GetWho())
	case c != nil:
		p.print("order: release %d, by %s", c.GetRelease().GetChip(), c.GetWho())
	default:
		var listed []string
		for _, chip := range a.GetChips() {
			if chip.GetListed() {
				listed = append(listed, chip.GetName())
			}
		}
		text := some("listed", listed) + some("not understood", a.GetUnread()) + some("dealt with", a.GetDealtWith())
		if a.GetProvisional() {
			text += ", but for a hand edit"
		}
		p.print("order: adopt%s", text)
	}
}

func (p *player) printWrite(before, after *corev1.ConfigMap) {
	v, what := view(after), "write"
	if p.cfg.Apart {
		what = "write the file"
	}
	if after.Data["Other"] != before.Data["Other"] {
		p.t.Fatalf("a write lost another's key")
	}
	if digestAlone(before, after) {
		p.printDigest(after)
		return
	}
	p.print("%s %d%s", what, v.DeviceInfo.UpdateTime-startTime,
		some("free", v.Free)+some("unhealthy", v.Unhealthy)+some("recovering", v.Recovering)+some("listed", v.Isolated)+switchesOf(after))
	p.printAnswers(before, after)
}

func (p *player) printEvent(e *corev1.Event) {
	switch {
	case strings.Contains(e.Message, "the command of script"): // a flood
	case e.InvolvedObject.Kind == "Node" && e.Reason != "EventUpgradeFault":
		p.print("event %s: %s", e.Reason, e.Message)
	case e.InvolvedObject.Kind == "Pod":
		p.print("event %s on %s/%s (%s): %s", e.Reason, e.Namespace, e.InvolvedObject.Name, e.InvolvedObject.UID, e.Message)
	case strings.Contains(e.Message, ", faultWords:"):
		p.print("event %s: ...%s", e.Reason, e.Message[strings.Index(e.Message, ", faultWords:"):])
	case p.allEvents:
		p.print("event %s of %ds", e.Reason, e.EventTime.Unix()-startTime)
	}
}

func (p *player) status() {
	var isolated, doubted, dropped []string
	for id := range uint32(chipCount) {
		if p.isolation(id) != "" {
			isolated = append(isolated, name(id))
		}
	}
	for _, d := range p.live.GetCmwriter().GetDroppedEvents() {
		dropped = append(dropped, fmt.Sprint(d.GetCount(), " of ", d.GetClass()))
	}
	saved := &pb.Snapshot{}
	if err := proto.Unmarshal(p.saved, saved); err != nil {
		p.t.Fatalf("the saved state does not open")
	}
	for _, d := range saved.GetCmwriter().GetDoubts() {
		doubted = append(doubted, name(d.GetChip()))
	}
	ready := "ready"
	if len(p.waits) > 0 {
		ready = "waiting for " + strings.Join(p.waits, " and ")
	}
	p.print("%s", ready+some("isolated", isolated)+some("in doubt", doubted)+some("dropped", dropped))
}
