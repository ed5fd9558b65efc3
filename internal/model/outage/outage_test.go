package outage_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/npuguard/npuguard/internal/model/outage"
	"github.com/npuguard/npuguard/internal/model/pick"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

func TestEveryCauseHasARank(t *testing.T) {
	for number := range pb.OutageCause_name {
		if cause := pb.OutageCause(number); slices.Contains(outage.Causes(), cause) == (cause == pb.OutageCause_OUTAGE_CAUSE_UNSPECIFIED) {
			t.Errorf("Causes is wrong about %v", cause)
		}
	}
}

func TestWhatTheResetterKeepsOut(t *testing.T) {
	told := outage.OfResetter(&pb.ResetterState{
		Current: &pb.Reset{Chip: 1, Group: []*pb.Chip{{Id: 0}, {Id: 1}}, Codes: []uint64{0xA}}, Resetting: []uint32{0, 1, 9},
		Checks: []*pb.CheckTry{{Chip: 2, Chips: []uint32{2, 3}, StartedMs: 1}, {Chip: 8, Chips: []uint32{8}}},
		Drains: []*pb.Drain{{Chip: 4, Group: []uint32{0, 5}, HoldLapses: &pb.Stamp{}}, {Chip: 6, Group: []uint32{6, 7}}},
	})
	got := pick.Each(told.GetChips(), func(c *pb.Outages_Chip) string {
		return fmt.Sprint(c.GetChip(), " ", outage.Name(c.GetOutage().GetCause()), " ", c.GetOutage().GetForChip(), c.GetOutage().GetSpelling())
	})
	if want := []string{"0 neighbour-reset 1A", "1 reset 0A", "9 reset 0", "2 check 0", "3 neighbour-held 2", "5 neighbour-held 4"}; !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}
