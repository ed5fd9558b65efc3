package hub_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/npuguard/npuguard/internal/bus"
	"github.com/npuguard/npuguard/internal/hub"
	"github.com/npuguard/npuguard/internal/model/role"
	"github.com/npuguard/npuguard/internal/testkit/bustest"
	"github.com/npuguard/npuguard/internal/testkit/hubtest"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

func kept(kind pb.RecordKind, chip uint32, atMs int64, f *pb.Fact) *pb.RecordEntry {
	return &pb.RecordEntry{Kind: kind, Chip: &chip, TimeMs: atMs, Body: &pb.RecordEntry_Fact{Fact: f}}
}

func ordered(id string, chip uint32, atMs int64) *pb.RecordEntry {
	return kept(pb.RecordKind_RECORD_KIND_COMMAND, chip, atMs, isolate(id))
}

func ids(page *pb.RecordResponse) (all []string) {
	for _, e := range page.GetEntries() {
		all = append(all, e.GetFact().GetId())
	}
	return all
}

func TestAFloodOfTheRecordTakesOnlyRoomThatNothingElseNeeds(t *testing.T) {
	t.Parallel()
	h, ctx, now := hubtest.Start(t, hubtest.Options{}), t.Context(), time.Now().UnixMilli()
	c, noisy := h.Client(role.Observer), h.SimNode("noisy")
	bustest.Must(t, h.SimNode("quiet").SendRecord(ctx, now, ordered("quiet", 5, now)))
	isolated := func(id string, code uint64, atMs int64) *pb.RecordEntry {
		return kept(pb.RecordKind_RECORD_KIND_ISOLATION, 5, atMs, &pb.Fact{Id: id, Node: "quiet", Body: &pb.Fact_Escalated{Escalated: &pb.Escalated{Reason: &pb.Reason{Code: code}}}})
	}
	entries := []*pb.RecordEntry{ordered("order", 5, now), isolated("rare", 1, now), ordered("neighbour", 21, now)}
	for i := range int64(2000) {
		entries = append(entries, isolated(fmt.Sprint(i, strings.Repeat("x", 3000)), 2, now+i))
		if i < 1000 { // on other chips, so that the record takes several reads
			entries = append(entries, ordered(fmt.Sprint(i, strings.Repeat("y", 3000)), 8+uint32(i%8), now+i))
		}
	}
	bustest.Must(t, noisy.SendRecord(ctx, now, entries...))

	page, err := c.Record(ctx, "noisy", &pb.RecordRequest{Chip: new(uint32(5))})
	bustest.Must(t, err)
	if got := ids(page); len(got) < 100 || len(got) > 200 || got[0] != "order" || got[1] != "rare" || !strings.HasPrefix(got[len(got)-1], "1999x") {
		t.Fatalf("of the flooded chip %d entries are left: %.8q", len(got), got)
	}
	if oldest := page.GetEntries()[2]; page.GetWholeSinceMs() != oldest.GetTimeMs() || page.GetBeginsMs() != now || oldest.GetFact().GetNode() != "noisy" {
		t.Errorf("it is whole since %d and begins at %d, but the flood's oldest is of %s at %d", page.GetWholeSinceMs(), page.GetBeginsMs(), oldest.GetFact().GetNode(), oldest.GetTimeMs())
	}
	for _, q := range []struct {
		node    string
		chip    uint32
		entries int
	}{{"noisy", 21, 1}, {"noisy", 15, 125}, {"quiet", 5, 1}} {
		if page, err := c.Record(ctx, q.node, &pb.RecordRequest{Chip: &q.chip}); err != nil || len(page.GetEntries()) != q.entries || page.GetWholeSinceMs() != now {
			t.Errorf("%v: %d entries, and the losses %v: %v", q, len(page.GetEntries()), page.GetLosses(), err)
		}
	}
}

func recordStream(ctx context.Context, tb testing.TB, h *hubtest.Hub) jetstream.StreamState {
	tb.Helper()
	js, err := jetstream.NewWithAPIPrefix(connect(tb, h.Access(role.Observer, "test")), "npuguard.api")
	bustest.Must(tb, err)
	stream, err := js.Stream(ctx, "NPUGUARD_RECORD")
	bustest.Must(tb, err)
	return stream.CachedInfo().State
}

func TestANodeHasOnlySoManyMessagesOfRecord(t *testing.T) {
	t.Parallel()
	h, ctx := hubtest.Start(t, hubtest.Options{}), t.Context()
	n := h.SimNode("a")
	for kind, size := range map[string]int{"8.head": 1, "0.part.17": 1, "0.made-up": 1, "0.part.0": 1 << 20} {
		bustest.Must(t, n.Conn.Publish(bus.Subject(bus.StateIngest, "a", "record."+kind), make([]byte, size)))
	}
	for range 3 {
		_, err := n.Conn.Request(bus.Subject(bus.StateIngest, "a", "record.0.head"), []byte("no head"), bustest.Patience)
		bustest.Must(t, err)
	}
	if state := recordStream(ctx, t, h); state.Msgs != 1 || state.LastSeq != 3 {
		t.Errorf("the stream has %d messages, and took %d", state.Msgs, state.LastSeq)
	}
	for _, node := range []string{"a", "unheard-of", ""} {
		if page, err := h.Client(role.Observer).Record(ctx, node, &pb.RecordRequest{}); err != nil || page.GetBeginsMs() != 0 {
			t.Errorf("the record of %q is %v, %v", node, page, err)
		}
	}
}

