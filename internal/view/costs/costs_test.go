package costs_test

import (
	"bytes"
	"encoding/csv"
	"math"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/npuguard/npuguard/internal/model/report"
	"github.com/npuguard/npuguard/internal/model/role"
	"github.com/npuguard/npuguard/internal/testkit/bustest"
	"github.com/npuguard/npuguard/internal/testkit/fleettest"
	"github.com/npuguard/npuguard/internal/testkit/hubtest"
	"github.com/npuguard/npuguard/internal/view/costs"
	"github.com/npuguard/npuguard/internal/view/term"
)

func troubled(seed uint64) fleettest.Fleet {
	return fleettest.Fleet{Seed: seed, Nodes: 3, Days: 5, Noise: 10, Strikes: 2, Stubborn: 0.3, Bad: 0.2, Idle: 0.2, Attend: 9 * time.Hour}
}

func TestTheSumsAreWhatSeededFleetsReallyCost(t *testing.T) {
	for seed := range uint64(4) {
		f := troubled(seed)
		from, until := f.From().Add(31*time.Hour), f.To().Add(-7*time.Hour)
		sum := report.NewSum(from, until)
		var lost time.Duration
		var resets, cured int
		for n := range f.All() {
			sum.Add(report.Node{Name: n.Name, Entries: n.Record().Entries()})
			truth := n.Cost(from, until)
			lost, resets, cured = lost+truth.Out+truth.Held, resets+truth.Resets, cured+truth.Cured
		}
		r := sum.Report(0)
		var byCause, byPart, byDay float64
		var byPartResets int
		for _, c := range r.Causes {
			byCause += c.Hours
		}
		for _, d := range r.Days {
			byDay += d.Lost
		}
		for _, p := range r.Parts {
			byPart, byPartResets = byPart+p.Hours, byPartResets+p.Resets
		}
		all := until.Sub(from).Hours() * fleettest.Chips * float64(f.Nodes)
		for name, got := range map[string]float64{"lost": r.Lost, "by cause": byCause, "by day": byDay, "by part": byPart, "not available": all - r.Available} {
			if math.Abs(got-lost.Hours()) > 0.001 {
				t.Errorf("seed %d: %s is %g hours, and the truth %g", seed, name, got, lost.Hours())
			}
		}
		// A reset for two codes counts for each.
		forCodes, curedCodes := 0, 0
		for _, c := range r.Cures {
			forCodes, curedCodes = forCodes+c.Resets, curedCodes+c.Cured
		}
		if resets == 0 || r.Neighbours == 0 || byPartResets != resets || curedCodes < cured || forCodes-curedCodes < resets-cured || len(r.Lacks) > 0 {
			t.Errorf("seed %d: %d of %d resets cured, and the report has %d: %+v, %+v", seed, cured, resets, byPartResets, r.Cures, r.Lacks)
		}
	}
}

func TestTheHubGivesWhatTheNodesWould(t *testing.T) {
	f, h := troubled(1), hubtest.Start(t, hubtest.Options{Bulk: true})
	from := f.From().Add(50 * time.Hour)
	atHub, onNodes := report.NewSum(from, f.To()), report.NewSum(from, f.To())
	f.Load(t, h)
	for n := range f.All() {
		onNodes.Add(report.Node{Name: n.Name, Entries: n.Record().Entries()})
	}
	bustest.Must(t, h.SimNode("old").Announce(t.Context(), time.Minute))
	onNodes.Add(report.Node{Name: "old", Unknown: "it has sent the hub no record: upgrade its bus, or read that one's log"})
	bustest.Must(t, costs.AddFleet(t.Context(), atHub, h.Client(role.Observer)))
	r := atHub.Report(5)
	if want := onNodes.Report(5); !reflect.DeepEqual(r, want) || r.Lost == 0 {
		t.Errorf("got  %+v\nwant %+v", r, want)
	}
	var text bytes.Buffer
	costs.Text(term.NewPrinter(&text), r)
	for _, want := range []string{"4 nodes, 24 chips", "sent the hub no record", costs.Percent(*r.Availability), "neighbour-held", r.Parts[0].Slots[0].Chip} {
		if !strings.Contains(text.String(), want) {
			t.Errorf("no %q in\n%s", want, &text)
		}
	}
}

func TestCellsStayText(t *testing.T) {
	for _, risky := range []string{"80E18005", "0012345678901234567", "=1+1", "+1", "-1", "@SUM(A1)", "1-2", "TRUE", `a",=1`} {
		slot := report.Slot{Node: risky, Chip: risky}
		var out bytes.Buffer
		bustest.Must(t, costs.CSV(&out, report.Report{
			Causes: []report.Cause{{Cause: "fault", Code: risky, Hours: 1.5}}, StillOut: []report.Out{{Slot: slot, Code: risky}},
			Parts: []report.Part{{DieID: risky, Serial: risky, Slots: []report.Slot{slot}}}, Lacks: []report.Lack{{Node: risky, Why: risky}},
		}))
		rows, err := csv.NewReader(&out).ReadAll()
		bustest.Must(t, err)
		if slices.Contains(slices.Concat(rows...), risky) ||
			!slices.ContainsFunc(rows, func(row []string) bool {
				return strings.Join(row, "|") == "cause||||||fault|'"+risky+"|lost_hours|1.5|"
			}) {
			t.Errorf("%s: got %q", risky, rows)
		}
	}
}

func TestRoundingHidesNoLoss(t *testing.T) {
	if got := []string{costs.Percent(0.9999999), costs.Percent(1), costs.Percent(0.29), costs.Hours(0.0001), costs.Hours(0)}; !slices.Equal(got, []string{"99.999%", "100%", "29%", "<0.01", "0.00"}) {
		t.Errorf("got %q", got)
	}
}
