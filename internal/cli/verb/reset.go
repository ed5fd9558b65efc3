package verb

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"google.golang.org/protobuf/proto"

	"github.com/npuguard/npuguard/internal/model/role"
	"github.com/npuguard/npuguard/internal/view/status"
	"github.com/npuguard/npuguard/internal/view/term"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

const longestResetWait = 24 * time.Hour

// Reset gives the command its words and options, and returns what reads those once they are parsed.
func Reset(cmd *cobra.Command) func() (*pb.Command_Reset, error) {
	cmd.Short = "Reset a chip's group now, through every guard and hook"
	cmd.Long = `Reset hot-resets a chip and all that go down with it, faulty or not, with no idle wait, and even
while automatic resets are off or paused. It ends no isolation and no maintenance. A list resets
each group once, in turn, and stops at the first that does not succeed.`
	wait := cmd.Flags().Bool("wait", false, "wait for a group that is in use, another reset, or one of the fleet's slots")
	limit := cmd.Flags().String("wait-limit", "6h", "with --wait, give up on a group after this `time`")
	overBudget := cmd.Flags().Bool("over-budget", false, "reset even if the reset budget is used up")
	return func() (*pb.Command_Reset, error) {
		order := &pb.Command_Reset{OverBudget: *overBudget}
		switch d, ok := ParseSpan(*limit); {
		case !ok || d < time.Second || d > longestResetWait:
			return nil, fmt.Errorf("--wait-limit is %.40q: write a time from 1s to 24h, such as 2h", *limit)
		case *wait:
			order.WaitSeconds = uint32(d / time.Second)
		case cmd.Flags().Changed("wait-limit"):
			return nil, errors.New("--wait-limit is the limit of --wait: add that, or leave it out")
		}
		return order, nil
	}
}

// ResetEach calls reset for each group. It stops at a failure, as whatever caused that might take the next group down too.
func ResetEach(n *status.Node, notes *term.Printer, signed *pb.Command, lists []string, reset func(*pb.Command) error) error {
	named, err := FindChips(n, lists)
	if err != nil {
		return err
	}
	if r := n.Service(role.Resetter); r.Stopped() || n.Resets.Epoch == "" {
		return fmt.Errorf(`nothing was sent: the resetter is %s, and a reset is never kept for later: see "%s"`, r.State, n.Command("status"))
	}
	leads := oneOfEachGroup(named)
	for i, chip := range leads {
		c := proto.CloneOf(signed)
		c.GetReset_().Chip, c.GetReset_().Epoch = uint32(chip.ID), n.Resets.Epoch
		if err := reset(c); err != nil {
			if left := leads[i+1:]; len(left) > 0 {
				notes.Linef("Not tried: the groups of %s.", strings.Join(status.List(left, func(c *status.Chip) string { return c.Name }), ", "))
			}
			return err
		}
	}
	return nil
}

// oneOfEachGroup prefers a chip that is unhealthy, as a reset is judged by the faults of the chip that it is for.
func oneOfEachGroup(chips []*status.Chip) (leads []*status.Chip) {
	for _, c := range chips {
		switch i := slices.IndexFunc(leads, func(lead *status.Chip) bool { return slices.Contains(lead.Group, c.ID) }); {
		case i < 0:
			leads = append(leads, c)
		case c.Unhealthy && !c.WithCard && (!leads[i].Unhealthy || leads[i].WithCard):
			leads[i] = c
		}
	}
	return leads
}

// Remedy names the flag that gets an order past what refused it.
func Remedy(n *status.Node, b *status.Block, refusal string) string {
	switch {
	case b == nil || b.Detail != refusal:
	case b.Cause.Value == pb.BlockCause_BLOCK_CAUSE_BUDGET:
		return "; the next is allowed at " + term.When(b.Until, n.Time) + ", or add --over-budget"
	case !n.DryRun && (b.Cause.Value == pb.BlockCause_BLOCK_CAUSE_IN_USE || b.Cause.Value == pb.BlockCause_BLOCK_CAUSE_FLEET_LIMIT):
		return "; add --wait to wait for that to end"
	}
	return ""
}
