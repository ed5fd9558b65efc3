package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"github.com/npuguard/npuguard/internal/cli/verb"
	"github.com/npuguard/npuguard/internal/model/npu"
	"github.com/npuguard/npuguard/internal/model/role"
	"github.com/npuguard/npuguard/internal/model/words"
	"github.com/npuguard/npuguard/internal/view/explain"
	"github.com/npuguard/npuguard/internal/view/nodelink"
	"github.com/npuguard/npuguard/internal/view/status"
	"github.com/npuguard/npuguard/internal/view/term"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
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
		switch {
		case len(args) > 0 && cmd.Flags().Changed("since"):
			return errors.New("name a chip or give --since, not both")
		case len(args) > 0 || !many() && *code == "":
			return oneChip(cmd, args)
		case *code == "" || *m.since == "":
			return fmt.Errorf(`to release many chips give both --code and --since, as in "%s --code 80E18005 --since 1h"`, cmd.CommandPath())
		case cmd.Flags().Changed("all-levels"):
			return errors.New("--since releases only isolations: for --all-levels name a chip")
		}
		return nil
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
	code, err := npu.ParseCode(*m.code)
	if err != nil {
		return fmt.Errorf("--code: %w", err)
	}
	since, err := verb.ParseSince(*m.since, now)
	if err != nil {
		return err
	}
	var plan []status.Isolation
	outcomes := []releaseOutcome{}
	for _, n := range nodes {
		for _, i := range n.Isolations() {
			switch {
			case i.Code != code.String() || i.Began.Before(since):
			case n.Silent():
				outcomes = append(outcomes, releaseOutcome{i, nodelink.Result{Outcome: nodelink.Failed, Detail: "the node is silent, so nothing was sent", Service: role.Upgrader}})
			default:
				plan = append(plan, i)
			}
		}
	}
	if *c.json {
		c.out = c.notes // the words keep out of the JSON
	}
	if len(plan)+len(outcomes) == 0 {
		return fmt.Errorf("nothing changed: no chip is isolated by %s from that period", code)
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
			// With the id, a chip that was released and isolated anew while the person thought it over stays isolated.
			release := &pb.Command_Release{Chip: uint32(i.Chip), IsolationId: i.ID, Code: uint64(code)}
			result, err := reach(i.Node).Send(ctx, &pb.Command{Who: signed.GetWho(), Why: signed.GetWhy(), Action: &pb.Command_Release_{Release: release}})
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
