package core

import (
	"cmp"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/npuguard/npuguard/internal/model/npu"
	"github.com/npuguard/npuguard/internal/model/pick"
	"github.com/npuguard/npuguard/internal/model/stamp"
	"github.com/npuguard/npuguard/internal/model/words"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// While a plugin checks chips, one that is to return owes a check. This file has how that debt begins and ends, and
// tries.go what pays it. It is taken on while the chip is still out, so no saved state has the chip on offer in between.
// Only a pass or a person ends it, and the removal of the plugins does not: a file that is missing for a moment would do that.

// maxCheckWords bounds who, why and the error of a check, in bytes. The journal has them whole.
const maxCheckWords = 384

// proof is what a chip owes, and how its last check ended.
type proof struct {
	debt      *pb.CheckDebt // nil if it owes none; never shared
	lastCheck *pb.CheckResult
}

// Checkers returns the plugins that check chips, or nil if nobody has told of them.
func (u *Upgrader) Checkers() *pb.Checkers { return u.checkers }

// Check returns the check that the chip owes, or nil. It must not be changed or kept.
func (u *Upgrader) Check(id npu.ChipID) *pb.Check {
	if c := u.find(id); c != nil {
		return c.debt.GetCheck()
	}
	return nil
}

func (u *Upgrader) checks() bool { return len(u.checkers.GetPlugins()) > 0 }

// owe has the chip pass a check before it returns, if any plugin checks. It reports whether the debt is new.
func (u *Upgrader) owe(c *chip, cause pb.CheckCause) bool {
	if c.debt != nil || !u.checks() {
		return false
	}
	c.debt = &pb.CheckDebt{Check: &pb.Check{Cause: cause, SinceMs: u.now.Wall.UnixMilli(), ChangedMs: u.now.Wall.UnixMilli()}}
	u.tellCheck(c, c.debt.GetCheck(), nil)
	return true
}

// checkNewPart follows a change of part. What the old part owed and failed says nothing of this one.
func (u *Upgrader) checkNewPart(c *chip) {
	c.proof = proof{}
	u.owe(c, pb.CheckCause_CHECK_CAUSE_PART)
}

// oweForReset covers the chip that a reset is for, and the members that it may cure too. A sound neighbour owes nothing.
func (u *Upgrader) oweForReset(info *pb.Reset) {
	for _, c := range u.chips {
		if c.inReset {
			c.spoil(words.Save("its group was reset meanwhile"))
		}
		if c.inReset && (c.info.GetId() == info.GetChip() || u.illness(c) != nil) && u.owe(c, pb.CheckCause_CHECK_CAUSE_RESET) {
			c.debt.ResetId = info.GetId()
		}
	}
}

// callOffForReset drops the debts of a reset that never touched its chips. One that failed has proved nothing, so its debts stand.
func (u *Upgrader) callOffForReset(end *pb.ResetFinished) {
	for _, c := range u.chips {
		if id := c.debt.GetResetId(); id == "" || id != end.GetInfo().GetId() {
			continue
		}
		if c.debt.ResetId = ""; end.GetResult().GetOutcome() == pb.Outcome_OUTCOME_ABORTED && c.debt.GetRipe() == nil {
			u.endCheck(c, &pb.CheckResult{End: pb.CheckEnd_CHECK_END_CALLED_OFF, Detail: words.Save("its reset was called off")})
		}
	}
}

// oweForReboot begins with the request, as the chip may look well from the first moment of the next boot.
func (u *Upgrader) oweForReboot(r *pb.Reboot) {
	if r.GetStage() == pb.RebootStage_REBOOT_STAGE_WITHDRAWN {
		return
	}
	u.missingOwe = u.missingOwe || r.GetMissing() && u.checks()
	for _, id := range r.GetChips() {
		if c := u.find(npu.ChipID(id)); c != nil {
			if u.owe(c, pb.CheckCause_CHECK_CAUSE_REBOOT); c.debt != nil {
				c.debt.ResetId = ""
			}
		}
	}
}

// oweForMissing gives the debt of the chips that had no id to those that turn up.
func (u *Upgrader) oweForMissing() {
	if !u.missingOwe {
		return
	}
	for _, c := range u.chips {
		if !c.read && u.listed(c) {
			u.owe(c, pb.CheckCause_CHECK_CAUSE_REBOOT)
		}
	}
	u.missingOwe = u.inventory.GetMissingChips() > 0 || u.inventory.GetPartial()
}

// keepsOut reports whether no new pod gets a chip that has the reason.
func (r *reason) keepsOut() bool { return r.code.KeepsOut(r.level) }

// illness returns an active fault that keeps new pods from the chip, or nil.
func (u *Upgrader) illness(c *chip) *track {
	return pick.First(c.tracks, func(t *track) bool {
		return t.active && !t.code.Network() && t.code.Harms(u.rules.level(t.code, t.severity), false)
	})
}

// awaitsCheck takes a reason that a reading has found due, and reports whether it stands until the chip has passed.
func (u *Upgrader) awaitsCheck(c *chip, r *reason, at stamp.Moment) bool {
	if !r.keepsOut() {
		return false
	}
	if u.owe(c, pb.CheckCause_CHECK_CAUSE_RELEASE); c.debt != nil {
		c.debt.Ripe = at.Proto()
	}
	return c.debt != nil
}

// ripe reports whether only the check keeps the reason. A relapse or a longer window moves its deadline, which ends that.
func (u *Upgrader) ripe(c *chip, r *reason) bool {
	if c.debt.GetRipe() == nil || !r.keepsOut() {
		return false
	}
	deadline, running := u.releaseDeadline(c, r)
	return running && deadline.Elapsed < stamp.MomentFrom(c.debt.GetRipe()).Elapsed
}

// endCheck ends the debt, and releases what only it has kept.
func (u *Upgrader) endCheck(c *chip, result *pb.CheckResult) {
	ripe := pick.All(c.reasons, func(r *reason) bool { return u.ripe(c, r) })
	c.debt = nil
	u.tellCheck(c, nil, result)
	for _, r := range ripe {
		u.releaseByTime(c, r, u.timeline.Latest())
	}
}

// overrideCheck follows a person's release, and reports whether there was a check to override.
func (u *Upgrader) overrideCheck(c *chip, who, why string) bool {
	if c.debt == nil {
		return false
	}
	u.endCheck(c, &pb.CheckResult{End: pb.CheckEnd_CHECK_END_OVERRIDDEN, Detail: words.Because(words.Save("%s released the chip", who), why)})
	return true
}

// orderCheck has a chip tried now, whatever it has failed before. A try that runs serves the order.
func (u *Upgrader) orderCheck(c *chip, order *pb.Command_Check, who, why string) (refusal string) {
	if refusal = u.refuseCheck(c, order.GetRelease()); refusal != "" {
		return refusal
	}
	if c.debt == nil {
		c.debt = &pb.CheckDebt{Check: &pb.Check{SinceMs: u.now.Wall.UnixMilli()}}
	}
	d, k := c.debt, c.debt.Check
	// A try that was asked for long ago may have been lost with the journal, and none is made twice.
	if !k.GetRunning() && u.now.Wall.UnixMilli()-k.GetChangedMs() > staleAsk.Milliseconds() {
		k.TryId = ""
	}
	k.Cause, k.Who, k.Why, k.Awaited, k.GivenUp = pb.CheckCause_CHECK_CAUSE_ORDER, who, why, true, false
	d.Retry, d.ResetId, d.Release = nil, "", cmp.Or(order.GetRelease(), d.GetRelease())
	if k.Releases = d.GetRelease() != nil; k.GetTryId() == "" {
		k.ChangedMs = u.now.Wall.UnixMilli()
	}
	u.tellCheck(c, k, nil)
	return ""
}

func (u *Upgrader) refuseCheck(c *chip, release *pb.Command_Release) string {
	name := c.info.GetName()
	switch ill := u.illness(c); {
	case !u.checks():
		return "no plugin of this node lists the hook Check"
	case !c.read || !u.listed(c):
		return "the driver does not list " + name
	case u.blind(c) != "":
		return words.Because(name+" cannot be read", u.blind(c))
	case ill != nil:
		return name + " cannot pass while " + u.rules.spelling(ill.code) + " is active"
	case c.stage == pb.Stage_STAGE_IN_SERVICE && c.debt == nil && slices.Contains(u.inUse, c.info.GetId()):
		return name + " is in use, and a check takes no chip from a job"
	case release == nil:
	case release.GetIsolationId() != "" && release.GetIsolationId() != c.isolationID:
		return "that isolation of " + name + " is already over"
	case c.debt == nil && !slices.ContainsFunc(c.reasons, func(r *reason) bool { return npu.Removes(release, r.level, r.code) }):
		return name + " has no isolation or escalation that this would release"
	}
	return ""
}

// outdateRelease follows a new reason, of which whoever ordered a release upon a pass knew nothing.
func (c *chip) outdateRelease(r *reason) {
	if c.debt != nil && r.keepsOut() {
		c.debt.Release, c.debt.Check.Releases = nil, false
	}
}

// takeOut decides whether the debt makes the chip unhealthy, which moves the job on it. So a chip that is in
// service is only withheld while a pod has it. One that a person named is withheld until it is fenced, as a pod may be on its way.
func (u *Upgrader) takeOut(c *chip) {
	k := c.debt.Check
	idle := !c.debt.GetAwaitsUsage() && !slices.Contains(u.inUse, c.info.GetId())
	k.Out = k.GetOut() || k.GetRunning() || c.isolationID != "" || u.harmed(c) || c.read && !u.listed(c) ||
		idle && (k.GetCause() != pb.CheckCause_CHECK_CAUSE_ORDER || k.GetFailures() > 0)
}

// adoptChecks gives a new state the debts of the one that was lost, and its plugins until the hookrunner has spoken.
func (u *Upgrader) adoptChecks(ledger *pb.CheckLedger) {
	if u.informed || ledger == nil {
		return
	}
	u.checkers = cmp.Or(u.checkers, ledger.GetCheckers())
	for _, entry := range ledger.GetEntries() {
		if npu.ChipID(entry.GetChip()) > npu.MaxChipID || entry.GetCheck() == nil {
			continue
		}
		c := u.chip(npu.ChipID(entry.GetChip()))
		if c.info.GetLogicId() < 0 && entry.GetName() != "" {
			c.info = &pb.Chip{Id: entry.GetChip(), Name: entry.GetName(), LogicId: -1, CardId: -1, DeviceId: -1, Part: c.part()}
		}
		if c.debt.GetCheck().GetFailures() > 0 || c.debt.GetCheck().GetTryId() != "" {
			continue
		}
		k := proto.CloneOf(entry.GetCheck())
		k.TryId, k.Running, k.ChangedMs = "", false, u.now.Wall.UnixMilli()
		if c.debt = (&pb.CheckDebt{Check: k, AwaitsUsage: ledger.GetAwaitsUsage() && !k.GetOut()}); k.GetFailures() > 0 && !k.GetGivenUp() {
			c.debt.Retry = u.timeline.Latest().Add(retryAfter(k.GetFailures())).Proto()
		}
		u.tellCheck(c, k, nil)
	}
}

// usageForChecks ends the wait of adopted debts. A wiped allocator that cannot tell usage has no last known holders either.
func (u *Upgrader) usageForChecks(usage *pb.Usage) {
	for _, c := range u.chips {
		if c.debt != nil && usage.GetUnknown() == "" {
			c.debt.AwaitsUsage = false
		}
	}
}

// tellCheck publishes the debt as it now stands, and the end of a try or of the debt, if there is one.
func (u *Upgrader) tellCheck(c *chip, owed *pb.Check, result *pb.CheckResult) {
	if result != nil {
		result.TimeMs = u.now.Wall.UnixMilli()
		c.lastCheck = result
	}
	changed := &pb.CheckChanged{Chip: c.info.GetId(), ChipName: c.info.GetName(), Result: result}
	if owed != nil {
		changed.Check = u.shownCheck(c)
	}
	u.effects.Facts = append(u.effects.Facts, &pb.Fact{Body: &pb.Fact_CheckChanged{CheckChanged: changed}})
}

// shownCheck gives the time of the next try by the latest reading of the wall clock.
func (u *Upgrader) shownCheck(c *chip) *pb.Check {
	if c.debt == nil {
		return nil
	}
	k, now := proto.CloneOf(c.debt.GetCheck()), u.timeline.Latest()
	if c.debt.GetRetry() != nil {
		k.RetryMs = now.Wall.Add(stamp.MomentFrom(c.debt.GetRetry()).Sub(now)).UnixMilli()
	}
	return k
}

func (u *Upgrader) boundCheck(c *chip) {
	length := u.share(maxCheckWords)
	if k := c.debt.GetCheck(); k != nil {
		k.Who, k.Why, k.Error = words.Clip(k.GetWho(), length), words.Clip(k.GetWhy(), length), words.Clip(k.GetError(), length)
		c.debt.Spoilt = words.Clip(c.debt.GetSpoilt(), length)
	}
	// The fact that told of it, and states that were handed out, share the result.
	if last := c.lastCheck; max(len(last.GetDetail()), len(last.GetSaid())) > length {
		c.lastCheck = &pb.CheckResult{End: last.GetEnd(), TimeMs: last.GetTimeMs(), Detail: words.Clip(last.GetDetail(), length), Said: words.Clip(last.GetSaid(), length)}
	}
}
