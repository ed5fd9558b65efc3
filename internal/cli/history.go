package cli

import (
	"cmp"
	"context"
	"errors"
	"io"

	"github.com/spf13/cobra"

	"github.com/npuguard/npuguard/internal/cli/replay"
	"github.com/npuguard/npuguard/internal/cli/verb"
	"github.com/npuguard/npuguard/internal/model/npu"
	"github.com/npuguard/npuguard/internal/model/role"
	"github.com/npuguard/npuguard/internal/view/chronicle"
	"github.com/npuguard/npuguard/internal/view/explain"
	"github.com/npuguard/npuguard/internal/view/history"
	"github.com/npuguard/npuguard/internal/view/term"
)

func historyCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "history [CHIP...]",
		Short: "List faults, escalations, releases, commands and resets",
		Long: `History lists what happened, oldest first, each reset with its hooks' output and its trace id.
It ends with the repeat offenders of the whole period, fit for a hardware return.

A run of like events is one line. Over the limit, escalations, releases, resets and commands are
left out last. Those and a daily count of each fault go back a year. The heading says from when
single events are shown, and before when nothing is known.

With --json nothing is folded, and the limit keeps the newest items. The output also holds a
recording of the whole node's inputs, from which "npuguard replay" can try another policy on any
machine. It holds none through the hub, or if --kind leaves faults out.

With --all, --since is ` + fleetHistory + ` unless given.`,
		Example: `  npuguard history
  npuguard history 5 --since 30d
  npuguard history --since all --kind escalation,release
  npuguard history --since all --json > node.json`,
	}
	flags := bindNodeFlags(cmd)
	chipArgument(cmd, flags, false, nil)
	since := cmd.Flags().String("since", "7d", "how far back: "+verb.SinceUsage)
	limit := cmd.Flags().Uint32("limit", 500, "list at most `n` lines, or all with 0; offenders are counted over all")
	bare := cmd.Flags().Bool("no-recording", false, "leave the recording out of the JSON")
	kinds := kindsFlag(cmd)
	var query history.Query
	cmd.PreRunE = func(*cobra.Command, []string) (err error) {
		query = history.Query{Limit: int(*limit), Fold: !*flags.json}
		query.Kinds, err = kinds()
		return err
	}
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		return flags.run(cmd, role.Observer, func(ctx context.Context, s *session) (err error) {
			if query.Since, err = verb.ParseSince(*since, s.node.Time); err != nil {
				return err
			}
			if query.Chips, err = verb.EachNamed(verb.Numbered(s.node, args), func(item string) (npu.ChipID, error) { return s.pastChip(ctx, item) }); err != nil {
				return err
			}
			return s.history(ctx, query, !*bare && query.Wants(history.KindFault))
		})
	}
	flags.offerNode(cmd)
	flags.offerAll(cmd, role.Observer, func(ctx context.Context, s *fleetSession) error { return s.history(ctx, query, *since) })
	return cmd
}

func (s *session) history(ctx context.Context, query history.Query, withRecording bool) error {
	query.Titles = history.TitlesOf(s.node)
	r, err := history.Open(ctx, s.source, query)
	if err != nil {
		return err
	}
	if !*s.json {
		return chronicle.History(ctx, s.out, s.node, r)
	}
	var more func(io.Writer) error
	if explain.Notices(s.notes, s.node); withRecording && s.conn != nil {
		switch recording, err := replay.FromJournal(ctx, s.conn, query.Since, s.clock.Now()); {
		case errors.Is(err, replay.ErrNoStart):
			s.notes.Line(term.Warn.Textf("This output has no recording, as %v.", err))
		case err != nil:
			return err
		default:
			more = recording.WriteField
		}
	}
	return r.WriteJSON(ctx, s.cmd.OutOrStdout(), more)
}

// pastChip is [verb.FindChip], but it also takes the bare number of a forgotten chip that has a past.
func (s *session) pastChip(ctx context.Context, arg string) (npu.ChipID, error) {
	chip, unknown := verb.FindChip(s.node, arg)
	if unknown == nil {
		return chip.ID, nil
	}
	id, ok := npu.ParseChipNumber(arg)
	if !ok {
		return 0, unknown
	}
	r, err := history.Open(ctx, s.source, history.Query{Chips: []npu.ChipID{id}, Limit: 1, Fold: true})
	if err != nil || !r.Mentions(id) {
		return 0, cmp.Or(err, unknown)
	}
	return id, nil
}
