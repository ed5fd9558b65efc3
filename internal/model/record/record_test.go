package record_test

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/proto"
	"pgregory.net/rapid"

	"github.com/npuguard/npuguard/internal/model/fact"
	"github.com/npuguard/npuguard/internal/model/pick"
	"github.com/npuguard/npuguard/internal/model/record"
	"github.com/npuguard/npuguard/internal/model/stamp"
	"github.com/npuguard/npuguard/internal/testkit/scenario"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

const (
	isolated = pb.Level_LEVEL_MANUALLY_SEPARATE_NPU
	link     = 0x81078603
	flaky    = 0x80E18005
)

type node struct {
	fold     *record.Fold
	shelves  map[record.Place]*record.Shelf
	now      stamp.Stamp
	sequence uint64
}

func newNode() *node {
	n := &node{
		fold: record.OpenFold(&pb.RecordHead{}), shelves: map[record.Place]*record.Shelf{},
		now: stamp.Stamp{Boot: "boot", Wall: time.Date(2027, 1, 1, 12, 0, 0, 0, time.UTC)},
	}
	n.fold.Follow("journal", 0)
	return n
}

func (n *node) add(facts ...*pb.Fact) (ids []string) {
	for _, f := range facts {
		n.sequence, n.now = n.sequence+1, n.now.Add(time.Second)
		f.Id, f.Serial, f.Stamp = fmt.Sprint("fact-", n.sequence), n.sequence, n.now.Proto()
		for _, e := range f.GetFaults().GetEvents() {
			e.Stamp = f.GetStamp()
		}
		for _, e := range n.fold.Apply(&pb.JournalEntry{Sequence: n.sequence, Fact: f}) {
			place := record.PlaceOf(e)
			n.shelves[place] = cmp.Or(n.shelves[place], record.OpenShelf(place, nil))
			n.shelves[place].Add(e)
		}
		ids = append(ids, f.GetId())
	}
	return ids
}

func (n *node) page(req *pb.RecordRequest) *pb.RecordResponse {
	page := n.fold.Page(req, 0)
	for _, place := range slices.SortedFunc(maps.Keys(n.shelves), func(a, b record.Place) int { return cmp.Compare(a.String(), b.String()) }) {
		if page.Wants(n.shelves[place].Label()) {
			page.Take(n.shelves[place])
		}
	}
	return page.Response()
}

func (n *node) all(req *pb.RecordRequest) (entries []*pb.RecordEntry) {
	for req = proto.CloneOf(req); ; req.After = entries[len(entries)-1].GetSerial() {
		page := n.page(req)
		if entries = append(entries, page.GetEntries()...); !page.GetMore() {
			return entries
		}
	}
}

func escalated(chip uint32, code uint64, level pb.Level, why string) *pb.Fact {
	return &pb.Fact{Body: &pb.Fact_Escalated{Escalated: &pb.Escalated{Chip: chip, Reason: &pb.Reason{Code: code, Level: level, Why: why}}}}
}

func released(chip uint32, code uint64, level pb.Level, why string) *pb.Fact {
	return &pb.Fact{Body: &pb.Fact_Released{Released: &pb.Released{Chip: chip, Release: &pb.Release{Reason: &pb.Reason{Code: code, Level: level}, Why: why}}}}
}

func info(chip uint32) *pb.Reset {
	return &pb.Reset{Id: fmt.Sprint("reset-", chip), Chip: chip, Group: []*pb.Chip{{Id: chip}, {Id: chip ^ 1}}}
}

func started(chip uint32) *pb.Fact {
	return &pb.Fact{Body: &pb.Fact_ResetStarted{ResetStarted: &pb.ResetStarted{Info: info(chip)}}}
}

func finished(chip uint32, notes ...string) *pb.Fact {
	return &pb.Fact{Body: &pb.Fact_ResetFinished{ResetFinished: &pb.ResetFinished{Info: info(chip), Notes: notes}}}
}

func hook(chip uint32, output string) *pb.Fact {
	return &pb.Fact{Body: &pb.Fact_HookRan{HookRan: &pb.HookRan{ResetId: info(chip).GetId(), Plugin: "p", Outcome: pb.HookOutcome_HOOK_OUTCOME_FAILED, Output: output}}}
}

