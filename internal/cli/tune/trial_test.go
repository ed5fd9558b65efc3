package tune

import (
	"testing"

	"github.com/npuguard/npuguard/internal/model/npu"
)

// struck returns nodes that ran for nine days, on one chip of which ten faults met jobs within an hour of when(i).
func struck(nodes int, when func(i int) int32) (list []*node) {
	for i := range nodes {
		c := &chip{tracks: []track{{code: npu.Code(1)}}}
		for k := range int32(10) {
			at := when(i) + 300*k
			c.tracks[0].faults, c.met = append(c.tracks[0].faults, fault{at: at, end: at, count: 1, met: true}), append(c.met, at)
		}
		c.harms = c.met
		list = append(list, &node{to: 9 * day, chips: []*chip{c}})
	}
	return list
}

func TestAGainMustRecur(t *testing.T) {
	spread := func(i int) int32 { return int32(i) * 3 * hour }
	for name, c := range map[string]struct {
		nodes []*node
		want  Verdict
	}{
		"on many nodes and days":  {struck(40, spread), Changed},
		"in a few clusters":       {struck(8, func(i int) int32 { return 5 * spread(i) }), Chance},
		"in one storm everywhere": {struck(40, func(int) int32 { return day }), Chance},
		"only in the later third": {append(struck(40, func(i int) int32 { return 7*day + spread(i)/3 }), struck(1, spread)...), TooFew},
	} {
		if report := searched(t, c.nodes, nil); report.Codes[0].Verdict != c.want {
			t.Errorf("%s:\n%s", name, printed(report))
		}
	}
}

func TestMoreCandidatesNeedMoreEvidence(t *testing.T) {
	o := outcome{byShift: make([]float64, 1)}
	for range 12 {
		o.weigh(Cost{ChipHours: -1}, []float64{0}, []float64{0}, 1, 0)
	}
	if !o.sure(10, 1) || o.sure(1000, 1) {
		t.Errorf("twelve like gains have a chance of %g", o.evidence[0].chance())
	}
}
