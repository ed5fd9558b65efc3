package tune

import (
	"fmt"
	"slices"
	"strings"

	"github.com/npuguard/npuguard/internal/cli/replay"
	"github.com/npuguard/npuguard/internal/model/pick"
	"github.com/npuguard/npuguard/internal/model/words"
	"github.com/npuguard/npuguard/internal/view/term"
)

// shownCodes bounds the tables of codes that do not change, and shownNames a list of names. The JSON has all.
const shownCodes, shownNames = 10, 5

// Print shows all of the report but the policy's text, which is to follow it.
func (r Report) Print(p *term.Printer) {
	if r.Nodes == 0 {
		replay.PrintLacks(p, r.Lacks)
		p.Linef("Nothing is proposed: nothing has been recorded yet.")
		return
	}
	p.Line(term.Bold.Text(words.Count(r.Nodes, "node")), term.Plain.Textf(" from %s to %s", term.Dated(r.From), term.Dated(r.To)))
	p.Linef("Rules are chosen on the part before %s. The later part only shows how they fared.", term.Dated(r.Split))
	p.Linef("A fault that meets a job costs %g chip-hours (--fault-price). Figures are for all nodes and codes together.", r.Price)
	if r.Tried > 0 {
		p.Linef(`"2 in 6h, 1h quiet" takes a chip out at its second fault in 6 hours, and lets it back after 1 hour without one.`)
		p.Linef("HOURS are chip-hours out of service, FAULTS are those that met a job, and COST is both in chip-hours.")
	}
	replay.PrintLacks(p, r.Lacks)
	p.Paragraph()
	r.printCodes(p)
	r.printLimits(p)
	if r.Proposed == nil {
		p.Line(term.Bold.Text("Nothing is proposed"), term.Plain.Text(": "+r.whyNothing()+"."))
		return
	}
	r.printChanges(p)
	p.Table("", [][]term.Cell{
		costHeader("POLICY"), costRow("in force", r.InForce, term.Plain), costRow("proposed", *r.Proposed, term.Plain),
	})
	p.Paragraph()
	if r.Policy == "" {
		p.Line(term.Bad.Textf("On the part that it did not see, the proposal gains nothing: it costs %.0f chip-hours more.", 0-r.laterGain()))
		p.Linef("So there is no file to adopt. Keep the rules in force, and try again with more history.")
		return
	}
	p.Line(term.Good.Textf("On the part that it did not see, the proposal costs %.0f chip-hours less.", r.laterGain()))
	if !r.FromFile {
		p.Linef("The file is made from the recorded rules. To keep your own file's comments and GraceTolerance, give --config-dir.")
	}
	if len(r.OtherRules) > 0 {
		p.Line(term.Warn.Textf("The file does not start from the rules last recorded on %s. Any rule that only they have would be lost: compare before you adopt it.",
			words.Count(len(r.OtherRules), "node")))
	}
	p.Linef("The proposed faultCustomization.json:")
	p.Paragraph()
}

func (r Report) printChanges(p *term.Printer) {
	p.Line(term.Bold.Text("What would change"))
	for _, c := range r.Codes {
		if c.Verdict != Changed {
			continue
		}
		was, is := pick.First(c.Rules, func(row Row) bool { return row.InForce }), pick.First(c.Rules, func(row Row) bool { return row.Proposed })
		p.Linef("  %s: from %q to %q", c.Code, was.words(), is.words())
		if is.looser(was) {
			p.Line(term.Warn.Text("    This is looser. If the code warns of worse faults, the rule in force has hidden them from this history."))
		}
		if was.Times > 0 && was.Release == 0 && is.Release > 0 {
			p.Line(term.Warn.Text("    Chips that now wait for a person under this rule come back too, at once if they have been quiet for that long."))
		}
	}
	p.Paragraph()
}

func (r Report) with(verdict Verdict) []string {
	return pick.Each(pick.All(r.Codes, func(c CodeReport) bool { return c.Verdict == verdict }), func(c CodeReport) string { return c.Code })
}

func (r Report) whyNothing() string {
	switch {
	case len(r.with(Chance)) > 0:
		return fmt.Sprintf("what the best of %d candidates gained could be chance. More nodes or a longer history may settle it", r.Tried)
	case r.Tried > 0:
		return fmt.Sprintf("none of %d candidates did better than the rules in force", r.Tried)
	}
	return "there are too few faults to go by"
}

