package kubectl

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/npuguard/npuguard/internal/cli/verb"
	"github.com/npuguard/npuguard/internal/model/orders"
	"github.com/npuguard/npuguard/internal/model/pick"
	"github.com/npuguard/npuguard/internal/model/words"
	"github.com/npuguard/npuguard/internal/view/explain"
	"github.com/npuguard/npuguard/internal/view/status"
)

func releaseCommand(flags access) *cobra.Command {
	cmd := &cobra.Command{
		Use: "release {NODE CHIP... | --code CODE --since TIME {NODE... | -l SELECTOR | --all}}",
		Example: `  kubectl npuguard release worker-3 5 --reason "reseated the card"
  kubectl npuguard release worker-3 0-3,6 --all-levels
  kubectl npuguard release --code 80E18005 --since 1h --all --reason "a job's bug"`,
	}
	compose, code := verb.Release(cmd)
	cmd.Long += `

With --code and --since it takes nodes in place of chips. It lists the chips that the code
isolated there in that period, asks, and releases those alone.`
	since := cmd.Flags().String("since", "", "with --code, release all that the code isolated in this period: "+verb.SinceUsage)
	yes := cmd.Flags().Bool("yes", false, "with --since, release without asking")
	var which choice
	which.offer(cmd)
	many := func() bool { return cmd.Flags().Changed("since") || cmd.Flags().Changed("selector") || which.all }
	cmd.Args = func(cmd *cobra.Command, args []string) error {
		if !many() {
			return nodeAndChips(true)(cmd, args)
		}
		namesChip := slices.ContainsFunc(args, func(arg string) bool { return strings.Trim(arg, "0123456789,-") == "" })
		if err := verb.CheckSweep(cmd, *code, *since, " --all", namesChip); err != nil {
			return err
		}
		return which.check(cmd, args, true)
	}
	bindOrders(cmd, flags, func(ctx context.Context, s *sender, args []string) error {
		if !many() {
			return s.eachChip(ctx, args[0], args[1:], compose)
		}
		sweep, err := verb.ParseSweep(*code, *since, s.Now())
		if err != nil {
			return err
		}
		nodes, err := s.choose(ctx, &which, args)
		if err != nil {
			return err
		}
		return s.releaseMany(ctx, nodes, sweep, *yes)
	})
	return cmd
}

func (s *sender) releaseMany(ctx context.Context, nodes []node, sweep verb.Sweep, yes bool) error {
	var (
		plan  []status.Isolation
		tasks []*task
	)
	for _, n := range pick.All(nodes, func(n node) bool { return n.view != nil }) {
		t := &task{node: n}
		for _, i := range sweep.On(n.view) {
			t.add(sweep.Command(s.signed, i), i.Name, "")
			plan = append(plan, i)
		}
		tasks = append(tasks, t)
	}
	_, gaps := split(s.out.Lang, nodes)
	for _, t := range tasks {
		if lacks := t.view.Digest.Lacks; lacks != "" {
			gaps = append(gaps, gap{t.name, "some isolations may be missed, as its ConfigMap had no room for " + lacks})
		}
	}
	if s.tellGaps(gaps); len(plan) == 0 {
		return fmt.Errorf("nothing changed: no chip is known to be isolated by %s from that period", sweep.Code)
	}
	explain.Isolations(s.out, plan, s.Now())
	err := s.out.Err()
	if err == nil && !yes {
		err = verb.Confirm(ctx, s.cmd, plan)
	}
	if err == nil {
		err = s.send(ctx, tasks...)
	}
	if err != nil {
		return err
	}
	done := pick.All(s.all, func(o outcome) bool { return o.Outcome == orders.Done })
	s.out.Linef("Released %d of %s from %s.", len(done), words.Count(len(plan), "chip"), sweep.Code)
	if err = s.sumUp(s.all); err == nil && len(gaps) > 0 {
		return errPartial
	}
	return err
}
