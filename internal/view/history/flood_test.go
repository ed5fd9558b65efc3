package history_test

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/npuguard/npuguard/internal/bus"
	"github.com/npuguard/npuguard/internal/model/npu"
	"github.com/npuguard/npuguard/internal/model/pick"
	"github.com/npuguard/npuguard/internal/model/role"
	"github.com/npuguard/npuguard/internal/model/words"
	"github.com/npuguard/npuguard/internal/testkit/bustest"
	"github.com/npuguard/npuguard/internal/view/history"
	"github.com/npuguard/npuguard/internal/view/term"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// past is a node whose journal a test writes. As a source it counts the events that are read, and may hide the record.
type past struct {
	*bus.Conn
	t        *testing.T
	n        *bustest.Node
	events   int
	noRecord bool
	losses   []*pb.RecordLoss // that the record is to admit
}

func newPast(t *testing.T) *past {
	n := bustest.New(t, "node")
	p := &past{Conn: n.Conn(role.Observer), t: t, n: n}
	now := n.Clock.Now().Wall
	p.wait(now.Truncate(24 * time.Hour).Add(25 * time.Hour).Sub(now)) // so that midnight falls where the test puts it
	return p
}

func (p *past) Page(ctx context.Context, req *pb.JournalRequest) (*pb.JournalResponse, error) {
	page, err := p.Conn.Page(ctx, req)
	for _, e := range page.GetEntries() {
		p.events += len(e.GetFact().GetFaults().GetEvents())
	}
	return page, err
}

func (p *past) Record(ctx context.Context, req *pb.RecordRequest) (*pb.RecordResponse, error) {
	if p.noRecord {
		return nil, bus.ErrNoRecord
	}
	page, err := p.Conn.Record(ctx, req)
	if err != nil {
		return nil, err
	}
	for _, loss := range p.losses {
		page.Losses, page.WholeSinceMs = append(page.Losses, loss), max(page.GetWholeSinceMs(), loss.GetUntilMs())
	}
	return page, nil
}

func (p *past) wait(d time.Duration) { bustest.Must(p.t, p.n.Clock.Advance(d)) }

// flap publishes so many falls and returns of a chip's link at one time, a minute after whatever came before.
func (p *past) flap(chip uint32, times int) {
	p.wait(time.Minute)
	seen, at := &pb.FaultsObserved{}, p.n.Clock.Now().Proto()
	for range times {
		for _, a := range []pb.Assertion{pb.Assertion_ASSERTION_OCCUR, pb.Assertion_ASSERTION_RECOVER} {
			seen.Events = append(seen.Events, &pb.FaultEvent{Chip: chip, Code: uint64(npu.CodeLinkDown), Assertion: a, Stamp: at})
		}
	}
	p.n.Publish(role.Detector, &pb.Fact{Body: &pb.Fact_Faults{Faults: seen}})
}

func (p *past) isolate(chip uint32) {
	p.wait(time.Minute)
	reason := &pb.Reason{Level: pb.Level_LEVEL_MANUALLY_SEPARATE_NPU, Who: "on-call"}
	p.n.Publish(role.Upgrader, &pb.Fact{Body: &pb.Fact_Escalated{Escalated: &pb.Escalated{Chip: chip, Reason: reason}}})
}

// expire empties the journal, once the record has read it.
func (p *past) expire() {
	page, err := p.Conn.Record(p.t.Context(), &pb.RecordRequest{})
	bustest.Must(p.t, err)
	p.n.Expire(page.GetSequence() + 1)
}

func (p *past) read(q history.Query) history.History {
	p.t.Helper()
	h, err := history.Read(p.t.Context(), p, q)
	bustest.Must(p.t, err)
	return h
}

// expect checks the items' texts, and then each offender's count.
func (p *past) expect(h history.History, want ...string) {
	p.t.Helper()
	got := pick.Each(h.Items, func(it history.Item) string { return it.Text })
	for _, o := range h.Offenders {
		got = append(got, fmt.Sprintf("chip %d: %d", o.Chip, o.Faults))
	}
	if diff := cmp.Diff(want, got); diff != "" {
		p.t.Error(diff)
	}
}

func (p *past) expectCaveats(h history.History, want ...string) {
	p.t.Helper()
	got := h.Caveats()
	for i := range max(len(got), len(want)) {
		if len(got) != len(want) || !strings.Contains(got[i], want[i]) {
			p.t.Fatalf("the caveats are %q, want %q", got, want)
		}
	}
}

const isolated = "isolated by on-call"

func TestFlapsAreOneLineForPeopleAndEachAnItemForPrograms(t *testing.T) {
	p := newPast(t)
	p.flap(5, 4)
	p.isolate(5)
	p.flap(5, 130)
	p.flap(5, 130)
	const before, after = "fault 81078603 occurred 4 times in less than 1s, and the link ended up", "fault 81078603 occurred 260 times in 1m, and the link ended up"
	p.expect(p.read(history.Query{Fold: true, Limit: 500}), before, isolated, after, "chip 5: 264")
	p.expect(p.read(history.Query{Fold: true}), before, isolated, after, "chip 5: 264")
	p.expect(p.read(history.Query{Fold: true, Limit: 1}), isolated, "chip 5: 264")
	p.expect(p.read(history.Query{Kinds: []history.Kind{history.KindEscalation}}), isolated, "chip 5: 264")

	for limit, want := range map[int][3]int{0: {529, 0, 0}, 500: {500, 29, 1}, 1 << 20: {529, 0, 0}} {
		r, err := history.Open(t.Context(), p, history.Query{Limit: limit})
		bustest.Must(t, err)
		var out bytes.Buffer
		bustest.Must(t, r.WriteJSON(t.Context(), &out, nil))
		var h history.History
		bustest.Must(t, json.Unmarshal(out.Bytes(), &h))
		if got := [3]int{len(h.Items), h.Omitted, len(h.Earlier)}; got != want || h.Offenders[0].Faults != 264 {
			t.Errorf("limit %d: the JSON has %v items, omitted and earlier, want %v; offenders %+v", limit, got, want, h.Offenders)
		}
	}
}

