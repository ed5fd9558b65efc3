package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/user"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/npuguard/npuguard/internal/explain"
	"github.com/npuguard/npuguard/internal/nodestatus"
	"github.com/npuguard/npuguard/internal/npu"
	"github.com/npuguard/npuguard/internal/order"
	"github.com/npuguard/npuguard/internal/role"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

const (
	// maxWords is the most bytes that the services keep of who and of why.
	maxWords     = 1024
	longestPause = 365 * 24 * time.Hour
	// exitStored is the exit status of a command that is stored and not yet applied.
	exitStored = 3
)

var errStored = errors.New("the command is stored, and will apply by itself: do not send it again")

// orderView is the JSON of release, isolate, pause and resume.
type orderView struct {
	Node   string `json:"node"`
	DryRun bool   `json:"dryRun"`
	order.Result
	Who    string             `json:"who"`
	Why    string             `json:"why,omitempty"`
	Chip   *nodestatus.Chip   `json:"chip,omitempty"`   // afterwards
	Resets *nodestatus.Resets `json:"resets,omitempty"` // afterwards
}

// composer fills in a command's action. It may return why sending it is of no use.
type composer func(c *pb.Command, n *nodestatus.Node, args []string) (futile string, err error)

// orderFlags are the flags of every command that changes something.
type orderFlags struct {
	nodeFlags
	who, why *string
}

// signed returns a command that lacks only its action.
func (f orderFlags) signed() (*pb.Command, error) {
	c := &pb.Command{Who: strings.ToValidUTF8(signature(*f.who), "?"), Why: strings.ToValidUTF8(*f.why, "?")}
	if len(c.Who) > maxWords || len(c.Why) > maxWords {
		return nil, fmt.Errorf("--reason and --who may each have at most %d bytes: link to the ticket for the rest", maxWords)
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
			futile, err := compose(c, s.node, args)
			if err != nil {
				return err
			}
			result := order.Result{Outcome: order.Refused, Detail: futile, Service: order.Applier(c)}
			if futile == "" {
				if result, err = s.source.Send(ctx, c); err != nil {
					return err
				}
			}
			return s.tellResult(ctx, c, result)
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

func (s *session) tellResult(ctx context.Context, c *pb.Command, result order.Result) (err error) {
	after := s.node
	if result.Outcome == order.Applied {
		if after, err = s.source.Status(ctx); err != nil {
			return fmt.Errorf("the command was applied, but then %w", err)
		}
	}
	notices := s.notes
	if *s.json {
		view := orderView{Node: after.Node, DryRun: after.DryRun, Result: result, Who: c.GetWho(), Why: c.GetWhy(), Resets: &after.Resets}
		if result.Service == role.Upgrader {
			view.Chip, view.Resets = after.Chip(npu.ChipID(cmp.Or(c.GetRelease().GetChip(), c.GetIsolate().GetChip()))), nil
		}
		err = s.printJSON(view)
	} else if result.Outcome == order.Applied {
		explain.Applied(s.out, c, s.node, after)
		notices = s.out
	}
	explain.Notices(notices, after)
	switch result.Outcome {
	case order.Refused:
		return errors.New("nothing changed: " + result.Detail)
	case order.Stored:
		return fmt.Errorf("%s; %w", result.Detail, errStored)
	default:
		return err
	}
}

func releaseCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "release {CHIP | --code CODE --since TIME}",
		Short: "Put an isolated chip back in service",
		Long: `Release ends a chip's isolation, and forgets the occurrences that led to it. A fault that is still
active keeps the chip out of service all the same. Escalations to other levels stay, unless you
add --all-levels or name their code.

With --code and --since in place of a chip, it lists the chips that the code isolated in that
period, asks, and releases those alone. With --all it does so across the fleet.`,
		Example: `  npuguard release 5 --reason "reseated the card"
  npuguard release 5 --all-levels
  npuguard release 5 --code 81078603
  npuguard release --code 80E18005 --since 1h --all --reason "a job's bug"`,
	}
	all := cmd.Flags().Bool("all-levels", false, "also remove escalations to levels other than ManuallySeparateNPU")
	code := cmd.Flags().String("code", "", "remove only the escalations of this fault `code`, at whatever level")
	flags := bindOrder(cmd, func(c *pb.Command, n *nodestatus.Node, args []string) (string, error) {
		chip, err := findChip(n, args[0])
		if err != nil {
			return "", err
		}
		// With the id, a command that has to wait frees no later isolation than the one that was seen.
		release := &pb.Command_Release{Chip: uint32(chip.ID), IsolationId: chip.IsolationID, AllLevels: *all}
		if cmd.Flags().Changed("code") {
			only, err := npu.ParseCode(*code)
			if err != nil {
				return "", fmt.Errorf("--code: %w", err)
			}
			release.Code, release.AllLevels = uint64(only), true
		}
		c.Action = &pb.Command_Release_{Release: release}
		return explain.Futile(release, n, chip), nil
	})
	chipArgument(cmd, flags.nodeFlags, true, func(c nodestatus.Chip) bool { return len(c.Reasons) > 0 })
	offerMany(cmd, flags, code)
	return cmd
}

func isolateCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "isolate CHIP",
		Short: "Take a chip out of service until someone releases it",
		Long: `Isolate lists a chip in ManuallySeparateNPU. It is then unhealthy, so a scheduler may move the job
that is using it. No quiet time releases it, and it is not reset.`,
		Example: `  npuguard isolate 5 --reason "wrong results, ticket 4711"`,
	}
	flags := bindOrder(cmd, func(c *pb.Command, n *nodestatus.Node, args []string) (string, error) {
		chip, err := findChip(n, args[0])
		if err == nil {
			c.Action = &pb.Command_Isolate_{Isolate: &pb.Command_Isolate{Chip: uint32(chip.ID)}}
		}
		return "", err
	})
	chipArgument(cmd, flags.nodeFlags, true, nil)
	return cmd
}

func wholeNode(example string) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		if len(args) > 0 {
			return fmt.Errorf("%s is for the whole node and takes only flags, as in: %s %s", cmd.Name(), cmd.CommandPath(), example)
		}
		return nil
	}
}

func pauseCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "pause",
		Short: "Start no more resets on a node, or on all",
		Long: `Pause stops new resets until "npuguard resume", or for the time given. A reset that has started goes
on, and so do isolation and release. A pause survives restarts, and a later one replaces it.

With --all it pauses the fleet, also nodes that join later, and names those that have not
answered within --timeout. The fleet's pause and a node's own are kept apart.`,
		Example: `  npuguard pause --for 2h --reason "firmware upgrade"`,
		Args:    wholeNode(`--for 2h --reason "firmware upgrade"`),
	}
	length := cmd.Flags().String("for", "", "end the pause after this `time`, such as 90m, 2h or 7d")
	bindPause(cmd, func(c *pb.Command, _ *nodestatus.Node, _ []string) (string, error) {
		d, ok := parseSpan(*length)
		if cmd.Flags().Changed("for") && (!ok || d < time.Second || d > longestPause) {
			return "", fmt.Errorf("--for is %.40q: write a time from 1s to 365d, such as 2h, or leave it out to pause until resumed", *length)
		}
		c.Action = &pb.Command_Pause_{Pause: &pb.Command_Pause{Seconds: uint32(d / time.Second)}}
		return "", nil
	})
	return cmd
}

func resumeCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "resume",
		Short:   "End a pause of resets",
		Long:    `Resume lets resets start again. A faulty chip's group must then be idle for the usual time first.`,
		Example: `  npuguard resume --reason "upgrade done"`,
		Args:    wholeNode(`--reason "upgrade done"`),
	}
	bindPause(cmd, func(c *pb.Command, _ *nodestatus.Node, _ []string) (string, error) {
		c.Action = &pb.Command_Resume_{Resume: &pb.Command_Resume{}}
		return "", nil
	})
	return cmd
}
