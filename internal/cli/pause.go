package cli

import (
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/npuguard/npuguard/internal/view/status"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

const longestPause = 365 * 24 * time.Hour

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
	bindPause(cmd, func(c *pb.Command, _ *status.Node, _ *status.Chip) (string, error) {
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
	bindPause(cmd, func(c *pb.Command, _ *status.Node, _ *status.Chip) (string, error) {
		c.Action = &pb.Command_Resume_{Resume: &pb.Command_Resume{}}
		return "", nil
	})
	return cmd
}
