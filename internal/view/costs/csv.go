package costs

import (
	"encoding/csv"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/npuguard/npuguard/internal/model/pick"
	"github.com/npuguard/npuguard/internal/model/report"
	"github.com/npuguard/npuguard/internal/model/words"
)

// about is what a figure is of.
type about struct{ section, day, node, chip, dieID, serial, cause, code, note string }

// CSV writes one table with a figure on each row, so that a spreadsheet can filter and pivot it.
func CSV(w io.Writer, r report.Report) error {
	rows := [][]string{{"section", "day", "node", "chip", "die_id", "serial", "cause", "code", "figure", "value", "note"}}
	put := func(a about, figure, value string) {
		rows = append(rows, []string{a.section, a.day, text(a.node), text(a.chip), text(a.dieID), text(a.serial), a.cause, text(a.code), figure, value, text(a.note)})
	}
	number := func(a about, figure string, v float64) { put(a, figure, strconv.FormatFloat(v, 'f', -1, 64)) }
	count := func(a about, figure string, n int) { put(a, figure, strconv.Itoa(n)) }
	period := func(a about, from, until time.Time) {
		put(a, "from", from.Format(time.RFC3339))
		put(a, "until", until.Format(time.RFC3339))
	}
	hours := func(a about, h report.Hours) {
		if h.Availability != nil {
			number(a, "availability", *h.Availability)
		}
		number(a, "available_hours", h.Available)
		number(a, "lost_hours", h.Lost)
		number(a, "neighbour_hours", h.Neighbours)
		number(a, "lacking_hours", h.Lacking)
	}
	total := about{section: "total"}
	period(total, r.From, r.Until)
	count(total, "nodes", r.Nodes)
	count(total, "chips", r.Chips)
	hours(total, r.Hours)
	count(total, "still_out", r.Returns.StillOut)
	if count(total, "returns", r.Returns.Count); r.Returns.Count > 0 {
		number(total, "return_median_seconds", r.Returns.MedianSeconds)
		number(total, "return_p90_seconds", r.Returns.P90Seconds)
		number(total, "return_max_seconds", r.Returns.MaxSeconds)
	}
	for _, c := range r.Causes {
		number(about{section: "cause", cause: c.Cause, code: c.Code}, "lost_hours", c.Hours)
	}
	for _, d := range r.Days {
		a := about{section: "day", day: d.Date}
		hours(a, d.Hours)
		count(a, "lacking_nodes", d.LackingNodes)
		for _, cause := range slices.Sorted(maps.Keys(d.ByCause)) {
			number(about{section: "day_cause", day: d.Date, cause: cause}, "lost_hours", d.ByCause[cause])
		}
	}
	for _, o := range r.StillOut {
		number(about{section: "still_out", node: o.Node, chip: o.Chip, cause: o.Cause, code: o.Code}, "seconds", o.Seconds)
	}
	for _, c := range r.Cures {
		a := about{section: "cure", code: c.Code}
		count(a, "resets", c.Resets)
		count(a, "cured", c.Cured)
		number(a, "share", c.Share)
	}
	for _, c := range r.Relapses {
		a := about{section: "relapse", code: c.Code}
		count(a, "releases", c.Releases)
		count(a, "relapsed", c.Relapsed)
		number(a, "share", c.Share)
	}
	for i, p := range r.Parts {
		last, earlier := p.Slots[len(p.Slots)-1], p.Slots[:len(p.Slots)-1]
		a := about{section: "part", node: last.Node, chip: last.Chip, dieID: p.DieID, serial: p.Serial, code: p.Code}
		if len(earlier) > 0 {
			a.note = "earlier in " + strings.Join(pick.Each(earlier, place), ", ")
		}
		count(a, "rank", i+1)
		number(a, "hours", p.Hours)
		number(a, "neighbour_hours", p.Neighbours)
		count(a, "outages", p.Outages)
		count(a, "resets", p.Resets)
		count(a, "relapses", p.Relapses)
	}
	for _, l := range r.Lacks {
		period(about{section: "lack", node: l.Node, note: l.Why}, l.From, l.Until)
	}
	return csv.NewWriter(w).WriteAll(rows)
}

// text keeps a cell from being taken for a formula, a number, a date or a truth value. Which texts would be depends
// on the spreadsheet and its language, so each gets the apostrophe, and a program can drop it from each.
func text(s string) string {
	if s == "" {
		return ""
	}
	return "'" + words.Safe(s)
}
