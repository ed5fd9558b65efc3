package history_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/npuguard/npuguard/internal/model/fact"
	"github.com/npuguard/npuguard/internal/model/npu"
	"github.com/npuguard/npuguard/internal/model/role"
	"github.com/npuguard/npuguard/internal/testkit/bustest"
	"github.com/npuguard/npuguard/internal/view/history"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

func TestRead(t *testing.T) {
	n := bustest.New(t, "node")
	var serial uint64
	fault := func(chip uint32, code npu.Code, repeats uint32) {
		serial++
		for range 2 { // the second is a repeat that the bus has forgotten about
			event := &pb.FaultEvent{Chip: chip, Code: uint64(code), Assertion: pb.Assertion_ASSERTION_OCCUR, Repeats: repeats, Stamp: n.Clock.Now().Proto()}
			n.Publish(role.Detector, &pb.Fact{Serial: serial, Body: &pb.Fact_Faults{Faults: &pb.FaultsObserved{Events: []*pb.FaultEvent{event}}}})
		}
	}
	info := &pb.Reset{Id: "r", Chip: 0, Group: []*pb.Chip{{Id: 0}, {Id: 1}}}
	fault(2, 0xA, 2)
	bustest.Must(t, n.Clock.Advance(48*time.Hour))
	n.Publish(role.Resetter, &pb.Fact{Body: &pb.Fact_ResetStarted{ResetStarted: &pb.ResetStarted{Info: info}}})
	fault(1, npu.CodeDropped, 1)
	failed := &pb.ResetFinished{Info: info, Result: &pb.ResetResult{Outcome: pb.Outcome_OUTCOME_FAILED}}
	n.Publish(role.Resetter, &pb.Fact{Body: &pb.Fact_ResetFinished{ResetFinished: failed}})
	n.Publish(role.Hookrunner, &pb.Fact{Body: &pb.Fact_HookRan{HookRan: &pb.HookRan{ResetId: "r", Hook: pb.Hook_HOOK_AFTER_RESET, Output: "saved"}}})

	const (
		old, reset, drop = "fault A occurred 3 times", "reset failed, AfterReset: saved", "fault 40F84E00 occurred 2 times, as expected in a reset"
		zero, two        = "chip 0: 0 faults, 1 failed", "chip 2: 3 faults, 0 failed"
	)
	for name, c := range map[string]struct {
		query history.Query
		want  []string
	}{
		"all":         {history.Query{}, []string{old, reset, drop, zero, two}},
		"since":       {history.Query{Since: n.Clock.Now().Wall.Add(-24 * time.Hour)}, []string{reset, drop, zero}},
		"a neighbour": {history.Query{Chips: []npu.ChipID{1}}, []string{reset, drop}},
		"an outsider": {history.Query{Chips: []npu.ChipID{2}}, []string{old, two}},
		"limit":       {history.Query{Limit: 2}, []string{reset, drop, zero, two}},
	} {
		h, err := history.Read(t.Context(), n.Conn(role.Observer), c.query)
		bustest.Must(t, err)
		var got []string
		for _, it := range h.Items {
			if it.Reset != nil {
				it.Text += fmt.Sprintf(", %s: %s", it.Reset.Hooks[0].Hook, it.Reset.Hooks[0].Output)
			}
			got = append(got, it.Text)
		}
		for _, o := range h.Offenders {
			got = append(got, fmt.Sprintf("chip %d: %d faults, %d failed", o.Chip, o.Faults, o.FailedResets))
		}
		if diff := cmp.Diff(c.want, got); diff != "" {
			t.Errorf("%s:\n%s", name, diff)
		}
	}
}

