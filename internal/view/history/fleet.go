package history

import (
	"cmp"
	"slices"

	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// Logs is a [Log] for each node of a fleet.
type Logs struct {
	query Query
	nodes map[string]*Log
}

// NewLogs returns empty logs.
func NewLogs(q Query) *Logs { return &Logs{q, map[string]*Log{}} }

// Add is [Log.Add] for the entry's node.
func (l *Logs) Add(e *pb.JournalEntry) []Item {
	node := e.GetFact().GetNode()
	if l.nodes[node] == nil {
		l.nodes[node] = NewLog(node, l.query)
	}
	return l.nodes[node].Add(e)
}

// History merges the nodes' items by their own clocks, as a node that was cut off reports late.
func (l *Logs) History() History {
	all := History{Since: exact(l.query.Since), Items: []Item{}, Offenders: []Offender{}}
	for _, log := range l.nodes {
		h := log.History()
		all.Items, all.Omitted, all.Offenders = append(all.Items, h.Items...), all.Omitted+h.Omitted, append(all.Offenders, h.Offenders...)
	}
	slices.SortStableFunc(all.Items, func(a, b Item) int { return cmp.Or(a.Time.Compare(b.Time), cmp.Compare(a.Sequence, b.Sequence)) })
	slices.SortStableFunc(all.Offenders, func(a, b Offender) int { return cmp.Or(worse(a, b), cmp.Compare(a.Node, b.Node)) })
	if extra := len(all.Items) - l.query.Limit; l.query.Limit > 0 && extra > 0 {
		all.Items, all.Omitted = all.Items[extra:], all.Omitted+extra
	}
	return all
}
