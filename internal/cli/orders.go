package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/user"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/npuguard/npuguard/internal/model/fact"
	"github.com/npuguard/npuguard/internal/model/role"
	"github.com/npuguard/npuguard/internal/model/words"
	"github.com/npuguard/npuguard/internal/view/explain"
	"github.com/npuguard/npuguard/internal/view/nodelink"
	"github.com/npuguard/npuguard/internal/view/status"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

const (
	// maxWords is the most bytes that the services keep of who and of why.
	maxWords = 1024
	// exitStored is the exit status of a command that is stored and not yet applied.
	exitStored = 3
)

var errStored = errors.New("the command is stored, and will apply by itself: do not send it again")

// orderView is the JSON of release, isolate, forget, pause and resume.
type orderView struct {
	Node   string `json:"node"`
	DryRun bool   `json:"dryRun"`
	nodelink.Result
	Who    string         `json:"who"`
	Why    string         `json:"why,omitempty"`
	Chip   *status.Chip   `json:"chip,omitempty"`   // afterwards
	Resets *status.Resets `json:"resets,omitempty"` // afterwards
}

// composer fills in a command's action. It may return why sending it is of no use. The chip is nil unless one was named.
type composer func(c *pb.Command, n *status.Node, chip *status.Chip) (futile string, err error)

// orderFlags are the flags of every command that changes something.
type orderFlags struct {
	nodeFlags
	who, why *string
}

// signed returns a command that lacks only its action.
func (f orderFlags) signed() (*pb.Command, error) {
	c := &pb.Command{Who: words.Valid(signature(*f.who)), Why: words.Valid(*f.why)}
	if len(c.Who) > maxWords || len(c.Why) > maxWords {
		return nil, fmt.Errorf("--reason and --who may each have at most %d bytes, and a byte that is not UTF-8 counts as four: link to the ticket for the rest", maxWords)
	}
	return c, nil
}

// bindOrder makes cmd send a command.
func bindOrder(cmd *cobra.Command, compose composer) orderFlags {
	cmd.Long += `

It returns once the command has been applied. The exit status is 1 if it was refused, and 3 if it
is stored until its service is back.`
	flags := orderFlags{
		nodeFlags: bindNodeFlags(cmd),
		why:       cmd.Flags().String("reason", "", "why, as `text` for the record"),
		who:       cmd.Flags().String("who", "", "your `name`, for the record (default the user, or the one behind sudo)"),
	}
	flags.offerNode(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		c, err := flags.signed()
		if err != nil {
			return err
		}
		return flags.run(cmd, role.Operator, func(ctx context.Context, s *session) error {
			if s.node.Silent() {
				return fmt.Errorf("nothing was sent: %s is silent, and the hub keeps no command for later. On the node itself the command works without the hub", s.node.Node)
			}
			var chip *status.Chip
			if len(args) > 0 {
				if chip, err = findChip(s.node, args[0]); err != nil {
					return err
				}
			}
			futile, err := compose(c, s.node, chip)
			if err != nil {
				return err
			}
			result := nodelink.Result{Outcome: nodelink.Refused, Detail: futile, Service: fact.KindOfCommand(c).AppliedBy}
			if futile == "" {
				if result, err = s.source.Send(ctx, c); err != nil {
					return err
				}
			}
			return s.tellResult(ctx, c, chip, result)
		})
	}
	return flags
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

func (s *session) tellResult(ctx context.Context, c *pb.Command, chip *status.Chip, result nodelink.Result) (err error) {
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
		err = s.printJSON(view)
	} else if result.Outcome == nodelink.Applied {
		explain.Applied(s.out, c, s.node, after)
		notices = s.out
	}
	explain.Notices(notices, after)
	switch result.Outcome {
	case nodelink.Refused:
		return errors.New("nothing changed: " + result.Detail)
	case nodelink.Stored:
		return fmt.Errorf("%s; %w", result.Detail, errStored)
	case nodelink.Applied, nodelink.Failed:
	}
	return err
}
