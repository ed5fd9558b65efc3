package switches_test

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/npuguard/npuguard/internal/model/pick"
	"github.com/npuguard/npuguard/internal/model/record"
	"github.com/npuguard/npuguard/internal/model/stamp"
	"github.com/npuguard/npuguard/internal/model/switches"
	"github.com/npuguard/npuguard/internal/testkit/scenario"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

func codes() map[string]string {
	return map[string]string{
		"npu-down": "0x08520003,na,npu", "cpu-down": "0x08520003,na,cpu", "l2-down": "0x08520003,na,L2", "l2-unstable": "0xf1fef5,155913,L2",
		"npu-lanes": "0xf10509,132332,npu", "l2-lanes": "0xf10509,132332,L2", "npu-packets": "0xf1fef5,155914,npu", "fatal": "0xf103b0,155907,na",
	}
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// span reads "3" or "24-39".
func span(text string) (numbers []uint32) {
	from, to, _ := strings.Cut(text, "-")
	for n := must(strconv.Atoi(from)); n <= must(strconv.Atoi(cmp.Or(to, from))); n++ {
		numbers = append(numbers, uint32(n))
	}
	return numbers
}

// node plays the detector and the resetter. The judge is saved and restored around every step.
type node struct {
	state    *pb.UpgraderState
	resetter *pb.ResetterState
	reading  *pb.SwitchReading
	now      stamp.Stamp
	cutOff   bool // nothing reaches the upgrader
	out      []string
}

func (n *node) with(use func(*switches.Judge) (bool, *pb.SwitchesJudged)) {
	if n.cutOff {
		return
	}
	j := switches.Restore(proto.CloneOf(n.state))
	changed, news := use(j)
	if changed {
		j.Save(n.state)
	}
	if news != nil {
		n.out = append(n.out, "fact: was "+cmp.Or(switches.FaultLevel(news.GetWas()), "clear"))
	}
}

func (n *node) apply(f *pb.Fact) {
	f.Stamp = n.now.Proto()
	n.with(func(j *switches.Judge) (bool, *pb.SwitchesJudged) { return j.Apply(f) })
}

func (n *node) report(seen *pb.SwitchesObserved) {
	seen.Reading = proto.CloneOf(n.reading)
	n.apply(&pb.Fact{Body: &pb.Fact_SwitchesObserved{SwitchesObserved: seen}})
}

// faults reads a code's name, switch chips and ports. NPU n is at port n.
func (n *node) faults(args []string) (faults []*pb.SwitchFault) {
	code := must(switches.ParseCode(codes()[args[0]]))
	at, ports := n.now, []uint32{switches.WholeChip}
	if len(args) > 2 {
		ports = span(args[2])
	}
	if len(args) > 3 {
		at = at.Add(must(time.ParseDuration(args[3])))
	}
	for _, chip := range span(args[1]) {
		for _, port := range ports {
			f := &pb.SwitchFault{EventType: code.EventType, SubType: code.SubType, PeerKind: code.Peer, PeerId: port, SwitchChip: chip, Port: port, Stamp: at.Proto()}
			if port == switches.WholeChip { // the driver leaves these as they happen to be
				f.PeerKind, f.PeerId = switches.PeerNPU, 0
			}
			faults = append(faults, f)
		}
	}
	return faults
}

func group(text string) []*pb.Chip {
	return pick.Each(span(text), func(id uint32) *pb.Chip { return &pb.Chip{Id: id, CardId: int32(id / 2)} })
}

func (n *node) do(verb string, args []string) {
	switch verb {
	case "table":
		var table *pb.SwitchTable
		if args[0] != "none" {
			table = &pb.SwitchTable{Levels: map[string]pb.SwitchLevel{}}
			for _, arg := range args {
				name, level, _ := strings.Cut(arg, "=")
				table.Levels[must(switches.ParseCode(codes()[name])).String()] = pick.First(switches.Levels(), func(l pb.SwitchLevel) bool { return switches.FaultLevel(l) == level })
			}
		}
		n.with(func(j *switches.Judge) (bool, *pb.SwitchesJudged) { return j.SetTable(table, nil, n.now) })
	case "raise":
		n.reading.Active = append(n.reading.Active, n.faults(args)...)
		n.report(&pb.SwitchesObserved{})
	case "clear":
		ended := n.faults(args)
		n.reading.Active = slices.DeleteFunc(n.reading.Active, func(f *pb.SwitchFault) bool {
			return slices.ContainsFunc(ended, func(e *pb.SwitchFault) bool { return switches.Compare(e, f) == 0 })
		})
		n.report(&pb.SwitchesObserved{Ended: ended})
	case "list":
		n.reading.Unread = ""
		n.report(&pb.SwitchesObserved{Listed: n.now.Proto()})
	case "unread":
		n.reading.Unread = strings.Join(args, " ")
		n.report(&pb.SwitchesObserved{})
	case "amnesia":
		n.reading = &pb.SwitchReading{}
	case "old-detector":
		n.apply(&pb.Fact{Body: &pb.Fact_Blindness{Blindness: &pb.Blindness{}}})
	case "reset":
		n.resetter.Current = &pb.Reset{Id: args[0], Group: group(args[1]), StartedMs: n.now.Wall.UnixMilli()}
		n.apply(&pb.Fact{Body: &pb.Fact_ResetStarted{ResetStarted: &pb.ResetStarted{Info: n.resetter.GetCurrent()}}})
	case "old-upgrader-saw-reset":
		var line stamp.Timeline
		at := line.Place(n.now)
		n.resetter.Current = &pb.Reset{Id: args[0]}
		n.state = &pb.UpgraderState{Memory: &pb.UpgraderMemory{
			Timeline: line.Proto(), ResetId: args[0], ResetFrom: at.Proto(), ResetUntil: at.Add(2 * time.Hour).Proto(),
			Chips: pick.Each(group(args[1]), func(c *pb.Chip) *pb.UpgraderMemory_Record { return &pb.UpgraderMemory_Record{Chip: c, InReset: true} }),
		}}
	case "finish":
		result := &pb.ResetResult{Outcome: pb.Outcome(pb.Outcome_value["OUTCOME_"+strings.ToUpper(args[0])])}
		n.resetter = &pb.ResetterState{Last: &pb.ResetFinished{Info: n.resetter.GetCurrent(), Result: result, FinishedMs: n.now.Wall.UnixMilli()}}
		n.apply(&pb.Fact{Body: &pb.Fact_ResetFinished{ResetFinished: n.resetter.GetLast()}})
	case "reboot":
		n.now.Boot += "'"
	case "upgrader-dies":
		n.cutOff = true
	case "look":
	default:
		panic("no such verb: " + verb)
	}
}

func (n *node) describe() string {
	h := n.state.GetSwitches()
	if n.cutOff {
		h = switches.WithActive(n.state, n.resetter, n.reading, n.now)
	}
	if h == nil {
		return "no verdict"
	}
	masked := pick.All(h.GetFaults(), func(f *pb.JudgedSwitchFault) bool { return f.GetMaskedBy() != "" })
	text := fmt.Sprintf("%s, %d active", cmp.Or(switches.FaultLevel(h.GetLevel()), "clear"), len(h.GetFaults()))
	if len(masked) > 0 {
		text += fmt.Sprintf(", %d masked by %s", len(masked), strings.Join(pick.Distinct(pick.Each(masked, (*pb.JudgedSwitchFault).GetMaskedBy)), " and "))
	}
	if due := switches.Restore(n.state).Deadline(); due != nil && !n.cutOff {
		text += fmt.Sprint(", list at ", due.Uptime)
	}
	if len(h.GetCutOff()) > 0 {
		text += fmt.Sprint(", cut off ", h.GetCutOff())
	}
	if h.GetUnknown() != "" {
		text += ", unknown: " + h.GetUnknown()
	}
	return text
}

func newNode() *node {
	return &node{state: &pb.UpgraderState{}, resetter: &pb.ResetterState{}, reading: &pb.SwitchReading{}, now: stamp.Stamp{Boot: "boot", Wall: time.Unix(1.8e9, 0)}}
}

func TestScenarios(t *testing.T) {
	scenario.Run(t, "testdata/*.txt", func(*testing.T) func(scenario.Step) []string {
		n := newNode()
		return func(s scenario.Step) []string {
			n.now, n.out = n.now.Add(s.At-n.now.Uptime), nil
			n.do(s.Verb, s.Args)
			return append([]string{n.describe()}, n.out...)
		}
	})
}

func TestTheWorstStateIsSmall(t *testing.T) {
	n := newNode()
	n.now.Boot, n.now.Uptime = strings.Repeat("b", 36), 1000*time.Hour
	table := &pb.SwitchTable{Levels: map[string]pb.SwitchLevel{}}
	for i := range uint32(500) {
		table.Levels[switches.Code{EventType: i, SubType: 1 << 31}.String()] = pb.SwitchLevel_SWITCH_LEVEL_SEPARATE
	}
	n.with(func(j *switches.Judge) (bool, *pb.SwitchesJudged) { return j.SetTable(table, nil, n.now) })
	for _, name := range []string{"npu-down", "npu-lanes", "npu-packets", "l2-down"} {
		n.do("raise", []string{name, "0-6", "0-47"})
	}
	for i := range 20 {
		n.do("reset", []string{fmt.Sprint(strings.Repeat("r", 20), i), "12-15"})
	}
	if size, faults := proto.Size(n.state), len(n.state.GetSwitches().GetFaults()); size > 100<<10 || faults != switches.MaxActive {
		t.Errorf("%d faults take %d bytes", faults, size)
	}
	_, news := switches.Restore(n.state).Apply(&pb.Fact{Stamp: n.now.Proto(), Body: &pb.Fact_SwitchesObserved{
		SwitchesObserved: &pb.SwitchesObserved{Reading: &pb.SwitchReading{Unread: strings.Repeat("x", 500)}},
	}})
	fact := &pb.Fact{Stamp: n.now.Proto(), Body: &pb.Fact_SwitchesJudged{SwitchesJudged: news}}
	entries := record.OpenFold(&pb.RecordHead{}).Apply(&pb.JournalEntry{Sequence: 1, Fact: proto.CloneOf(fact)})
	if len(news.GetHealth().GetFaults()) != 16 || len(entries) != 1 || !proto.Equal(entries[0].GetFact(), fact) {
		t.Errorf("the record keeps %v of %v", entries, fact)
	}
}
