package status_test

import (
	"maps"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/npuguard/npuguard/internal/view/status"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

func TestMassAgreesWithTryingEveryWindow(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		all := rapid.SliceOfN(rapid.Custom(func(t *rapid.T) status.Isolation {
			return status.Isolation{Code: rapid.SampledFrom([]string{"A", "B"}).Draw(t, "code"), Began: time.Unix(10*rapid.Int64Range(0, 20).Draw(t, "at"), 0)}
		}), 0, 30).Draw(t, "isolations")
		counted, want, got := map[int]bool{}, map[string]int{}, map[string]int{}
		for _, first := range all {
			var inside []int
			for i, other := range all {
				if after := other.Began.Sub(first.Began); other.Code == first.Code && after >= 0 && after <= 30*time.Second {
					inside = append(inside, i)
				}
			}
			for _, i := range inside {
				if len(inside) >= 4 && !counted[i] {
					counted[i] = true
					want[first.Code]++
				}
			}
		}
		for _, m := range status.FindMass(all) {
			got[m.Code] = m.Chips
		}
		if !maps.Equal(got, want) {
			t.Fatalf("found %v, want %v", got, want)
		}
	})
}

func TestARelapseDoesNotMoveTheStartOfAnIsolation(t *testing.T) {
	onset := time.Unix(1000, 0)
	n := status.Node{Chips: []status.Chip{{Reasons: []status.Reason{
		{Code: "81078603", Level: status.Of(pb.Level_LEVEL_MANUALLY_SEPARATE_NPU), Time: onset.Add(time.Hour), Occurrences: []time.Time{onset}, Rule: &status.Rule{FaultTimeoutSeconds: 20}},
		{Code: "80E18005", Level: status.Of(pb.Level_LEVEL_PRE_SEPARATE_NPU), Time: onset},
	}}}}
	if got := n.Isolations(); len(got) != 1 || !got[0].Began.Equal(onset.Add(20*time.Second)) || got[0].Stays {
		t.Errorf("the isolations are %+v", got)
	}
}
