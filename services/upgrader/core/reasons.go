package core

import (
	"crypto/sha256"
	"encoding/hex"
	"slices"
	"time"

	"github.com/npuguard/npuguard/internal/model/npu"
	"github.com/npuguard/npuguard/internal/model/pick"
	"github.com/npuguard/npuguard/internal/model/stamp"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// keptReleases is how many releases the ConfigMap shows for a chip.
const keptReleases = 5

// reason is one escalation of a chip.
type reason struct {
	code          npu.Code // 0 for autofill
	kind          pb.ReasonKind
	level         pb.Level
	timeMs        int64
	occurrencesMs []int64
	earlier       uint32 // occurrences besides those
	who, why      string // set if a person isolated the chip
	adopted       bool
	past          *pb.Past      // see relapse.go; states that were handed out share it
	since         stamp.Moment  // when it came to its level, as a [life] counts time
	quietSince    *stamp.Moment // when its fault last disappeared; nil until it has been seen absent
}

// concerns reports whether the code keeps the reason from being released. For autofill any does that tells of the chip.
func (r *reason) concerns(code npu.Code) bool {
	return r.code == code || r.code == 0 && code != npu.CodeHang
}

// has reports whether such a reason stands, or waits to.
func (c *chip) has(code npu.Code, kind pb.ReasonKind) bool {
	same := (&reason{code: code, kind: kind}).sameRule
	return slices.ContainsFunc(c.reasons, same) || slices.ContainsFunc(c.waiting, same)
}

// quiet reports whether the reason's fault is known to be absent.
func (c *chip) quiet(r *reason) bool {
	return c.visible(r.code) &&
		!slices.ContainsFunc(c.tracks, func(t *track) bool { return (t.active || t.muted) && r.concerns(t.code) }) &&
		!slices.ContainsFunc(c.held, func(e *pb.FaultEvent) bool { return r.concerns(npu.Code(e.GetCode())) })
}

// releaseDeadline returns the moment past which the reason goes, if its wait is running.
func (u *Upgrader) releaseDeadline(c *chip, r *reason) (deadline stamp.Moment, running bool) {
	wait, ok := u.rules.releaseAfter(r)
	if !ok || r.quietSince == nil || !c.quiet(r) {
		return deadline, false
	}
	return r.quietSince.Add(wait), true
}

// releaseQuiet follows a reading. It starts the waits that have not begun, and ends those that are over.
func (u *Upgrader) releaseQuiet(c *chip, at stamp.Moment) {
	for _, r := range slices.Clone(c.reasons) {
		if r.quietSince == nil && c.quiet(r) {
			r.quietSince = &at
		}
		if deadline, ok := u.releaseDeadline(c, r); ok && at.Elapsed > deadline.Elapsed && !u.awaitsCheck(c, r, at) {
			u.releaseByTime(c, r, at)
		}
	}
}

func (u *Upgrader) releaseByTime(c *chip, r *reason, at stamp.Moment) {
	record := &pb.Release{Kind: pb.ReleaseKind_RELEASE_KIND_AUTO}
	if u.rules.orphaned(r) {
		record.Kind = pb.ReleaseKind_RELEASE_KIND_POLICY_CHANGED
	}
	u.release(c, r, record, at)
}

func (u *Upgrader) add(c *chip, r *reason) {
	if !u.full(c, r) {
		c.reasons = append(c.reasons, r)
		u.announce(c, r)
	} else if severe(r.level) {
		u.overflow(c)
	}
}

// isolate lists the chip until a person releases it.
func (u *Upgrader) isolate(c *chip, who, why string, at stamp.Moment) {
	c.reasons = slices.DeleteFunc(c.reasons, func(r *reason) bool { return r.kind == pb.ReasonKind_REASON_KIND_AUTOFILL })
	u.add(c, &reason{kind: pb.ReasonKind_REASON_KIND_AUTOFILL, level: isolated, timeMs: at.Wall.UnixMilli(), who: who, why: why})
}

// announce publishes that a reason stands at its level.
func (u *Upgrader) announce(c *chip, r *reason) {
	r.since = u.now
	c.outdateRelease(r)
	u.relist(c)
	e := &pb.Escalated{Chip: c.info.GetId(), ChipName: c.info.GetName(), Reason: u.describe(c, r), Part: c.part()}
	only := []uint64{uint64(r.code)}
	if f := u.rules.frequency[r.code]; f != nil && r.kind == pb.ReasonKind_REASON_KIND_FREQUENCY {
		e.Rule = &pb.Escalated_Frequency{Frequency: &pb.FrequencyRule{
			Codes: only, WindowSeconds: f.GetWindowSeconds(), Times: f.GetTimes(), Level: f.GetLevel(), ReleaseSeconds: f.GetReleaseSeconds(),
			ProbationSeconds: f.GetProbationSeconds(), ReleaseBackoff: f.GetReleaseBackoff(), MaxReleases: f.GetMaxReleases(),
		}}
	}
	if d := u.rules.duration[r.code]; d != nil && r.kind == pb.ReasonKind_REASON_KIND_DURATION {
		e.Rule = &pb.Escalated_Duration{Duration: &pb.DurationRule{
			Codes: only, FaultTimeoutSeconds: d.GetFaultTimeoutSeconds(), RecoverTimeoutSeconds: d.GetRecoverTimeoutSeconds(), Level: d.GetLevel(),
		}}
	}
	fact := &pb.Fact{Body: &pb.Fact_Escalated{Escalated: e}}
	if t := c.find(r.code); t != nil {
		fact.Traceparent = string(t.trace)
	}
	u.effects.Facts = append(u.effects.Facts, fact)
}

// release removes a reason. The record says which kind of release it is, and whose.
func (u *Upgrader) release(c *chip, r *reason, record *pb.Release, at stamp.Moment) {
	u.record(c, r, record)
	c.reasons = slices.DeleteFunc(c.reasons, func(other *reason) bool { return other == r })
	u.relist(c)
	if r.who != "" {
		c.lostCount = 0 // or the next occurrence would undo the release
	}
	u.clearCounts(c, r, record.GetKind(), at)
}

// clearCounts sees to it that what led to a reason never counts again. The exception is a code with both
// rules: its frequency rule counts these very escalations, so their routine end must not erase them.
func (u *Upgrader) clearCounts(c *chip, r *reason, end pb.ReleaseKind, at stamp.Moment) {
	t := c.find(r.code)
	if t == nil {
		return
	}
	t.occurrences = nil
	routine := r.kind == pb.ReasonKind_REASON_KIND_DURATION && end == pb.ReleaseKind_RELEASE_KIND_AUTO
	if !routine || u.rules.frequency[r.code] == nil {
		t.long = nil
	}
	// A fault that is still there gets a whole FaultTimeout again, not an instant escalation.
	if t.active && at.Elapsed > t.onset.Elapsed {
		t.onset = at
	}
}

// record completes the record of a release, keeps it and publishes it.
func (u *Upgrader) record(c *chip, r *reason, record *pb.Release) {
	record.Reason, record.TimeMs = u.describe(c, r), u.now.Wall.UnixMilli()
	c.releases = pick.Last(append(c.releases, record), keptReleases)
	c.remember(record, r.since, u.now)
	released := &pb.Released{Chip: c.info.GetId(), ChipName: c.info.GetName(), Release: record}
	u.effects.Facts = append(u.effects.Facts, &pb.Fact{Body: &pb.Fact_Released{Released: released}})
}

// relist keeps the isolation id set exactly while the chip has a reason that lists it.
func (u *Upgrader) relist(c *chip) {
	switch {
	case !slices.ContainsFunc(c.reasons, func(r *reason) bool { return r.level == isolated }):
		c.isolationID = ""
	case c.isolationID == "":
		sum := sha256.Sum256([]byte(u.factID))
		c.isolationID = hex.EncodeToString(sum[:8])
	}
}

func (r *reason) proto() *pb.Reason {
	return &pb.Reason{
		Code: uint64(r.code), Level: r.level, Kind: r.kind, UpgradeTimeMs: r.timeMs,
		OccurrencesMs: r.occurrencesMs, EarlierOccurrences: r.earlier, Who: r.who, Why: r.why, Adopted: r.adopted, Past: r.past,
	}
}

func reasonFrom(r *pb.Reason) *reason {
	return &reason{
		code: npu.Code(r.GetCode()), level: r.GetLevel(), kind: r.GetKind(), timeMs: r.GetUpgradeTimeMs(),
		occurrencesMs: r.GetOccurrencesMs(), earlier: r.GetEarlierOccurrences(), who: r.GetWho(), why: r.GetWhy(), adopted: r.GetAdopted(),
		past: r.GetPast(),
	}
}

func (u *Upgrader) spelt(r *reason) *pb.Reason {
	out := r.proto()
	out.Spelling = u.rules.spelling(r.code)
	return out
}

// describe adds what the policy says of the reason now.
func (u *Upgrader) describe(c *chip, r *reason) *pb.Reason {
	out := u.spelt(r)
	if out.ForGood = u.rules.forGood(r); !u.rules.heeds(r) {
		out.Past = nil
	}
	if wait, ok := u.rules.releaseAfter(r); ok {
		out.ReleaseAfterSeconds = new(uint32(wait / time.Second))
	}
	if deadline, ok := u.releaseDeadline(c, r); ok {
		// From the latest reading of the wall clock, which may have been stepped since the wait began.
		now := u.timeline.Latest()
		out.ReleaseDueMs = now.Wall.Add(deadline.Sub(now)).UnixMilli()
	}
	return out
}
