package history_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/npuguard/npuguard/internal/model/role"
	"github.com/npuguard/npuguard/internal/model/stamp"
	"github.com/npuguard/npuguard/internal/testkit/bustest"
	"github.com/npuguard/npuguard/internal/testkit/hubtest"
	"github.com/npuguard/npuguard/internal/view/history"
	"github.com/npuguard/npuguard/internal/view/nodelink"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// The hub has dropped the first faults of "flooded", has all of "whole", and has no record of "old".
func TestAFleetsHistoryTellsEachThingOnce(t *testing.T) {
	h, ctx := hubtest.Start(t, hubtest.Options{}), t.Context()
	day := time.Now().Truncate(24 * time.Hour).Add(-24 * time.Hour)
	at := func(hour int) *pb.Stamp { return stamp.Stamp{Wall: day.Add(time.Duration(hour) * time.Hour)}.Proto() }
	order := func(hour int) *pb.Fact {
		c := &pb.Command{Who: fmt.Sprint(hour), Action: &pb.Command_Isolate_{Isolate: &pb.Command_Isolate{}}}
		return &pb.Fact{Id: fmt.Sprint("order", hour), Stamp: at(hour), Body: &pb.Fact_Command{Command: c}}
	}
	fault := func(hour int) *pb.Fact {
		e := &pb.FaultEvent{Code: 0xA, Assertion: pb.Assertion_ASSERTION_NOTICE, Repeats: 1, Stamp: at(hour)}
		return &pb.Fact{Id: fmt.Sprint("fault", hour), Stamp: at(hour), Body: &pb.Fact_Faults{Faults: &pb.FaultsObserved{Events: []*pb.FaultEvent{e}}}}
	}
	const hourMs = 3_600_000
	kept := func(hour int) *pb.RecordEntry {
		return &pb.RecordEntry{
			Kind: pb.RecordKind_RECORD_KIND_COMMAND, Chip: new(uint32(0)), TimeMs: day.UnixMilli() + int64(hour)*hourMs, Body: &pb.RecordEntry_Fact{Fact: order(hour)},
		}
	}
	counted := func(count uint64, first, last uint32) *pb.RecordEntry {
		d := &pb.FaultDay{StartMs: day.UnixMilli(), Codes: []*pb.FaultDay_Code{{Code: 0xA, Count: count, FirstMs: first * hourMs, LastMs: last * hourMs}}}
		return &pb.RecordEntry{Kind: pb.RecordKind_RECORD_KIND_DAY, Chip: new(uint32(0)), TimeMs: day.UnixMilli() + int64(last)*hourMs, Body: &pb.RecordEntry_Day{Day: d}}
	}
	nodes := map[string]*hubtest.SimNode{"whole": h.SimNode("whole"), "old": h.SimNode("old"), "flooded": h.SimNode("flooded")}
	for _, e := range []struct {
		node string
		fact *pb.Fact
	}{{"whole", fault(2)}, {"old", fault(3)}, {"flooded", order(5)}, {"flooded", fault(6)}, {"flooded", fault(7)}} {
		_, err := nodes[e.node].Publish(ctx, e.fact)
		bustest.Must(t, err)
	}
	bustest.Must(t, nodes["whole"].SendRecord(ctx, day.UnixMilli(), counted(2, 2, 2)))
	bustest.Must(t, nodes["flooded"].SendRecord(ctx, day.UnixMilli(), kept(1), kept(5), counted(100, 4, 6))) // the count is one event late

	const event, daily = "fault A came and went 2 times", "fault A occurred 100 times in all that day"
	for node, want := range map[string][]string{
		"":        {"isolation ordered by 1", event, event, daily, "isolation ordered by 5", event, event, "flooded: 102", "old: 2", "whole: 2", "expired false"},
		"flooded": {"isolation ordered by 1", daily, "isolation ordered by 5", event, event, "flooded: 102", "expired false"},
		"old":     {event, "old: 2", " true"},
	} {
		told, err := history.Read(ctx, nodelink.Hub{Client: h.Client(role.Observer), Name: node}, history.Query{Fold: true, Limit: 500})
		bustest.Must(t, err)
		var got []string
		for _, it := range told.Items {
			got = append(got, it.Text)
		}
		for _, o := range told.Offenders {
			got = append(got, fmt.Sprintf("%s: %d", o.Node, o.Faults))
		}
		if diff := cmp.Diff(want, append(got, fmt.Sprint(told.Known.Detail, " ", told.Known.NoRecord))); diff != "" {
			t.Errorf("of %q:\n%s", node, diff)
		}
	}

	for want, nodes := range map[string][]string{
		"no long-term record of old, only":                     {"flooded", "old", "whole"},
		"no long-term record of a, b, c, d and 2 more nodes, ": {"a", "b", "c", "d", "e", "old", "whole"},
	} {
		told, err := history.Read(ctx, nodelink.Hub{Client: h.Client(role.Observer)}, history.Query{Nodes: nodes})
		bustest.Must(t, err)
		if got := strings.Join(told.Caveats(), "\n"); !strings.Contains(got, want) {
			t.Errorf("the fleet's caveats lack %q:\n%s", want, got)
		}
	}
}
