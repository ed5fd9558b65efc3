package replay

import (
	"cmp"

	"github.com/npuguard/npuguard/internal/model/pick"
	"github.com/npuguard/npuguard/internal/model/words"
	"github.com/npuguard/npuguard/internal/view/term"
)

// shownParts is how many codes, and how many nodes, the text lists.
const shownParts = 10

// Print shows what the policy in dir would have changed, with the totals last.
func (s Summary) Print(p *term.Printer, dir string) {
	if s.Nodes == 0 {
		PrintLacks(p, s.Lacks)
		return
	}
	printHeading(p, words.Count(s.Nodes, "node"), s.Events, s.From, s.To, dir)
	printCaveats(p, s.PolicyChanges, s.AssumedPasses)
	if s.PutDown > 0 {
		p.Linef("Put down to jobs, and not counted: %s", words.Count(s.PutDown, "fault"))
	}
	p.Paragraph()
	PrintLacks(p, s.Lacks)
	printParts(p, "CODE", pick.Each(s.Codes, func(c CodeChange) []term.Cell { return c.row(cmp.Or(c.Code, "none")) }))
	printParts(p, "NODE", pick.Each(s.Affected, func(n NodeChange) []term.Cell { return n.row(n.Node) }))
	s.printTotals(p)
	if s.Same {
		p.Line(term.Good.Text("No difference"), term.Plain.Textf(": this policy gives exactly what happened on %s.", words.Count(s.Nodes, "node")))
		return
	}
	chips := 0
	for _, n := range s.Affected {
		chips += n.Chips
	}
	p.Line(term.Warn.Textf("%s on %d of %s would have fared differently.", words.Count(chips, "chip"), len(s.Affected), words.Count(s.Nodes, "node")),
		term.Plain.Text(takenAsTheyWere))
}

func printParts(p *term.Printer, of string, rows [][]term.Cell) {
	if len(rows) == 0 {
		return
	}
	p.Table("", append([][]term.Cell{changeHeader(of)}, rows[:min(len(rows), shownParts)]...))
	if len(rows) > shownParts {
		p.Line(term.Dim.Textf("and %d more; --json lists them", len(rows)-shownParts))
	}
	p.Paragraph()
}