func TestWhatALaterVersionAddedIsNotTakenForSomethingElse(t *testing.T) {
	for want, f := range map[string]*pb.Fact{
		"a command that this version does not know, ordered by on-call": {Body: &pb.Fact_Command{Command: &pb.Command{Who: "on-call"}}},
		"released from NormalNPU": {Body: &pb.Fact_Released{Released: &pb.Released{Release: &pb.Release{Kind: 99}}}},
	} {
		if got := history.Items(&pb.JournalEntry{Fact: f}); len(got) != 1 || got[0].Text != want {
			t.Errorf("got %+v, want %q", got, want)
		}
	}
}

func TestEveryKindOfFactHasWords(t *testing.T) {
	bookkeeping := []string{"command.renew", "reset.check_finished", "input.checkers", "input.outages", "input.inventory", "input.parts", "input.parts_found", "input.checkpoint", "input.usage", "input.adoption", "input.brake"} // the last, unless it brings an order or the brake
	for _, kind := range fact.Kinds() {
		f, command := &pb.Fact{}, &pb.Command{}
		if !fillCase(f, kind) && fillCase(command, kind) {
			f.Body = &pb.Fact_Command{Command: command}
		}
		items := history.Items(&pb.JournalEntry{Fact: f})
		worded := len(items) > 0 && !slices.ContainsFunc(items, func(it history.Item) bool {
			return it.Kind == "" || it.Text == "" || strings.Contains(it.Text, "does not know")
		})
		if worded == slices.Contains(bookkeeping, kind.Subject) {
			t.Errorf("%s is told as %+v: either give it words in items.go, or list it here as bookkeeping", kind.Subject, items)
		}
	}
}

// fillCase sets the case of m's oneof that is of the kind, if m has one.
func fillCase(m proto.Message, kind fact.Kind) bool {
	cases := m.ProtoReflect().Descriptor().Oneofs().Get(0).Fields()
	for i := range cases.Len() {
		if field := cases.Get(i); field.Message() == kind.Body.ProtoReflect().Descriptor() {
			fill(m.ProtoReflect().Mutable(field).Message())
			return true
		}
	}
	return false
}

// fill gives m something to tell: a value for each enum, and an element for each list of messages.
func fill(m protoreflect.Message) {
	fields := m.Descriptor().Fields()
	for i := range fields.Len() {
		if field := fields.Get(i); field.IsList() && field.Message() != nil {
			m.Mutable(field).List().AppendMutable()
		} else if !field.IsList() && field.Enum() != nil {
			m.Set(field, protoreflect.ValueOfEnum(1))
		}
	}
}

func TestAResetsDropIsToldFromAFaultAndBothEnd(t *testing.T) {
	var reader history.Reader
	var got []string
	n := bustest.New(t, "node")
	read := func(f *pb.Fact) {
		f.Stamp = n.Clock.Now().Proto()
		for _, it := range reader.Items(&pb.JournalEntry{Fact: f}) {
			if it.Fault != nil {
				got = append(got, fmt.Sprint(it.Text, " ", it.Fault.Expected))
			}
		}
		bustest.Must(t, n.Clock.Advance(20*time.Second))
	}
	drop := func(chip uint32, a pb.Assertion) {
		event := &pb.FaultEvent{Chip: chip, Code: uint64(npu.CodeDropped), Assertion: a, Stamp: n.Clock.Now().Proto()}
		read(&pb.Fact{Body: &pb.Fact_Faults{Faults: &pb.FaultsObserved{Events: []*pb.FaultEvent{event}}}})
	}
	read(&pb.Fact{Body: &pb.Fact_ResetStarted{ResetStarted: &pb.ResetStarted{Info: &pb.Reset{Id: "r", Group: []*pb.Chip{{Id: 0}}}}}})
	for chip := range uint32(2) {
		drop(chip, pb.Assertion_ASSERTION_OCCUR)
		drop(chip, pb.Assertion_ASSERTION_RECOVER)
	}
	want := []string{
		"fault 40F84E00 occurred, as expected in a reset true", "fault 40F84E00 recovered after 20s, as expected in a reset true",
		"fault 40F84E00 occurred false", "fault 40F84E00 recovered after 20s false",
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}
