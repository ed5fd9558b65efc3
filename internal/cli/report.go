package cli

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/npuguard/npuguard/internal/cli/verb"
	"github.com/npuguard/npuguard/internal/model/report"
	"github.com/npuguard/npuguard/internal/model/role"
	"github.com/npuguard/npuguard/internal/view/costs"
	"github.com/npuguard/npuguard/internal/view/nodelink"
	"github.com/npuguard/npuguard/internal/view/reportpage"
	"github.com/npuguard/npuguard/internal/view/term"
)

func reportCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "report",
		Short: "Sum up what faults have cost",
		Long: `Report gives the availability of a period, the chip-hours lost to each cause, the time to return,
how often a reset cured each code, how often a released chip relapsed, and the worst parts.

Healthy chips that were held or reset for a neighbour count as lost, and no hour counts twice.
Time of which the record knows nothing is listed, and counts neither as available nor as lost.
A period has at most 400 days. docs/reference/report.md defines each figure.`,
		Example: `  npuguard report
  npuguard report --all --since 30d --html > report.html
  npuguard report --all --since 2026-03-01 --until 2026-04-01 --csv > march.csv`,
		Args: cobra.NoArgs,
	}
	flags := bindNodeFlags(cmd)
	since := cmd.Flags().String("since", "7d", "the period's beginning: "+verb.SinceUsage)
	until := cmd.Flags().String("until", "", "its end, as a length back from now or a local `time`; now if not given")
	top := cmd.Flags().Uint32("top", 20, "list at most `n` parts, and chips that have not returned, or all with 0")
	asCSV := cmd.Flags().Bool("csv", false, "print CSV, with one figure on each row")
	asHTML := cmd.Flags().Bool("html", false, "print one HTML page with plots, which needs no other file")
	cmd.MarkFlagsMutuallyExclusive("json", "csv", "html")
	sumUp := func(c console, now time.Time, add func(*report.Sum) error) error {
		from, to, err := reportPeriod(*since, *until, now)
		if err != nil {
			return err
		}
		sum := report.NewSum(from, to)
		if err := add(sum); err != nil {
			return err
		}
		r := sum.Report(int(*top))
		if *asCSV {
			return costs.CSV(cmd.OutOrStdout(), r)
		}
		if *asHTML {
			return reportpage.Write(cmd.OutOrStdout(), r)
		}
		return c.show(r, func(p *term.Printer) { costs.Text(p, r) })
	}
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		return flags.run(cmd, role.Observer, func(ctx context.Context, s *session) error {
			return sumUp(s.console, s.node.Time, func(sum *report.Sum) error {
				if at, remote := s.source.(nodelink.Hub); remote {
					return costs.AddMember(ctx, sum, at.Client, at.Name)
				}
				return costs.AddLocal(ctx, sum, s.node.Node, s.source, !s.node.Service(role.Upgrader).Stopped())
			})
		})
	}
	flags.offerNode(cmd)
	flags.offerAll(cmd, role.Observer, func(ctx context.Context, s *fleetSession) error {
		now, err := s.client.Now(ctx)
		if err != nil {
			return err
		}
		return sumUp(s.console, now, func(sum *report.Sum) error { return costs.AddFleet(ctx, sum, s.client) })
	})
	return cmd
}

// reportPeriod reads --since and --until. "all" is the longest period.
func reportPeriod(since, until string, now time.Time) (from, to time.Time, err error) {
	if to = now; until != "" {
		if to, err = verb.ParseSince(until, now); err != nil || to.IsZero() {
			return from, to, fmt.Errorf(`--until is %.40q: write a length such as 24h, or a local time that has passed, such as "2026-03-01 04:30"`, until)
		}
	}
	switch from, err = verb.ParseSince(since, now); {
	case err != nil:
	case from.IsZero():
		from = to.Add(-report.Longest)
	case !from.Before(to):
		err = errors.New("the period is empty: --since must lie before --until, and before now")
	case to.Sub(from) > report.Longest:
		err = errors.New("the period is longer than 400 days: give a later --since")
	}
	if err == nil && from.Unix() < 0 {
		err = errors.New("the period begins before 1970: give a later --since")
	}
	return from, to, err
}