func notice(chip uint32, cause string) *pb.Fact {
	about := &pb.Occasion{Id: "notice", Kind: pb.OccasionKind_OCCASION_KIND_NOTICE, Chip: chip, Chips: []*pb.Chip{{Id: chip}}}
	return &pb.Fact{Body: &pb.Fact_HookRan{HookRan: &pb.HookRan{Occasion: about, Plugin: "p", Outcome: pb.HookOutcome_HOOK_OUTCOME_FAILED, Error: cause}}}
}

func isolate(chip uint32, why string) *pb.Fact {
	return &pb.Fact{Body: &pb.Fact_Command{Command: &pb.Command{Why: why, Action: &pb.Command_Isolate_{Isolate: &pb.Command_Isolate{Chip: chip}}}}}
}

func pause(why string) *pb.Fact {
	return &pb.Fact{Body: &pb.Fact_Command{Command: &pb.Command{Why: why, Action: &pb.Command_Pause_{Pause: &pb.Command_Pause{}}}}}
}

func faults(code uint64, chips ...uint32) *pb.Fact {
	return &pb.Fact{Body: &pb.Fact_Faults{Faults: &pb.FaultsObserved{Events: pick.Each(chips, func(chip uint32) *pb.FaultEvent {
		return &pb.FaultEvent{Chip: chip, Code: code, Assertion: pb.Assertion_ASSERTION_OCCUR}
	})}}}
}

func TestNoFloodPushesOutWhatMatters(t *testing.T) {
	huge := strings.Repeat("长", 6000)
	for name, flood := range map[string]struct {
		fact  func(i int) *pb.Fact
		loses pb.RecordKind
	}{
		"events":                      {fact: func(int) *pb.Fact { return faults(link, 5) }},
		"codes":                       {fact: func(i int) *pb.Fact { return faults(uint64(i+1), 5) }},
		"hook output":                 {fact: func(int) *pb.Fact { return hook(5, huge) }},
		"notices":                     {func(int) *pb.Fact { return notice(5, huge) }, pb.RecordKind_RECORD_KIND_NOTICE},
		"escalations":                 {func(i int) *pb.Fact { return escalated(5, uint64(i), pb.Level_LEVEL_SEPARATE_NPU, huge) }, pb.RecordKind_RECORD_KIND_ESCALATION},
		"isolations by another code":  {func(int) *pb.Fact { return escalated(5, link, isolated, huge) }, pb.RecordKind_RECORD_KIND_ISOLATION},
		"isolations of another chip":  {func(int) *pb.Fact { return released(7, flaky, isolated, huge) }, pb.RecordKind_RECORD_KIND_ISOLATION},
		"resets of a neighbour":       {func(int) *pb.Fact { return finished(4, slices.Repeat([]string{huge}, 40)...) }, pb.RecordKind_RECORD_KIND_RESET},
		"pauses":                      {func(int) *pb.Fact { return pause(huge) }, pb.RecordKind_RECORD_KIND_COMMAND},
		"commands for no chip at all": {func(i int) *pb.Fact { return isolate(uint32(1000+i), huge) }, pb.RecordKind_RECORD_KIND_COMMAND},
	} {
		t.Run(name, func(t *testing.T) {
			n := newNode()
			var precious []string
			for _, chip := range []uint32{2, 5} {
				precious = append(precious, n.add(
					escalated(chip, flaky, isolated, ""), started(chip), hook(chip, "fine"), finished(chip), released(chip, flaky, isolated, ""), isolate(chip, ""))...)
			}
			for i := range 500 {
				n.add(flood.fact(i))
			}
			entries := n.all(&pb.RecordRequest{})
			kept := pick.Each(entries, func(e *pb.RecordEntry) string { return e.GetFact().GetId() })
			if lost := pick.All(precious, func(id string) bool { return !slices.Contains(kept, id) }); len(lost) > 0 {
				t.Errorf("lost %v", lost)
			}
			for _, e := range entries {
				if _, err := proto.Marshal(e); err != nil || proto.Size(e) > record.MaxEntryBytes {
					t.Fatalf("an entry has %d bytes: %v", proto.Size(e), err)
				}
			}
			for place, shelf := range n.shelves {
				if size := proto.Size(&pb.RecordShelf{Entries: shelf.Proto().GetEntries()}); size > record.Room(place.Kind) {
					t.Errorf("%s has %d bytes", place, size)
				}
			}
			page := n.page(&pb.RecordRequest{})
			if lost := pick.First(page.GetLosses(), func(*pb.RecordLoss) bool { return true }); lost.GetKind() != flood.loses || len(page.GetLosses()) > 1 {
				t.Errorf("the losses are %v", page.GetLosses())
			}
			if whole := n.all(&pb.RecordRequest{SinceMs: page.GetWholeSinceMs()}); flood.loses != 0 && int64(len(whole)) != (n.now.Wall.UnixMilli()-page.GetWholeSinceMs())/1000+1 {
				t.Errorf("it has only %d entries of the time for which it is whole", len(whole))
			}
			if other := n.page(&pb.RecordRequest{Chip: new(uint32(2)), Kinds: []pb.RecordKind{pb.RecordKind_RECORD_KIND_ISOLATION}}); other.GetWholeSinceMs() != other.GetBeginsMs() {
				t.Errorf("another chip has lost %v", other.GetLosses())
			}
		})
	}
}

