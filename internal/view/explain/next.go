package explain

import (
	"slices"
	"time"

	"github.com/npuguard/npuguard/internal/model/answer"
	"github.com/npuguard/npuguard/internal/model/npu"
	"github.com/npuguard/npuguard/internal/model/pick"
	"github.com/npuguard/npuguard/internal/view/status"
	"github.com/npuguard/npuguard/internal/view/term"
)

// nextStep is a step, its owner and its time. A person's stands out.
func nextStep(p *term.Printer, x answer.Next, now time.Time) term.Cell {
	text := x.Brief(p.Lang, func(t time.Time) string { return p.When(t, now) })
	if x.By == answer.ByPerson {
		return term.Warn.Text(text)
	}
	return term.Plain.Text(text)
}

// stepGroups gathers chips whose steps read the same, in the order of each step's first chip.
type stepGroups struct {
	steps []term.Cell
	chips map[term.Cell][]npu.ChipID
}

func (g *stepGroups) add(p *term.Printer, id npu.ChipID, x answer.Next, now time.Time) {
	if x.Step == "" {
		return
	}
	if g.chips == nil {
		g.chips = map[term.Cell][]npu.ChipID{}
	}
	step := nextStep(p, x, now)
	g.steps, g.chips[step] = append(g.steps, step), append(g.chips[step], id)
}

// lines names the node before the chips, unless it is empty.
func (g *stepGroups) lines(p *term.Printer, node string) [][]term.Cell {
	return pick.Each(pick.Distinct(g.steps), func(step term.Cell) []term.Cell {
		chips := p.Chips(slices.Sorted(slices.Values(g.chips[step])))
		if node != "" {
			chips = p.F("%s, %s", node, chips)
		}
		return []term.Cell{term.Bold.Text(chips), colon(p), step}
	})
}

func nextSteps(p *term.Printer, n *status.Node) {
	var groups stepGroups
	for _, c := range n.Chips {
		groups.add(p, c.ID, c.Next, n.Time)
	}
	p.Label(p.T("Next"))
	for _, line := range groups.lines(p, "") {
		p.Line(line...)
	}
	if m := n.Missing; m != nil && m.Next.Step != "" {
		p.Line(term.Bold.Text(p.T("missing chips")), colon(p), nextStep(p, m.Next, n.Time))
	}
}

// fleetSteps puts a person's steps first, and leaves out those that a chip only shares, or that may be stale.
func fleetSteps(p *term.Printer, f status.Fleet) {
	var lines [][]term.Cell
	for _, by := range []answer.Owner{answer.ByPerson, answer.ByNpuguard} {
		for _, n := range f.Attention {
			var groups stepGroups
			for _, c := range n.Chips {
				if c.Next.By == by && c.Next.For == "" && n.Standing == status.Current {
					groups.add(p, c.ID, c.Next, f.Time)
				}
			}
			lines = append(lines, groups.lines(p, n.Node)...)
		}
	}
	if len(lines) == 0 {
		return
	}
	p.Label(p.T("Next"))
	for _, line := range lines[:min(len(lines), shownNames)] {
		p.Line(line...)
	}
	if more := len(lines) - shownNames; more > 0 {
		p.Say("and %d more; --json lists all", more)
	}
	p.Paragraph()
}
