//go:build bench

package bench

import (
	"fmt"
	"slices"
	"sync"
	"time"
)

type samples []time.Duration

// percentile takes the nearest rank.
func (s samples) percentile(p int) time.Duration {
	return slices.Sorted(slices.Values(s))[(len(s)*p+99)/100-1]
}

func (s samples) String() string {
	const shown = 10 * time.Microsecond
	return fmt.Sprintf("p50 %v, worst %v, of %d", s.percentile(50).Round(shown), s.percentile(100).Round(shown), len(s))
}

// scores are the rows so far. A miss fails the run at its end, and not the measurement, which would print its nodes' logs.
type scores struct {
	mu     sync.Mutex
	rows   []string
	missed int
}

func (s *scores) report(what, target string, met bool, format string, args ...any) {
	s.mu.Lock()
	defer s.mu.Unlock()
	verdict := "met"
	if !met {
		verdict = "MISSED"
		s.missed++
	}
	row := fmt.Sprintf("%-6s %-44s %-56s target: %s\n", verdict, what, fmt.Sprintf(format, args...), target)
	s.rows = append(s.rows, row)
	fmt.Print(row)
}

func (s *scores) reportMedian(what string, took samples, target time.Duration) {
	s.report(what, fmt.Sprint("p50 <= ", target), took.percentile(50) <= target, "%v", took)
}

func (s *scores) reportToConfigMap(what string, took samples) {
	p99 := took.percentile(99)
	s.report(what, "p50 <= 20ms, p99 <= 100ms", took.percentile(50) <= 20*time.Millisecond && p99 <= 100*time.Millisecond,
		"%v; p99 %v", took, p99.Round(10*time.Microsecond))
}

// reportOverBare compares the medians.
func (s *scores) reportOverBare(took, bare samples, most float64) {
	times := float64(took.percentile(50)) / float64(bare.percentile(50))
	s.report("  the same, over a bare update", fmt.Sprintf("<= %g times", most), times <= most, "%.2f times (%v)", times, bare)
}
