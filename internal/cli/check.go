package cli

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"google.golang.org/protobuf/proto"

	"github.com/npuguard/npuguard/internal/cli/verb"
	"github.com/npuguard/npuguard/internal/host/retry"
	"github.com/npuguard/npuguard/internal/model/answer"
	"github.com/npuguard/npuguard/internal/model/role"
	"github.com/npuguard/npuguard/internal/model/words"
	"github.com/npuguard/npuguard/internal/view/explain"
	"github.com/npuguard/npuguard/internal/view/nodelink"
	"github.com/npuguard/npuguard/internal/view/status"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// checkView is the JSON of "check" and "release --check", for one chip.
type checkView struct {
	Node   string `json:"node"`
	DryRun bool   `json:"dryRun"`
	nodelink.Result
	Who    string              `json:"who"`
	Why    string              `json:"why,omitempty"`
	Passed bool                `json:"passed"`
	Check  *status.CheckResult `json:"check,omitempty"` // if a try ended, or the need for one
	Chip   *status.Chip        `json:"chip,omitempty"`  // afterwards
}

func checkCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "check CHIP...",
		Short: "Have the plugins check a chip now",
		Long: `Check runs the hook Check on a chip, also in maintenance and after three failures. No new pod gets
the chip until it has passed. A pass ends no isolation that is not yet due: for that, use
"npuguard release --check". A chip that is in service and that a pod holds is refused.

The chips of a list are checked one at a time. The command waits for each one's next try, and its
exit status is 0 only if all passed. Ctrl-C ends the waiting, and not the checks.`,
		Example: `  npuguard check 5 --reason "reseated the card"
  npuguard check 0-7 --json`,
	}
	flags := bindOrderFlags(cmd)
	chipArgument(cmd, flags.nodeFlags, true, nil)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		return flags.check(cmd, args, func(*pb.Command, *status.Node, *status.Chip) (string, error) { return "", nil })
	}
	return cmd
}

// offerCheck lets "release" wait for a pass.
func offerCheck(cmd *cobra.Command, flags orderFlags, release verb.Composer) {
	wanted := cmd.Flags().Bool("check", false, "release only upon a pass of the hook Check, and wait for the first try")
	plain := cmd.RunE
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		switch {
		case !*wanted:
			return plain(cmd, args)
		case len(args) == 0:
			return errors.New("--check follows each chip's check, so name the chips in place of --since")
		}
		return flags.check(cmd, args, release)
	}
}

// check orders all checks before it waits for any, so that no pod takes a later chip meanwhile. The composer gives the release upon a pass, if any.
func (f orderFlags) check(cmd *cobra.Command, lists []string, release verb.Composer) error {
	signed, err := f.signed()
	if err != nil {
		return err
	}
	return f.run(cmd, role.Operator, func(ctx context.Context, s *session) error {
		if s.node.Silent() {
			return errSilent(s.node)
		}
		chips, err := verb.FindChips(s.node, lists)
		if err != nil {
			return err
		}
		if len(s.node.Checkers) == 0 && s.node.DryRun {
			return errors.New("nothing was sent: a dry run makes no check")
		}
		if len(s.node.Checkers) == 0 { // an upgrader that knows no checks would never answer
			return errors.New(`nothing was sent: no plugin of this node lists the hook Check in its "hooks"`)
		}
		views := make([]checkView, len(chips))
		for i, chip := range chips {
			c := proto.CloneOf(signed)
			futile, err := release(c, s.node, chip)
			if err != nil {
				return err
			}
			c.Action = &pb.Command_Check_{Check: &pb.Command_Check{Chip: uint32(chip.ID), Release: c.GetRelease()}}
			views[i] = checkView{Node: s.node.Node, DryRun: s.node.DryRun, Result: s.orderCheck(ctx, c, chip, futile), Who: c.GetWho(), Why: c.GetWhy(), Chip: chip}
		}
		return verb.InTurn(ctx, s.notes, chips, func(i int) error { return s.concludeCheck(ctx, &views[i]) })
	})
}

func (s *session) orderCheck(ctx context.Context, c *pb.Command, chip *status.Chip, futile string) nodelink.Result {
	if futile == "" && !chip.Unhealthy && chip.Check == nil && len(chip.Holders) > 0 {
		futile = fmt.Sprintf("%s is in use by %s, and a check takes no chip from a job", chip.Name, strings.Join(chip.UsedBy, ", "))
	}
	if futile != "" {
		return nodelink.Result{Outcome: nodelink.Refused, Detail: futile, Service: role.Upgrader}
	}
	result, err := s.source.Send(ctx, c)
	if err != nil {
		result.Outcome, result.Detail = nodelink.Failed, err.Error()
	}
	return result
}

// concludeCheck returns nil only for a pass.
func (s *session) concludeCheck(ctx context.Context, v *checkView) (err error) {
	switch v.Outcome {
	case nodelink.Refused:
		err = errors.New("nothing was checked: " + v.Detail)
	case nodelink.Stored:
		err = fmt.Errorf("%s; %w", v.Detail, verb.ErrStored)
	case nodelink.Failed:
		err = errors.New(v.Detail)
	case nodelink.Applied:
		if v.Detail = s.followCheck(ctx, v); v.Detail != "" {
			err = fmt.Errorf(`%s; the check is still to come: see "%s"`, v.Detail, s.node.Command("why %d", v.Chip.ID))
		} else if !v.Passed {
			err = errors.New(v.Chip.Name + " has not passed")
		}
	}
	if *s.json {
		return errors.Join(err, s.printJSON(v))
	}
	return err
}

// followCheck waits for the end of a try, and returns why it has stopped waiting before that.
func (s *session) followCheck(ctx context.Context, v *checkView) (stopped string) {
	p := s.out
	if *s.json {
		p = s.notes
	}
	told, heard := "", time.Now()
	for pause := lookInReset / 4; ctx.Err() == nil; pause = min(2*pause, lookInWait) {
		if n, err := s.source.Status(ctx); err == nil && len(n.Chips) > 0 && !n.Silent() {
			c := n.Chip(v.Chip.ID)
			if c == nil {
				return "the node no longer has " + v.Chip.Name
			}
			switch v.Chip = c; {
			case (c.Check == nil || !c.Check.Awaited) && c.LastCheck == nil:
				return "the node has lost the check's result, with its state or with the part"
			case c.Check == nil || !c.Check.Awaited:
				v.Check, v.Passed = c.LastCheck, c.LastCheck.Passed()
				explain.CheckEnded(p, n, c)
				return ""
			case c.Next.By == answer.ByPerson && c.Next.For == "" && c.Check.Started.IsZero():
				return "the check cannot be made until you " + c.Next.Text
			case c.Next.Text != told:
				told = c.Next.Text
				explain.CheckStep(p, c)
			}
			if n.Stale == "" && !n.Service(role.Resetter).Stopped() {
				heard = time.Now()
			}
		}
		if time.Since(heard) > longestSilence {
			return "the node's services have not all answered for " + words.Duration(longestSilence)
		}
		retry.Pause(ctx, pause)
	}
	return "the command was interrupted"
}
