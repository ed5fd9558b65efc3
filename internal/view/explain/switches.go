package explain

import (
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
	if p.Stress(state(p, s.State).Style, "{The switches %s.}", s.Text); s.Effect != "" {
		p.Stress(term.Bold, "{Whatever its chips' states, %s.}", s.Effect)
	}
}

// switchList shows the state, and so many of the faults.
func switchList(p *term.Printer, n *status.Node, limit int) {
	s := n.Switches
	if s == nil {
		return
	}
	p.Label(p.T("Switches"))
	line := []term.Cell{state(p, s.State)}
	if !s.Since.IsZero() && s.State != status.Healthy {
		line = append(line, term.Plain.Text(p.F(" since %s", p.When(s.Since, n.Time))))
	}
	if len(s.Faults) > 0 {
		line = append(line, term.Plain.Text(p.N(len(s.Faults), ", with %d fault", ", with %d faults", len(s.Faults))))
	}
	p.Line(line...)
	var rows [][]term.Cell
	for _, f := range s.Faults[:min(len(s.Faults), limit)] {
		level := f.Level
		if f.MaskedBy != "" {
			level = p.F("%s (in a reset)", level)
		} else if f.Unlisted {
			level = p.F("%s (unlisted)", level)
		}
		rows = append(rows, []term.Cell{term.Warn.Text(f.Code), term.Plain.Text(level), term.Dim.Text(p.Relative(f.Since, n.Time)), term.Plain.Text(f.Text)})
	}
	if p.Table("", rows); len(s.Faults) > limit {
		p.Say("and %d more: see %q", len(s.Faults)-limit, n.Command("why switches"))
	}
	if s.PollingOnly != "" {
		p.Say("their faults are found by polling alone: %s", s.PollingOnly)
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
