package cli

import (
	"context"
	"time"

	"github.com/npuguard/npuguard/internal/cli/verb"
	"github.com/npuguard/npuguard/internal/hub"
	"github.com/npuguard/npuguard/internal/model/pick"
	"github.com/npuguard/npuguard/internal/model/role"
	"github.com/npuguard/npuguard/internal/view/chronicle"
	"github.com/npuguard/npuguard/internal/view/explain"
	"github.com/npuguard/npuguard/internal/view/history"
	"github.com/npuguard/npuguard/internal/view/nodelink"
	"github.com/npuguard/npuguard/internal/view/status"
	"github.com/npuguard/npuguard/internal/view/term"
)

// fleetHistory is the default --since with --all. A week of a fleet's journal can be gigabytes.
const fleetHistory = "1h"

func fleetStatus(ctx context.Context, s *fleetSession, wide bool) error {
	f, err := nodelink.ReadFleet(ctx, s.client, s.out.Lang)
	if err != nil {
		return err
	}
	return s.show(f, func(p *term.Printer) { explain.Fleet(p, f, wide) })
}

// nodes describes every node, and says which of them the hub cannot vouch for.
func (s *fleetSession) nodes(ctx context.Context) (nodes []*status.Node, now time.Time, err error) {
	seen, now, err := s.client.Nodes(ctx)
	var stale []string
	for _, n := range seen {
		if nodes = append(nodes, nodelink.Describe(s.out.Lang, n, now)); n.Standing != hub.Current {
			stale = append(stale, n.Name)
		}
	}
	if len(stale) > 0 {
		s.notes.Line(term.Warn.Text("STALE"), term.Plain.Text(": the hub lacks the latest from "+explain.Names(s.notes.Lang, stale)+"."))
	}
	return nodes, now, err
}

// period reads --since into the query, and the nodes that the items will be about.
func (s *fleetSession) period(ctx context.Context, q *history.Query, since string) (_ chronicle.Nodes, now time.Time, err error) {
	nodes, now, err := s.nodes(ctx)
	if err == nil {
		q.Nodes = pick.Each(nodes, func(n *status.Node) string { return n.Node })
		q.Since, err = verb.ParseSince(since, now)
	}
	return chronicle.NewNodes(nodes), now, err
}

func (s *fleetSession) history(ctx context.Context, query history.Query, since string) error {
	if !s.cmd.Flags().Changed("since") {
		since = fleetHistory
	}
	nodes, now, err := s.period(ctx, &query, since)
	if err != nil {
		return err
	}
	query.Titles = func(node, code, driverText string) string { return nodes.Find(node).Title(code, driverText) }
	r, err := history.Open(ctx, nodelink.Hub{Client: s.client}, query)
	if err != nil {
		return err
	}
	if *s.json {
		return r.WriteJSON(ctx, s.cmd.OutOrStdout(), nil)
	}
	return nodes.History(ctx, s.out, r, now)
}

func (s *fleetSession) watch(ctx context.Context, query history.Query, since string) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	nodes, _, err := s.period(ctx, &query, since)
	if err != nil {
		return err
	}
	standings, err := s.client.Watch(ctx, role.Resetter) // any one service will do, and this one's snapshots are small
	if err != nil {
		return err
	}
	query.Titles = liveTitles(ctx, nodes.Find, func(ctx context.Context, node string) (*status.Node, error) {
		return nodelink.Hub{Client: s.client, Name: node}.Status(ctx)
	})
	begin := func() {
		s.notes.Line(term.Dim.Text("Watching the fleet; Ctrl-C stops."))
		go s.tellLinks(standings)
	}
	return s.follow(ctx, nodelink.Hub{Client: s.client}, query, since != "", begin, func(it history.Item) { nodes.Item(s.out, it) })
}

// tellLinks says when the hub or a node goes silent, or is back.
func (s *fleetSession) tellLinks(standings <-chan hub.NodeUpdate) {
	const theHub = "the hub" // no node's name has a space
	silent := map[string]bool{}
	for u := range standings {
		name, is := theHub, !u.CaughtUp
		if u.Node != nil {
			name, is = u.Node.Name, u.Node.Standing == hub.Silent
		}
		if was, known := silent[name]; known && was != is {
			s.news(u.Now, linkNews(name, is))
		}
		silent[name] = is
	}
}

func linkNews(name string, silent bool) term.Cell {
	if silent {
		return term.Bad.Textf("%s is silent; what happens meanwhile is shown when it is back", name)
	}
	return term.Good.Textf("%s is back", name)
}
