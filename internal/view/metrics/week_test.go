package metrics

import (
	"context"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/npuguard/npuguard/internal/model/report"
)

func TestTheRecordIsReadOnceAMinuteEvenIfThatFails(t *testing.T) {
	w, start, readings := &week{}, time.Unix(2e9, 0), 0
	for i, fails := range []bool{false, true, false} {
		for after := time.Duration(0); after < weekLife; after += weekLife / 4 {
			now, out := start.Add(time.Duration(i)*weekLife+after), make(chan prometheus.Metric, 100)
			w.scrape(samples{out: out}, now, func() (*report.Sum, error) {
				if readings++; fails {
					return nil, context.DeadlineExceeded
				}
				return report.NewSum(now.Add(-weekLength), now), nil
			})
			if readings != i+1 || fails != (len(out) == 0) {
				t.Fatalf("minute %d and %v: %d readings, %d samples", i, after, readings, len(out))
			}
		}
	}
}