func TestAYearOfDaysWithEveryCodeFitsThoughTheClockIsStepped(t *testing.T) {
	n := newNode()
	for day := range 366 {
		for code := range uint64(70) {
			f := faults(0x110000000+code, 3)
			f.GetFaults().GetEvents()[0].Repeats = 1<<32 - 1
			n.add(f)
		}
		if n.now = n.now.Add(24*time.Hour - 70*time.Second); day == 100 {
			n.now.Wall = n.now.Wall.AddDate(30, 0, 0)
		}
	}
	days := n.all(&pb.RecordRequest{})
	if first := days[0].GetDay(); len(days) != 366 || len(first.GetCodes()) != 64 || first.GetOthers().GetCount() != 6<<32 {
		t.Errorf("there are %d days, and the first is %v", len(days), first)
	}
}

func TestADayCountsApartWhatAResetExplains(t *testing.T) {
	n := newNode()
	n.add(faults(flaky, 5), started(5), faults(flaky, 5, 4), faults(link, 5), finished(5), faults(flaky, 5))
	days := n.all(&pb.RecordRequest{Chip: new(uint32(5)), Kinds: []pb.RecordKind{pb.RecordKind_RECORD_KIND_DAY}})
	const noon = 12 * 3600_000
	want := &pb.FaultDay{StartMs: time.Date(2027, 1, 1, 0, 0, 0, 0, time.UTC).UnixMilli(), Codes: []*pb.FaultDay_Code{
		{Code: flaky, Count: 2, Excused: 1, FirstMs: noon + 1000, LastMs: noon + 6000}, {Code: link, Excused: 1, FirstMs: noon + 4000, LastMs: noon + 4000},
	}}
	if len(days) != 1 || !proto.Equal(days[0].GetDay(), want) || days[0].GetSequence() != 6 {
		t.Errorf("got %v", days)
	}
}

