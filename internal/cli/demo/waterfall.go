package demo

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/npuguard/npuguard/internal/cli/demo/tracesink"
)

const barWidth = 40

// waterfall draws spans, which are sorted by start, as a tree with a bar for each.
func waterfall(out io.Writer, spans []tracesink.Span) {
	if len(spans) == 0 {
		return
	}
	start := spans[0].Start
	total := slices.MaxFunc(spans, func(a, b tracesink.Span) int { return a.End.Compare(b.End) }).End.Sub(start) + 1
	column := func(t time.Time) int { return int(t.Sub(start) * barWidth / total) }

	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	var draw func(sp tracesink.Span, depth int)
	draw = func(sp tracesink.Span, depth int) {
		from := column(sp.Start)
		bar := strings.Repeat("·", from) + strings.Repeat("█", max(column(sp.End)-from, 0)+1)
		took := sp.End.Sub(sp.Start).Round(time.Millisecond).String()
		if sp.Failed {
			took += ", failed"
		}
		fmt.Fprintf(table, "  %s\t%s%s\t%s\t%s\n", strings.TrimPrefix(sp.Service, "npuguard-"), strings.Repeat("  ", depth), sp.Name, bar, took)
		for _, child := range spans {
			if child.Parent == sp.ID {
				draw(child, depth+1)
			}
		}
	}
	for _, sp := range spans {
		if !slices.ContainsFunc(spans, func(parent tracesink.Span) bool { return parent.ID == sp.Parent }) {
			draw(sp, 0)
		}
	}
	_ = table.Flush() // a closed terminal is nobody's to report to
}
