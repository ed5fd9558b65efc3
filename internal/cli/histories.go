package cli

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/npuguard/npuguard/internal/cli/replay"
	"github.com/npuguard/npuguard/internal/cli/verb"
	"github.com/npuguard/npuguard/internal/model/role"
	"github.com/npuguard/npuguard/internal/view/explain"
	"github.com/npuguard/npuguard/internal/view/term"
)

// historyFlags choose the histories that a command replays: this node's, the hub's, or those in the files that are its arguments.
type historyFlags struct {
	nodeFlags
	since *string
}

// bindHistories adds --all, --node, the way to the hub, and --since with the given default.
func bindHistories(cmd *cobra.Command, flags nodeFlags, since string) historyFlags {
	cmd.ValidArgsFunction = nil // files
	flags.offerNode(cmd)
	cmd.Flags().BoolVar(&flags.target.all, "all", false, "go through the hub to every node")
	return historyFlags{flags, cmd.Flags().String("since", since, "begin at the last checkpoint before this: "+verb.SinceUsage)}
}

// check refuses flags that contradict each other, and reports whether they lead to the hub.
func (f historyFlags) check(cmd *cobra.Command, paths []string) (atHub bool, _ error) {
	switch one := cmd.Flags().Changed("node"); {
	case one && f.target.all:
		return false, errors.New("give --node or --all, not both")
	case len(paths) > 0 && (one || f.target.all):
		return false, errors.New("--node and --all read from the hub: give them, or files, not both")
	case len(paths) > 0 && cmd.Flags().Changed("since"):
		return false, errors.New(`a file has one starting point: give --since to "npuguard history" when you record it`)
	case len(paths) > 0:
		return false, nil
	case f.target.all:
		return true, nil
	}
	return f.target.remote(cmd)
}

// open reads the histories. Close the source.
func (f historyFlags) open(cmd *cobra.Command, paths []string) (source *replay.Source, err error) {
	atHub, err := f.check(cmd, paths)
	if err != nil {
		return nil, err
	}
	bar := term.NewBar(cmd.ErrOrStderr(), "Reading")
	defer bar.Clear()
	switch {
	case len(paths) > 0:
		return replay.FromFiles(cmd.Context(), paths, cmd.InOrStdin(), bar.Set)
	case atHub:
		return f.readHub(cmd.Context(), bar.Set)
	}
	err = f.withJournal(cmd, func(rec replay.Recording) (err error) {
		source, err = replay.FromRecordings(cmd.Context(), slices.Values([]replay.Recording{rec}))
		return err
	})
	return source, err
}

func (f historyFlags) readHub(ctx context.Context, progress func(float64)) (*replay.Source, error) {
	client, err := dialHub(*f.target.access, role.Observer)
	if err != nil {
		return nil, err
	}
	defer client.Close()
	var now, since time.Time
	if now, err = client.Now(ctx); err == nil {
		since, err = verb.ParseSince(*f.since, now)
	}
	if err != nil {
		return nil, err
	}
	return replay.FromHub(ctx, client, f.target.node, since, progress)
}

// withJournal hands on this node's own journal.
func (f historyFlags) withJournal(cmd *cobra.Command, use func(replay.Recording) error) error {
	return f.run(cmd, role.Observer, func(ctx context.Context, s *session) error {
		explain.Notices(s.notes, s.node)
		since, err := verb.ParseSince(*f.since, s.node.Time)
		if err != nil {
			return err
		}
		rec, err := replay.FromJournal(ctx, s.conn, since, s.clock.Now())
		if err != nil {
			return err
		}
		return use(rec)
	})
}
