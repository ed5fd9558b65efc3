package kubectl

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"google.golang.org/protobuf/proto"

	"github.com/npuguard/npuguard/internal/cli/verb"
	"github.com/npuguard/npuguard/internal/model/npu"
	"github.com/npuguard/npuguard/internal/model/orders"
	"github.com/npuguard/npuguard/internal/model/pick"
	"github.com/npuguard/npuguard/internal/model/words"
	"github.com/npuguard/npuguard/internal/view/explain"
	"github.com/npuguard/npuguard/internal/view/status"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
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
		switch {
		case !many():
			return nodeAndChips(true)(cmd, args)
		case *code == "" || *since == "":
			return fmt.Errorf(`to release many chips give both --code and --since, as in "%s --code 80E18005 --since 1h --all"`, cmd.CommandPath())
		case cmd.Flags().Changed("all-levels"):
			return errors.New("--since releases only isolations: for --all-levels name a chip")
		case slices.ContainsFunc(args, func(arg string) bool { return strings.Trim(arg, "0123456789,-") == "" }):
			return errors.New("name a chip or give --since, not both")
		}
		return which.check(cmd, args, true)
	}
	bindOrders(cmd, flags, func(ctx context.Context, s *sender, args []string) error {
		if !many() {
			return s.eachChip(ctx, args[0], args[1:], compose)
		}
		only, err := npu.ParseCode(*code)
		if err != nil {
			return fmt.Errorf("--code: %w", err)
		}
		from, err := verb.ParseSince(*since, s.Now())
		if err != nil {
			return err
		}
		nodes, err := s.choose(ctx, &which, args)
		if err != nil {
			return err
		}
		return s.releaseMany(ctx, nodes, only, from, *yes)
	})
	return cmd
}

func (s *sender) releaseMany(ctx context.Context, nodes []node, code npu.Code, since time.Time, yes bool) error {
	var (
		plan  []status.Isolation
		tasks []*task
	)
	for _, n := range pick.All(nodes, func(n node) bool { return n.view != nil }) {
		t := &task{node: n}
		for _, i := range n.view.Isolations() {
			if i.Code == code.String() && !i.Began.Before(since) {
				// With the id, a chip that was released and isolated anew while the person thought it over stays isolated.
				c := proto.CloneOf(s.signed)
				c.Action = &pb.Command_Release_{Release: &pb.Command_Release{Chip: uint32(i.Chip), IsolationId: i.ID, Code: uint64(code)}}
				t.add(c, i.Name, "")
				plan = append(plan, i)
			}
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
		return fmt.Errorf("nothing changed: no chip is known to be isolated by %s from that period", code)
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
	s.out.Linef("Released %d of %s from %s.", len(done), words.Count(len(plan), "chip"), code)
	if err = s.sumUp(s.all); err == nil && len(gaps) > 0 {
		return errPartial
	}
	return err
}
