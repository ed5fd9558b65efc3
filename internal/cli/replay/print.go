package replay

import (
	"fmt"
	"time"

	"github.com/npuguard/npuguard/internal/model/npu"
	"github.com/npuguard/npuguard/internal/model/words"
	"github.com/npuguard/npuguard/internal/view/term"
)

// shownDifferences leaves the totals on the same few screens. The JSON has more.
const shownDifferences = 100

// Print shows what the policy in dir would have changed, with the totals last.
func (r Report) Print(p *term.Printer, dir string) {
	if r.From.IsZero() {
		p.Linef("%s: nothing has been recorded yet.", r.Node)
		return
	}
	printHeading(p, r.Node, r.Events, r.From, r.To, dir)
	if !r.Exact {
		p.Line(term.Bad.Text("The recorded policy does not give the recorded decisions again"),
			term.Plain.Text(", perhaps as another version made them. RECORDED is what this version makes of it."))
	}
	printCaveats(p, r.PolicyChanges, r.AssumedPasses)
	p.Paragraph()
	printJobErrors(p, r)
	if !r.Same {
		printDifferences(p, r)
	}
	Change{r.Recorded, r.Replayed}.printTotals(p)
	switch {
	case r.Same && r.Exact:
		p.Line(term.Good.Text("No difference"), term.Plain.Text(": this policy gives exactly what happened."))
	case r.Same:
		p.Line(term.Warn.Text("No difference between the policies"), term.Plain.Text(", but neither gives what happened."))
	default:
		p.Line(term.Warn.Textf("%s would have fared differently.", words.Count(len(r.Chips), "chip")), term.Plain.Text(takenAsTheyWere))
	}
}

const takenAsTheyWere = " Faults, resets and commands are taken as they were."

func printHeading(p *term.Printer, who string, events uint64, from, to time.Time, dir string) {
	p.Line(term.Bold.Text(who), term.Plain.Textf(": %s from %s to %s, replayed under %s", words.Count(events, "fault event"), term.Dated(from), term.Dated(to), dir))
}

func printCaveats(p *term.Printer, policyChanges, assumedPasses int) {
	if policyChanges > 0 {
		p.Line(term.Warn.Textf("The policy changed %s in this time; the replay uses the new one throughout.", words.Count(policyChanges, "time")))
	}
	if assumedPasses > 0 {
		p.Line(term.Warn.Textf("The new policy wants %s that the recording does not have; each is taken to pass at once.", words.Count(assumedPasses, "check")))
	}
}

func (c Change) printTotals(p *term.Printer) {
	p.Table("", [][]term.Cell{
		term.Header("", "RECORDED", "REPLAYED", "CHANGE"),
		totalRow("Isolations", "%.0f", float64(c.Recorded.Isolations), float64(c.Replayed.Isolations)),
		totalRow("Other escalations", "%.0f", float64(c.Recorded.Escalations), float64(c.Replayed.Escalations)),
		totalRow("Releases", "%.0f", float64(c.Recorded.Releases), float64(c.Replayed.Releases)),
		totalRow("Chip-hours lost", "%.2f", c.Recorded.ChipHours, c.Replayed.ChipHours),
	})
	p.Paragraph()
}

func changeHeader(of string) []term.Cell {
	return term.Header(of, "ISOLATIONS", "OTHER ESCALATIONS", "RELEASES", "CHIP-HOURS LOST")
}

func (c Change) row(name string) []term.Cell {
	return []term.Cell{
		term.Plain.Text(name), changeCell("%d", c.Recorded.Isolations, c.Replayed.Isolations),
		changeCell("%d", c.Recorded.Escalations, c.Replayed.Escalations), changeCell("%d", c.Recorded.Releases, c.Replayed.Releases),
		changeCell("%.2f", c.Recorded.ChipHours, c.Replayed.ChipHours),
	}
}

func printDifferences(p *term.Printer, r Report) {
	names := map[npu.ChipID]string{}
	chips := [][]term.Cell{changeHeader("CHIP")}
	for _, c := range r.Chips {
		names[c.Chip] = c.Name
		chips = append(chips, Change{c.Recorded, c.Replayed}.row(c.Name))
	}
	var rows [][]term.Cell
	for _, d := range r.Differences[:min(len(r.Differences), shownDifferences)] {
		side := term.Warn.Text("+ new")
		if d.Only == OnlyRecorded {
			side = term.Busy.Text("- gone")
		}
		rows = append(rows, []term.Cell{side, term.Dim.Text(term.Local(d.Time)), term.Plain.Text(names[d.Chip]), term.Plain.Text(d.Text)})
	}
	if more := len(r.Differences) + r.Omitted - len(rows); more > 0 {
		rows = append(rows, []term.Cell{term.Dim.Textf("and %d more; --json lists up to %d", more, MaxDifferences)})
	}
	if p.Table("", rows); len(rows) > 0 {
		p.Paragraph()
	}
	p.Table("", chips)
	p.Paragraph()
}

func changeCell[N int | float64](format string, recorded, replayed N) term.Cell {
	if recorded == replayed {
		return term.Dim.Textf(format, recorded)
	}
	return term.Plain.Textf(format+" -> "+format, recorded, replayed)
}

func totalRow(label, format string, recorded, replayed float64) []term.Cell {
	difference := term.Dim.Text("-")
	if replayed != recorded {
		difference = term.Bold.Text(fmt.Sprintf("%+"+format[1:], replayed-recorded))
	}
	return []term.Cell{term.Plain.Text(label), term.Plain.Textf(format, recorded), term.Plain.Textf(format, replayed), difference}
}
