package replay_test

import (
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/npuguard/npuguard/internal/cli/replay"
	"github.com/npuguard/npuguard/internal/model/role"
	"github.com/npuguard/npuguard/internal/testkit/bustest"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

func TestJournalIsReadFromAStartingPoint(t *testing.T) {
	n := bustest.New(t, "node")
	checkpoint := func(id string, reflects uint64) {
		n.Publish(role.Upgrader, &pb.Fact{Id: id, Body: &pb.Fact_Checkpoint{Checkpoint: &pb.Checkpoint{Sequence: reflects}}})
	}
	fault := func(id string) {
		n.Publish(role.Detector, &pb.Fact{Id: id, Body: &pb.Fact_Faults{Faults: &pb.FaultsObserved{}}})
	}
	// This upgrader is older than its journal, which so has no policy to start from.
	fault("a")
	checkpoint("first", 1)
	bustest.Must(t, n.Clock.Advance(24*time.Hour))
	fault("b")
	fault("c")
	n.Publish(role.Upgrader, &pb.Fact{Id: "decided on b", Body: &pb.Fact_Escalated{Escalated: &pb.Escalated{}}})
	checkpoint("second", 3)
	bustest.Must(t, n.Clock.Advance(2*time.Hour))
	fault("d")

	now := n.Clock.Now()
	for since, want := range map[time.Time][]string{
		{}:                            {"first", "first", "b", "c", "decided on b", "second", "d"},
		now.Wall.Add(-3 * time.Hour):  {"first", "first", "b", "c", "decided on b", "second", "d"},
		now.Wall.Add(-1 * time.Hour):  {"second", "c", "second", "d"},
		now.Wall.Add(-99 * time.Hour): {"first", "first", "b", "c", "decided on b", "second", "d"},
	} {
		rec, err := replay.FromJournal(t.Context(), n.Conn(role.Observer), since, now)
		bustest.Must(t, err)
		got := []string{rec.Start.GetId()}
		bustest.Must(t, rec.Facts(func(f *pb.Fact, _ float64) error { got = append(got, f.GetId()); return nil }))
		if !slices.Equal(got, want) {
			t.Errorf("since %v the start and the facts are %q, want %q", since, got, want)
		}
	}
}

func TestACheckpointOfAnotherJournalIsNoStartingPoint(t *testing.T) {
	n := bustest.New(t, "node")
	page, err := n.Conn(role.Observer).Page(t.Context(), &pb.JournalRequest{})
	bustest.Must(t, err)
	for _, c := range []*pb.Checkpoint{{StoreId: "wiped", Sequence: 5000}, {StoreId: page.GetStoreId(), Sequence: 1}} {
		n.Publish(role.Upgrader, &pb.Fact{Id: c.GetStoreId(), Body: &pb.Fact_Checkpoint{Checkpoint: c}})
	}
	rec, err := replay.FromJournal(t.Context(), n.Conn(role.Observer), time.Time{}, n.Clock.Now())
	if err != nil || rec.Start.GetId() != page.GetStoreId() {
		t.Errorf("it starts from %v: %v", rec.Start, err)
	}
}

func TestReplayIsExactAfterTheJournalsStartHasExpired(t *testing.T) {
	policy := rules(2, time.Hour, time.Hour)
	lived := newNode(2, pb.Product_PRODUCT_UNSPECIFIED, policy)
	lived.flap(0, 2) // isolated before the checkpoint, and released after it
	lived.flap(1, 1) // counted before it, and isolated after
	covered := uint64(len(lived.journal))
	lived.apply(&pb.Fact{Body: &pb.Fact_Checkpoint{Checkpoint: &pb.Checkpoint{State: lived.core.State(), Sequence: covered}}})
	lived.flap(1, 1)
	lived.pass(2 * time.Hour)

	n := bustest.New(t, "node")
	for i, f := range lived.journal {
		f.Id = fmt.Sprint("entry-", i)
		n.Publish(role.Bus, f)
	}
	run := func() (replay.Report, error) {
		rec, err := replay.FromJournal(t.Context(), n.Conn(role.Observer), time.Time{}, lived.now)
		if err != nil {
			return replay.Report{}, err
		}
		return replay.Run(t.Context(), rec, policy, func(float64) {})
	}
	for _, c := range []struct {
		first      uint64
		isolations int
	}{{1, 2}, {2, 1}, {covered + 1, 1}} {
		n.Expire(c.first)
		r, err := run()
		if err != nil || !r.Exact || !r.Same || r.Replayed.Isolations != c.isolations || r.Replayed.Releases != 2 {
			t.Errorf("with the journal from %d: %+v, %v", c.first, r, err)
		}
	}
	n.Expire(covered + 2)
	if _, err := run(); !errors.Is(err, replay.ErrNoStart) {
		t.Errorf("with the checkpoint gone: %v", err)
	}
}
