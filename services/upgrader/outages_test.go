package upgrader_test

import (
	"slices"
	"testing"

	"github.com/npuguard/npuguard/internal/model/outage"
	"github.com/npuguard/npuguard/internal/model/role"
	"github.com/npuguard/npuguard/internal/testkit/bustest"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

func TestTheRecordHearsOfEachHourEachChangeAndEachRestart(t *testing.T) {
	t.Parallel()
	n := newNode(t)
	stop := n.Run(n.run)
	n.AwaitFacts("input.outages", 1)
	bustest.Must(t, n.Clock.Advance(outage.Every))
	n.AwaitFacts("input.outages", 2)
	n.notice()
	n.AwaitFacts("input.outages", 3)
	bustest.Eventually(t, "an empty outbox", func() bool { return len(n.Snapshot(role.Upgrader).GetOutbox()) == 0 })
	stop()
	n.Run(n.run)
	var got []pb.OutageCause
	for _, f := range n.AwaitFacts("input.outages", 5) {
		cause := pb.OutageCause(-1) // for a list of no chips
		for _, c := range f.GetOutages().GetChips() {
			cause = c.GetOutage().GetCause()
		}
		got = append(got, cause)
	}
	if isolated := pb.OutageCause_OUTAGE_CAUSE_ISOLATED; !slices.Equal(got, []pb.OutageCause{0, 0, isolated, -1, isolated}) {
		t.Errorf("got %v", got)
	}
}
