package kubectl

import (
	"context"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/npuguard/npuguard/internal/cli/verb"
	"github.com/npuguard/npuguard/internal/model/npu"
	"github.com/npuguard/npuguard/internal/model/orders"
	"github.com/npuguard/npuguard/internal/model/pick"
	"github.com/npuguard/npuguard/internal/model/words"
	"github.com/npuguard/npuguard/internal/view/explain"
	"github.com/npuguard/npuguard/internal/view/status"
	"github.com/npuguard/npuguard/internal/view/term"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

func resetCommand(flags access) *cobra.Command {
	cmd := &cobra.Command{
		Use: "reset NODE CHIP...",
		Example: `  kubectl npuguard reset worker-3 5 --reason "new firmware"
  kubectl npuguard reset worker-3 0-7 --wait --over-budget`,
		Args: nodeAndChips(true),
	}
	read := verb.Reset(cmd)
	cmd.Long += `

A group that is in use is refused. With --wait it is freed as the node's --reset-drain says, and
then reset. Ctrl-C withdraws a reset that has not started, and killing the command does
so within a minute.`
	bindOrders(cmd, flags, func(ctx context.Context, s *sender, args []string) error {
		order, err := read()
		if err != nil {
			return err
		}
		n, err := s.one(ctx, args[0])
		if err != nil {
			return err
		}
		if n.deaf != nil {
			return fmt.Errorf("%s: nothing was sent: %w", n.name, n.deaf)
		}
		s.signed.Action = &pb.Command_Reset_{Reset_: order}
		return verb.ResetEach(n.view, s.notes, s.signed, args[1:], func(c *pb.Command) error { return s.reset(ctx, n, c) })
	})
	return cmd
}

// reset gives one order, and returns nil only if its reset succeeded.
func (s *sender) reset(ctx context.Context, n node, c *pb.Command) error {
	c.GetReset_().Epoch = "" // it travels beside the command
	chip := n.view.Chip(npu.ChipID(c.GetReset_().GetChip()))
	begun := false
	begin := func() {
		if !begun {
			s.out.Line(term.Busy.Text("Resetting "+chip.Name), term.Plain.Textf(", which takes down %s.", words.Chips(chip.Group)))
		}
		begun = true
	}
	t := &task{node: n, progress: func(a orders.Answer) {
		if a.Outcome == orders.Started {
			begin()
		} else if a.Detail != "" {
			s.out.Linef("Waiting: %s", a.Detail)
		}
	}}
	t.add(c, chip.Name, "")
	if err := s.send(ctx, t); err != nil {
		return err
	}
	o := &t.outcomes[0]
	if o.Outcome == orders.Done || o.Outcome == orders.Failed {
		begin() // a quick reset is over between two writes
		if t.after != nil && t.after.Resets.Last.Fulfils(orders.FactID(o.ID)) {
			explain.ResetEnded(s.out, t.after, t.after.Resets.Last)
		} else if o.Outcome == orders.Done {
			s.out.Line(term.Good.Text("The reset of "+chip.Name+" succeeded"), term.Plain.Text("."))
		}
	}
	if o.Outcome == orders.Refused && ctx.Err() == nil {
		o.Detail += remedies(n.view, chip, c.GetReset_())
	}
	return s.sumUp(t.outcomes)
}

// remedies names the flags that bear on the group as it was seen. An answer gives its cause only in words.
func remedies(n *status.Node, chip *status.Chip, order *pb.Command_Reset) (text string) {
	group := pick.All(n.Chips, func(c status.Chip) bool { return slices.Contains(chip.Group, c.ID) })
	if order.GetWaitSeconds() == 0 && slices.ContainsFunc(group, func(c status.Chip) bool { return len(c.UsedBy) > 0 }) {
		text += "; to wait for a group that is in use, add --wait"
	}
	if !order.GetOverBudget() && slices.ContainsFunc([]*status.Tokens{chip.Tokens, n.Resets.Tokens}, func(t *status.Tokens) bool { return t != nil && t.Left == 0 }) {
		text += "; to reset beyond the reset budget, add --over-budget"
	}
	return text
}
