package explain

import (
	"time"

	"github.com/npuguard/npuguard/internal/model/words"
	"github.com/npuguard/npuguard/internal/view/status"
	"github.com/npuguard/npuguard/internal/view/term"
)

// shownMass keeps a storm of codes from pushing the chips off the screen.
const shownMass = 3

// mass tells of mass isolations, each with the command that undoes it.
func mass(p *term.Printer, list []status.Mass, now time.Time, command func(string, ...any) string) {
	for _, m := range list[:min(len(list), shownMass)] {
		where := ""
		if m.Nodes > 1 {
			where = " on " + words.Count(m.Nodes, "node")
		}
		p.Paragraph()
		p.Line(term.Bad.Textf("MASS ISOLATION: %s isolated %d chips%s", m.Code, m.Chips, where),
			term.Plain.Textf(" in %s, from %s.", words.Span(max(m.Last.Sub(m.First), time.Second)), term.When(m.First, now)))
		p.Linef("Chips seldom break together. If a job or the driver was at fault, see what this would release:")
		p.Line(term.Bold.Text("  " + command("release --code %s --since %s", m.Code, m.First.UTC().Format(time.RFC3339))))
	}
	if more := len(list) - shownMass; more > 0 {
		p.Paragraph()
		p.Line(term.Bad.Textf("%s did the same", words.Count(more, "more code")), term.Plain.Text(": --json lists them all."))
	}
}

// Isolations lists what a release by code is about to end.
func Isolations(p *term.Printer, list []status.Isolation, now time.Time) {
	rows := [][]term.Cell{term.Header("NODE", "CHIP", "CODE", "ISOLATED")}
	for _, i := range list {
		row := []term.Cell{term.Plain.Text(i.Node), term.Plain.Text(i.Name), term.Plain.Text(i.Code), term.Plain.Text(term.When(i.Began, now))}
		if i.Stays {
			row = append(row, term.Warn.Text("stays isolated for another cause"))
		}
		rows = append(rows, row)
	}
	p.Table("", rows)
}
