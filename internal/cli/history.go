package cli

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/npuguard/npuguard/internal/cli/replay"
	"github.com/npuguard/npuguard/internal/model/npu"
	"github.com/npuguard/npuguard/internal/model/role"
	"github.com/npuguard/npuguard/internal/view/explain"
	"github.com/npuguard/npuguard/internal/view/history"
	"github.com/npuguard/npuguard/internal/view/status"
	"github.com/npuguard/npuguard/internal/view/term"
)

const sinceUsage = "a length such as 90m or 7d, a local `time` such as \"2026-03-01 04:30\", or all"

func historyCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "history [CHIP]",
		Short: "List faults, escalations, releases, commands and resets",
		Long: `History lists what happened, oldest first, each reset with its hooks' output and its trace id.
It ends with the repeat offenders of the whole period, fit for a hardware return.

With --json the output also holds a recording of the whole node's inputs, from which
"npuguard replay" can try another policy on any machine. Through the hub it holds none.

With --all, --since is ` + fleetHistory + ` unless given.`,
		Example: `  npuguard history
  npuguard history 5 --since 30d
  npuguard history --since all --json > node.json`,
	}
	flags := bindNodeFlags(cmd)
	chipArgument(cmd, flags, false, nil)
	since := cmd.Flags().String("since", "7d", "how far back: "+sinceUsage)
	limit := cmd.Flags().Uint32("limit", 500, "list only the newest `n` items, or all with 0; offenders are counted over all")
	bare := cmd.Flags().Bool("no-recording", false, "leave the recording out of the JSON")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		return flags.run(cmd, role.Observer, func(ctx context.Context, s *session) error {
			from, err := parseSince(*since, s.node.Time)
			if err != nil {
				return err
			}
			query := history.Query{Since: from, Limit: int(*limit)}
			var unknown error
			if len(args) > 0 {
				if query.Chip, unknown = pastChip(s.node, args[0]); query.Chip == nil {
					return unknown
				}
			}
			h, err := history.Read(ctx, s.source, query)
			if err != nil {
				return err
			}
			if unknown != nil && !slices.ContainsFunc(h.Items, func(it history.Item) bool { return it.Chip != nil && *it.Chip == *query.Chip }) {
				return unknown
			}
			if !*s.json {
				explain.History(s.out, s.node, h)
				return nil
			}
			if explain.Notices(s.notes, s.node); !*bare && s.conn != nil {
				recording, err := replay.FromJournal(ctx, s.conn, query.Since, s.clock.Now())
				if err == nil {
					return replay.WriteFile(cmd.OutOrStdout(), h, recording)
				}
				if !errors.Is(err, replay.ErrNoStart) {
					return err
				}
				s.notes.Line(term.Warn.Textf("This output has no recording, as %v.", err))
			}
			return s.printJSON(h)
		})
	}
	flags.offerNode(cmd)
	flags.offerAll(cmd, role.Observer, func(ctx context.Context, s *fleetSession) error { return s.history(ctx, *since, int(*limit)) })
	return cmd
}

// pastChip is [findChip], but with its error it still gives a bare number, which may be that of a forgotten chip.
func pastChip(n *status.Node, arg string) (*npu.ChipID, error) {
	chip, err := findChip(n, arg)
	if err == nil {
		return &chip.ID, nil
	}
	if _, id, ok := npu.ParseChipName("chip-" + arg); ok && !strings.Contains(arg, "-") {
		return &id, err
	}
	return nil, err
}
