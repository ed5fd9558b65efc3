package verb

import (
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/npuguard/npuguard/internal/view/status"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

const longestPause = 365 * 24 * time.Hour

// Pause gives the command its words and options. Its composer needs no node.
func Pause(cmd *cobra.Command) Composer {
	cmd.Short = "Start no more resets on a node, or on all"
	cmd.Long = `Pause stops new resets until "npuguard resume", or for the time given. A reset that has started goes
on, and so do isolation and release. A pause survives restarts, and a later one replaces it.`
	length := cmd.Flags().String("for", "", "end the pause after this `time`, such as 90m, 2h or 7d")
	return func(c *pb.Command, _ *status.Node, _ *status.Chip) (string, error) {
		d, ok := ParseSpan(*length)
		if cmd.Flags().Changed("for") && (!ok || d < time.Second || d > longestPause) {
			return "", fmt.Errorf("--for is %.40q: write a time from 1s to 365d, such as 2h, or leave it out to pause until resumed", *length)
		}
		c.Action = &pb.Command_Pause_{Pause: &pb.Command_Pause{Seconds: uint32(d / time.Second)}}
		return "", nil
	}
}

// Resume gives the command its words. Its composer needs no node.
func Resume(cmd *cobra.Command) Composer {
	cmd.Short = "End a pause of resets"
	cmd.Long = `Resume lets resets start again. A faulty chip's group must then be idle for the usual time first.`
	return func(c *pb.Command, _ *status.Node, _ *status.Chip) (string, error) {
		c.Action = &pb.Command_Resume_{Resume: &pb.Command_Resume{}}
		return "", nil
	}
}
