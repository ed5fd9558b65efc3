package core_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/proto"
	"pgregory.net/rapid"

	"github.com/npuguard/npuguard/internal/model/deviceinfo"
	"github.com/npuguard/npuguard/internal/model/npu"
	"github.com/npuguard/npuguard/internal/model/stamp"
	"github.com/npuguard/npuguard/internal/testkit/scenario"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
	"github.com/npuguard/npuguard/services/upgrader/core"
)

func (n *node) checkers(plugins ...string) {
	n.apply(&pb.Fact{Body: &pb.Fact_Checkers{Checkers: &pb.Checkers{Plugins: plugins, LimitSeconds: 1800}}})
}

// asked is the try that the chip asks for; it has no id if there is none.
func (n *node) asked(chip uint32) *pb.Occasion {
	return &pb.Occasion{Id: n.core.Check(npu.ChipID(chip)).GetTryId(), Chip: chip}
}

func (n *node) startTry(o *pb.Occasion) {
	n.apply(&pb.Fact{Body: &pb.Fact_CheckStarted{CheckStarted: &pb.CheckStarted{Occasion: o}}})
}

func (n *node) endTry(o *pb.Occasion, verdict pb.CheckVerdict, said string) {
	n.apply(&pb.Fact{Body: &pb.Fact_CheckFinished{CheckFinished: &pb.CheckFinished{Occasion: o, Verdict: verdict, Error: said}}})
}

func (n *node) beginReset(chip uint32, group ...uint32) {
	info := &pb.Reset{Id: "reset", Chip: chip}
	for _, member := range group {
		info.Group = append(info.Group, &pb.Chip{Id: member})
	}
	n.apply(&pb.Fact{Body: &pb.Fact_ResetStarted{ResetStarted: &pb.ResetStarted{Info: info}}})
}

func (n *node) endReset(outcome pb.Outcome) {
	n.apply(&pb.Fact{Body: &pb.Fact_ResetFinished{ResetFinished: &pb.ResetFinished{Info: &pb.Reset{Id: "reset"}, Result: &pb.ResetResult{Outcome: outcome}}}})
}

// wipeChecks loses the state, and adopts what the ConfigMap keeps of checks. The hookrunner says nothing.
func (n *node) wipeChecks() error {
	object := deviceinfo.Object{Annotations: map[string]string{}}
	object.KeepChecks(deviceinfo.Object{}, n.core.Health())
	kept, err := object.Checks()
	n.core = core.Restore(nil)
	n.loadPolicy()
	n.list()
	n.readAll()
	n.apply(&pb.Fact{Body: &pb.Fact_Adoption{Adoption: &pb.Adoption{Checks: kept}}})
	return err
}

// playCheck carries out the verbs about checks, and reports whether this is one.
func (p *player) playCheck(verb string, args []string) bool {
	switch verb {
	case "checkers":
		p.checkers(args...)
	case "check": // CHIP [release]
		order := &pb.Command_Check{Chip: p.number(args[0])}
		if len(args) > 1 {
			order.Release = &pb.Command_Release{Chip: order.GetChip()}
		}
		p.apply(&pb.Fact{Body: &pb.Fact_Command{Command: &pb.Command{Who: "on-call", Action: &pb.Command_Check_{Check: order}}}})
		if results := p.core.State().GetCommands(); results[len(results)-1].GetRefusal() != "" {
			p.out = append(p.out, "refused: "+results[len(results)-1].GetRefusal())
		}
	case "try-starts":
		p.startTry(p.asked(p.number(args[0])))
	case "try-ends", "try": // CHIP passed|failed|silent [unread] [another]
		o := p.asked(p.number(args[0]))
		if slices.Contains(args, "another") {
			o.Id = "another"
		}
		if verb == "try" {
			p.startTry(o)
		}
		if !slices.Contains(args, "unread") {
			p.read(npu.ChipID(o.GetChip()))
		}
		p.endTry(o, pb.CheckVerdict(pb.CheckVerdict_value["CHECK_VERDICT_"+strings.ToUpper(args[1])]), "")
	case "reset-for": // CHIP, of the group of all four
		p.beginReset(p.number(args[0]), 0, 1, 2, 3)
	case "reset-result":
		p.endReset(pb.Outcome(pb.Outcome_value["OUTCOME_"+strings.ToUpper(args[0])]))
	case "reboot-asked": // CHIP|missing
		r := &pb.Reboot{Stage: pb.RebootStage_REBOOT_STAGE_ASKED, Missing: args[0] == "missing"}
		if !r.GetMissing() {
			r.Chips = []uint32{p.number(args[0])}
		}
		p.apply(&pb.Fact{Body: &pb.Fact_Reboot{Reboot: r}})
	case "chips-missing": // how many the driver counts and cannot name, of five
		p.inventory.MissingChips = p.number(args[0])
		if p.inventory.GetMissingChips() == 0 {
			p.inventory.Chips, p.active[4] = newNode(5).inventory.GetChips(), map[npu.Code]bool{}
		}
		p.list()
		p.readAll()
	case "wipe-checks":
		p.check(p.wipeChecks())
	default:
		return false
	}
	return true
}

