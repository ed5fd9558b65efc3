package uplink_test

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"google.golang.org/protobuf/proto"
	"pgregory.net/rapid"

	"github.com/npuguard/npuguard/internal/hub"
	"github.com/npuguard/npuguard/internal/model/record"
	"github.com/npuguard/npuguard/internal/model/role"
	"github.com/npuguard/npuguard/internal/testkit/bustest"
	"github.com/npuguard/npuguard/internal/testkit/hubtest"
	"github.com/npuguard/npuguard/internal/testkit/scenario"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
	"github.com/npuguard/npuguard/services/bus/uplink"
)

// node is a record, and a link to a real hub on which each write may fail before or after it has taken effect.
type node struct {
	*hub.Uplink
	file    string
	fate    func() string
	held    []func() // writes that are still on their way
	writes  int
	windows []int // how many pieces each had
	forward func(context.Context) error

	id      string
	serial  uint64
	entries []*pb.RecordEntry
	facts   []string          // of all its records
	faults  map[uint32]uint64 // the same, by chip
}

func newNode(t *testing.T, h *hubtest.Hub, name string) *node {
	t.Helper()
	n := &node{Uplink: h.SimNode(name).Uplink, file: filepath.Join(t.TempDir(), "sent"), id: "first", faults: map[uint32]uint64{}}
	n.heal()
	n.restart(t)
	return n
}

func (n *node) heal() { n.fate = func() string { return "done" } }

func (n *node) restart(t *testing.T) {
	t.Helper()
	var err error
	n.forward, err = uplink.StartRecorder(n.file, n.page, n, func(save func() error) error {
		_, err := n.try(func() (uint64, error) { return 0, save() }, false)
		return err
	})
	bustest.Must(t, err)
}

func (n *node) try(write func() (uint64, error), travels bool) (uint64, error) {
	n.writes++
	switch n.fate() {
	case "done":
		return write()
	case "unconfirmed":
		_, _ = write()
	case "late":
		if travels {
			n.held = append(n.held, func() { _, _ = write() })
		}
	}
	return 0, errors.New("broken off")
}

func (n *node) SaveRecord(ctx context.Context, number int, after uint64, pieces ...hub.Piece) (uint64, error) {
	n.windows = append(n.windows, len(pieces))
	return n.try(func() (uint64, error) { return n.Uplink.SaveRecord(ctx, number, after, pieces...) }, true)
}

func (n *node) page(_ context.Context, req *pb.RecordRequest) (*pb.RecordResponse, error) {
	resp := &pb.RecordResponse{RecordId: n.id, BeginsMs: 1}
	for _, e := range n.entries {
		if e.GetSerial() <= req.GetAfter() || !record.Matches(req, e) {
			continue
		}
		if resp.More = len(resp.Entries) == 3; resp.More {
			break
		}
		resp.Entries = append(resp.Entries, proto.CloneOf(e))
	}
	return resp, nil
}

func (n *node) add(e *pb.RecordEntry) {
	n.serial++
	e.Serial, e.StoreId, e.TimeMs = n.serial, n.id, time.Now().UnixMilli()
	n.entries = append(n.entries, e)
}

func (n *node) command(chip *uint32) {
	n.facts = append(n.facts, fmt.Sprint("fact-", len(n.facts)))
	n.add(&pb.RecordEntry{Kind: pb.RecordKind_RECORD_KIND_COMMAND, Chip: chip, Body: &pb.RecordEntry_Fact{Fact: &pb.Fact{Id: n.facts[len(n.facts)-1]}}})
}

func (n *node) fault(chip uint32) {
	at := uint32(n.faults[chip])
	code := &pb.FaultDay_Code{Code: 7, Count: 1, FirstMs: at, LastMs: at}
	if i := slices.IndexFunc(n.entries, func(e *pb.RecordEntry) bool { return e.GetDay() != nil && e.GetChip() == chip }); i >= 0 {
		before := n.entries[i].GetDay().GetCodes()[0]
		code.Count, code.FirstMs = before.GetCount()+1, before.GetFirstMs()
		n.entries = slices.Delete(n.entries, i, i+1)
	}
	n.faults[chip]++
	n.add(&pb.RecordEntry{Kind: pb.RecordKind_RECORD_KIND_DAY, Chip: &chip, Body: &pb.RecordEntry_Day{Day: &pb.FaultDay{StartMs: 1, Codes: []*pb.FaultDay_Code{code}}}})
}

