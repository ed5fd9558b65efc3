package core_test

import (
	"strings"
	"testing"

	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
	"github.com/npuguard/npuguard/services/upgrader/core"
)

func TestWhatIsNotUnderstoodStaysUntilItIsDealtWith(t *testing.T) {
	escalated := func(level pb.Level) []*pb.Reason {
		return []*pb.Reason{{Code: 0x80E18005, Level: level, Kind: pb.ReasonKind_REASON_KIND_FREQUENCY}}
	}
	for _, beforeTheInventory := range []bool{true, false} {
		n := newNode(4)
		adopt := func(a *pb.Adoption) { n.apply(&pb.Fact{Body: &pb.Fact_Adoption{Adoption: a}}) }
		want := func(unread string) {
			t.Helper()
			n.core = core.Restore(n.core.State())
			if got := strings.Join(n.core.Health().GetUnread(), ","); got != unread {
				t.Errorf("%q is not understood, want %q", got, unread)
			}
		}
		if !beforeTheInventory {
			n.start()
		}
		adopt(&pb.Adoption{Unread: []string{"acme-3"}, Chips: []*pb.Adoption_Chip{
			{Chip: 1, Name: "Ascend910-1", Listed: true},
			{Chip: 2, Name: "npu-2", Listed: true},                      // another plugin's name for it, perhaps
			{Chip: 3, Name: "npu-3", Listed: true, IsolationId: "ours"}, // a chip of the product before
			{Chip: 0, Name: "npu-0", Reasons: escalated(pb.Level_LEVEL_SEPARATE_NPU)},
			{Chip: 4, Name: "npu-4", Reasons: escalated(pb.Level_LEVEL_NOT_HANDLE_FAULT)},
			{Chip: 5, Name: "npu-5", Reasons: escalated(pb.Level_LEVEL_MANUALLY_SEPARATE_NPU)}, // released, as it is not listed
			{Chip: 6, Name: "Ascend910-6", Reasons: escalated(pb.Level_LEVEL_SEPARATE_NPU)},
		}})
		n.core = core.Restore(n.core.State())
		n.start()
		want("acme-3,npu-2,npu-0")
		adopt(&pb.Adoption{DealtWith: []string{"npu-2", "npu-0"}})
		want("acme-3")
		// After a roll-back, the other plugin has isolated that chip again.
		adopt(&pb.Adoption{Chips: []*pb.Adoption_Chip{{Chip: 2, Name: "npu-2", Listed: true}}})
		want("acme-3,npu-2")
	}
}

func TestOnlyAWholeAdoptionAnswersTheAllocator(t *testing.T) {
	n := newNode(1)
	n.loadPolicy()
	n.list()
	n.readAll()
	for _, c := range []struct {
		fact    *pb.Fact
		adopted bool
	}{
		{&pb.Fact{Body: &pb.Fact_Adoption{Adoption: &pb.Adoption{Provisional: true}}}, false},
		{&pb.Fact{Body: &pb.Fact_Adoption{Adoption: &pb.Adoption{}}}, true},
		{&pb.Fact{Body: &pb.Fact_Usage{Usage: &pb.Usage{}}}, true},
		{&pb.Fact{Body: &pb.Fact_Usage{Usage: &pb.Usage{Resumed: true}}}, false},
		{&pb.Fact{Body: &pb.Fact_Usage{Usage: &pb.Usage{}}}, false},
		{&pb.Fact{Body: &pb.Fact_Adoption{Adoption: &pb.Adoption{}}}, true},
	} {
		n.apply(c.fact)
		if n.core = core.Restore(n.core.State()); n.core.State().GetAdopted() != c.adopted || n.core.Health() == nil {
			t.Errorf("after %v: adopted is not %v, or there is no verdict", c.fact, c.adopted)
		}
	}
}
