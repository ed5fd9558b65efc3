package costs

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/npuguard/npuguard/internal/model/pick"
	"github.com/npuguard/npuguard/internal/model/report"
	"github.com/npuguard/npuguard/internal/model/words"
	"github.com/npuguard/npuguard/internal/view/term"
)

// maxLacks is how many lacks the text tells.
const maxLacks = 10

// Percent writes a share. It rounds down, so that only the whole is 100%.
func Percent(share float64) string {
	return strconv.FormatFloat(math.Floor(share*1e5+1e-6)/1e3, 'f', -1, 64) + "%"
}

// Hours writes chip-hours. Only none is 0.
func Hours(h float64) string {
	if h > 0 && h < 0.005 {
		return "<0.01"
	}
	return strconv.FormatFloat(h, 'f', 2, 64)
}

// Span writes one of the report's lengths of time.
func Span(seconds float64) string { return words.Span(time.Duration(seconds) * time.Second) }

// Availability writes the share of the known hours in which chips were in service.
func Availability(h report.Hours) string {
	if h.Availability == nil {
		return "not known"
	}
	return Percent(*h.Availability)
}

func place(s report.Slot) string { return s.Node + "/" + s.Chip }

// Text writes the report for a person.
func Text(p *term.Printer, r report.Report) {
	p.Line(term.Bold.Textf("From %s to %s", term.Dated(r.From), term.Dated(r.Until)), term.Plain.Textf(": %s, %s", words.Count(r.Nodes, "node"), words.Count(r.Chips, "chip")))
	p.Paragraph()
	if r.Availability == nil {
		p.Line(term.Warn.Text("No hour of this period is known."))
	} else {
		p.Table("", [][]term.Cell{
			{term.Bold.Text("Availability"), term.Plain.Textf("%s of the %s chip-hours that are known", Availability(r.Hours), Hours(r.Available+r.Lost))},
			{term.Bold.Text("Lost"), term.Plain.Textf("%s chip-hours, %s of them on healthy neighbours", Hours(r.Lost), Hours(r.Neighbours))},
			{term.Bold.Text("Time to return"), term.Plain.Text(returns(r.Returns))},
		})
	}
	table(p, "Chip-hours lost", r.Causes, []string{"CAUSE", "CODE", "HOURS"}, func(c report.Cause) []any { return []any{c.Cause, c.Code, Hours(c.Hours)} })
	table(p, "Not returned", r.StillOut, []string{"CHIP", "CAUSE", "CODE", "OUT FOR"}, func(o report.Out) []any {
		return []any{place(o.Slot), o.Cause, o.Code, Span(o.Seconds)}
	})
	if more := r.Returns.StillOut - len(r.StillOut); more > 0 {
		p.Linef("  and %d more; --top 0 lists all", more)
	}
	table(p, "Resets", r.Cures, []string{"CODE", "RESETS", "CURED", "SHARE"}, func(c report.Cure) []any { return []any{c.Code, c.Resets, c.Cured, Percent(c.Share)} })
	table(p, "Releases", r.Relapses, []string{"CODE", "RELEASES", "RELAPSED", "SHARE"}, func(c report.Relapse) []any {
		return []any{c.Code, c.Releases, c.Relapsed, Percent(c.Share)}
	})
	table(p, "Worst parts", r.Parts, []string{"PART", "HOURS", "NEIGHBOURS'", "CODE", "OUTAGES", "RESETS", "RELAPSES", "WHERE"}, func(c report.Part) []any {
		return []any{cmp.Or(c.Serial, c.DieID), Hours(c.Hours), Hours(c.Neighbours), c.Code, c.Outages, c.Resets, c.Relapses, strings.Join(pick.Each(c.Slots, place), ", then ")}
	})
	if days := pick.All(r.Days, func(d report.Day) bool { return d.Availability != nil }); len(r.Days) > 1 {
		table(p, "Days, in UTC", days, []string{"DAY", "AVAILABILITY", "LOST", "LACKING"}, func(d report.Day) []any {
			lacking := ""
			if d.LackingNodes > 0 {
				lacking = words.Count(d.LackingNodes, "node")
			}
			return []any{d.Date, Availability(d.Hours), Hours(d.Lost), lacking}
		})
	}
	lacks(p, r)
}

func returns(r report.Returns) string {
	text := "no chip returned"
	if r.Count > 0 {
		text = fmt.Sprintf("median %s, 90%% within %s, longest %s, of %s", Span(r.MedianSeconds), Span(r.P90Seconds), Span(r.MaxSeconds), words.Count(r.Count, "return"))
	}
	if r.StillOut > 0 {
		text += "; " + words.Count(r.StillOut, "chip") + " still out"
	}
	return text
}

// lacks tells the longest, and nodes that lack the same minutes on one line.
func lacks(p *term.Printer, r report.Report) {
	type key struct {
		from, until time.Time
		why         string
	}
	var keys []key
	nodes := map[key][]string{}
	for _, l := range r.Lacks {
		k := key{l.From.Truncate(time.Minute), l.Until.Truncate(time.Minute), l.Why}
		if nodes[k] == nil {
			keys = append(keys, k)
		}
		if !slices.Contains(nodes[k], l.Node) {
			nodes[k] = append(nodes[k], l.Node)
		}
	}
	slices.SortStableFunc(keys, func(a, b key) int { return cmp.Compare(b.until.Sub(b.from), a.until.Sub(a.from)) })
	minute := func(t time.Time) string { return t.Local().Format("2006-01-02 15:04") }
	table(p, "Lacking, and counted neither as available nor as lost", keys[:min(len(keys), maxLacks)], []string{"NODE", "FROM", "UNTIL", "WHY"}, func(k key) []any {
		names := strings.Join(nodes[k][:min(len(nodes[k]), 3)], ", ")
		if more := len(nodes[k]) - 3; more > 0 {
			names += fmt.Sprintf(" and %d more", more)
		}
		return []any{names, minute(k.from), minute(k.until), k.why}
	})
	if more := len(keys) - maxLacks; more > 0 {
		p.Linef("  and %s; --json and --csv list all", words.Count(more, "more time"))
	}
}

// table writes nothing for no items.
func table[T any](p *term.Printer, title string, items []T, header []string, row func(T) []any) {
	if len(items) == 0 {
		return
	}
	p.Paragraph()
	p.Line(term.Bold.Text(title))
	rows := [][]term.Cell{term.Header(header...)}
	for _, item := range items {
		rows = append(rows, pick.Each(row(item), func(v any) term.Cell { return term.Plain.Text(cmp.Or(fmt.Sprint(v), "-")) }))
	}
	p.Table("  ", rows)
}