func (r Report) printCodes(p *term.Printer) {
	verdicts := map[Verdict]term.Cell{
		Changed: term.Good.Text("another rule does better"),
		Best:    term.Plain.Text("no candidate does better"),
		Chance:  term.Plain.Text("a candidate does better, but that could be chance"),
	}
	var unchanged []string
	for _, c := range r.Codes {
		if len(c.Rules) == 0 {
			continue
		}
		if c.Verdict != Changed {
			if unchanged = append(unchanged, c.Code); len(unchanged) > shownCodes {
				continue
			}
		}
		p.Line(term.Bold.Text(c.Code), term.Plain.Textf(", %s in the earlier part: ", words.Count(c.Faults, "fault")), verdicts[c.Verdict])
		rows := [][]term.Cell{costHeader("RULE")}
		for _, row := range c.Rules {
			switch {
			case row.InForce:
				rows = append(rows, append(costRow(row.words(), row.Parts, term.Bold), term.Bold.Text("<- in force")))
			case row.Proposed:
				rows = append(rows, append(costRow(row.words(), row.Parts, term.Good), term.Good.Text("<- proposed")))
			default:
				rows = append(rows, costRow(row.words(), row.Parts, term.Plain))
			}
		}
		p.Table("  ", rows)
		p.Paragraph()
	}
	notes := 0
	for _, note := range []struct {
		text  string
		codes []string
	}{
		{"Also unchanged, with their figures in --json", unchanged[min(len(unchanged), shownCodes):]},
		{fmt.Sprintf("Not searched, with under %d faults in the earlier part", fewestFaults), r.with(TooFew)},
		{"Not searched, as their rules keep no chip out", r.with(Mild)},
	} {
		if len(note.codes) > 0 {
			p.Linef("%s: %s", note.text, some(note.codes))
			notes++
		}
	}
	if notes > 0 {
		p.Paragraph()
	}
}

func (r Report) printLimits(p *term.Printer) {
	p.Line(term.Bold.Text("What the history cannot tell"))
	p.Linef("  An isolated chip ran no job, so its quiet time does not show that it was sound. The recorded rules kept chips out for %.0f hours.", r.BlindHours)
	p.Linef("  A rule that would have had such a chip in service is charged UNSEEN faults, at the pace that the chip had before.")
	p.Linef("  A rule that would have had a busy chip out does not see its faults meanwhile. It lets the chip back, and a job meets the next.")
	p.Linef("  A chip that is out when a part ends is charged the rest of its wait (AFTER), up to 7 days. Waiting for a person counts as 7 days.")
	if len(r.NoUsage) > 0 {
		p.Line(term.Warn.Textf("  Usage is not known on %s, as with no allocator, so each harmful fault there is taken to have met a job: %s",
			words.Count(len(r.NoUsage), "node"), some(r.NoUsage)))
	}
	if len(r.OtherRules) > 0 {
		p.Line(term.Warn.Textf("  The rules that are taken to be in force are not the last recorded on %s: %s", words.Count(len(r.OtherRules), "node"), some(r.OtherRules)))
	}
	p.Paragraph()
}

func some(names []string) string {
	if more := len(names) - shownNames; more > 0 {
		names = append(slices.Clone(names[:shownNames]), fmt.Sprintf("and %d more", more))
	}
	return strings.Join(names, ", ")
}

func (r Row) words() string {
	switch {
	case r.Times == 0:
		return "none"
	case r.Release == 0:
		return fmt.Sprintf("%d in %s, until a person", r.Times, words.Seconds(r.Window))
	}
	return fmt.Sprintf("%d in %s, %s quiet", r.Times, words.Seconds(r.Window), words.Seconds(r.Release))
}

func costHeader(first string) []term.Cell {
	return term.Header(first, "EARLIER: HOURS+AFTER", "FAULTS+UNSEEN", "COST", "LATER: HOURS+AFTER", "FAULTS+UNSEEN", "COST", "")
}

func costRow(label string, costs Parts, style term.Style) []term.Cell {
	pair := func(seen, assumed float64) term.Cell {
		if assumed < 0.5 {
			return style.Textf("%.0f", seen)
		}
		return style.Textf("%.0f+%.0f", seen, assumed)
	}
	row := []term.Cell{style.Text(label)}
	for _, c := range []Cost{costs.Earlier, costs.Later} {
		row = append(row, pair(c.ChipHours, c.HoursAfter), pair(c.Faults, c.Unseen), style.Textf("%.0f", c.Total))
	}
	return row
}
