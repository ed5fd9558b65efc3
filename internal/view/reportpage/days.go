package reportpage

import (
	"fmt"
	"strings"

	"github.com/npuguard/npuguard/internal/model/pick"
	"github.com/npuguard/npuguard/internal/model/report"
	"github.com/npuguard/npuguard/internal/model/words"
	"github.com/npuguard/npuguard/internal/view/costs"
)

func dates(days []report.Day) []string {
	return pick.Each(days, func(d report.Day) string {
		_, monthAndDay, _ := strings.Cut(d.Date, "-")
		return monthAndDay
	})
}

func availabilityByDay(days []report.Day) markup {
	worst := 0.01 // percent
	for _, d := range days {
		if d.Availability != nil {
			worst = max(worst, 100*(1-*d.Availability))
		}
	}
	span := min(roundUp(worst), 100)
	y := func(d report.Day) float64 { return percentOf(100*(1-*d.Availability), span) }
	var lines, dots []markup
	for i, d := range days {
		x := middle(i, len(days))
		if d.Availability == nil {
			dots = append(dots, fill(`<text class="unknown" x="%.2f%%" y="50%%" dy="-6">?<title>%s: not known</title></text>`, x, d.Date))
			continue
		}
		if i > 0 && days[i-1].Availability != nil {
			lines = append(lines, fill(`<line class="trend" x1="%.2f%%" y1="%.2f%%" x2="%.2f%%" y2="%.2f%%"/>`, middle(i-1, len(days)), y(days[i-1]), x, y(d)))
		}
		class := "whole"
		if d.LackingNodes > 0 {
			class = "partial"
		}
		dots = append(dots, fill(`<circle class="%s" cx="%.2f%%" cy="%.2f%%" r="4"><title>%s: %s</title></circle>`, class, x, y(d), d.Date, costs.Availability(d.Hours)))
	}
	rows := pick.Each(days, func(d report.Day) []string {
		return []string{d.Date, costs.Availability(d.Hours), costs.Hours(d.Lost), costs.Hours(d.Neighbours), fmt.Sprint(d.LackingNodes)}
	})
	return section("availability", "Availability by day", "A hollow dot is a day of which something is lacking, and ? one of which nothing is known.",
		byDay("Availability on each of "+words.Count(len(days), "day"), dates(days), 100-span, 100, "%", append(lines, dots...)),
		fill("<details><summary>The figures</summary>%s</details>", table([]string{"Day", "Available", "Hours lost", "Of neighbours", "Nodes lacking"}, rows)))
}

func lossByDay(days []report.Day) markup {
	most := 0.1
	for _, d := range days {
		most = max(most, d.Lost)
	}
	top, width := roundUp(most), min(70/float64(max(len(days), 1)), 12)
	var marks []markup
	for i, d := range days {
		x, all, own := middle(i, len(days))-width/2, percentOf(d.Lost, top), percentOf(d.Lost-d.Neighbours, top)
		marks = append(marks, fill(`<g><title>%s: %s chip-hours</title><rect class="own" x="%.2f%%" width="%.2f%%" y="%.2f%%" height="%.2f%%"/>`+
			`<rect class="neighbours" x="%.2f%%" width="%.2f%%" y="%.2f%%" height="%.2f%%"/></g>`, d.Date, costs.Hours(d.Lost), x, width, 100-own, own, x, width, 100-all, max(all-own, 0)))
	}
	return section("days", "Chip-hours lost by day", "The first and the last day count only as far as they lie in the period.",
		byDay("Chip-hours lost on each of "+words.Count(len(days), "day"), dates(days), 0, top, "", marks), legend)
}
