package replay_test

import (
	"slices"
	"testing"
	"time"

	"github.com/npuguard/npuguard/internal/cli/replay"
	"github.com/npuguard/npuguard/internal/model/orders"
	"github.com/npuguard/npuguard/internal/model/role"
	"github.com/npuguard/npuguard/internal/testkit/bustest"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

func TestARecordingAppliesOnlyTheOrdersThatWereInTime(t *testing.T) {
	n := bustest.New(t, "node")
	order := func(id string) {
		command := &pb.Command{Action: &pb.Command_Release_{Release: &pb.Command_Release{}}}
		n.Publish(role.Cmwriter, orders.Order{ID: id, Epoch: "epoch", Command: command}.Fact(n.Clock.Now()))
	}
	checkpoint := func(id string, results ...*pb.CommandResult) {
		n.Publish(role.Upgrader, &pb.Fact{Id: id, Body: &pb.Fact_Checkpoint{Checkpoint: &pb.Checkpoint{State: &pb.UpgraderState{Commands: results}}}})
	}
	fault := func(id string) {
		n.Publish(role.Detector, &pb.Fact{Id: id, Body: &pb.Fact_Faults{Faults: &pb.FaultsObserved{}}})
	}
	n.Publish(role.Upgrader, &pb.Fact{Id: "policy", Body: &pb.Fact_Policy{Policy: &pb.Policy{}}})
	order("late")
	order("timely")
	fault("a")
	checkpoint("before")
	checkpoint("after", &pb.CommandResult{Id: "order-late", Refusal: orders.TooLate}, &pb.CommandResult{Id: "order-timely"})
	order("unread")
	fault("b")

	rec, err := replay.FromJournal(t.Context(), n.Conn(role.Observer), time.Time{}, n.Clock.Now())
	bustest.Must(t, err)
	source, err := replay.FromRecordings(t.Context(), slices.Values([]replay.Recording{rec})) // which must leave them as they are
	bustest.Must(t, err)
	defer func() { bustest.Must(t, source.Close()) }()
	var got []string
	bustest.Must(t, source.Each(t.Context(), func(_ int, rec replay.Recording) error {
		return rec.Facts(func(f *pb.Fact, _ float64) error {
			if f.GetCommand().GetDeadline() == nil { // or a core refuses it
				got = append(got, f.GetId())
			}
			return nil
		})
	}))
	if want := []string{"policy", "order-timely", "a", "before", "after", "b"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}
