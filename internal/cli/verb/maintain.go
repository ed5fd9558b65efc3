package verb

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/npuguard/npuguard/internal/model/excuse"
	"github.com/npuguard/npuguard/internal/model/pick"
	"github.com/npuguard/npuguard/internal/view/status"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// Maintain gives the command its words and options, and returns what reads those once they are parsed.
// It composes one command for all the chips, so that it applies to all or none.
func Maintain(cmd *cobra.Command) func(lists []string) (Composer, error) {
	cmd.Short = "Take chips out as their jobs end, to work on them"
	cmd.Long = `Maintain gives the chips to no new job, and lets running jobs finish. Meanwhile their faults are
recorded and not counted, and no chip of their group is reset, except by "npuguard reset".
With no chip named it is for the whole node, and for any chip that appears meanwhile.

It ends with --end, or when its time is over. It survives restarts and reboots, and for the chips
that it names a later one replaces it.`
	length := cmd.Flags().String("for", "", "end the maintenance after this `time`, from 1s to 30d, such as 90m or 2h")
	end := cmd.Flags().Bool("end", false, "end the maintenance of these chips now, or with none named every one")
	return func(lists []string) (Composer, error) {
		d, ok := ParseSpan(*length)
		switch timed := cmd.Flags().Changed("for"); {
		case *end && timed:
			return nil, errors.New("give --for to begin a maintenance, or --end to end one, but not both")
		case !*end && !timed:
			return nil, errors.New("say for how long, as in --for 2h, or give --end")
		case timed && (!ok || d < time.Second || d > excuse.LongestMaintenance):
			return nil, fmt.Errorf("--for is %.40q: write a time from 1s to 30d, such as 2h", *length)
		}
		return func(c *pb.Command, n *status.Node, _ *status.Chip) (string, error) {
			chips, err := FindChips(n, lists)
			ids := pick.Each(chips, func(c *status.Chip) uint32 { return uint32(c.ID) })
			slices.Sort(ids)
			c.Action = &pb.Command_Maintain_{Maintain: &pb.Command_Maintain{Chips: ids, End: *end, Seconds: uint32(d / time.Second)}}
			return n.Unmaintainable(), err
		}, nil
	}
}
