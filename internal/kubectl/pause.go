package kubectl

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/npuguard/npuguard/internal/cli/verb"
	"github.com/npuguard/npuguard/internal/model/orders"
	"github.com/npuguard/npuguard/internal/model/pick"
	"github.com/npuguard/npuguard/internal/model/words"
	"github.com/npuguard/npuguard/internal/view/explain"
	"github.com/npuguard/npuguard/internal/view/term"
)

func pauseCommand(flags access) *cobra.Command {
	cmd := &cobra.Command{
		Use: "pause {NODE... | -l SELECTOR | --all}",
		Example: `  kubectl npuguard pause worker-3 --for 2h --reason "firmware upgrade"
  kubectl npuguard pause -l pool=training
  kubectl npuguard pause --all --for 30m`,
	}
	compose := verb.Pause(cmd)
	cmd.Long += `

Each node gets a pause of its own, so one that is down, or joins later, is not paused.`
	bindPause(cmd, flags, compose)
	return cmd
}

func resumeCommand(flags access) *cobra.Command {
	cmd := &cobra.Command{
		Use:     "resume {NODE... | -l SELECTOR | --all}",
		Example: `  kubectl npuguard resume --all --reason "upgrade done"`,
	}
	bindPause(cmd, flags, verb.Resume(cmd))
	return cmd
}

func bindPause(cmd *cobra.Command, flags access, compose verb.Composer) {
	var which choice
	which.offer(cmd)
	cmd.Args = func(cmd *cobra.Command, names []string) error { return which.check(cmd, names, true) }
	bindOrders(cmd, flags, func(ctx context.Context, s *sender, names []string) error {
		if _, err := compose(s.signed, nil, nil); err != nil {
			return err
		}
		nodes, err := s.choose(ctx, &which, names)
		if err != nil {
			return err
		}
		tasks := pick.Each(nodes, func(n node) *task { return &task{node: n} })
		if len(names) == 1 {
			tasks[0].add(s.signed, "", "")
			return s.orderOne(ctx, tasks[0])
		}
		return s.pauseMany(ctx, tasks, which.scope(names))
	})
}

func (s *sender) pauseMany(ctx context.Context, tasks []*task, scope string) error {
	pause, running := s.signed.GetPause(), 0
	for _, t := range tasks {
		if pause == nil && t.problem == nil && len(t.view.Resets.Pauses) == 0 {
			running++
		} else {
			t.add(s.signed, "", "")
		}
	}
	if err := s.send(ctx, tasks...); err != nil {
		return err
	}
	done := pick.All(tasks, func(t *task) bool { return len(t.outcomes) > 0 && t.outcomes[0].Outcome == orders.Done })
	where := fmt.Sprintf(" on %d of %s", len(done), words.Count(len(tasks), "node"))
	switch {
	case pause == nil:
		s.out.Line(term.Good.Text("Ended a pause"), term.Plain.Textf("%s; %d had none.", where, running))
		still := pick.All(done, func(t *task) bool { return t.after != nil && t.after.Resets.Pause != nil })
		if len(still) > 0 {
			s.out.Linef("Still under the fleet's pause, which a second resume ends: %s", explain.Names(s.out.Lang, pick.Each(still, func(t *task) string { return t.name })))
		}
	case len(done) == 0:
	case pause.GetSeconds() == 0:
		s.out.Line(term.Warn.Text("Paused resets"), term.Plain.Textf(`%s until "kubectl npuguard resume %s".`, where, scope))
	default:
		s.out.Line(term.Warn.Text("Paused resets"), term.Plain.Textf("%s for %s.", where, words.Seconds(pause.GetSeconds())))
	}
	return s.sumUp(s.all)
}
