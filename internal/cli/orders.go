package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/user"
	"slices"
	"strconv"

	"github.com/spf13/cobra"
	"google.golang.org/protobuf/proto"

	"github.com/npuguard/npuguard/internal/cli/verb"
	"github.com/npuguard/npuguard/internal/model/fact"
	"github.com/npuguard/npuguard/internal/model/pick"
	"github.com/npuguard/npuguard/internal/model/role"
	"github.com/npuguard/npuguard/internal/view/explain"
	"github.com/npuguard/npuguard/internal/view/nodelink"
	"github.com/npuguard/npuguard/internal/view/status"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// orderView is the JSON of release, isolate, forget, maintain, pause and resume.
type orderView struct {
	Node   string `json:"node"`
	DryRun bool   `json:"dryRun"`
	nodelink.Result
	Who    string         `json:"who"`
	Why    string         `json:"why,omitempty"`
	Chip   *status.Chip   `json:"chip,omitempty"`   // afterwards
	Chips  []status.Chip  `json:"chips,omitempty"`  // afterwards, for maintain
	Resets *status.Resets `json:"resets,omitempty"` // afterwards
}

// orderFlags are the flags of every command that changes something.
type orderFlags struct {
	nodeFlags
	who, why *string
}

// signed returns a command that lacks only its action.
func (f orderFlags) signed() (*pb.Command, error) {
	c, ok := verb.Sign(signature(*f.who), *f.why)
	if !ok {
		return nil, fmt.Errorf("--reason and --who may each have at most %d bytes, and a byte that is not UTF-8 counts as four: link to the ticket for the rest", verb.MaxWords)
	}
	return c, nil
}

// bindOrderFlags adds the flags of a command that changes something.
func bindOrderFlags(cmd *cobra.Command) orderFlags {
	flags := orderFlags{
		nodeFlags: bindNodeFlags(cmd),
		why:       verb.Reason(cmd),
		who:       cmd.Flags().String("who", "", "your `name`, for the record (default the user, or the one behind sudo)"),
	}
	flags.offerNode(cmd)
	return flags
}

// bindOrder makes cmd send a command, or one for each chip that is named.
func bindOrder(cmd *cobra.Command, compose verb.Composer) orderFlags {
	cmd.Long += `

It returns once the command has been applied. The exit status is 1 if it was refused, and 3 if it
is stored until its service is back.`
	flags := bindOrderFlags(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		c, err := flags.signed()
		if err != nil {
			return err
		}
		return flags.run(cmd, role.Operator, func(ctx context.Context, s *session) error {
			if s.node.Silent() {
				return errSilent(s.node)
			}
			chips := []*status.Chip{nil}
			if len(args) > 0 {
				if chips, err = verb.FindChips(s.node, args); err != nil {
					return err
				}
			}
			return s.orderEach(ctx, c, chips, compose)
		})
	}
	return flags
}

func errSilent(n *status.Node) error {
	return fmt.Errorf("nothing was sent: %s is silent, and the hub keeps no command for later. On the node itself the command works without the hub", n.Node)
}

// orderEach sends one command for each chip, but none until all are composed. A refusal does not stop the rest.
func (s *session) orderEach(ctx context.Context, signed *pb.Command, chips []*status.Chip, compose verb.Composer) (err error) {
	commands, futile := make([]*pb.Command, len(chips)), make([]string, len(chips))
	for i, chip := range chips {
		commands[i] = proto.CloneOf(signed)
		if futile[i], err = compose(commands[i], s.node, chip); err != nil {
			return err
		}
	}
	return verb.InTurn(ctx, s.notes, chips, func(i int) (err error) {
		result := nodelink.Result{Outcome: nodelink.Refused, Detail: futile[i], Service: fact.KindOfCommand(commands[i]).AppliedBy}
		if futile[i] == "" {
			if result, err = s.source.Send(ctx, commands[i]); err != nil {
				return err
			}
		}
		return s.tellResult(ctx, commands[i], chips[i], result, i == len(chips)-1)
	})
}

// signature names the person. The account is always part of it, since --who is only a claim.
func signature(claimed string) string {
	account := "uid " + strconv.Itoa(os.Getuid())
	if u, err := user.Current(); err == nil {
		account = u.Username
	}
	if person := cmp.Or(claimed, os.Getenv("SUDO_USER"), account); person != account {
		return person + " (as " + account + ")"
	}
	return account
}

// tellResult adds the node's notices only to the last result.
func (s *session) tellResult(ctx context.Context, c *pb.Command, chip *status.Chip, result nodelink.Result, last bool) (err error) {
	after := s.node
	if result.Outcome == nodelink.Applied {
		if after, err = s.source.Status(ctx); err != nil {
			return fmt.Errorf("the command was applied, but then %w", err)
		}
	}
	notices := s.notes
	if *s.json {
		view := orderView{Node: after.Node, DryRun: after.DryRun, Result: result, Who: c.GetWho(), Why: c.GetWhy(), Resets: &after.Resets}
		if chip != nil {
			view.Chip, view.Resets = after.Chip(chip.ID), nil
		}
		if order := c.GetMaintain(); order != nil {
			view.Resets, view.Chips = nil, pick.All(after.Chips, func(c status.Chip) bool {
				return len(order.GetChips()) == 0 || slices.Contains(order.GetChips(), uint32(c.ID))
			})
		}
		err = s.printJSON(view)
	} else if result.Outcome == nodelink.Applied {
		explain.Applied(s.out, c, s.node, after)
		notices = s.out
	}
	if last {
		explain.Notices(notices, after)
	}
	switch result.Outcome {
	case nodelink.Refused:
		return errors.New("nothing changed: " + result.Detail)
	case nodelink.Stored:
		return fmt.Errorf("%s; %w", result.Detail, verb.ErrStored)
	case nodelink.Applied, nodelink.Failed:
	}
	return err
}
