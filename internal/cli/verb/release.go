package verb

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"google.golang.org/protobuf/proto"

	"github.com/npuguard/npuguard/internal/host/wakeup"
	"github.com/npuguard/npuguard/internal/model/npu"
	"github.com/npuguard/npuguard/internal/model/pick"
	"github.com/npuguard/npuguard/internal/model/words"
	"github.com/npuguard/npuguard/internal/view/explain"
	"github.com/npuguard/npuguard/internal/view/status"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

const maxAnswer = 64 // bytes of a person's yes or no

// Release gives the command its words and options, of which it returns --code.
func Release(cmd *cobra.Command) (Composer, *string) {
	cmd.Short = "Put an isolated chip back in service"
	cmd.Long = `Release ends a chip's isolation, and forgets the faults that led to it. A fault that is still
active keeps the chip out of service all the same. Escalations to other levels stay, unless you
add --all-levels or name their code.

It also lets the chip off a check that it owes.`
	all := cmd.Flags().Bool("all-levels", false, "also remove escalations to levels other than ManuallySeparateNPU")
	code := cmd.Flags().String("code", "", "remove only the escalations of this fault `code`, at whatever level")
	compose := func(c *pb.Command, n *status.Node, chip *status.Chip) (string, error) {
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
	}
	return compose, code
}

// Sweep is a release by code and time, in place of by chip.
type Sweep struct {
	Code  npu.Code
	Since time.Time
}

// CheckSweep refuses the options that cannot go together in a [Sweep]. The example in its refusal ends with tail.
func CheckSweep(cmd *cobra.Command, code, since, tail string, namesChip bool) error {
	switch {
	case namesChip && cmd.Flags().Changed("since"):
		return errors.New("name a chip or give --since, not both")
	case code == "" || since == "":
		return fmt.Errorf(`to release many chips give both --code and --since, as in "%s --code 80E18005 --since 1h%s"`, cmd.CommandPath(), tail)
	case cmd.Flags().Changed("all-levels"):
		return errors.New("--since releases only isolations: for --all-levels name a chip")
	}
	return nil
}

// ParseSweep reads --code and --since.
func ParseSweep(code, since string, now time.Time) (s Sweep, err error) {
	if s.Code, err = npu.ParseCode(code); err != nil {
		return s, fmt.Errorf("--code: %w", err)
	}
	s.Since, err = ParseSince(since, now)
	return s, err
}

// On lists the node's isolations that the sweep ends.
func (s Sweep) On(n *status.Node) []status.Isolation {
	return pick.All(n.Isolations(), func(i status.Isolation) bool { return i.Code == s.Code.String() && !i.Began.Before(s.Since) })
}

// Command ends one of them, in the name of whoever signed.
func (s Sweep) Command(signed *pb.Command, i status.Isolation) *pb.Command {
	// With the id, a chip that was released and isolated anew while the person thought it over stays isolated.
	c := proto.CloneOf(signed)
	c.Action = &pb.Command_Release_{Release: &pb.Command_Release{Chip: uint32(i.Chip), IsolationId: i.ID, Code: uint64(s.Code)}}
	return c
}

// Confirm asks whether to release the chips.
func Confirm(ctx context.Context, cmd *cobra.Command, plan []status.Isolation) error {
	fmt.Fprintf(cmd.ErrOrStderr(), "Release %s on %s? [y/N] ", words.Count(len(plan), "chip"), words.Count(status.CountNodes(plan), "node"))
	in := wakeup.Reader(ctx, io.LimitReader(cmd.InOrStdin(), maxAnswer))
	defer in.Close()
	line, _ := bufio.NewReader(in).ReadString('\n') // no answer is a no
	if word := strings.ToLower(strings.TrimSpace(line)); ctx.Err() == nil && (word == "y" || word == "yes") {
		return nil
	}
	return errors.New("nothing changed: answer y to release them, or give --yes")
}
