package history_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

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
		"a neighbour": {history.Query{Chip: new(npu.ChipID(1))}, []string{reset, drop}},
		"an outsider": {history.Query{Chip: new(npu.ChipID(2))}, []string{old, two}},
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