func TestTheRecordOutlivesWipesAndTheNodeAndNamesItsGaps(t *testing.T) {
	t.Parallel()
	h, ctx, now := hubtest.Start(t, hubtest.Options{}), t.Context(), time.Now().UnixMilli()
	n, c := h.SimNode("a"), h.Client(hub.AdminRole)
	bustest.Must(t, n.SendRecord(ctx, now, ordered("first", 5, now+10)))
	for i := range int64(12) { // a node that is wiped at each start, and has nothing to tell
		bustest.Must(t, n.SendRecord(ctx, now+100+i))
	}
	bustest.Must(t, n.SendRecord(ctx, now+500, ordered("second", 5, now+1))) // by a clock that went back
	bustest.Must(t, n.Announce(ctx, 0))
	bustest.Must(t, c.Forget(ctx, "a"))
	page, err := c.Record(ctx, "a", &pb.RecordRequest{Chip: new(uint32(5))})
	bustest.Must(t, err)
	if !slices.Equal(ids(page), []string{"first", "second"}) || page.GetBeginsMs() != now || page.GetWholeSinceMs() != now+500 || page.GetLosses()[0].GetFromMs() != now+10 {
		t.Errorf("from %d the record is %v", now, page)
	}

	long := time.Now().AddDate(-2, 0, 0).UnixMilli()
	bustest.Must(t, h.SimNode("old").SendRecord(ctx, long))
	if page, err := c.Record(ctx, "old", &pb.RecordRequest{}); err != nil || page.GetWholeSinceMs() <= long || page.GetWholeSinceMs() > time.Now().AddDate(-1, 0, 0).UnixMilli() {
		t.Errorf("the hub vouches for a record of two years from %v, %v", time.UnixMilli(page.GetWholeSinceMs()), err)
	}
}

func TestADayThatSeveralRecordsHaveCountsEachFaultOnce(t *testing.T) {
	t.Parallel()
	h, ctx, now := hubtest.Start(t, hubtest.Options{}), t.Context(), time.Now().UnixMilli()
	// Each record has read a journal last, and counted a fault in each millisecond from first to last.
	type counted struct {
		journal     string
		first, last uint32
	}
	for node, records := range map[string][]counted{
		"wiped":                     {{"a", 1, 5}, {"b", 6, 9}},
		"sent-again":                {{"a", 1, 5}, {"a", 1, 9}},
		"sent-again-with-a-journal": {{"a", 1, 5}, {"b", 1, 9}},
		"put-back-to-an-older-day":  {{"a", 1, 5}, {"a", 6, 9}},
		"wiped-and-sent-again":      {{"a", 1, 5}, {"b", 6, 7}, {"b", 6, 9}},
		"sent-again-and-wiped":      {{"a", 1, 3}, {"a", 1, 5}, {"b", 6, 9}},
	} {
		n := h.SimNode(node)
		for _, r := range records {
			code := &pb.FaultDay_Code{Code: 7, Count: uint64(r.last - r.first + 1), FirstMs: r.first, LastMs: r.last}
			bustest.Must(t, n.SendRecord(ctx, now, &pb.RecordEntry{
				Kind: pb.RecordKind_RECORD_KIND_DAY, Chip: new(uint32(5)), TimeMs: now + int64(r.last), StoreId: r.journal,
				Body: &pb.RecordEntry_Day{Day: &pb.FaultDay{StartMs: now, Codes: []*pb.FaultDay_Code{code}}},
			}))
		}
		page, err := h.Client(role.Observer).Record(ctx, node, &pb.RecordRequest{})
		if days := page.GetEntries(); err != nil || len(days) != 1 || days[0].GetDay().GetCodes()[0].GetCount() != 9 {
			t.Errorf("%s had 9 faults, and the hub has %v, %v", node, days, err)
		}
	}
}

func TestACopyThatWasNeverFilledVouchesForNothing(t *testing.T) {
	t.Parallel()
	h, ctx, now := hubtest.Start(t, hubtest.Options{}), t.Context(), time.Now().UnixMilli()
	n := h.SimNode("a")
	_, err := n.Uplink.SaveRecord(ctx, 0, 0, hub.HeadPiece(&pb.RecordPart{RecordId: "cut off", BeginsMs: now, NewestMs: now + 90, Behind: 3}))
	bustest.Must(t, err)
	bustest.Must(t, n.SendRecord(ctx, now+100))
	page, err := h.Client(role.Observer).Record(ctx, "a", &pb.RecordRequest{})
	if losses := page.GetLosses(); err != nil || len(losses) != 1 || losses[0].GetFromMs() != now || losses[0].GetUntilMs() != now+100 {
		t.Errorf("nothing has arrived of the 100 ms from %d, and the losses are %v, %v", now, losses, err)
	}
}

