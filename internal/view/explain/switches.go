package explain

import (
	"github.com/npuguard/npuguard/internal/model/words"
	"github.com/npuguard/npuguard/internal/view/status"
	"github.com/npuguard/npuguard/internal/view/term"
)

// shownSwitchFaults keeps a switch chip that is cut off from pushing the rest of a status off the screen.
const shownSwitchFaults = 4

// switchNotice leaves out switches that are unknown only as all else is stale, which has been said.
func switchNotice(p *term.Printer, n *status.Node) {
	if s := n.Switches; s != nil && (s.Bad() || s.State == status.Unknown && n.Stale == "") {
		switchVerdict(p, s)
	}
}

func switchVerdict(p *term.Printer, s *status.Switches) {
	if p.Line(state(s.State).Style.Text("The switches " + s.Text + ".")); s.Effect != "" {
		p.Line(term.Bold.Text("Whatever its chips' states, " + s.Effect + "."))
	}
}

// switchList shows the state, and so many of the faults.
func switchList(p *term.Printer, n *status.Node, limit int) {
	s := n.Switches
	if s == nil {
		return
	}
	p.Label("Switches")
	line := []term.Cell{state(s.State)}
	if !s.Since.IsZero() && s.State != status.Healthy {
		line = append(line, term.Plain.Text(" since "+term.When(s.Since, n.Time)))
	}
	if len(s.Faults) > 0 {
		line = append(line, term.Plain.Text(", with "+words.Count(len(s.Faults), "fault")))
	}
	p.Line(line...)
	var rows [][]term.Cell
	for _, f := range s.Faults[:min(len(s.Faults), limit)] {
		level := f.Level
		if f.MaskedBy != "" {
			level += " (in a reset)"
		} else if f.Unlisted {
			level += " (unlisted)"
		}
		rows = append(rows, []term.Cell{term.Warn.Text(f.Code), term.Plain.Text(level), term.Dim.Text(words.Relative(f.Since, n.Time)), term.Plain.Text(f.Text)})
	}
	if p.Table("", rows); len(s.Faults) > limit {
		p.Linef("and %d more: see %q", len(s.Faults)-limit, n.Command("why switches"))
	}
	if s.PollingOnly != "" {
		p.Linef("their faults are found by polling alone: %s", s.PollingOnly)
	}
}

// WhySwitches shows the switches of a node that has them, and ends with what to do next.
func WhySwitches(p *term.Printer, n *status.Node) {
	p.Line(term.Bold.Text(n.Node), term.Dim.Text("  "+term.Dated(n.Time)))
	switchVerdict(p, n.Switches)
	nodeNotices(p, n)
	p.Paragraph()
	switchList(p, n, len(n.Switches.Faults))
	whatToDo(p, n.NextForSwitches())
}
