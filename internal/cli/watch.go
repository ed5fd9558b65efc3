package cli

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/spf13/cobra"

	"github.com/npuguard/npuguard/internal/bus"
	"github.com/npuguard/npuguard/internal/cli/verb"
	"github.com/npuguard/npuguard/internal/host/retry"
	"github.com/npuguard/npuguard/internal/model/role"
	"github.com/npuguard/npuguard/internal/view/chronicle"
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
		Use:   "watch [CHIP...]",
		Short: "Show what happens, as it happens",
		Long: `Watch is "history", live and unfolded, until you interrupt it. It misses nothing across a restart of npuguard,
and says on standard error when a service stops or returns. With --json each line is one item.`,
		Example: `  npuguard watch
  npuguard watch 5 --since 1h
  npuguard watch --kind escalation,reset`,
	}
	flags := bindNodeFlags(cmd)
	chipArgument(cmd, flags, false, nil)
	since := cmd.Flags().String("since", "", "begin with the past: "+verb.SinceUsage)
	kinds := kindsFlag(cmd)
	var query history.Query
	cmd.PreRunE = func(*cobra.Command, []string) (err error) {
		query.Kinds, err = kinds()
		return err
	}
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		return flags.run(cmd, role.Observer, func(ctx context.Context, s *session) error { return s.watch(ctx, query, args, *since) })
	}
	flags.offerNode(cmd)
	flags.offerAll(cmd, role.Observer, func(ctx context.Context, s *fleetSession) error { return s.watch(ctx, query, *since) })
	return cmd
}

// follow shows each item as it comes, until the context ends. It calls begin once nothing more can be missed.
// With past it starts where the query does, and else at the end of the journal.
func (c console) follow(ctx context.Context, source nodelink.Node, query history.Query, past bool, begin func(), show func(history.Item)) error {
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
	sieve := history.NewSieve(query)
	for u := range updates {
		if jump, ok := u.(bus.Jump); ok && jump.Lost {
			c.notes.Line(term.Warn.Text("Part of the journal is gone unread."))
		}
		// Serials are each node's own, and a hub is sent no repeats.
		entry, ok := u.(bus.Entry)
		if !ok || source.Node() != "" && !bus.Advance(at, entry.JournalEntry) {
			continue
		}
		for _, it := range sieve.Add(entry.JournalEntry) {
			if it = it.Titled(query.Titles); *c.json {
				err = term.JSON(c.cmd.OutOrStdout(), it, "")
			} else {
				show(it)
			}
			if err != nil || c.out.Err() != nil {
				return err
			}
		}
	}
	return nil
}

// news says on standard error what has changed. It has a printer of its own, as it runs beside [console.follow].
func (c console) news(at time.Time, what term.Cell) {
	term.NewPrinter(c.cmd.ErrOrStderr()).Line(term.Dim.Text(term.Local(at)+"  "), what)
}

func (s *session) watch(ctx context.Context, query history.Query, args []string, since string) (err error) {
	chips, err := verb.FindChips(s.node, args)
	if err != nil {
		return err
	}
	for _, chip := range chips {
		query.Chips = append(query.Chips, chip.ID)
	}
	if query.Since, err = verb.ParseSince(since, s.node.Time); err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	var latest atomic.Pointer[status.Node] // so that a chip which appears meanwhile is shown by its name
	latest.Store(s.node)
	query.Titles = liveTitles(ctx, func(string) *status.Node { return latest.Load() },
		func(ctx context.Context, _ string) (*status.Node, error) { return s.source.Status(ctx) })
	begin := func() {
		s.notes.Line(term.Dim.Textf("Watching %s; Ctrl-C stops.", s.node.Node))
		explain.Notices(s.notes, s.node)
		go s.tellChanges(ctx, &latest)
	}
	return s.follow(ctx, s.source, query, since != "", begin, func(it history.Item) { chronicle.Item(s.out, latest.Load(), it) })
}

// tellChanges renews the node's status from time to time, and says what has stopped or is back.
func (s *session) tellChanges(ctx context.Context, latest *atomic.Pointer[status.Node]) {
	tell := func(what term.Cell) { s.news(s.clock.Now().Wall, what) }
	for answered := true; retry.Pause(ctx, watchProbe); {
		n, err := s.source.Status(ctx)
		switch {
		case ctx.Err() != nil:
			return
		case err != nil && answered:
			tell(term.Bad.Textf("the %s does not answer; waiting for it", s.source.Via()))
		case err == nil && !answered:
			tell(term.Good.Textf("the %s is back", s.source.Via()))
		}
		if answered = err == nil; !answered {
			continue
		}
		before := latest.Swap(n)
		if n.Silent() != before.Silent() {
			tell(linkNews(n.Node, n.Silent()))
		}
		for _, is := range n.Services {
			switch was := before.Service(is.Name); {
			case is.Stopped() && is.State != was.State:
				tell(term.Bad.Textf("the %s is %s", is.Name, is.State))
			case was.Stopped() && !is.Stopped():
				tell(term.Good.Textf("the %s is back", is.Name))
			}
		}
	}
}
