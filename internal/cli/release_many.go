package cli

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"github.com/npuguard/npuguard/internal/cli/verb"
	"github.com/npuguard/npuguard/internal/model/role"
	"github.com/npuguard/npuguard/internal/model/words"
	"github.com/npuguard/npuguard/internal/view/explain"
	"github.com/npuguard/npuguard/internal/view/nodelink"
	"github.com/npuguard/npuguard/internal/view/status"
	"github.com/npuguard/npuguard/internal/view/term"
)

const releasesAtOnce = 64

// releaseMany is a release by code and time, in place of by chip.
type releaseMany struct {
	orderFlags
	code, since *string
	yes         *bool
}

// releaseOutcome is one item of its JSON.
type releaseOutcome struct {
	status.Isolation
	nodelink.Result
}

// offerMany lets "release" take --code and --since in place of a chip.
func offerMany(cmd *cobra.Command, flags orderFlags, code *string) {
	m := releaseMany{
		orderFlags: flags, code: code,
		since: cmd.Flags().String("since", "", "with --code and no chip, release all that the code isolated in this period: "+verb.SinceUsage),
		yes:   cmd.Flags().Bool("yes", false, "with --since, release without asking"),
	}
	many := func() bool { return cmd.Flags().Changed("since") || flags.target.all }
	oneChip, one := cmd.Args, cmd.RunE
	cmd.Args = func(cmd *cobra.Command, args []string) error {
		if len(args) > 0 && !cmd.Flags().Changed("since") || !many() && *code == "" {
			return oneChip(cmd, args)
		}
		return verb.CheckSweep(cmd, *code, *m.since, "", len(args) > 0)
	}
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if len(args) > 0 {
			return one(cmd, args)
		}
		return flags.run(cmd, role.Operator, func(ctx context.Context, s *session) error {
			explain.Notices(s.notes, s.node)
			return m.release(ctx, s.console, []*status.Node{s.node}, s.node.Time, func(string) nodelink.Node { return s.source })
		})
	}
	flags.offerAll(cmd, role.Operator, func(ctx context.Context, s *fleetSession) error {
		nodes, now, err := s.nodes(ctx)
		if err != nil {
			return err
		}
		return m.release(ctx, s.console, nodes, now, func(node string) nodelink.Node { return nodelink.Hub{Client: s.client, Name: node} })
	})
}

func (m releaseMany) release(ctx context.Context, c console, nodes []*status.Node, now time.Time, reach func(node string) nodelink.Node) error {
	signed, err := m.signed()
	if err != nil {
		return err
	}
	sweep, err := verb.ParseSweep(*m.code, *m.since, now)
	if err != nil {
		return err
	}
	var plan []status.Isolation
	outcomes := []releaseOutcome{}
	for _, n := range nodes {
		for _, i := range sweep.On(n) {
			if n.Silent() {
				outcomes = append(outcomes, releaseOutcome{i, nodelink.Result{Outcome: nodelink.Failed, Detail: "the node is silent, so nothing was sent", Service: role.Upgrader}})
			} else {
				plan = append(plan, i)
			}
		}
	}
	if *c.json {
		c.out = c.notes // the words keep out of the JSON
	}
	if len(plan)+len(outcomes) == 0 {
		return fmt.Errorf("nothing changed: no chip is isolated by %s from that period", sweep.Code)
	}
	if len(plan) > 0 {
		explain.Isolations(c.out, plan, now)
		if err = c.out.Err(); err == nil && !*m.yes {
			err = verb.Confirm(ctx, c.cmd, plan)
		}
		if err != nil {
			return err
		}
	}
	sent := make([]releaseOutcome, len(plan))
	var all errgroup.Group
	all.SetLimit(releasesAtOnce)
	for at, i := range plan {
		all.Go(func() error {
			result, err := reach(i.Node).Send(ctx, sweep.Command(signed, i))
			if err != nil {
				result.Outcome, result.Detail = nodelink.Failed, err.Error()
			}
			sent[at] = releaseOutcome{i, result}
			return nil
		})
	}
	_ = all.Wait() // each error is in its outcome
	return c.tellReleases(slices.Concat(sent, outcomes))
}

func (c console) tellReleases(outcomes []releaseOutcome) (err error) {
	counts := map[nodelink.Outcome]int{}
	for _, o := range outcomes {
		if counts[o.Outcome]++; o.Outcome != nodelink.Applied {
			c.out.Line(term.Plain.Textf("%s %s: ", o.Node, o.Name), term.Bad.Text(string(o.Outcome)), term.Plain.Text(": "+o.Detail))
		}
	}
	c.out.Linef("Released %d of %s from %s.", counts[nodelink.Applied], words.Count(len(outcomes), "chip"), outcomes[0].Code)
	if *c.json {
		err = c.printJSON(map[string][]releaseOutcome{"releases": outcomes})
	}
	switch left := counts[nodelink.Failed] + counts[nodelink.Refused]; {
	case left > 0:
		return fmt.Errorf("%s not released; the same command may be given again", words.Count(left, "chip"))
	case counts[nodelink.Stored] > 0:
		return fmt.Errorf("for %s %w", words.Count(counts[nodelink.Stored], "chip"), verb.ErrStored)
	}
	return err
}
