package core

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"slices"
	"time"

	"github.com/npuguard/npuguard/internal/model/npu"
	"github.com/npuguard/npuguard/internal/model/pick"
	"github.com/npuguard/npuguard/internal/model/stamp"
	"github.com/npuguard/npuguard/internal/model/words"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// The upgrader asks for a try of an owed check, the resetter makes it, and the upgrader judges it from the journal.

const (
	// lostAfter is how long past its plugins' limits a try fails whose end never reaches the journal.
	lostAfter = time.Hour
	// staleAsk is the age from which an order asks anew for a try that has not started.
	staleAsk = time.Minute
)

func retryAfter(failures uint32) time.Duration {
	if failures == 1 {
		return 10 * time.Minute
	}
	return time.Hour
}

// tendChecks follows every input. It asks for the tries that can pass now, and takes back those that no longer can.
func (u *Upgrader) tendChecks() {
	u.oweForMissing()
	for _, c := range u.chips {
		if c.debt == nil {
			continue
		}
		u.takeOut(c)
		switch k := c.debt.Check; {
		case k.GetRunning():
			if !u.listed(c) || u.blind(c) != "" {
				c.spoil(words.Because(words.Save("the chip could not be read meanwhile"), u.blind(c)))
			}
		case u.ready(c) == (k.GetTryId() != ""):
		case k.GetTryId() != "":
			k.TryId, k.ChangedMs = "", u.now.Wall.UnixMilli()
		default:
			sum := sha256.Sum256(fmt.Append(nil, u.factID, " ", c.id(), " ", u.now.Wall.UnixNano()))
			k.TryId, k.ChangedMs = fmt.Sprintf("check-%x", sum[:8]), u.now.Wall.UnixMilli()
		}
	}
}

// ready reports whether a try is wanted now. Unless a person ordered it, it comes last, when a pass would return the chip.
func (u *Upgrader) ready(c *chip) bool {
	k := c.debt.GetCheck()
	if !u.checks() || k.GetGivenUp() || c.debt.GetRetry() != nil || !c.read || !u.listed(c) || u.blind(c) != "" || u.resetting(c) || u.illness(c) != nil {
		return false
	}
	return k.GetCause() == pb.CheckCause_CHECK_CAUSE_ORDER ||
		!u.maintained(c) && !slices.ContainsFunc(c.reasons, func(r *reason) bool { return r.keepsOut() && !u.ripe(c, r) })
}

func (u *Upgrader) resetting(c *chip) bool {
	return c.inReset && u.timeline.Latest().Elapsed < u.reset.Until.Elapsed
}

// trying returns the chip that has asked for the try, or nil. Any other try proves nothing.
func (u *Upgrader) trying(o *pb.Occasion) *chip {
	return pick.First(u.chips, func(c *chip) bool {
		return o.GetId() != "" && c.debt.GetCheck().GetTryId() == o.GetId() && c.info.GetId() == o.GetChip()
	})
}

func (u *Upgrader) checkStarted(o *pb.Occasion, at stamp.Moment) {
	c := u.trying(o)
	if c == nil || c.debt.Check.GetRunning() {
		return
	}
	c.debt.Check.Running, c.debt.Check.ChangedMs = true, u.now.Wall.UnixMilli()
	c.debt.Lost = at.Add(seconds(u.checkers.GetLimitSeconds()) + lostAfter).Proto()
	// A harmless fault that was there before is tolerated, unless it is what the chip is out for.
	for _, r := range c.reasons {
		if r.keepsOut() && c.isActive(r.code) {
			u.faultInCheck(c, r.code)
		}
	}
}

// spoil sees to it that the try which runs, if any, does not pass.
func (c *chip) spoil(why string) {
	if c.debt.GetCheck().GetRunning() {
		c.debt.Spoilt = cmp.Or(c.debt.GetSpoilt(), why)
	}
}

