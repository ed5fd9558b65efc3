//go:build bench

package fleet

import (
	"fmt"
	"os"
	"slices"
	"testing"
	"text/tabwriter"
	"time"

	"github.com/npuguard/npuguard/internal/testkit/bustest"
)

// figure is one measurement, and what is asked of it. A bound of 0 is none.
type figure struct {
	what, unit  string
	value       float64
	most, least float64
	linear      bool // it may grow no faster than the fleet
}

func (f figure) String() string { return fmt.Sprintf("%.1f %s", f.value, f.unit) }

func (f figure) met() bool { return (f.most == 0 || f.value <= f.most) && f.value >= f.least }

func (f figure) target() string {
	switch {
	case f.most > 0:
		return fmt.Sprintf("at most %g %s", f.most, f.unit)
	case f.least > 0:
		return fmt.Sprintf("at least %g %s", f.least, f.unit)
	}
	return ""
}

// report has the figures of one size of fleet.
type report struct {
	size    int
	figures []figure
}

func (r *report) add(f figure) {
	r.figures = append(r.figures, f)
	if fmt.Printf("  %-66s %14s", f.what, f); f.target() != "" {
		fmt.Printf("   %s: %s", f.target(), metOrMissed(f.met()))
	}
	fmt.Println()
}

func metOrMissed(met bool) string { return map[bool]string{true: "met", false: "MISSED"}[met] }

// summarize sets the sizes side by side, and fails the test on a miss. Growth is from the first to the last.
func summarize(t *testing.T, all []*report) {
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 3, ' ', 0)
	fmt.Fprint(table, "\n\t")
	for _, r := range all {
		fmt.Fprintf(table, "%d nodes\t", r.size)
	}
	fmt.Fprintln(table, "target\tgrowth\t")
	allowed := float64(all[len(all)-1].size) / float64(all[0].size)
	for _, first := range all[0].figures {
		fmt.Fprint(table, first.what, "\t")
		met, last := true, figure{}
		for _, r := range all {
			i := slices.IndexFunc(r.figures, func(f figure) bool { return f.what == first.what })
			if i < 0 {
				met, last = false, figure{}
				fmt.Fprint(table, "none\t")
				continue
			}
			last = r.figures[i]
			met = met && last.met()
			fmt.Fprint(table, last, "\t")
		}
		if first.target() != "" {
			fmt.Fprintf(table, "%s: %s", first.target(), metOrMissed(met))
		}
		if fmt.Fprint(table, "\t"); first.linear && len(all) > 1 && last.value > 0 {
			growth := last.value / first.value
			fmt.Fprintf(table, "x%.1f, at most x%.3g: %s", growth, allowed, metOrMissed(growth <= allowed))
			met = met && growth <= allowed
		}
		if fmt.Fprintln(table, "\t"); !met {
			t.Fail()
		}
	}
	bustest.Must(t, table.Flush())
}

func ms(d time.Duration) float64 { return d.Seconds() * 1000 }

func percentile(all []time.Duration, p int) time.Duration {
	return slices.Sorted(slices.Values(all))[(len(all)*p+99)/100-1]
}
