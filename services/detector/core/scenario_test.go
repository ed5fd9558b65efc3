package core_test

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/npuguard/npuguard/internal/model/npu"
	"github.com/npuguard/npuguard/internal/model/stamp"
	"github.com/npuguard/npuguard/internal/testkit/scenario"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
	"github.com/npuguard/npuguard/services/detector/core"
)

// TestScenarios plays testdata/*.txt. Polls run by themselves, every five seconds. The verbs:
//
//	node PRODUCT CHIPS [partial] [no-events] [no-driver]   set what the driver lists; the first starts the detector
//	raise, clear CHIP CODE             the event and the code list together
//	occur, recover, notice CHIP CODE   the event alone
//	show, hide CHIP CODE               the code list alone
//	chip CHIP [off-bus] [minor|major|critical] [probe-fails] [port-down] [fail] [hang]   how it answers from now on
//	ask CHIP, answer CHIP              a look whose answer is fixed at the first and arrives at the second
//	reread CHIP, looks CHIP            ask for a reading; count the looks since the last count
//	ports [ub] [uboe]                  which of an A5 chip's ports are down; until then they cannot be counted
//	unsubscribe, restart, ready, wait
//
// Those for hangs are at [player.actOnJobs].
func TestScenarios(t *testing.T) {
	scenario.Run(t, "testdata/*.txt", func(t *testing.T) func(scenario.Step) []string {
		p := &player{t: t, rig: newRig(0)}
		p.began, p.reported = p.now, p.print
		return p.play
	})
}

type player struct {
	*rig
	t       *testing.T
	began   stamp.Stamp
	running bool
	asked   *core.Look
	lines   []string
}

func (p *player) play(step scenario.Step) []string {
	p.lines = nil
	if at := p.began.Add(step.At); p.running && p.asked == nil {
		p.pass(p.now.Until(at))
	} else {
		p.now = at
	}
	p.act(step.Verb, step.Args)
	if p.running = true; p.asked == nil {
		p.pass(0)
	}
	p.flush()
	return p.lines
}

func (p *player) act(verb string, args []string) {
	has := func(word string) bool { return slices.Contains(args, word) }
	switch verb {
	case "node":
		p.install(pb.Product(pb.Product_value["PRODUCT_"+args[0]]), p.number(args[1]), has("partial"))
		p.noEvents, p.driverGone = has("no-events"), has("no-driver")
	case "unsubscribe":
		p.Unsubscribed(errors.New("the worker ended"), false, p.now)
	case "restart":
		p.restart()
	case "ready":
		p.say("waiting for %q", p.WaitingFor())
	case "wait":
	case "ports":
		p.ports = &core.Ports{UBDown: has("ub"), UBoEDown: has("uboe")}
	case "hangs", "job", "samples", "evidence", "reset", "reboot":
		p.actOnJobs(verb, args)
	default:
		p.actOnChip(verb, npu.ChipID(p.number(args[0])), args[1:])
	}
}

func (p *player) actOnChip(verb string, chip npu.ChipID, args []string) {
	has := func(word string) bool { return slices.Contains(args, word) }
	switch verb {
	case "chip":
		look := core.Look{Codes: p.answers[chip].Codes, OffBus: has("off-bus"), LinkDown: has("probe-fails")}
		for _, word := range args {
			look.Health = max(look.Health, pb.Severity(pb.Severity_value["SEVERITY_"+strings.ToUpper(word)]))
		}
		p.answers[chip], p.portDown[chip] = look, has("port-down")
		delete(p.trouble, chip)
		if has("fail") || has("hang") {
			p.trouble[chip] = args[0]
		}
	case "ask":
		p.BeginLook(chip, false, p.now)
		p.asked = new(p.answers[chip])
	case "answer":
		p.answer(chip, *p.asked)
		p.asked = nil
	case "reread":
		if !p.look(chip, true) {
			p.say("unread")
		}
	case "looks":
		p.say("%d looks", p.looks[chip])
		p.looks[chip] = 0
	default:
		code, err := npu.ParseCode(args[0])
		assertion, announced := map[string]pb.Assertion{"raise": occur, "occur": occur, "clear": recovered, "recover": recovered, "notice": notice}[verb]
		shown, listed := map[string]bool{"raise": true, "show": true, "clear": false, "hide": false}[verb]
		if err != nil || !announced && !listed {
			p.t.Fatalf("cannot play %s %v", verb, args)
		}
		if listed {
			p.list(chip, code, shown)
		}
		if announced {
			p.Event(chip, code, assertion, major, "", p.now)
		}
	}
}

func (p *player) number(word string) int {
	n, err := strconv.Atoi(word)
	if err != nil {
		p.t.Fatal(err)
	}
	return n
}

func (p *player) say(format string, args ...any) {
	p.lines = append(p.lines, fmt.Sprintf("%v: ", p.now.Sub(p.began))+fmt.Sprintf(format, args...))
}

func (p *player) print(r core.Report) {
	if r.Inventory != nil {
		p.say("inventory of %d%s", len(r.Inventory.GetChips()), map[bool]string{true: ", and more are overdue"}[r.Inventory.GetMissingOverdue()])
	}
	if b := r.Blindness; b != nil {
		var blind []string
		if b.GetDriver() != "" {
			blind = append(blind, b.GetDriver())
		}
		for _, c := range b.GetChips() {
			blind = append(blind, fmt.Sprintf("%d: %s", c.GetChip(), c.GetCause()))
		}
		p.say("blind %q", blind)
	}
	for _, e := range r.Faults.GetEvents() {
		traced := map[bool]string{true: ", traced"}[e.GetTraceparent() != ""]
		p.say("%s %d %s, %s, by %s%s", last(e.GetAssertion()), e.GetChip(), npu.Code(e.GetCode()), last(e.GetSeverity()),
			strings.ToLower(strings.TrimPrefix(e.GetSource().String(), "FAULT_SOURCE_")), traced)
	}
	var readings []string
	for _, reading := range r.Faults.GetReadings() {
		var codes []string
		for _, a := range reading.GetActive() {
			codes = append(codes, npu.Code(a.GetCode()).String()+"/"+last(a.GetSeverity()))
		}
		readings = append(readings, fmt.Sprint(reading.GetChip(), codes))
	}
	if readings != nil {
		p.say("read %s", strings.Join(readings, ", "))
	}
}

func last(value fmt.Stringer) string {
	return strings.ToLower(value.String()[strings.LastIndex(value.String(), "_")+1:])
}
