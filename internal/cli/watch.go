package cli

import (
	"context"
	"time"

	"github.com/spf13/cobra"

	"github.com/npuguard/npuguard/internal/bus"
	"github.com/npuguard/npuguard/internal/host/retry"
	"github.com/npuguard/npuguard/internal/model/role"
	"github.com/npuguard/npuguard/internal/view/explain"
	"github.com/npuguard/npuguard/internal/view/history"
	"github.com/npuguard/npuguard/internal/view/nodelink"
	"github.com/npuguard/npuguard/internal/view/status"
	"github.com/npuguard/npuguard/internal/view/term"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// watchProbe is how often, in real time, a watch asks whether its silence means that all is well.
const watchProbe = 2 * time.Second

func watchCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "watch [CHIP]",
		Short: "Show what happens, as it happens",
		Long: `Watch is "history", live, until you interrupt it. It misses nothing across a restart of npuguard,
and says on standard error when a service stops or returns. With --json each line is one item.`,
		Example: `  npuguard watch
  npuguard watch 5 --since 1h`,
	}
	flags := bindNodeFlags(cmd)
	chipArgument(cmd, flags, false, nil)
	since := cmd.Flags().String("since", "", "begin with the past: "+sinceUsage)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		return flags.run(cmd, role.Observer, func(ctx context.Context, s *session) error {
			query, err := s.query(args, *since)
			if err != nil {
				return err
			}
			return s.watch(ctx, query, *since != "")
		})
	}
	flags.offerNode(cmd)
	flags.offerAll(cmd, role.Observer, func(ctx context.Context, s *fleetSession) error { return s.watch(ctx, *since) })
	return cmd
}

// follow shows each item as it comes, and hands all news to tell. It calls begin once nothing more can be missed.
// With past it starts where the query does, and else at the end of the journal.
func follow[News any](ctx context.Context, c console, source nodelink.Node, query history.Query, past bool,
	begin func(), show func(history.Item), news <-chan News, tell func(News),
) error {
	end, err := source.Page(ctx, &pb.JournalRequest{Limit: 1})
	at := &pb.Position{StoreId: end.GetStoreId(), Sequence: end.GetLast()}
	if err == nil && past {
		at.Sequence, err = history.Locate(ctx, source, query.Since)
		at.Sequence = max(at.Sequence+1, end.GetFirst()) - 1
	}
	if err != nil {
		return err
	}
	updates, err := source.Follow(ctx, at)
	if err != nil {
		return err
	}
	begin()
	query.Limit = 1 // nothing is shown twice, so nothing need be kept
	log := history.NewLog(source.Node(), query)
	for err == nil && c.out.Err() == nil && ctx.Err() == nil {
		select {
		case n, open := <-news:
			if open {
				tell(n)
			}
		case u := <-updates:
			if jump, ok := u.(bus.Jump); ok && jump.Lost {
				c.notes.Line(term.Warn.Text("Part of the journal is gone unread."))
			}
			// Serials are each node's own, and a hub is sent no repeats.
			if entry, ok := u.(bus.Entry); ok && (source.Node() == "" || bus.Advance(at, entry.JournalEntry)) {
				err = c.tellItems(log.Add(entry.JournalEntry), show)
			}
		case <-ctx.Done():
		}
	}
	return err
}

// tellItems prints each item as a line of JSON, or else has show tell it.
func (c console) tellItems(items []history.Item, show func(history.Item)) error {
	for _, it := range items {
		if !*c.json {
			show(it)
		} else if err := term.JSON(c.cmd.OutOrStdout(), it, ""); err != nil {
			return err
		}
	}
	return nil
}

func (s *session) watch(ctx context.Context, query history.Query, past bool) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	begin := func() {
		s.notes.Line(term.Dim.Textf("Watching %s; Ctrl-C stops.", s.node.Node))
		explain.Notices(s.notes, s.node)
	}
	busAnswers := true
	return follow(ctx, s.console, s.source, query, past, begin, func(it history.Item) { explain.Item(s.out, s.node, it) }, s.probe(ctx), func(n *status.Node) {
		s.tellChanges(n, busAnswers)
		busAnswers = n != nil
	})
}

// probe delivers the node's status from time to time; nil while the bus does not answer.
func (s *session) probe(ctx context.Context) <-chan *status.Node {
	statuses := make(chan *status.Node)
	go func() {
		for retry.Pause(ctx, watchProbe) {
			if n, _ := s.source.Status(ctx); ctx.Err() == nil {
				select {
				case statuses <- n:
				case <-ctx.Done():
				}
			}
		}
	}()
	return statuses
}

func (s *session) tellChanges(n *status.Node, busAnswered bool) {
	tell := func(news term.Cell) { s.notes.Line(term.Dim.Text(term.Local(s.clock.Now().Wall)+"  "), news) }
	switch {
	case n == nil && busAnswered:
		tell(term.Bad.Textf("the %s does not answer; waiting for it", s.source.Via()))
	case n != nil && !busAnswered:
		tell(term.Good.Textf("the %s is back", s.source.Via()))
	}
	if n == nil {
		return
	}
	if n.Silent() != s.node.Silent() {
		tell(linkNews(n.Node, n.Silent()))
	}
	for _, is := range n.Services {
		switch was := s.node.Service(is.Name); {
		case is.Stopped() && is.State != was.State:
			tell(term.Bad.Textf("the %s is %s", is.Name, is.State))
		case was.Stopped() && !is.Stopped():
			tell(term.Good.Textf("the %s is back", is.Name))
		}
	}
	s.node = n
}