// check forwards with nothing in the way, and compares what the hub has with all that ever happened.
func (n *node) check(ctx context.Context, c *hub.Client, name string) error {
	n.heal()
	if err := n.forward(ctx); err != nil {
		return err
	}
	for _, arrive := range n.held {
		arrive()
	}
	n.held = nil
	page, err := c.Record(ctx, name, &pb.RecordRequest{})
	var facts []string
	faults := map[uint32]uint64{}
	for _, e := range page.GetEntries() {
		if day := e.GetDay(); day != nil {
			faults[e.GetChip()] += day.GetCodes()[0].GetCount()
		} else {
			facts = append(facts, e.GetFact().GetId())
		}
	}
	if err == nil && (!slices.Equal(facts, n.facts) || !maps.Equal(faults, n.faults) || page.GetBehind() > 0) {
		err = fmt.Errorf("the hub has %v and %v, %d behind, not %v and %v", facts, faults, page.GetBehind(), n.facts, n.faults)
	}
	return err
}

func TestEachEntryReachesTheHubOnceWhateverBreaks(t *testing.T) {
	h, ctx, runs := hubtest.Start(t, hubtest.Options{}), t.Context(), 0
	c := h.Client(role.Observer)
	scenario.Random(t, 50, func(rt *rapid.T) {
		runs++
		name := fmt.Sprint("node-", runs)
		n := newNode(t, h, name)
		for life := range rapid.IntRange(1, 3).Draw(rt, "wipes") {
			n.id, n.serial, n.entries = fmt.Sprint("record-", life), 0, nil
			bustest.Must(t, os.RemoveAll(n.file))
			n.restart(t)
			n.fate = func() string {
				return rapid.SampledFrom([]string{"done", "done", "done", "done", "lost", "unconfirmed", "late"}).Draw(rt, "fate")
			}
			for range rapid.IntRange(1, 25).Draw(rt, "events") {
				chip := rapid.SampledFrom([]uint32{0, 5, 21}).Draw(rt, "chip") // the last two share a part
				switch event := rapid.SampledFrom([]string{"forward", "command", "fault", "pause", "kill", "arrive"}).Draw(rt, "event"); {
				case event == "forward":
					_ = n.forward(ctx)
				case event == "command":
					n.command(&chip)
				case event == "fault":
					n.fault(chip)
				case event == "pause":
					n.command(nil)
				case event == "kill":
					n.restart(t)
				case len(n.held) > 0:
					n.held[0]()
					n.held = n.held[1:]
				}
			}
			if err := n.check(ctx, c, name); err != nil {
				rt.Fatal(err)
			}
		}
	})
}

func TestEitherSideMayLoseWhatItHad(t *testing.T) {
	h := hubtest.Start(t, hubtest.Options{})
	c, n := h.Client(role.Observer), newNode(t, h, "a.rack")
	converge := func(after string) {
		t.Helper()
		h.Retry("the record after "+after, func(ctx context.Context) error { return n.check(ctx, c, "a.rack") })
	}
	n.command(new(uint32(5)))
	n.fault(2)
	converge("the start")
	if !slices.Equal(n.windows, []int{4}) {
		t.Errorf("two parts between two heads went in windows of %v", n.windows)
	}
	before := n.writes
	if converge("nothing"); n.writes != before {
		t.Errorf("with nothing new there were %d writes", n.writes-before)
	}

	h.Kill(0)
	restore := h.Backup(0)
	h.Restart(0)
	n.command(nil)
	converge("the hub's restart")
	h.Kill(0)
	restore()
	h.Restart(0)
	converge("the hub was put back")
	h.Kill(0)
	h.Wipe(0)
	h.Restart(0)
	h.Init(0)
	converge("the hub was wiped")

	bustest.Must(t, os.WriteFile(n.file, []byte("{torn"), 0o600))
	n.restart(t)
	converge("the progress was lost")

	progress, err := os.ReadFile(n.file)
	bustest.Must(t, err)
	entries, serial := slices.Clone(n.entries), n.serial
	n.command(new(uint32(5)))
	converge("one more")
	n.entries, n.serial = entries, serial
	bustest.Must(t, os.WriteFile(n.file, progress, 0o600))
	n.restart(t)
	n.command(new(uint32(5)))
	converge("the node was put back")
}

// crowded is a hub whose places for windows are all taken by other nodes.
type crowded struct{ *node }

func (c crowded) SaveRecord(ctx context.Context, number int, after uint64, pieces ...hub.Piece) (uint64, error) {
	if len(pieces) > 1 {
		return 0, hub.ErrRefused
	}
	return c.node.SaveRecord(ctx, number, after, pieces...)
}

func TestARecordGetsThroughAHubThatRefusesEveryWindow(t *testing.T) {
	h := hubtest.Start(t, hubtest.Options{})
	c, n := h.Client(role.Observer), newNode(t, h, "n")
	var err error
	n.forward, err = uplink.StartRecorder(n.file, n.page, crowded{n}, func(save func() error) error { return save() })
	bustest.Must(t, err)
	for chip := range uint32(8) {
		n.fault(chip)
	}
	for range 3 { // a try that ends at a refusal leaves the next to begin with the same head
		err = n.check(t.Context(), c, "n")
	}
	bustest.Must(t, err)
}
