package core

import (
	"slices"
	"time"

	"github.com/npuguard/npuguard/internal/model/npu"
	"github.com/npuguard/npuguard/internal/model/stamp"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// Watcher hears what a frequency rule would have to go by, for every code, whether or not it has such a rule.
// So whoever tries other rules needs no second account of resets, maintenance, bursts, echoes and duration rules.
type Watcher interface {
	// Occurred tells of an occurrence, which begins an episode unless one is open.
	Occurred(Sighting)
	// Outlasted tells that the open episode has outlasted its duration rule, which is when such a code counts.
	Outlasted(Sighting)
	// Ended closes the episode. An excused one was a reset's doing, and restarts no wait.
	Ended(chip npu.ChipID, code npu.Code, at time.Duration, excused bool)
	// TakenBack withdraws the occurrences whose Unix milliseconds match.
	TakenBack(chip npu.ChipID, code npu.Code, matches func(ms int64) bool)
}

// Sighting is what an occurrence means.
type Sighting struct {
	Chip  npu.ChipID
	Code  npu.Code
	At    stamp.Moment
	Count int  // what it adds to a frequency rule's count
	Harms bool // it would fail a job on the chip, and nothing excuses it
	InUse bool
}

// Watch sets the watcher, and tells it of the remembered occurrences that could still lead to a reason.
func (u *Upgrader) Watch(w Watcher) {
	u.watcher = w
	for _, c := range u.chips {
		for _, t := range c.tracks {
			remembered := t.occurrences
			if u.rules.duration[t.code] != nil {
				remembered = t.long
			}
			if c.has(t.code, pb.ReasonKind_REASON_KIND_FREQUENCY) {
				continue
			}
			for _, o := range remembered {
				w.Occurred(Sighting{Chip: c.id(), Code: t.code, At: o.at, Count: o.merged + 1})
				w.Ended(c.id(), t.code, o.at.Elapsed+o.lasted, false)
			}
		}
	}
}

func (u *Upgrader) tellOccurred(c *chip, t *track, at stamp.Moment, count int, excused bool) {
	if u.watcher == nil {
		return
	}
	s := u.sighting(c, t, at, u.rules.level(t.code, t.severity))
	if s.Harms = s.Harms && !excused; !excused && u.rules.duration[t.code] == nil {
		s.Count = count
	}
	u.watcher.Occurred(s)
}

func (u *Upgrader) tellOutlasted(c *chip, t *track) {
	if u.watcher != nil {
		s := u.sighting(c, t, t.onset, u.rules.duration[t.code].GetLevel())
		s.Count = 1
		u.watcher.Outlasted(s)
	}
}

func (u *Upgrader) sighting(c *chip, t *track, at stamp.Moment, level pb.Level) Sighting {
	return Sighting{Chip: c.id(), Code: t.code, At: at, Harms: t.code.Harms(level, true), InUse: slices.Contains(u.inUse, c.info.GetId())}
}

// KeepsOut reports whether a reason of the code at the level keeps new jobs off a chip.
func KeepsOut(code npu.Code, level pb.Level) bool {
	return level == isolated || !code.Network() && code.Harms(level, false)
}

// Latest returns the furthest moment that any fact has told of.
func (u *Upgrader) Latest() stamp.Moment { return u.timeline.Latest() }

// Standings visits each chip with whether it is out of service, and whether a frequency rule keeps it so.
func (u *Upgrader) Standings(visit func(id npu.ChipID, out, byFrequency bool)) {
	for _, c := range u.chips {
		visit(c.id(), u.informed && c.stage != pb.Stage_STAGE_IN_SERVICE, slices.ContainsFunc(c.reasons, func(r *reason) bool {
			return r.kind == pb.ReasonKind_REASON_KIND_FREQUENCY && KeepsOut(r.code, r.level)
		}))
	}
}
