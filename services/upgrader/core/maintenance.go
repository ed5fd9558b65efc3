package core

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/npuguard/npuguard/internal/model/excuse"
	"github.com/npuguard/npuguard/internal/model/npu"
	"github.com/npuguard/npuguard/internal/model/stamp"
	"github.com/npuguard/npuguard/internal/model/words"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// A chip in maintenance keeps its faults and its health. Only the rules look away.

func (u *Upgrader) maintained(c *chip) bool { return u.maintenance.Of(c.info.GetId()) != nil }

// maintain carries out a command, for all of its chips or for none.
func (u *Upgrader) maintain(cmd *pb.Command, sent stamp.Stamp) (refusal string) {
	order := cmd.GetMaintain()
	if refusal = excuse.Malformed(order); refusal != "" {
		return refusal
	}
	for _, id := range order.GetChips() {
		if u.find(npu.ChipID(id)) == nil {
			u.effects.Checkpoint = true
			return fmt.Sprintf("this node has no chip %d", id)
		}
	}
	u.lapse(sent, 0)
	who := cmp.Or(cmd.GetWho(), "unknown")
	if !order.GetEnd() {
		begun := excuse.Ordered(cmd, sent, &u.timeline)
		begun.Maintenance.Who = who
		u.beginMaintenance(begun, false)
		return ""
	}
	ended := u.maintenance.End(order.GetChips())
	for _, o := range ended {
		u.endMaintenance(o, who, u.timeline.Peek(sent))
	}
	if len(ended) == 0 {
		return `there is no such maintenance to end: "npuguard status" shows the chips that are in one`
	}
	return ""
}

func (u *Upgrader) beginMaintenance(o *pb.MaintenanceOrder, adopted bool) {
	u.maintenance.Begin(o)
	for _, c := range u.chips {
		for _, t := range c.tracks {
			// An open episode grows no longer meanwhile, or a later duration rule would find it long.
			if t.active && excuse.Covers(o, c.info.GetId()) {
				t.onset = u.timeline.Latest().Add(excuse.LongestMaintenance)
			}
		}
	}
	u.publishMaintenance(&pb.MaintenanceChanged{Order: o, Adopted: adopted})
}

// endMaintenance times the faults that are still active from the given moment. With no who, the time was over.
func (u *Upgrader) endMaintenance(o *pb.MaintenanceOrder, who string, at stamp.Moment) {
	for _, c := range u.chips {
		for _, t := range c.tracks {
			if !t.active || !excuse.Covers(o, c.info.GetId()) {
				continue
			}
			if t.onset = at; u.excuses(c, t.code, at) && (t.excused || t.code.Outage()) {
				t.onset = u.reset.Until
			}
		}
	}
	u.publishMaintenance(&pb.MaintenanceChanged{Order: o, Ended: true, EndedBy: who})
}

func (u *Upgrader) publishMaintenance(changed *pb.MaintenanceChanged) {
	changed = proto.CloneOf(changed)
	changed.Order.UntilNanos = 0
	u.effects.Facts = append(u.effects.Facts, &pb.Fact{Body: &pb.Fact_Maintenance{Maintenance: changed}})
}

// lapse follows the placing of a stamp, and ends the maintenances whose time is over.
func (u *Upgrader) lapse(s stamp.Stamp, off time.Duration) {
	for _, o := range u.maintenance.Pass(s, off, u.timeline.Latest()) {
		u.endMaintenance(o, "", stamp.Moment{Elapsed: time.Duration(o.GetUntilNanos()), Wall: time.UnixMilli(o.GetMaintenance().GetUntilMs())})
	}
}

// MaintenanceEndsIn returns how long it is until the first maintenance is over, which is 0 or less if one is.
// That needs no reading, as the chip may be blind or gone: a checkpoint that is stamped then or later ends it.
func (u *Upgrader) MaintenanceEndsIn(now stamp.Stamp) (left time.Duration, ever bool) {
	for _, o := range u.maintenance {
		if until := time.Duration(o.GetUntilNanos()) - u.timeline.Peek(now).Elapsed; !ever || until < left {
			left, ever = until, true
		}
	}
	return left, ever
}

// adoptMaintenance gives a new state the maintenances of the one that was lost.
func (u *Upgrader) adoptMaintenance(found []*pb.MaintenanceOrder, at stamp.Stamp) {
	if u.informed || len(u.maintenance) > 0 {
		return
	}
	for _, o := range found[:min(len(found), npu.MaxChips+1)] {
		if o = excuse.Adopted(o, u.timeline.Peek(at)); o == nil {
			continue
		}
		u.beginMaintenance(o, true)
		// The detector may have been quicker than the cmwriter.
		since := o.GetMaintenance().GetSinceMs()
		for _, c := range u.chips {
			if !excuse.Covers(o, c.info.GetId()) {
				continue
			}
			why := words.Save("the chip was in maintenance")
			for _, t := range c.tracks {
				u.uncount(c, t, func(ms int64) bool { return ms >= since }, why)
			}
			for _, r := range slices.Clone(c.reasons) {
				if r.kind == pb.ReasonKind_REASON_KIND_DURATION && !r.adopted && len(r.occurrencesMs) > 0 && r.occurrencesMs[0] >= since {
					u.withdraw(c, r, why)
				}
			}
		}
	}
}

// boundMaintenance shortens who and why, which the verdict repeats for each chip. The journal has them whole.
func (u *Upgrader) boundMaintenance() {
	length := maxMaintenanceWords * fullChips / max(len(u.chips), len(u.maintenance), fullChips)
	for i, o := range u.maintenance {
		if m := o.GetMaintenance(); max(len(m.GetWho()), len(m.GetWhy())) > length {
			o = proto.CloneOf(o)
			o.Maintenance.Who, o.Maintenance.Why = words.Clip(m.GetWho(), length), words.Clip(m.GetWhy(), length)
			u.maintenance = slices.Clone(u.maintenance)
			u.maintenance[i] = o
		}
	}
}

// shownInventory does not call missing chips overdue while all of the node is in maintenance, as someone may have taken them out.
func (u *Upgrader) shownInventory() *pb.Inventory {
	all := len(u.chips) > 0 && !slices.ContainsFunc(u.chips, func(c *chip) bool { return !u.maintained(c) })
	if !u.inventory.GetMissingOverdue() || !all && u.maintenance.OfNode() == nil {
		return u.inventory
	}
	shown := proto.CloneOf(u.inventory)
	shown.MissingOverdue = false
	return shown
}
