package core

import (
	"slices"
	"time"

	"github.com/npuguard/npuguard/internal/npu"
	"github.com/npuguard/npuguard/internal/stamp"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// A replay asks these after every event, for which a verdict on the whole node would be too slow.

// Unhealthy reports whether [Upgrader.Health] calls the chip unhealthy.
func (u *Upgrader) Unhealthy(id npu.ChipID) bool {
	c := u.chips[id]
	if c == nil || !u.informed {
		return false
	}
	if u.rules.policy.GetDuoFailsTogether() && u.inventory.GetProduct() == pb.Product_PRODUCT_300I_DUO && u.listed(c) {
		return slices.ContainsFunc(u.inventory.GetChips(), func(other *pb.Chip) bool {
			return other.GetCardId() == c.info.GetCardId() && u.harmed(u.chips[npu.ChipID(other.GetId())])
		})
	}
	return u.harmed(c)
}

func (u *Upgrader) harmed(c *chip) bool {
	inUse := slices.Contains(u.inUse, c.info.GetId())
	harmful := func(code npu.Code, level pb.Level) bool { return !code.Network() && harms(code, level, inUse) }
	return !c.read || !u.listed(c) || c.isolationID != "" ||
		slices.ContainsFunc(c.tracks, func(t *track) bool { return t.active && harmful(t.code, u.rules.level(t.code, t.severity)) }) ||
		slices.ContainsFunc(c.reasons, func(r *reason) bool { return harmful(r.code, r.level) })
}

// DueIn is [Upgrader.Due] for one chip: how long it is until a reading would decide something, which is 0 if one would now.
func (u *Upgrader) DueIn(id npu.ChipID, now stamp.Stamp) (left time.Duration, ever bool) {
	c := u.chips[id]
	if c == nil || !u.listed(c) || u.blind(c) != "" {
		return 0, false
	}
	for _, deadline := range u.deadlines(c) {
		if until := max(deadline.Sub(u.timeline.Peek(now))+time.Nanosecond, 0); !ever || until < left {
			left, ever = until, true
		}
	}
	return left, ever
}
