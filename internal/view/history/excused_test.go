package history_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/npuguard/npuguard/internal/model/role"
	"github.com/npuguard/npuguard/internal/testkit/bustest"
	"github.com/npuguard/npuguard/internal/view/history"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

func notice(n *bustest.Node, repeats uint32) {
	event := &pb.FaultEvent{Code: 0xA, Assertion: pb.Assertion_ASSERTION_NOTICE, Repeats: repeats, Stamp: n.Clock.Now().Proto()}
	n.Publish(role.Detector, &pb.Fact{Body: &pb.Fact_Faults{Faults: &pb.FaultsObserved{Events: []*pb.FaultEvent{event}}}})
}

func TestABurstIsTakenFromTheCountOnceWithOrWithoutTheJournal(t *testing.T) {
	n := bustest.New(t, "node")
	notice(n, 2)
	bustest.Must(t, n.Clock.Advance(time.Minute))
	notice(n, 1)
	at := n.Clock.Now().Wall.UnixMilli()
	burst := &pb.Burst{Pod: "ml/train", Code: 0xA, Shares: []*pb.Burst_Share{{Count: 2, FirstMs: at, LastMs: at}}}
	n.Publish(role.Upgrader, &pb.Fact{Body: &pb.Fact_Burst{Burst: burst}})
	for _, from := range []string{"journal", "record"} {
		h, err := history.Read(t.Context(), n.Conn(role.Observer), history.Query{})
		bustest.Must(t, err)
		if len(h.Offenders) != 1 || h.Offenders[0].Faults != 3 || h.Offenders[0].PutDown != 2 || h.Offenders[0].Codes[0].Count != 3 {
			t.Errorf("from the %s, the offenders are %+v", from, h.Offenders)
		}
		named := slices.ContainsFunc(h.Items, func(it history.Item) bool {
			return strings.Contains(it.Text, "not counted, as one job's error: pod ml/train")
		})
		if daily := slices.ContainsFunc(h.Items, func(it history.Item) bool { return it.Daily != nil }); !named || daily != (from == "record") {
			t.Errorf("from the %s, the items are %+v", from, h.Items)
		}
		n.Expire(4)
	}
}

func TestAMaintenanceFromLongBeforeThePeriodExplainsItsFaults(t *testing.T) {
	n := bustest.New(t, "node")
	order := &pb.Command_Maintain_{Maintain: &pb.Command_Maintain{Seconds: 3 * 86400}}
	n.Publish(role.Operator, &pb.Fact{Body: &pb.Fact_Command{Command: &pb.Command{Action: order}}})
	bustest.Must(t, n.Clock.Advance(48*time.Hour))
	since := n.Clock.Now().Wall.Add(-time.Hour)
	notice(n, 4)
	bustest.Must(t, n.Clock.Advance(25*time.Hour))
	notice(n, 1)
	h, err := history.Read(t.Context(), n.Conn(role.Observer), history.Query{Since: since})
	bustest.Must(t, err)
	if len(h.Items) != 2 || !h.Items[0].Fault.InMaintenance || h.Items[1].Fault.Expected || h.Offenders[0].Faults != 2 {
		t.Errorf("the items are %+v, and the offenders %+v", h.Items, h.Offenders)
	}
}