func TestTheRecordTellsWhatTheJournalHasLost(t *testing.T) {
	p := newPast(t)
	p.flap(5, 3)
	p.isolate(5)
	p.wait(48 * time.Hour)
	p.flap(5, 10)
	p.expire()
	p.flap(5, 5)
	for _, limit := range []int{0, 500} {
		h := p.read(history.Query{Fold: true, Limit: limit})
		p.expect(h, "fault 81078603 occurred 3 times in all that day", isolated, "fault 81078603 occurred 15 times in all that day",
			"fault 81078603 occurred 5 times in less than 1s, and the link ended up", "chip 5: 18")
		p.expectCaveats(h, "Nothing is known of the time before", "daily counts of faults are left")
	}

	// A period that the journal holds is counted exactly, and not by the day.
	p.wait(time.Hour)
	p.flap(5, 4)
	h := p.read(history.Query{Fold: true, Since: p.n.Clock.Now().Wall.Add(-time.Minute)})
	p.expect(h, "fault 81078603 occurred 4 times in less than 1s, and the link ended up", "chip 5: 4")
	p.expectCaveats(h)

	p.noRecord = true
	h = p.read(history.Query{Fold: true, Limit: 500, Kinds: []history.Kind{history.KindEscalation}})
	p.expect(h, "chip 5: 9")
	p.expectCaveats(h, "no long-term record", "Nothing is known of the time before")
}

func TestOneChipsHistoryReadsLittleOfAFlood(t *testing.T) {
	const batches, flaps = 100, 1000
	p := newPast(t)
	p.flap(5, 3)
	p.isolate(5)
	for range batches {
		p.flap(2, flaps)
	}
	p.flap(5, 1)
	h, err := history.OfChip(t.Context(), words.Lang{}, p, 5, time.Time{}, 50)
	bustest.Must(t, err)
	p.expect(h, "fault 81078603 occurred 4 times in all that day", isolated, "fault 81078603 occurred", "fault 81078603 recovered after less than 1s", "chip 5: 4")
	p.expectCaveats(h, "Nothing is known of the time before", "--limit 0")
	if all := 2 * batches * flaps; p.events > all*2/3 {
		t.Errorf("it read %d events of %d", p.events, all)
	}

	// So does a program that asks only for what the record keeps.
	q := history.Query{Chips: []npu.ChipID{5}, Limit: 50, Kinds: []history.Kind{history.KindEscalation, history.KindReset}}
	p.events = 0
	p.expect(p.read(q), isolated, "chip 5: 4")
	if all := 2 * batches * flaps; p.events > all*2/3 {
		t.Errorf("for a program it read %d events of %d", p.events, all)
	}
	// It gets every event if it asks for faults, and every isolation that the record had no room for.
	p.losses = []*pb.RecordLoss{{Kind: pb.RecordKind_RECORD_KIND_ISOLATION, UntilMs: p.n.Clock.Now().Wall.UnixMilli()}}
	p.expectCaveats(p.read(q), "Nothing is known of the time before")
	p.losses, q.Kinds = nil, []history.Kind{history.KindFault}
	if h := p.read(q); len(h.Items) != 8 {
		t.Errorf("a program got %d of 8 events", len(h.Items))
	}

	q.Fold, q.Kinds = true, []history.Kind{history.KindBlocked}
	if got := p.read(q).Nothing(); !strings.Contains(got, "in the part that was read") {
		t.Errorf("of a kind that only the journal has, it says %q", got)
	}
}

func TestWhatTheRecordMayLackIsSaid(t *testing.T) {
	p := newPast(t)
	p.flap(5, 1)
	began := p.n.Clock.Now().Wall
	p.wait(10 * time.Hour)
	p.isolate(5)
	hour := func(n int) time.Time { return began.Add(time.Duration(n) * time.Hour) }
	unread := &pb.RecordLoss{FromMs: hour(1).UnixMilli(), UntilMs: hour(2).UnixMilli()}
	p.losses = []*pb.RecordLoss{
		unread,
		{Kind: pb.RecordKind_RECORD_KIND_RESET, UntilMs: hour(3).UnixMilli()},
		{Kind: pb.RecordKind_RECORD_KIND_DAY, UntilMs: hour(4).UnixMilli()},
	}
	things := "The record may lack things from " + term.Dated(hour(1)) + " to " + term.Dated(hour(2)) + "."
	resets := "The record may lack resets from before " + term.Dated(hour(3)) + "."
	days := "The record may lack daily counts from before " + term.Dated(hour(4)) + "."
	since := func(at time.Time) history.History { return p.read(history.Query{Fold: true, Limit: 500, Since: at}) }

	p.expectCaveats(since(began), things) // the journal has what the record had no room for
	p.expire()
	p.isolate(4)
	p.expectCaveats(since(began), "are left", things, resets, days)
	p.expectCaveats(since(hour(3)), "are left", days)
	p.losses = append(p.losses, unread, unread, unread)
	p.expectCaveats(since(began), "are left", things, resets, days, things, "The record has 2 more gaps")
}
