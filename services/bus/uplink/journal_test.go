package uplink

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"google.golang.org/protobuf/proto"
	"pgregory.net/rapid"

	"github.com/npuguard/npuguard/internal/hub"
	"github.com/npuguard/npuguard/internal/testkit/scenario"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

var errBroken = errors.New("broken off")

// stage is a node's journal and disk, and the hub. Each call may fail before or after it has taken effect.
type stage struct {
	fate    func(what string, of ...string) string
	journal []*pb.JournalEntry
	disk    position
	held    []func() // writes that are still on their way
	last    uint64   // the node's last sequence at the hub
	atHub   []string
	singly  bool // the hub has been set up again, by a release that has no windows
	syncs   int
}

func (s *stage) page(_ context.Context, req *pb.JournalRequest) (*pb.JournalResponse, error) {
	rest := s.journal[req.GetAfter():]
	return &pb.JournalResponse{StoreId: "store", First: 1, Last: uint64(len(s.journal)), Entries: rest[:min(len(rest), int(req.GetLimit()))]}, nil
}

func (s *stage) save(p position) error {
	fate := s.fate("save", "done", "lost", "unconfirmed")
	if s.syncs++; fate != "lost" {
		s.disk = position{proto.CloneOf(p.at), p.atHub, p.until}
	}
	if fate != "done" {
		return errBroken
	}
	return nil
}

func (s *stage) Last(context.Context) (uint64, error) { return s.last, nil }

func (s *stage) close() error { return nil }

func (s *stage) start() *Copier {
	return &Copier{page: s.page, sink: s, notes: s, log: slog.New(slog.DiscardHandler), forwarded: new(atomic.Uint64), position: s.disk, inDoubt: true}
}

func (s *stage) add(serial int) {
	f := &pb.Fact{Id: fmt.Sprint("fact-", serial), Source: "detector", Epoch: "e", Serial: uint64(serial)}
	s.journal = append(s.journal, &pb.JournalEntry{Sequence: uint64(len(s.journal) + 1), Fact: f})
}

// catchUp is [Copier.Drain] with no pause, and no second try.
func catchUp(c *Copier) (err error) {
	for done := false; !done && err == nil; {
		done, err = c.step(context.Background())
	}
	return err
}

func (s *stage) Append(_ context.Context, _ string, after uint64, entries ...*pb.JournalEntry) (uint64, error) {
	write := func() error {
		if s.singly && len(entries) > 1 {
			return hub.ErrNoWindows
		}
		if after != s.last {
			return hub.ConflictError{Last: s.last}
		}
		s.last += 3 // other nodes write in between
		for _, e := range entries {
			s.atHub = append(s.atHub, e.GetFact().GetId())
		}
		return nil
	}
	switch s.fate("append", "done", "lost", "unconfirmed", "late", "refused") {
	case "refused":
		return 0, hub.ErrRefused
	case "done":
		err := write()
		return s.last, err
	case "unconfirmed":
		_ = write()
	case "late":
		s.held = append(s.held, func() { _ = write() })
	}
	return 0, errBroken
}

func TestEachFactReachesTheHubOnceWhateverBreaks(t *testing.T) {
	scenario.Random(t, 1000, func(t *rapid.T) {
		s := &stage{fate: func(what string, of ...string) string {
			return rapid.SampledFrom(append(of, "done", "done")).Draw(t, what)
		}}
		s.last = rapid.Uint64Range(0, 1).Draw(t, "from an earlier journal")
		c, singlyFrom := s.start(), rapid.IntRange(0, 200).Draw(t, "how soon the hub takes no more windows")
		var want []string
		for range rapid.IntRange(1, 60).Draw(t, "events") {
			switch event := rapid.SampledFrom([]string{"fact", "forward", "repeat", "kill", "arrive"}).Draw(t, "event"); {
			case event == "fact":
				for range rapid.IntRange(1, 12).Draw(t, "facts") {
					want = append(want, fmt.Sprint("fact-", len(want)+1))
					s.add(len(want))
				}
				s.singly = len(want) > 200-singlyFrom
			case event == "repeat" && len(want) > 0:
				s.add(len(want))
			case event == "forward":
				_ = catchUp(c)
			case event == "kill":
				c = s.start()
			case event == "arrive" && len(s.held) > 0:
				s.held[0]()
				s.held = s.held[1:]
			}
		}
		s.fate = func(string, ...string) string { return "done" }
		err := catchUp(c)
		if errors.Is(err, hub.ErrNoWindows) {
			err = catchUp(c)
		}
		for _, arrive := range s.held {
			arrive()
		}
		if err != nil || !slices.Equal(s.atHub, want) {
			t.Fatalf("the hub has %v, not %v: %v", s.atHub, want, err)
		}
	})
}

func TestALoneFactCostsOneSyncAndABacklogTwoForEachWindow(t *testing.T) {
	s := &stage{fate: func(string, ...string) string { return "done" }}
	c := s.start()
	for _, step := range []struct{ facts, syncs int }{{0, 1}, {0, 0}, {1, 1}, {3, 3}, {1 + 4 + 16 + 10*hub.WindowWrites, 1 + 2*12}, {1, 1}} {
		for range step.facts {
			s.add(len(s.journal) + 1)
		}
		s.syncs = 0
		if err := catchUp(c); err != nil || s.syncs != step.syncs || len(s.atHub) != len(s.journal) {
			t.Fatalf("%d facts took %d syncs, not %d, and the hub has %d of %d: %v", step.facts, s.syncs, step.syncs, len(s.atHub), len(s.journal), err)
		}
	}
}

func TestATornPositionLeavesTheOneBefore(t *testing.T) {
	path := filepath.Join(t.TempDir(), "forwarded")
	reopen := func(want uint64) *positionFile {
		t.Helper()
		f, p, err := openPosition(path)
		if err != nil || p.at.GetSequence() != want || p.atHub != 10*want || p.until != 5*want {
			t.Fatalf("read %v and %d, not %d: %v", p.at, p.atHub, want, err)
		}
		t.Cleanup(func() { _ = f.file.Close() })
		return f
	}
	for i := range uint64(3) {
		if err := reopen(i).save(position{&pb.Position{Sequence: i + 1}, 10 * (i + 1), 5 * (i + 1)}); err != nil {
			t.Fatal(err)
		}
	}
	reopen(3)
	if err := os.Truncate(path, recordBytes+100); err != nil {
		t.Fatal(err)
	}
	reopen(2)
}

func TestAPauseGetsTheTimeThatItHasLeft(t *testing.T) {
	order := &pb.FleetOrder{Serial: 7, Paused: true, SinceMs: 1000, UntilMs: 61_000}
	for now, want := range map[int64]uint32{0: 60, 1000: 60, 31_500: 30, 60_999: 1, 61_000: 0} {
		c := command(order, time.UnixMilli(now))
		if c.GetPause().GetSeconds() != want || (c.GetResume() != nil) != (want == 0) || c.GetFleetOrder() != 7 {
			t.Errorf("at %d ms the command is %v, not %d s", now, c, want)
		}
	}
}
