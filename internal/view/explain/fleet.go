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

func heard(p *term.Printer, l status.Link, now time.Time) string {
	if l.Heard.IsZero() {
		return p.T("never")
	}
	return p.Relative(l.Heard, now)
}

func staleness(p *term.Printer, n *status.Node) {
	if n.Silent() {
		p.Stress(term.Bad, "{STALE: %s is silent} (last heard %s). This is what the hub knew then.", n.Node, heard(p, *n.Hub, n.Time))
	} else if n.Hub != nil && n.Hub.Standing == status.Behind {
		p.Stress(term.Warn, "{STALE: the hub is behind %s}, whose newest state has yet to arrive.", n.Node)
	}
}

// Names lists nodes, or the first of many.
func Names(l words.Lang, nodes []string) string {
	if more := len(nodes) - shownNames; more > 0 {
		return l.F("%s and %d more", l.List(nodes[:shownNames]), more)
	}
	return l.List(nodes)
}

func standing(p *term.Printer, s status.Standing) term.Cell {
	switch s {
	case status.Current:
		return term.Good.Text(s.Words(p.Lang))
	case status.Behind:
		return term.Warn.Text(s.Words(p.Lang))
	case status.Silent:
	}
	return term.Bad.Text(s.Words(p.Lang))
}

// Fleet shows the totals, the chips that are out, and the nodes that need attention.
func Fleet(p *term.Printer, f status.Fleet, wide bool) {
	cells, total := tally(p, status.Standings(), f.Nodes, standing)
	p.Line(slices.Concat([]term.Cell{term.Bold.Text(nodeCount(p, total))}, cells, []term.Cell{term.Dim.Text("  " + term.Dated(f.Time))})...)
	cells, total = tally(p, status.States(), f.Chips, state)
	p.Line(slices.Insert(cells, 0, term.Bold.Text(chipCount(p, total)))...)
	Policies(p, f.Policies)
	if f.Pause != nil {
		p.Stress(term.Warn, "{Resets are %s}", pause(p, f.Pause, f.Time))
	}
	if len(f.Resetting) > 0 {
		p.Stress(term.Busy, "{Resetting: %s}", Names(p.Lang, f.Resetting))
	}
	mass(p, f.Mass, f.Time, func(format string, args ...any) string { return "npuguard " + fmt.Sprintf(format, args...) + " --all" })
	brake(p, f.Brake, f.Time)
	p.Paragraph()
	if len(f.Out) > 0 {
		Out(p, f.Out, f.Time, wide)
		p.Paragraph()
	}
	if len(f.Attention) == 0 {
		p.Say("No node needs attention.")
		return
	}
	rows := [][]term.Cell{p.Header("NODE", "LINK", "HEARD", "NEEDS ATTENTION")}
	for _, n := range f.Attention {
		concerns := term.Plain.Text(strings.Join(n.Concerns, p.T("; ")))
		if n.Standing != status.Current {
			concerns = term.Dim.Text(p.Because(p.T("stale"), concerns.Text))
		}
		rows = append(rows, []term.Cell{term.Plain.Text(n.Node), standing(p, n.Standing), term.Plain.Text(heard(p, n.Link, f.Time)), concerns})
	}
	p.Table("", rows)
	p.Paragraph()
	fleetSteps(p, f)
	p.Stress(term.Bold, "For one node: {%s}", "npuguard status --node "+f.Attention[0].Node)
}