func describeCheck(k *pb.Check) string {
	switch {
	case k.GetRunning():
		return "being checked"
	case k.GetTryId() != "":
		return "asks for a try"
	case k.GetGivenUp() && k.GetJudged():
		return "condemned"
	case k.GetGivenUp():
		return "given up with no verdict"
	case k.GetRetryMs() != 0:
		return "tried again " + at(k.GetRetryMs())
	}
	return "owes a check"
}

// The test keeps its own account of what the chip must prove, and of whether the try that runs can still prove it.
func TestNoChipReturnsWithoutAPass(t *testing.T) {
	const counted, restarting, harmless = 0x80E21007, 0x80E18005, 0x81078605
	passes := 0
	scenario.Random(t, 600, func(t *rapid.T) {
		n := ruledNode(1, &pb.FrequencyRule{Codes: []uint64{counted}, Times: 1, WindowSeconds: 60, Level: isolated, ReleaseSeconds: 300})
		n.checkers("probe")
		var try *pb.Occasion
		var owes, clean bool
		used := map[string]bool{}
		blind := func(cause string) {
			n.apply(&pb.Fact{Body: &pb.Fact_Blindness{Blindness: &pb.Blindness{Driver: cause}}})
		}
		for range rapid.IntRange(1, 60).Draw(t, "steps") {
			switch rapid.SampledFrom([]string{
				"isolation", "reset", "blip", "blind", "reboot", "restart", "release", "no plugin", "wait", "wait", "start", "start", "start", "end", "end", "end",
			}).Draw(t, "step") {
			case "isolation":
				n.event(&pb.FaultEvent{Code: counted, Assertion: pb.Assertion_ASSERTION_NOTICE})
				owes, clean = true, false
			case "reset":
				n.event(&pb.FaultEvent{Code: restarting, Assertion: pb.Assertion_ASSERTION_OCCUR})
				n.beginReset(0, 0)
				if n.event(&pb.FaultEvent{Code: restarting, Assertion: pb.Assertion_ASSERTION_RECOVER}); !n.core.Unhealthy(0) {
					t.Fatal("the chip is in service as soon as its fault has gone")
				}
				n.endReset(rapid.SampledFrom([]pb.Outcome{pb.Outcome_OUTCOME_SUCCEEDED, pb.Outcome_OUTCOME_FAILED, pb.Outcome_OUTCOME_INTERRUPTED}).Draw(t, "outcome"))
				owes, clean = true, false
			case "blip":
				n.event(&pb.FaultEvent{Code: harmless, Assertion: pb.Assertion_ASSERTION_NOTICE})
				clean = false
			case "blind":
				blind("it hangs")
				blind("")
				clean = false
			case "reboot":
				n.now, clean = stamp.Stamp{Boot: fmt.Sprint("boot-", n.facts), Wall: n.now.Wall.Add(time.Minute)}, false
				n.readAll()
			case "restart":
				before := n.core.State()
				if n.restart(); !proto.Equal(before, n.core.State()) {
					t.Fatal("a restart changes the state")
				}
			case "release":
				n.release(0, "on-call")
				owes, clean = false, false
			case "no plugin":
				if n.core.Check(0) != nil {
					n.checkers()
					n.passTo(n.elapsed+time.Minute, func() {})
					n.checkers("probe")
				}
			case "wait":
				n.passTo(n.elapsed+rapid.SampledFrom([]time.Duration{time.Second, 6 * time.Minute, 11 * time.Minute, 61 * time.Minute}).Draw(t, "wait"), func() {})
			case "start":
				if o := n.asked(0); try == nil && o.GetId() != "" {
					if used[o.GetId()] {
						t.Fatalf("the try %s is asked for twice", o.GetId())
					}
					try, clean, used[o.GetId()] = o, true, true
					n.startTry(o)
				}
				if rapid.Bool().Draw(t, "it runs on") {
					break
				}
				fallthrough
			case "end":
				verdict := pb.CheckVerdict(rapid.SampledFrom([]int32{1, 1, 1, 2, 0}).Draw(t, "verdict"))
				n.read(0)
				if try != nil && clean && verdict == pb.CheckVerdict_CHECK_VERDICT_PASSED && n.asked(0).GetId() == try.GetId() {
					owes = false
					passes++
				}
				n.endTry(try, verdict, "")
				try = nil
			}
			if n.core.Unhealthy(0) != owes {
				t.Fatalf("the chip has something to prove: %v; its verdict is %v", owes, n.core.Health().GetChips()[0])
			}
		}
	})
	if passes < 30 {
		t.Errorf("only %d tries passed, which shows little", passes)
	}
}

