package uplink

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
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
}

func (s *stage) page(_ context.Context, req *pb.JournalRequest) (*pb.JournalResponse, error) {
	rest := s.journal[req.GetAfter():]
	return &pb.JournalResponse{StoreId: "store", First: 1, Last: uint64(len(s.journal)), Entries: rest[:min(len(rest), 3)]}, nil
}

func (s *stage) save(p position) error {
	fate := s.fate("save", "done", "lost", "unconfirmed")
	if fate != "lost" {
		s.disk = position{proto.CloneOf(p.at), p.atHub}
	}
	if fate != "done" {
		return errBroken
	}
	return nil
}

func (s *stage) Last(context.Context) (uint64, error) { return s.last, nil }

func (s *stage) Append(_ context.Context, _ string, e *pb.JournalEntry, after uint64) (uint64, error) {
	write := func() error {
		if after != s.last {
			return hub.ConflictError{Last: s.last}
		}
		s.last += 3 // other nodes write in between
		s.atHub = append(s.atHub, e.GetFact().GetId())
		return nil
	}
	switch s.fate("append", "done", "lost", "unconfirmed", "late") {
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
		var c *copier
		restart := func() {
			c = &copier{page: s.page, sink: s, save: s.save, log: slog.New(slog.DiscardHandler), saved: s.disk, inDoubt: true}
		}
		restart()
		var want []string
		for range rapid.IntRange(1, 60).Draw(t, "events") {
			switch event := rapid.SampledFrom([]string{"fact", "forward", "repeat", "kill", "arrive"}).Draw(t, "event"); {
			case event == "fact", event == "repeat" && len(want) > 0:
				if event == "fact" {
					want = append(want, fmt.Sprint("fact-", len(want)+1))
				}
				f := &pb.Fact{Id: want[len(want)-1], Source: "detector", Epoch: "e", Serial: uint64(len(want))}
				s.journal = append(s.journal, &pb.JournalEntry{Sequence: uint64(len(s.journal) + 1), Fact: f})
			case event == "forward":
				_ = c.catchUp(context.Background())
			case event == "kill":
				restart()
			case event == "arrive" && len(s.held) > 0:
				s.held[0]()
				s.held = s.held[1:]
			}
		}
		s.fate = func(string, ...string) string { return "done" }
		err := c.catchUp(context.Background())
		for _, arrive := range s.held {
			arrive()
		}
		if err != nil || !slices.Equal(s.atHub, want) {
			t.Fatalf("the hub has %v, not %v: %v", s.atHub, want, err)
		}
	})
}

func TestATornPositionLeavesTheOneBefore(t *testing.T) {
	path := filepath.Join(t.TempDir(), "forwarded")
	reopen := func(want uint64) *positionFile {
		t.Helper()
		f, p, err := openPosition(path)
		if err != nil || p.at.GetSequence() != want || p.atHub != 10*want {
			t.Fatalf("read %v and %d, not %d: %v", p.at, p.atHub, want, err)
		}
		t.Cleanup(func() { _ = f.file.Close() })
		return f
	}
	for i := range uint64(3) {
		if err := reopen(i).save(position{&pb.Position{Sequence: i + 1}, 10 * (i + 1)}); err != nil {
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
