package core

import (
	"cmp"
	"slices"
	"time"

	"github.com/npuguard/npuguard/internal/model/pick"
	"github.com/npuguard/npuguard/internal/model/stamp"
	"github.com/npuguard/npuguard/internal/model/words"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// Under a fleet's limit on isolations, a reason with which a rule would take a chip out waits first. Mostly that is for
// the moment in which the hub is asked. While the brake is on it is held back, and waits for a person. Its quiet time
// runs meanwhile, so it never stands for longer than it would have.

const (
	maxWaiting = 32 // reasons of one chip. Any more do not wait
	// timedWaiting is how many of those keep the times of their occurrences.
	timedWaiting = 2
)

// brake is how the fleet's limit stands.
type brake struct {
	limited bool
	sinceMs int64 // 0 while it is off
	round   uint64
}

func (b brake) on() bool { return b.sinceMs != 0 }

// Asking returns what the hub must be asked, or nil. The answer, or the lack of one, is a Brake.
func (u *Upgrader) Asking() *pb.BrakeRequest {
	waits := pick.All(u.chips, func(c *chip) bool { return len(c.waiting) > 0 })
	if len(waits) == 0 || u.brake.on() {
		return nil
	}
	return &pb.BrakeRequest{Chips: pick.Each(waits, func(c *chip) uint32 { return c.info.GetId() }), Round: u.brake.round}
}

// standing returns the reasons whose quiet time is followed: those in force, and those that wait.
func (c *chip) standing() []*reason { return slices.Concat(c.reasons, c.waiting) }

// takesOut reports whether the reason keeps jobs from the chip. Below an isolation, a link's speaks only of the network.
func (r *reason) takesOut() bool { return r.level == isolated || severe(r.level) && !r.code.Network() }

func (r *reason) sameRule(other *reason) bool { return r.code == other.code && r.kind == other.kind }

// waits takes a reason that a rule has found, or has raised, if that is under the fleet's limit.
func (u *Upgrader) waits(c *chip, r *reason) bool {
	if !u.brake.limited || !r.takesOut() || len(c.waiting) >= u.share(maxWaiting) {
		return false
	}
	if !slices.ContainsFunc(c.waiting, r.sameRule) {
		r.since = u.timeline.Latest()
		if c.waiting = append(c.waiting, r); u.brake.on() {
			u.tellHeldBack(c, r, "")
		}
		if len(c.waiting) > timedWaiting || len(u.chips) > fullChips {
			r.keepLastTime()
		}
	}
	return true
}

func (u *Upgrader) hearBrake(b *pb.Brake, at stamp.Moment) {
	if b.GetUnanswered() {
		if !u.brake.on() {
			u.goAhead(u.chips...)
		}
		return
	}
	if o := b.GetOrder(); o.GetSerial() > u.brake.round {
		u.endBrake(o, at.Add(-time.Duration(b.GetOrderAgeMs())*time.Millisecond))
	}
	if u.brake.limited = b.GetLimited(); !u.brake.limited {
		u.brake.sinceMs = 0
		u.goAhead(u.chips...)
		return
	}
	u.goAhead(pick.All(u.chips, func(c *chip) bool { return slices.Contains(b.GetGranted(), c.info.GetId()) })...)
	// An answer that an order has overtaken speaks of a brake that is over.
	if b.GetOn() && !u.brake.on() && b.GetRound() >= u.brake.round {
		u.brake.sinceMs = at.Wall.UnixMilli()
		for _, c := range u.chips {
			for _, r := range c.waiting {
				u.tellHeldBack(c, r, "")
			}
		}
	}
}

// endBrake carries out a person's order, which was given at that moment. A node that was away may have missed several.
// It then drops nothing if any let the isolations go ahead, and nothing that came later than the order: that asks again.
func (u *Upgrader) endBrake(o *pb.BrakeOrder, given stamp.Moment) {
	switch {
	case !u.brake.on():
	case o.GetWentAhead() > u.brake.round:
		u.goAhead(u.chips...)
	default:
		why := words.Because(words.Save("%s resumed isolations", cmp.Or(o.GetWho(), "unknown")), o.GetWhy())
		for _, c := range u.chips {
			for _, r := range pick.All(c.waiting, func(r *reason) bool { return r.since.Elapsed <= given.Elapsed }) {
				u.dropWaiting(c, r, why)
				u.clearCounts(c, r, pb.ReleaseKind_RELEASE_KIND_MANUAL, u.timeline.Latest())
			}
		}
	}
	u.brake.sinceMs, u.brake.round = 0, o.GetSerial()
}

// goAhead puts in force what waits on the chips.
func (u *Upgrader) goAhead(chips ...*chip) {
	for _, c := range chips {
		for _, r := range c.waiting {
			if milder := pick.First(c.reasons, r.sameRule); milder == nil {
				u.add(c, r)
			} else if !milder.level.AtLeast(r.level) {
				milder.level = r.level
				u.announce(c, milder)
			}
		}
		c.waiting = nil
	}
}

// lapseWaiting follows a reading, and drops what would have been released by now.
func (u *Upgrader) lapseWaiting(c *chip, at stamp.Moment) {
	for _, r := range slices.Clone(c.waiting) {
		if r.quietSince == nil && c.quiet(r) {
			r.quietSince = &at
		}
		if deadline, ok := u.releaseDeadline(c, r); ok && at.Elapsed > deadline.Elapsed {
			u.dropWaiting(c, r, words.Save("it would have been released by now"))
			u.clearCounts(c, r, pb.ReleaseKind_RELEASE_KIND_AUTO, at)
		}
	}
}

// reviewWaiting follows a change of policy, which may be the mending of the rule that set the brake off.
func (u *Upgrader) reviewWaiting(c *chip) {
	for _, r := range slices.Clone(c.waiting) {
		level, ruled := u.rules.ruleLevel(r)
		if ruled && (&reason{code: r.code, level: level}).takesOut() {
			r.level = level
			continue
		}
		u.dropWaiting(c, r, words.Save("its rule no longer takes the chip out"))
		if ruled && !c.has(r.code, r.kind) {
			r.level = level
			u.add(c, r)
		}
	}
}

// dropMoot follows every input. A policy that is changed back, or an adoption, may leave a reason waiting for what stands already.
func (u *Upgrader) dropMoot() {
	for _, c := range u.chips {
		for _, r := range slices.Clone(c.waiting) {
			if slices.ContainsFunc(c.reasons, func(have *reason) bool { return have.sameRule(r) && have.level.AtLeast(r.level) }) {
				u.dropWaiting(c, r, words.Save("the chip is out for that cause already"))
			}
		}
	}
}

func (u *Upgrader) dropWaiting(c *chip, r *reason, why string) {
	c.waiting = slices.DeleteFunc(c.waiting, func(other *reason) bool { return other == r })
	if u.brake.on() {
		u.tellHeldBack(c, r, why)
	}
}

func (u *Upgrader) tellHeldBack(c *chip, r *reason, dropped string) {
	held := &pb.HeldBack{Chip: c.info.GetId(), ChipName: c.info.GetName(), Reason: u.spelt(r), Dropped: dropped}
	u.effects.Facts = append(u.effects.Facts, &pb.Fact{Body: &pb.Fact_HeldBack{HeldBack: held}})
}

// heldBack returns the worst reason that waits for a person, or nil.
func (u *Upgrader) heldBack(c *chip) *pb.Reason {
	if len(c.waiting) == 0 || !u.brake.on() {
		return nil
	}
	return u.spelt(worstFirst(c.waiting)[0])
}
