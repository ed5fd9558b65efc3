// Package reportpage shows a report as one HTML file. It has no script, and asks for nothing else.
package reportpage

import (
	"cmp"
	"crypto/sha256"
	_ "embed" // for the style sheet
	"encoding/base64"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/npuguard/npuguard/internal/model/pick"
	"github.com/npuguard/npuguard/internal/model/report"
	"github.com/npuguard/npuguard/internal/model/words"
	"github.com/npuguard/npuguard/internal/view/costs"
)

//go:embed report.css
var style string

// The empty icon keeps a browser from asking a server for one.
const document markup = `<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'sha256-%s'; img-src data:; base-uri 'none'; form-action 'none'">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta name="color-scheme" content="light dark">
<link rel="icon" href="data:,">
<title>npuguard report, %s</title>
<style>%s</style>
</head>
<body>%s
<header><h1>What faults cost</h1><p class="note">%s · %s · %s</p></header>
<main>
%s</main>
</body>
</html>
`

// Write writes the page.
func Write(w io.Writer, r report.Report) error {
	sum := sha256.Sum256([]byte(style))
	period := moment(r.From) + " to " + moment(r.Until) + " UTC"
	body := join(headlines(r), availabilityByDay(r.Days), lossByDay(r.Days), causes(r.Causes), codes(r.Causes), returns(r), stillOut(r),
		cures(r.Cures), relapses(r.Relapses), parts(r.Parts), lacks(r))
	_, err := io.WriteString(w, string(fill(document, base64.StdEncoding.EncodeToString(sum[:]), period, markup(style), hatching,
		period, words.Count(r.Nodes, "node"), words.Count(r.Chips, "chip"), body)))
	return err
}

func headlines(r report.Report) markup {
	figure := func(name, value, detail string) markup {
		return fill("<div><dt>%s</dt><dd><strong>%s</strong><small>%s</small></dd></div>\n", name, value, detail)
	}
	resets, releases := r.AllCures(), r.AllRelapses()
	median, warning := "none", markup("")
	if r.Returns.Count > 0 {
		median = costs.Span(r.Returns.MedianSeconds)
	}
	if nodes := lackingNodes(r); nodes > 0 {
		warning = fill(`<p id="warning"><strong>Something is not known of %s.</strong> That time is in no figure. <a href="#lacks">What is lacking</a></p>`, words.Count(nodes, "node"))
	}
	return fill("%s<dl id=\"headlines\">\n%s</dl>\n", warning, join(
		figure("Availability", costs.Availability(r.Hours), "of "+costs.Hours(r.Available+r.Lost)+" chip-hours"),
		figure("Chip-hours lost", costs.Hours(r.Lost), costs.Hours(r.Neighbours)+" of sound neighbours"),
		figure("Time to return", median, "the median of "+words.Count(r.Returns.Count, "return")),
		figure("Resets that cured", shareOf(resets.Share, resets.Resets), fmt.Sprintf("%d of %d, over all codes", resets.Cured, resets.Resets)),
		figure("Releases that relapsed", shareOf(releases.Share, releases.Releases), fmt.Sprintf("%d of %d", releases.Relapsed, releases.Releases))))
}

func causeBar(c report.Cause, label, detail string) bar {
	b := bar{label: label, detail: detail, figure: costs.Hours(c.Hours), value: c.Hours}
	if c.Neighbour {
		b.hatched = c.Hours
	}
	return b
}

func causes(all []report.Cause) markup {
	var sums []report.Cause
	for _, c := range all {
		if i := slices.IndexFunc(sums, func(s report.Cause) bool { return s.Cause == c.Cause }); i >= 0 {
			sums[i].Hours += c.Hours
		} else {
			sums = append(sums, c)
		}
	}
	slices.SortStableFunc(sums, func(a, b report.Cause) int { return cmp.Compare(b.Hours, a.Hours) })
	return section("causes", "Chip-hours lost by cause", "Each hour has one cause. Hatched bars are sound chips that were out for a neighbour.",
		bars(pick.Each(sums, func(c report.Cause) bar { return causeBar(c, c.Cause, "") }), 0, "No time was lost."))
}