func TestAnAdoptedDebtTakesNoChipFromAJob(t *testing.T) {
	n := newNode(2)
	n.start()
	n.checkers("probe")
	use := func(usage *pb.Usage) { n.apply(&pb.Fact{Body: &pb.Fact_Usage{Usage: usage}}) }
	expect := func(when string, want ...bool) {
		t.Helper()
		if got := []bool{n.core.Unhealthy(0), n.core.Unhealthy(1)}; !slices.Equal(got, want) {
			t.Errorf("%s, unhealthy: %v, want %v", when, got, want)
		}
	}
	use(&pb.Usage{Holders: []*pb.Holder{{Chip: 0, Pod: "a/b"}, {Chip: 1, Pod: "a/c"}}})
	n.apply(&pb.Fact{Body: &pb.Fact_Reboot{Reboot: &pb.Reboot{Stage: pb.RebootStage_REBOOT_STAGE_ASKED, Chips: []uint32{0, 1}}}})
	expect("in use", false, false)
	if err := n.wipeChecks(); err != nil {
		t.Fatal(err)
	}
	n.restart()
	use(&pb.Usage{Unknown: "kubelet does not answer"})
	expect("before usage is known", false, false)
	use(&pb.Usage{Holders: []*pb.Holder{{Chip: 0, Pod: "a/b"}}})
	expect("once one pod has gone", false, true)

	n = newNode(2)
	n.loadPolicy()
	n.list()
	n.readAll()
	owed := &pb.CheckLedger_Entry{Check: &pb.Check{Cause: pb.CheckCause_CHECK_CAUSE_REBOOT}}
	n.apply(&pb.Fact{Body: &pb.Fact_Adoption{Adoption: &pb.Adoption{Checks: &pb.CheckLedger{Entries: []*pb.CheckLedger_Entry{owed}}}}})
	expect("in an older journal", true, false)
}

// withEveryCheck gives each chip a debt and a result with the longest words.
func withEveryCheck(state *pb.UpgraderState, words string) {
	now := state.GetMemory().GetTimeline().GetLatest()
	for _, record := range state.GetMemory().GetChips() {
		record.LastCheck = &pb.CheckResult{End: pb.CheckEnd_CHECK_END_FAILED, TimeMs: startMs, Detail: words, Said: words}
		record.Debt = &pb.CheckDebt{
			Check: &pb.Check{SinceMs: startMs, ChangedMs: startMs, TryId: words[:22], Running: true, Who: words, Why: words, Error: words},
			Ripe:  now, Lost: now, Spoilt: words, Release: &pb.Command_Release{IsolationId: words[:16], Code: firstCode},
		}
	}
}
