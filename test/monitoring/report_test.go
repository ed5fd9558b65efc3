//go:build monitoring

package monitoring

import (
	"encoding/json"
	"io"
	"net/http"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/npuguard/npuguard/internal/model/report"
	"github.com/npuguard/npuguard/internal/testkit/bustest"
	"github.com/npuguard/npuguard/test/rig"
)

type bounds struct{ least, most float64 }

// headlinesOf has chip 2 relapse, and returns what the report says for each of the dashboard's panels, by title.
// Time passes, so it asks before and after the metrics have read the record.
func headlinesOf(t *testing.T, n *rig.Node) map[string]bounds {
	run := func(args ...string) []byte {
		out, err := n.Command(args...).Output()
		bustest.Must(t, err)
		return out
	}
	ask := func() (r report.Report) {
		bustest.Must(t, json.Unmarshal(run("report", "--since", "7d", "--json"), &r))
		return r
	}
	run("release", "2", "--reason", "reseated")
	run("isolate", "2", "--reason", "still loose")
	bustest.Must(t, n.Clock.Advance(10*time.Minute))
	var before report.Report
	bustest.Eventually(t, "the relapse in the report", func() bool { before = ask(); return before.AllRelapses().Relapsed == 1 })
	bustest.Eventually(t, "the metrics to read the record again", func() bool {
		bustest.Must(t, n.Clock.Advance(time.Minute))
		return sumOf(t, n, "npuguard_report_lost_chip_seconds") > before.Lost*3600
	})
	after := ask()
	if before.Returns.Count == 0 || before.AllCures().Cured == 0 || !strings.Contains(string(run("report", "--html")), "1 of 1") {
		t.Fatalf("the report, or its page, lacks the reset: %+v", before)
	}
	between := func(figure func(report.Report) float64) bounds {
		const slack = 1e-3 // for a chip that changed its state meanwhile
		a, b := figure(before), figure(after)
		return bounds{min(a, b) - slack, max(a, b) + slack}
	}
	return map[string]bounds{
		"Availability":           between(func(r report.Report) float64 { return *r.Availability }),
		"Chip-hours lost":        between(func(r report.Report) float64 { return r.Lost }),
		"Of them on neighbours":  between(func(r report.Report) float64 { return r.Neighbours }),
		"Chip-hours lacking":     between(func(r report.Report) float64 { return r.Lacking }),
		"Resets that cured":      between(func(r report.Report) float64 { return r.AllCures().Share }),
		"Releases that relapsed": between(func(r report.Report) float64 { return r.AllRelapses().Share }),
		"Time to return":         {after.Returns.MedianSeconds/3 - 10, max(3*after.Returns.MedianSeconds, 30)}, // its bucket
	}
}

// sumOf scrapes the node, and adds up the series of a metric.
func sumOf(t *testing.T, n *rig.Node, metric string) (sum float64) {
	resp, err := http.Get(n.URL() + "/metrics")
	bustest.Must(t, err)
	defer resp.Body.Close()
	text, err := io.ReadAll(resp.Body)
	bustest.Must(t, err)
	for _, sample := range captures(`(?m)^`+metric+`\{.*\} (\S+)$`, string(text)) {
		value, err := strconv.ParseFloat(sample, 64)
		bustest.Must(t, err)
		sum += value
	}
	return sum
}
