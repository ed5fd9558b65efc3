package metrics

import (
	"context"
	"math"
	"strconv"
	"sync"
	"time"

	"github.com/npuguard/npuguard/internal/bus"
	"github.com/npuguard/npuguard/internal/model/outage"
	"github.com/npuguard/npuguard/internal/model/report"
	"github.com/npuguard/npuguard/internal/model/role"
	"github.com/npuguard/npuguard/internal/view/costs"
	"github.com/npuguard/npuguard/internal/view/nodelink"
	"github.com/npuguard/npuguard/internal/view/status"
)

const (
	weekLength = 7 * 24 * time.Hour
	// weekLife is for how long one reading of the record serves.
	weekLife = time.Minute
)

// week is what "npuguard report" says of the last seven days. Its figures are gauges from the record, and no counters
// of their own: so they are the report's by construction, and a restart or a missed scrape loses nothing.
type week struct {
	mu       sync.Mutex
	tried    time.Time // when the record was last asked for
	report   report.Report
	returned map[int64]int // nil if that failed
}

// readWeek sums the record of the node.
func readWeek(ctx context.Context, o *nodelink.Observer, n *status.Node) (*report.Sum, error) {
	return nodelink.Ask(ctx, o, func(ctx context.Context, conn *bus.Conn) (*report.Sum, error) {
		sum := report.NewSum(n.Time.Add(-weekLength), n.Time)
		return sum, costs.AddLocal(ctx, sum, n.Node, conn, !n.Service(role.Upgrader).Stopped())
	})
}

func (w *week) scrape(s samples, now time.Time, read func() (*report.Sum, error)) {
	w.mu.Lock()
	defer w.mu.Unlock()
	// A reading that failed serves as long: one that ran out of time has cost the bus the most.
	if now.Sub(w.tried).Abs() >= weekLife {
		w.tried, w.returned = now, nil
		if sum, err := read(); err == nil {
			w.report, w.returned = sum.Report(1), sum.Returned()
		}
	}
	if w.returned == nil {
		return // absent, as all is that is not known
	}
	weekHours(s, w.report)
	weekReturns(s, w.returned)
	resets, releases := w.report.AllCures(), w.report.AllRelapses()
	s.put("report_resets", float64(resets.Resets), "Resets in the last 7 days, once for each code that called for one.")
	s.put("report_resets_cured", float64(resets.Cured), "Those of them that cured.")
	s.put("report_releases", float64(releases.Releases), "Releases in the last 7 days.")
	s.put("report_releases_relapsed", float64(releases.Relapsed), "Those of them after which the chip relapsed.")
}

func weekHours(s samples, r report.Report) {
	hour, lost := time.Hour.Seconds(), map[string]float64{}
	for _, c := range r.Causes {
		lost[c.Cause] += c.Hours
	}
	for _, cause := range outage.Causes() {
		s.with("cause", outage.Name(cause)).put("report_lost_chip_seconds", lost[outage.Name(cause)]*hour, "Time that chips were out in the last 7 days.")
	}
	s.put("report_available_chip_seconds", r.Available*hour, "Time that chips were available in the last 7 days.")
	s.put("report_lacking_chip_seconds", r.Lacking*hour, "Time in the last 7 days of which the record knows neither.")
}

// weekReturns writes buckets, as the medians of nodes cannot be summed.
func weekReturns(s samples, returned map[int64]int) {
	for _, limit := range []float64{30, 60, 120, 300, 600, 1800, 3600, 2 * 3600, 4 * 3600, 8 * 3600, 24 * 3600, 72 * 3600, 168 * 3600, math.Inf(1)} {
		within := 0
		for seconds, count := range returned {
			if float64(seconds) <= limit {
				within += count
			}
		}
		s.with("within", strconv.FormatFloat(limit, 'f', -1, 64)).put("report_returns", float64(within), "Chips that came back in the last 7 days, after at most so many seconds.")
	}
}
