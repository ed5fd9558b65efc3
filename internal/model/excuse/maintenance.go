package excuse

import (
	"fmt"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/npuguard/npuguard/internal/model/npu"
	"github.com/npuguard/npuguard/internal/model/pick"
	"github.com/npuguard/npuguard/internal/model/stamp"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// LongestMaintenance bounds one order, so that a forgotten one hides no bad chip for good.
const LongestMaintenance = 30 * 24 * time.Hour

// wallSlack is how far the wall clock may drift before the end of a maintenance is shown anew, which rewrites the ConfigMap.
const wallSlack = 2 * time.Second

// Maintenance is the orders in force, oldest first. No chip is in two.
// States that were handed out share the list and its orders, so neither is ever changed in place.
type Maintenance []*pb.MaintenanceOrder

// Covers reports whether the order is for the chip.
func Covers(o *pb.MaintenanceOrder, chip uint32) bool {
	if len(o.GetChips()) == 0 {
		return !slices.Contains(o.GetExcept(), chip)
	}
	return slices.Contains(o.GetChips(), chip)
}

// Of returns the chip's order, or nil.
func (m Maintenance) Of(chip uint32) *pb.MaintenanceOrder {
	return pick.First(m, func(o *pb.MaintenanceOrder) bool { return Covers(o, chip) })
}

// OfNode returns the order for the whole node, or nil.
func (m Maintenance) OfNode() *pb.MaintenanceOrder {
	return pick.First(m, func(o *pb.MaintenanceOrder) bool { return len(o.GetChips()) == 0 })
}

// Malformed returns what is wrong with the command on any node; "" if nothing is.
func Malformed(c *pb.Command_Maintain) string {
	switch length := time.Duration(c.GetSeconds()) * time.Second; {
	case len(c.GetChips()) > npu.MaxChips || slices.ContainsFunc(c.GetChips(), func(id uint32) bool { return npu.ChipID(id) > npu.MaxChipID }):
		return fmt.Sprintf("a maintenance is for at most %d chips, numbered up to %d", npu.MaxChips, npu.MaxChipID)
	case c.GetEnd() && length != 0:
		return "a command that ends a maintenance has no length"
	case !c.GetEnd() && (length == 0 || length > LongestMaintenance):
		return "a maintenance lasts from 1s to 30d"
	}
	return ""
}

// Ordered returns the order that a command gives. Its stamp may be of a boot that the timeline has yet to see, or another machine's.
func Ordered(c *pb.Command, sent stamp.Stamp, timeline *stamp.Timeline) *pb.MaintenanceOrder {
	until := timeline.Peek(sent).Add(time.Duration(c.GetMaintain().GetSeconds()) * time.Second)
	return &pb.MaintenanceOrder{
		Maintenance: &pb.Maintenance{Who: c.GetWho(), Why: c.GetWhy(), SinceMs: sent.Wall.UnixMilli(), UntilMs: until.Wall.UnixMilli()},
		Chips:       pick.Ascending(c.GetMaintain().GetChips()), UntilNanos: int64(until.Elapsed),
	}
}

// Adopted returns an order of which only the wall clock tells the end; nil if that has come.
func Adopted(o *pb.MaintenanceOrder, now stamp.Moment) *pb.MaintenanceOrder {
	left := min(time.UnixMilli(o.GetMaintenance().GetUntilMs()).Sub(now.Wall), LongestMaintenance)
	if left <= 0 || o.GetMaintenance() == nil {
		return nil
	}
	o = proto.CloneOf(o)
	o.Chips, o.Except = pick.Ascending(o.GetChips()), pick.Ascending(o.GetExcept())
	o.UntilNanos, o.Maintenance.UntilMs = int64(now.Elapsed+left), now.Wall.Add(left).UnixMilli()
	return o
}

// Begin adds an order, which replaces any earlier one for its chips.
func (m *Maintenance) Begin(o *pb.MaintenanceOrder) {
	m.End(o.GetChips())
	*m = append(*m, o)
}

// End takes the chips out of their orders, or ends all if there are none. It returns the parts that have ended.
func (m *Maintenance) End(chips []uint32) (ended Maintenance) {
	all := *m
	if *m = nil; len(chips) == 0 {
		return all
	}
	for _, o := range all {
		out := pick.All(pick.Ascending(chips), func(id uint32) bool { return Covers(o, id) })
		if len(out) == 0 {
			*m = append(*m, o)
			continue
		}
		ended = append(ended, &pb.MaintenanceOrder{Maintenance: o.GetMaintenance(), Chips: out})
		rest := proto.CloneOf(o)
		if len(o.GetChips()) == 0 {
			rest.Except = pick.Ascending(append(rest.Except, out...))
		} else if rest.Chips = slices.DeleteFunc(rest.Chips, func(id uint32) bool { return slices.Contains(out, id) }); len(rest.Chips) == 0 {
			continue
		}
		*m = append(*m, rest)
	}
	return ended
}

// Pass follows the placing of a stamp, and returns the orders whose time is over at now, the timeline's furthest moment.
// off is how long the node was off before the stamp's boot. Only the wall clock tells that, so it uses up no maintenance.
func (m *Maintenance) Pass(s stamp.Stamp, off time.Duration, now stamp.Moment) (over Maintenance) {
	all := *m
	*m = nil
	for _, o := range all {
		until := time.Duration(o.GetUntilNanos())
		if o.GetMaintenance().GetSinceMs() < s.Wall.Add(-s.Uptime).UnixMilli() {
			until += off
		}
		wall := now.Wall.Add(until - now.Elapsed)
		if int64(until) != o.GetUntilNanos() || wall.Sub(time.UnixMilli(o.GetMaintenance().GetUntilMs())).Abs() > wallSlack {
			o = proto.CloneOf(o)
			o.UntilNanos, o.Maintenance.UntilMs = int64(until), wall.UnixMilli()
		}
		if until <= now.Elapsed {
			over = append(over, o)
		} else {
			*m = append(*m, o)
		}
	}
	return over
}
