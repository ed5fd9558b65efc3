package chronicle

import (
	"context"
	"fmt"
	"time"

	"github.com/npuguard/npuguard/internal/model/words"
	"github.com/npuguard/npuguard/internal/view/history"
	"github.com/npuguard/npuguard/internal/view/status"
	"github.com/npuguard/npuguard/internal/view/term"
)

// shownNodes bounds the tables of repeat offenders.
const shownNodes = 20

// Nodes is the nodes of a fleet, as needed to tell their history.
type Nodes struct {
	byName map[string]*status.Node
	width  int
}

// NewNodes takes the nodes that are known at the start. The chips of any other are shown by number.
func NewNodes(list []*status.Node) Nodes {
	nodes := Nodes{byName: map[string]*status.Node{}}
	for _, n := range list {
		nodes.byName[n.Node], nodes.width = n, max(nodes.width, len(n.Node))
	}
	return nodes
}

// Find returns the node of that name, of which nothing may be known.
func (nodes Nodes) Find(name string) *status.Node {
	if n := nodes.byName[name]; n != nil {
		return n
	}
	return &status.Node{Node: name}
}

// Item is the function of that name, with the node after the time.
func (nodes Nodes) Item(p *term.Printer, it history.Item) {
	item(p, nodes.Find(it.Node), it, fmt.Sprintf("%s  %-*s", term.Local(it.Time), nodes.width, it.Node))
}

// History is the function of that name, for the fleet.
func (nodes Nodes) History(ctx context.Context, p *term.Printer, h *history.Reading, now time.Time) error {
	period(p, "The fleet", h.History, now)
	if err := items(ctx, p, h, func(it history.Item) { nodes.Item(p, it) }); err != nil {
		return err
	}
	var order []string // by each node's worst chip
	byNode := map[string][]history.Offender{}
	for _, o := range h.Offenders {
		if byNode[o.Node] == nil {
			order = append(order, o.Node)
		}
		byNode[o.Node] = append(byNode[o.Node], o)
	}
	for _, name := range order[:min(len(order), shownNodes)] {
		p.Paragraph()
		offenders(p, nodes.Find(name), byNode[name])
	}
	if more := len(order) - shownNodes; more > 0 {
		p.Linef("and on %s more; --json lists all", words.Count(more, "node"))
	}
	return nil
}
