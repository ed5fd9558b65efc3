package explain

import (
	"fmt"
	"slices"

	"github.com/npuguard/npuguard/internal/model/pick"
	"github.com/npuguard/npuguard/internal/view/status"
	"github.com/npuguard/npuguard/internal/view/term"
)

// Roll gathers the nodes of which the same is to be said.
type Roll struct {
	sayings []term.Cell
	nodes   map[term.Cell][]string
}

// Add puts the node on the saying's line.
func (r *Roll) Add(saying term.Cell, node string) {
	if r.nodes == nil {
		r.nodes = map[term.Cell][]string{}
	}
	if r.nodes[saying] == nil {
		r.sayings = append(r.sayings, saying)
	}
	r.nodes[saying] = append(r.nodes[saying], node)
}

// Show gives each saying a line, after its nodes.
func (r *Roll) Show(p *term.Printer) {
	for _, saying := range r.sayings {
		p.Line(term.Bold.Text(Names(p.Lang, r.nodes[saying])), colon(p), saying)
	}
}

// Survey shows every chip that is out, and then the totals. The wide form also has a row for each node.
// Scope is how a command names these same nodes, such as "--all".
func Survey(p *term.Printer, s status.Survey, scope string, wide bool) {
	switch {
	case len(s.Out) > 0:
		Out(p, s.Out, s.Time, wide)
	case s.Chips[status.Unknown]+s.Chips[status.Blind] > 0:
		p.Line(term.Warn.Text(p.T("No chip is known to be out, but the health of some is not known.")))
	default:
		p.Say("No chip is out on %s.", nodeCount(p, len(s.Nodes)))
	}
	if p.Paragraph(); wide {
		surveyedNodes(p, s)
		p.Paragraph()
	}
	cells, total := tally(p, status.States(), s.Chips, state)
	head := term.Bold.Text(p.F("%s, %s", nodeCount(p, len(s.Nodes)), chipCount(p, total)))
	p.Line(slices.Concat([]term.Cell{head}, cells, []term.Cell{term.Dim.Text("  " + term.Dated(s.Time))})...)
	Policies(p, s.Policies)
	var roll Roll
	for _, n := range s.Nodes {
		for _, saying := range sayings(p, n) {
			roll.Add(saying, n.Node)
		}
	}
	roll.Show(p)
	mass(p, s.Mass, s.Time, func(format string, args ...any) string {
		return "kubectl npuguard " + fmt.Sprintf(format, args...) + " " + scope
	})
	brake(p, s.Brake, s.Time)
}

func sayings(p *term.Printer, n status.SurveyedNode) (list []term.Cell) {
	for _, pause := range n.Pauses {
		list = append(list, term.Warn.Text(p.F("resets are %s", pause.Text)))
	}
	if s := n.Switches; s != nil && s.State != status.Healthy {
		word := state(p, s.State)
		list = append(list, word.Style.Text(p.F("the switches are %s", word.Text)))
	}
	if n.Resetting {
		list = append(list, term.Busy.Text(p.T("a reset is under way")))
	}
	if n.DryRun {
		list = append(list, term.Warn.Text(p.T("in a dry run")))
	}
	return append(list, pick.Each(n.Concerns, term.Warn.Text)...)
}

func surveyedNodes(p *term.Printer, s status.Survey) {
	rows := [][]term.Cell{p.Header("NODE", "PRODUCT", "CHIPS", "OUT", "POLICY", "WRITTEN")}
	for _, n := range s.Nodes {
		rows = append(rows, []term.Cell{
			term.Plain.Text(n.Node), orDash(n.Product), term.Plain.Textf("%d", n.Chips), term.Plain.Textf("%d", n.Out),
			orDash(n.PolicyHash), term.Plain.Text(p.Relative(n.Written, s.Time)),
		})
	}
	p.Table("", rows)
}