func codes(all []report.Cause) markup {
	coded := pick.All(all, func(c report.Cause) bool { return c.Code != "" })
	return section("codes", "Chip-hours lost by code", "The same hours, where a fault is behind them.",
		firstBars(pick.Each(coded, func(c report.Cause) bar { return causeBar(c, c.Code, c.Cause) }), 0, "No time was lost to a fault."))
}

func returns(r report.Report) markup {
	var rows []bar
	if t := r.Returns; t.Count > 0 {
		row := func(label string, seconds float64) bar {
			return bar{label: label, figure: costs.Span(seconds), value: seconds}
		}
		rows = []bar{row("Half within", t.MedianSeconds), row("Nine in ten within", t.P90Seconds), row("The longest", t.MaxSeconds)}
	}
	return section("returns", "Time to return", "How long a chip was out for a cause of its own, of those that came back.", bars(rows, 0, "No chip returned."))
}

func stillOut(r report.Report) markup {
	return section("out", "Still out: "+words.Count(r.Returns.StillOut, "chip"), "Those that had not returned when they were last known, the longest first.",
		bars(pick.Each(r.StillOut, func(o report.Out) bar {
			return bar{label: slot(o.Slot), detail: facts(o.Cause, o.Code), figure: costs.Span(o.Seconds), value: o.Seconds}
		}), 0, "None."))
}

func cures(all []report.Cure) markup {
	return section("cures", "Resets that cured", "By the code that called for the reset.", firstBars(pick.Each(all, func(c report.Cure) bar {
		return bar{label: cmp.Or(c.Code, "no fault"), detail: fmt.Sprintf("%d of %d", c.Cured, c.Resets), figure: costs.Percent(c.Share), value: c.Share}
	}), 1, "There was no reset."))
}

func relapses(all []report.Relapse) markup {
	return section("relapses", "Releases that relapsed", "By the code that the chip was released from.", firstBars(pick.Each(all, func(c report.Relapse) bar {
		return bar{label: cmp.Or(c.Code, "by a person"), detail: fmt.Sprintf("%d of %d", c.Relapsed, c.Releases), figure: costs.Percent(c.Share), value: c.Share}
	}), 1, "There was no release."))
}

func parts(all []report.Part) markup {
	named := func(name, id string) string {
		if id == "" {
			return ""
		}
		return name + " " + id
	}
	return section("parts", "The worst parts", "By the chip-hours that each cost, wherever it sat. The hatched part is its neighbours'.",
		bars(pick.Each(all, func(p report.Part) bar {
			return bar{
				label: strings.Join(pick.Each(p.Slots, slot), ", then "), figure: costs.Hours(p.Hours), value: p.Hours, hatched: p.Neighbours,
				detail: facts(p.Code, words.Count(p.Outages, "outage"), words.Count(p.Resets, "reset"), words.Count(p.Relapses, "relapse"),
					named("serial", p.Serial), named("die", p.DieID)),
			}
		}), 0, "No part cost any time."))
}

func lackingNodes(r report.Report) int {
	nodes := map[string]bool{}
	for _, l := range r.Lacks {
		nodes[l.Node] = true
	}
	return len(nodes)
}

func lacks(r report.Report) markup {
	body := markup("<p>Nothing.</p>")
	longest := slices.SortedStableFunc(slices.Values(r.Lacks), func(a, b report.Lack) int { return cmp.Compare(b.Until.Sub(b.From), a.Until.Sub(a.From)) })
	if shown, rest := first(longest); len(shown) > 0 {
		body = table([]string{"Node", "From", "Until", "Why"}, pick.Each(shown, func(l report.Lack) []string {
			return []string{l.Node, moment(l.From), moment(l.Until), l.Why}
		})) + rest
	}
	return section("lacks", "What is lacking", "Time that is not known counts neither as available nor as lost. The longest comes first.", body)
}

func moment(t time.Time) string { return t.UTC().Format("2006-01-02 15:04") }

func slot(s report.Slot) string { return s.Node + "/" + s.Chip }

func facts(all ...string) string {
	return strings.Join(pick.All(all, func(fact string) bool { return fact != "" }), " · ")
}
