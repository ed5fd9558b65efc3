package replay_test

import (
	"slices"
	"testing"
	"time"

	"github.com/npuguard/npuguard/internal/cli/replay"
	"github.com/npuguard/npuguard/internal/model/orders"
	"github.com/npuguard/npuguard/internal/model/role"
	"github.com/npuguard/npuguard/internal/testkit/bustest"
	"github.com/npuguard/npuguard/internal/testkit/hubtest"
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
	own, err := replay.FromRecordings(t.Context(), slices.Values([]replay.Recording{rec})) // which must leave them as they are
	bustest.Must(t, err)

	h := hubtest.Start(t, hubtest.Options{Bulk: true})
	node, atHub := h.SimNode("node"), uint64(0)
	bustest.Must(t, node.Announce(t.Context(), time.Minute))
	page, err := n.Conn(role.Observer).Page(t.Context(), &pb.JournalRequest{})
	bustest.Must(t, err)
	for _, e := range page.GetEntries() {
		atHub, err = node.Uplink.Append(t.Context(), page.GetStoreId(), atHub, e)
		bustest.Must(t, err)
	}
	hubs, err := replay.FromHub(t.Context(), h.Client(role.Observer), "", time.Time{}, quietly)
	bustest.Must(t, err)

	for name, source := range map[string]*replay.Source{"the node's": own, "the hub's": hubs} {
		var got []string
		bustest.Must(t, source.Each(t.Context(), func(_ int, rec replay.Recording) error {
			return rec.Facts(func(f *pb.Fact, _ float64) error {
				if f.GetCommand().GetDeadline() == nil { // or a core refuses it
					got = append(got, f.GetId())
				}
				return nil
			})
		}))
		bustest.Must(t, source.Close())
		if want := []string{"policy", "order-timely", "a", "before", "after", "b"}; !slices.Equal(got, want) {
			t.Errorf("%s journal gives %q, want %q", name, got, want)
		}
	}
}