func TestPagesGiveEachMatchOnceAndInOrder(t *testing.T) {
	scenario.Random(t, 100, func(t *rapid.T) {
		n, chips := newNode(), rapid.Uint32Range(0, 3)
		for range rapid.IntRange(1, 40).Draw(t, "facts") {
			c := chips.Draw(t, "chip")
			n.add(rapid.SampledFrom([]*pb.Fact{faults(link, c, 4, 5), started(c), hook(c, ""), isolate(c, ""), pause(""), escalated(c, 1, isolated, "")}).Draw(t, "fact"))
			n.now.Wall = n.now.Wall.Add(time.Duration(rapid.IntRange(-20, 20).Draw(t, "hours")) * time.Hour)
		}
		req := &pb.RecordRequest{
			Chip: rapid.Ptr(chips, true).Draw(t, "only"), NewestFirst: rapid.Bool().Draw(t, "newest"), Limit: rapid.Uint32Range(1, 5).Draw(t, "limit"),
			Kinds:   pick.As[pb.RecordKind](rapid.SliceOfN(rapid.IntRange(1, 6), 0, 3).Draw(t, "kinds")),
			SinceMs: rapid.SampledFrom([]int64{0, n.now.Wall.UnixMilli()}).Draw(t, "since"),
		}
		var want []*pb.RecordEntry
		for _, shelf := range n.shelves {
			want = append(want, pick.All(shelf.Proto().GetEntries(), func(e *pb.RecordEntry) bool { return record.Matches(req, e) })...)
		}
		got, serials := pick.Each(n.all(req), (*pb.RecordEntry).GetSerial), slices.Sorted(slices.Values(pick.Each(want, (*pb.RecordEntry).GetSerial)))
		if req.GetNewestFirst() {
			slices.Reverse(serials)
		}
		if !slices.Equal(got, serials) {
			t.Fatalf("got %v, want %v", got, serials)
		}
	})
}

func TestAChipsRecordHasItsGroupsResetsAndTheNodesCommands(t *testing.T) {
	n := newNode()
	want := n.add(started(5), hook(5, ""), pause(""), isolate(4, ""))
	n.add(started(2), hook(2, ""), isolate(5, ""), escalated(5, flaky, isolated, ""))
	if got := pick.Each(n.all(&pb.RecordRequest{Chip: new(uint32(4))}), func(e *pb.RecordEntry) string { return e.GetFact().GetId() }); !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestAChipsRecordHasWhatTheFleetsLimitHeldBackAndWhoDecided(t *testing.T) {
	heldBack := func(chip uint32) *pb.Fact {
		return &pb.Fact{Body: &pb.Fact_HeldBack{HeldBack: &pb.HeldBack{Chip: chip, Reason: &pb.Reason{Code: flaky, Level: isolated}}}}
	}
	brake := func(b *pb.Brake) *pb.Fact { return &pb.Fact{Body: &pb.Fact_Brake{Brake: b}} }
	n := newNode()
	want := n.add(brake(&pb.Brake{On: true}), heldBack(4), brake(&pb.Brake{Order: &pb.BrakeOrder{Who: "ana"}}))
	n.add(heldBack(5), brake(&pb.Brake{Limited: true, Granted: []uint32{4}}))
	if got := pick.Each(n.all(&pb.RecordRequest{Chip: new(uint32(4))}), func(e *pb.RecordEntry) string { return e.GetFact().GetId() }); !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestAChipsRecordHasTheVNPUsThatItLostAndTheirDismissal(t *testing.T) {
	n := newNode()
	gone := func(chip uint32) *pb.Fact {
		return &pb.Fact{Body: &pb.Fact_VnpusGone{VnpusGone: &pb.VnpusGone{Chip: chip, Vnpus: []*pb.Vnpu{{Id: 100, Template: "vir02"}}}}}
	}
	dismiss := func(chip uint32) *pb.Fact {
		return &pb.Fact{Body: &pb.Fact_Command{Command: &pb.Command{Action: &pb.Command_Dismiss_{Dismiss: &pb.Command_Dismiss{Chip: chip}}}}}
	}
	want := n.add(gone(3), dismiss(3))
	n.add(gone(4), dismiss(4))
	if have := pick.Each(n.all(&pb.RecordRequest{Chip: new(uint32(3))}), func(e *pb.RecordEntry) string { return e.GetFact().GetId() }); !slices.Equal(have, want) {
		t.Errorf("the chip's record has %v, want %v", have, want)
	}
}

func TestTheRecordFollowsTheTableOfFacts(t *testing.T) {
	for _, f := range []*pb.Fact{faults(1), started(0), finished(0), hook(0, ""), pause(""), isolate(0, ""), escalated(0, 1, 0, ""), released(0, 1, 0, "")} {
		if kind := fact.KindOf(f); record.KindOf(f) != kind.Recorded || record.Room(kind.Recorded) == 0 {
			t.Errorf("%s is recorded as %v, and its row says %v", kind.Subject, record.KindOf(f), kind.Recorded)
		}
	}
}
