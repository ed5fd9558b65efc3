package core

import (
	"github.com/npuguard/npuguard/internal/model/offer"
	"github.com/npuguard/npuguard/internal/model/pick"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// Outages lists every chip, with what keeps it from new pods as far as the verdict does. It is nil before the first verdict.
func (u *Upgrader) Outages() *pb.Outages {
	if !u.informed {
		return nil
	}
	node := &pb.Health{Inventory: u.inventory, Unread: u.unread}
	return &pb.Outages{Chips: pick.Each(u.chips, func(c *chip) *pb.Outages_Chip {
		told := &pb.Outages_Chip{Chip: c.info.GetId(), Name: c.info.GetName(), Part: c.part(), Outage: u.outage(node, c)}
		if c.stage != pb.Stage_STAGE_IN_SERVICE {
			told.SinceMs = c.since.Wall.UnixMilli()
		}
		return told
	})}
}

func (u *Upgrader) outage(node *pb.Health, c *chip) *pb.Outage {
	switch c.stage {
	case pb.Stage_STAGE_ISOLATED:
		o := &pb.Outage{Cause: pb.OutageCause_OUTAGE_CAUSE_ISOLATED}
		if r := pick.First(c.reasons, func(r *reason) bool { return r.level == isolated }); r != nil && r.code != 0 {
			o.Spelling = u.rules.spelling(r.code)
		}
		return o
	case pb.Stage_STAGE_FAULTY:
		return &pb.Outage{Cause: pb.OutageCause_OUTAGE_CAUSE_FAULT, Spelling: u.oldestHarm(c)}
	case pb.Stage_STAGE_ABSENT:
		return &pb.Outage{Cause: pb.OutageCause_OUTAGE_CAUSE_ABSENT}
	case pb.Stage_STAGE_OUT_WITH_CARD:
		o := &pb.Outage{Cause: pb.OutageCause_OUTAGE_CAUSE_NEIGHBOUR_CARD}
		if other := pick.First(u.chips, func(other *chip) bool { return other != c && other.info.GetCardId() == c.info.GetCardId() }); other != nil {
			o.ForChip = other.info.GetId()
		}
		return o
	case pb.Stage_STAGE_CHECKING:
		return &pb.Outage{Cause: pb.OutageCause_OUTAGE_CAUSE_CHECK}
	case pb.Stage_STAGE_IN_SERVICE, pb.Stage_STAGE_UNSPECIFIED:
	}
	switch barred := offer.Barred(node, &pb.ChipHealth{Chip: c.info, Maintenance: u.maintenance.Of(c.info.GetId()).GetMaintenance()}); {
	case barred.Planned():
		return &pb.Outage{Cause: pb.OutageCause_OUTAGE_CAUSE_MAINTENANCE}
	case barred != offer.Why{}:
		return &pb.Outage{Cause: pb.OutageCause_OUTAGE_CAUSE_WITHHELD}
	case u.shownCheck(c) != nil:
		return &pb.Outage{Cause: pb.OutageCause_OUTAGE_CAUSE_CHECK}
	}
	return nil
}

// oldestHarm spells the code of the first reason that keeps the chip out, or else of the oldest such fault.
func (u *Upgrader) oldestHarm(c *chip) string {
	if r := pick.First(c.reasons, func(r *reason) bool { return r.code.KeepsOut(r.level) }); r != nil {
		return u.rules.spelling(r.code)
	}
	var oldest *track
	for _, t := range c.tracks {
		if t.active && t.code.KeepsOut(u.rules.level(t.code, t.severity)) && (oldest == nil || t.episode < oldest.episode) {
			oldest = t
		}
	}
	if oldest == nil {
		return ""
	}
	return u.rules.spelling(oldest.code)
}
