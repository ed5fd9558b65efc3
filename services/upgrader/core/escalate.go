package core

import (
	"github.com/npuguard/npuguard/internal/model/pick"
	"github.com/npuguard/npuguard/internal/model/stamp"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// judgeFrequency escalates if the window that ends now holds enough occurrences.
func (u *Upgrader) judgeFrequency(c *chip, t *track, now stamp.Moment) {
	rule := u.rules.frequency[t.code]
	counted := t.counted(u.rules, now)
	if len(counted) == 0 || c.has(t.code, pb.ReasonKind_REASON_KIND_FREQUENCY) {
		return
	}
	r := &reason{code: t.code, kind: pb.ReasonKind_REASON_KIND_FREQUENCY, level: rule.GetLevel()}
	switch toGo := int(rule.GetTimes()) - count(counted); {
	case u.relapsed(c, r, now) || toGo <= 0:
		r.occurrencesMs = millis(counted)
		r.timeMs = r.occurrencesMs[len(r.occurrencesMs)-1]
		u.escalate(c, t, r, now)
	case toGo <= c.mayHaveLost(now, seconds(rule.GetWindowSeconds())) && r.bounded() && severe(r.level):
		u.overflow(c)
	}
}

// judgeDuration escalates if the open episode has been seen to last too long.
func (u *Upgrader) judgeDuration(c *chip, t *track) {
	deadline, timed := u.durationDeadline(c, t)
	if !timed || t.seen.Elapsed <= deadline.Elapsed {
		return
	}
	if !t.putDown {
		t.long = latest(append(t.long, occurrence{at: t.onset}), maxOccurrences)
		u.tellOutlasted(c, t)
	}
	u.escalateByDuration(c, t, t.onset, t.seen)
	u.judgeFrequency(c, t, t.onset)
}

// durationDeadline returns the moment past which the open episode escalates, if it can.
func (u *Upgrader) durationDeadline(c *chip, t *track) (deadline stamp.Moment, timed bool) {
	rule := u.rules.duration[t.code]
	if rule == nil || !t.active || u.maintained(c) || c.has(t.code, pb.ReasonKind_REASON_KIND_DURATION) || u.pointless(c, &reason{code: t.code, level: rule.GetLevel()}) {
		return deadline, false
	}
	return t.onset.Add(seconds(rule.GetFaultTimeoutSeconds())), true
}

func (u *Upgrader) escalateByDuration(c *chip, t *track, onset, now stamp.Moment) {
	rule := u.rules.duration[t.code]
	at := onset.Add(seconds(rule.GetFaultTimeoutSeconds()))
	// When it is judged after the event, the fault may have relapsed since.
	if last := pick.Last(t.occurrences, 1); len(last) > 0 && last[0].at.Elapsed > at.Elapsed {
		at = last[0].at
	}
	u.escalate(c, t, &reason{
		code: t.code, kind: pb.ReasonKind_REASON_KIND_DURATION, level: rule.GetLevel(),
		timeMs: at.Wall.UnixMilli(), occurrencesMs: []int64{onset.Wall.UnixMilli()},
	}, now)
}

// escalate adds a reason that a rule has found.
func (u *Upgrader) escalate(c *chip, t *track, r *reason, now stamp.Moment) {
	if !t.active {
		r.quietSince = new(t.seen)
	}
	// A new rule may find an old cause whose quiet time has already passed. Even a moment's isolation kills a job.
	if due, ok := u.releaseDeadline(c, r); ok && now.Elapsed > due.Elapsed {
		return
	}
	if !u.waits(c, r) {
		u.add(c, r)
	}
}
