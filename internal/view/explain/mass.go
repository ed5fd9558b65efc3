package explain

import (
	"time"

	"github.com/npuguard/npuguard/internal/view/status"
	"github.com/npuguard/npuguard/internal/view/term"
)

// shownMass keeps a storm of codes from pushing the chips off the screen.
const shownMass = 3

// mass tells of mass isolations, each with the command that undoes it.
func mass(p *term.Printer, list []status.Mass, now time.Time, command func(string, ...any) string) {
	for _, m := range list[:min(len(list), shownMass)] {
		p.Paragraph()
		p.Stress(term.Bad, "{MASS ISOLATION: %s isolated %s} in %s, from %s.",
			m.Code, chipsOnNodes(p, m.Chips, m.Nodes), p.Span(max(m.Last.Sub(m.First), time.Second)), p.When(m.First, now))
		p.Say("Chips seldom break together. If a job or the driver was at fault, see what this would release:")
		p.Line(term.Bold.Text("  " + command("release --code %s --since %s", m.Code, m.First.UTC().Format(time.RFC3339))))
	}
	if more := len(list) - shownMass; more > 0 {
		p.Paragraph()
		p.Stress(term.Bad, "{%s did the same}: --json lists them all.", p.N(more, "%d more code", "%d more codes", more))
	}
}

// Isolations lists what a release by code is about to end.
func Isolations(p *term.Printer, list []status.Isolation, now time.Time) {
	rows := [][]term.Cell{term.Header("NODE", "CHIP", "CODE", "ISOLATED")}
	for _, i := range list {
		row := []term.Cell{term.Plain.Text(i.Node), term.Plain.Text(i.Name), term.Plain.Text(i.Code), term.Plain.Text(p.When(i.Began, now))}
		if i.Stays {
			row = append(row, term.Warn.Text("stays isolated for another cause"))
		}
		rows = append(rows, row)
	}
	p.Table("", rows)
}
