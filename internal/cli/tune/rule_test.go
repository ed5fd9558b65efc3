package tune

import (
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/npuguard/npuguard/internal/config/policy"
	"github.com/npuguard/npuguard/internal/testkit/scenario"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

func TestTheQuickModelEqualsTheCore(t *testing.T) {
	scenario.Random(t, 1500, func(t *rapid.T) {
		// Few and round lengths, so that faults often fall exactly on deadlines.
		unit := rapid.SampledFrom([]int{1, hour, day}).Draw(t, "unit")
		length := func(name string, least, most int) int { return unit * rapid.IntRange(least, most).Draw(t, name) }
		r := rule{level: isolation, Change: policy.Change{
			Times: rapid.Uint32Range(1, 4).Draw(t, "times"), Window: uint32(length("window", 1, 10)), Release: uint32(length("release", 0, 5)),
		}}
		if r.Release > 0 {
			r.level = rapid.SampledFrom([]pb.Level{isolation, pb.Level_LEVEL_SEPARATE_NPU}).Draw(t, "level")
			r.probation, r.maxReleases = uint32(length("probation", 0, 6)), rapid.Uint32Range(0, 3).Draw(t, "maxReleases")
			r.backoff = rapid.SampledFrom([]float64{0, 1.5, 2}).Draw(t, "backoff")
		}
		var faults []fault
		var freed []int64
		at := 0
		for range rapid.IntRange(1, 30).Draw(t, "steps") {
			at += length("gap", 0, rapid.SampledFrom([]int{3, 8, 35}).Draw(t, "longest"))
			if rapid.IntRange(0, 5).Draw(t, "kind") == 5 {
				freed = append(freed, int64(at))
			} else {
				faults = append(faults, fault{
					at: int32(at), end: int32(at + length("lasts", 0, 3)),
					count: rapid.SampledFrom([]int16{1, 1, 0, 2}).Draw(t, "count"), byJob: rapid.Bool().Draw(t, "byJob"),
				})
			}
		}
		cut := int64(at + length("after", -5, 8))
		if got, want := quick(nil, r, faults, freed, cut), byCore(nil, r, faults, freed, cut); !slices.Equal(got, want) {
			t.Fatalf("%+v on %v, freed at %v, up to %d: the model gives %v, and the core %v", r, faults, freed, cut, got, want)
		}
	})
}