func TestTheFleetsRecordIsPagedByTime(t *testing.T) {
	t.Parallel()
	const step = 10 * 60 * 60 * 1000 // so that a page has only some of the days
	h, ctx, now := hubtest.Start(t, hubtest.Options{}), t.Context(), time.Now().UnixMilli()
	var all []*pb.RecordEntry
	for node := range int64(6) {
		var entries []*pb.RecordEntry
		for i := range int64(7) { // nodes share some times
			entries = append(entries, ordered(fmt.Sprint(node, "/", i), uint32(i%3), now+(5*node+i*i)*step))
		}
		bustest.Must(t, h.SimNode(fmt.Sprint("node.", node)).SendRecord(ctx, now-node, entries...))
		all = append(all, entries...)
	}
	c := h.Client(role.Observer)
	for _, req := range []*pb.RecordRequest{{}, {Limit: 4}, {Limit: 4, NewestFirst: true}, {Limit: 1, NewestFirst: true, SinceMs: now + 45*step}} {
		var got []string
		var times []int64
		for more := true; more; {
			page, err := c.Record(ctx, "", req)
			if err != nil || page.GetBeginsMs() != now-5 {
				t.Fatalf("the fleet's record begins at %d, not %d: %v", page.GetBeginsMs(), now-5, err)
			}
			for _, e := range page.GetEntries() {
				if want := "node." + e.GetFact().GetId()[:1]; e.GetNode() != want {
					t.Errorf("an entry of %s names %q", want, e.GetNode())
				}
				req.After, times = e.GetSerial(), append(times, e.GetTimeMs())
			}
			got, more = append(got, ids(page)...), page.GetMore()
		}
		if req.GetNewestFirst() {
			slices.Reverse(times)
		}
		want := ids(&pb.RecordResponse{Entries: slices.DeleteFunc(slices.Clone(all), func(e *pb.RecordEntry) bool { return e.GetTimeMs() < req.GetSinceMs() })})
		if slices.Sort(got); !slices.Equal(got, want) || !slices.IsSorted(times) {
			t.Errorf("%v gave %v at %v, not %v", req, got, times, want)
		}
	}
}

// aYear is the record of a node with 16 chips. Each has two codes on one day in five, and is isolated, reset and released four times.
func aYear(end time.Time) (entries []*pb.RecordEntry) {
	const storeID = "ABCDEFGHIJKLMNOPQRSTUVWXYZ"
	for day := range 365 {
		at := end.AddDate(0, 0, day-365).UnixMilli()
		for chip := range uint32(16) {
			if (day+int(chip))%5 == 0 {
				code := &pb.FaultDay_Code{Code: 0x81078603, Count: 20, FirstMs: 40e6, LastMs: 50e6}
				entries = append(entries, &pb.RecordEntry{
					Kind: pb.RecordKind_RECORD_KIND_DAY, Chip: &chip, TimeMs: at, StoreId: storeID, Sequence: 1e6,
					Body: &pb.RecordEntry_Day{Day: &pb.FaultDay{StartMs: at, Codes: []*pb.FaultDay_Code{code, code}}},
				})
			}
			for i := 0; i < 6 && day%92 == int(chip); i++ { // six facts of 600 bytes
				entries = append(entries, kept(pb.RecordKind_RECORD_KIND_RESET, chip, at, started(fmt.Sprint(day, "/", i, strings.Repeat("x", 600)))))
			}
		}
	}
	return entries
}

// BenchmarkRecord gives the sizing of docs/reference/fleet.md.
func BenchmarkRecord(b *testing.B) {
	const nodes = 100
	h, ctx, now := hubtest.Start(b, hubtest.Options{}), b.Context(), time.Now()
	for i := range nodes {
		n := h.SimNode(fmt.Sprint("worker-", i))
		bustest.Must(b, n.SendRecord(ctx, now.AddDate(-1, 0, 0).UnixMilli(), aYear(now)...))
		n.Conn.Close()
	}
	c, bytes := h.Client(role.Observer), recordStream(ctx, b, h).Bytes
	for name, node := range map[string]string{"chip": "worker-7", "fleet": ""} {
		b.Run(name, func(b *testing.B) {
			req := &pb.RecordRequest{Chip: new(uint32(5))}
			if node == "" {
				req = &pb.RecordRequest{After: uint64(now.AddDate(0, -6, 0).UnixMilli())}
			}
			for b.Loop() {
				_, err := c.Record(ctx, node, req)
				bustest.Must(b, err)
			}
			b.ReportMetric(float64(bytes)/nodes/1024, "KiB/node")
		})
	}
}