// faultInCheck takes a fault of any level, since that is what a stress test is there to provoke.
func (u *Upgrader) faultInCheck(c *chip, code npu.Code) {
	if !c.debt.GetCheck().GetRunning() || code == npu.CodeResetFinished || c.debt.GetFaulted() {
		return
	}
	// A link's fault may be its cable's, so it speaks for no replacement.
	c.debt.Spoilt, c.debt.Faulted = words.Save("the chip had fault %s during the check", u.rules.spelling(code)), !code.Network()
}

func (u *Upgrader) checkFinished(end *pb.CheckFinished) {
	c := u.trying(end.GetOccasion())
	if c == nil {
		return
	}
	if ill := u.illness(c); ill != nil { // it may have been raised by a change of policy
		u.faultInCheck(c, ill.code)
	}
	switch d, verdict := c.debt, end.GetVerdict(); {
	case verdict == pb.CheckVerdict_CHECK_VERDICT_FAILED:
		u.failTry(c, words.Save("a plugin failed it"), end.GetError(), true)
	case verdict != pb.CheckVerdict_CHECK_VERDICT_PASSED:
		u.failTry(c, cmp.Or(d.GetSpoilt(), words.Save("the plugins gave no result")), end.GetError(), false)
	case d.GetSpoilt() != "":
		u.failTry(c, d.GetSpoilt(), "", d.GetFaulted())
	case !d.GetRead():
		u.failTry(c, words.Save("the chip was not read during the check"), "", false)
	default:
		u.endCheck(c, &pb.CheckResult{End: pb.CheckEnd_CHECK_END_PASSED})
		if d.GetRelease() != nil {
			u.releaseByOrder(c, d.GetRelease(), d.Check.GetWho(), d.Check.GetWhy(), u.timeline.Latest())
		}
	}
}

// failTry is told whether the try is evidence against the chip. One with no verdict never is: a broken plugin can provoke faults too.
func (u *Upgrader) failTry(c *chip, why, said string, judged bool) {
	k := c.debt.Check
	c.debt = &pb.CheckDebt{Check: k, Ripe: c.debt.GetRipe(), Release: c.debt.GetRelease(), AwaitsUsage: c.debt.GetAwaitsUsage()}
	k.TryId, k.Running, k.Awaited, k.ChangedMs = "", false, false, u.now.Wall.UnixMilli()
	k.Failures, k.Judged, k.Error = k.GetFailures()+1, k.GetJudged() || judged, why
	if k.GivenUp = k.GetFailures() >= npu.CheckTries; !k.GetGivenUp() {
		c.debt.Retry = u.timeline.Latest().Add(retryAfter(k.GetFailures())).Proto()
	}
	u.tellCheck(c, k, &pb.CheckResult{End: pb.CheckEnd_CHECK_END_FAILED, Detail: why, Said: said})
}

// readForCheck follows a reading, on which a check's deadlines fire like any other.
func (u *Upgrader) readForCheck(c *chip, r *pb.ChipReading, at stamp.Moment) {
	passed := func(deadline *pb.Moment) bool {
		return deadline != nil && at.Elapsed > stamp.MomentFrom(deadline).Elapsed
	}
	switch d := c.debt; {
	case passed(d.GetRetry()):
		d.Retry = nil
	case !d.GetCheck().GetRunning():
	case passed(d.GetLost()):
		u.failTry(c, words.Save("the end of the check was never reported"), "", false)
	case r.GetUnasked(): // the detector has started, or lost track, so a short fault may have gone unseen
		c.spoil(words.Save("the chip was not watched throughout"))
	default:
		d.Read = true
	}
}

func (u *Upgrader) checkDeadlines(c *chip) (deadlines []stamp.Moment) {
	for _, deadline := range []*pb.Moment{c.debt.GetRetry(), c.debt.GetLost()} {
		if deadline != nil {
			deadlines = append(deadlines, stamp.MomentFrom(deadline))
		}
	}
	if c.debt != nil && u.resetting(c) {
		deadlines = append(deadlines, u.reset.Until)
	}
	return deadlines
}
