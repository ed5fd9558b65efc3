package explain

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/npuguard/npuguard/internal/model/words"
	"github.com/npuguard/npuguard/internal/view/status"
	"github.com/npuguard/npuguard/internal/view/term"
)

// shownNames keeps a list of nodes to a few lines.
const shownNames = 20

func heard(l status.Link, now time.Time) string {
	if l.Heard.IsZero() {
		return "never"
	}
	return words.Relative(l.Heard, now)
}

func staleness(p *term.Printer, n *status.Node) {
	if n.Silent() {
		p.Line(term.Bad.Textf("STALE: %s is silent", n.Node), term.Plain.Textf(" (last heard %s). This is what the hub knew then.", heard(*n.Hub, n.Time)))
	} else if n.Hub != nil && n.Hub.Standing == status.Behind {
		p.Line(term.Warn.Textf("STALE: the hub is behind %s", n.Node), term.Plain.Text(", whose newest state has yet to arrive."))
	}
}

// Names lists nodes, or the first of many.
func Names(nodes []string) string {
	if more := len(nodes) - shownNames; more > 0 {
		return fmt.Sprintf("%s and %d more", strings.Join(nodes[:shownNames], ", "), more)
	}
	return strings.Join(nodes, ", ")
}

func standing(s status.Standing) term.Cell {
	switch s {
	case status.Current:
		return term.Good.Text(string(s))
	case status.Behind:
		return term.Warn.Text(string(s))
	case status.Silent:
	}
	return term.Bad.Text(string(s))
}

// Fleet shows the totals, the chips that are out, and the nodes that need attention.
func Fleet(p *term.Printer, f status.Fleet, wide bool) {
	cells, total := tally(status.Standings(), f.Nodes, standing)
	p.Line(slices.Concat([]term.Cell{term.Bold.Text(words.Count(total, "node"))}, cells, []term.Cell{term.Dim.Text("  " + term.Dated(f.Time))})...)
	cells, total = tally(status.States(), f.Chips, state)
	p.Line(slices.Insert(cells, 0, term.Bold.Text(words.Count(total, "chip")))...)
	Policies(p, f.Policies)
	if f.Pause != nil {
		p.Line(term.Warn.Text("Resets are " + pause(f.Pause, f.Time)))
	}
	if len(f.Resetting) > 0 {
		p.Line(term.Busy.Text("Resetting: " + Names(f.Resetting)))
	}
	mass(p, f.Mass, f.Time, func(format string, args ...any) string { return "npuguard " + fmt.Sprintf(format, args...) + " --all" })
	brake(p, f.Brake, f.Time)
	p.Paragraph()
	if len(f.Out) > 0 {
		Out(p, f.Out, f.Time, wide)
		p.Paragraph()
	}
	if len(f.Attention) == 0 {
		p.Linef("No node needs attention.")
		return
	}
	rows := [][]term.Cell{term.Header("NODE", "LINK", "HEARD", "NEEDS ATTENTION")}
	for _, n := range f.Attention {
		concerns := term.Plain.Text(strings.Join(n.Concerns, "; "))
		if n.Standing != status.Current {
			concerns = term.Dim.Text(words.Because("stale", concerns.Text))
		}
		rows = append(rows, []term.Cell{term.Plain.Text(n.Node), standing(n.Standing), term.Plain.Text(heard(n.Link, f.Time)), concerns})
	}
	p.Table("", rows)
	p.Paragraph()
	fleetSteps(p, f)
	p.Line(term.Plain.Text("For one node: "), term.Bold.Text("npuguard status --node "+f.Attention[0].Node))
}
