package core

import (
	"slices"
	"time"

	"github.com/npuguard/npuguard/internal/model/npu"
	"github.com/npuguard/npuguard/internal/model/stamp"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// longestReset ends the excuse of a reset whose end never reaches the journal.
const longestReset = 2 * time.Hour

// resetWindow is the time in which the last reset explains faults on its group.
type resetWindow struct {
	id          string
	from, until stamp.Moment
}

// excuses reports whether an occurrence is the reset's own doing: a drop, a link fault,
// or a code announced again. If those counted, one reset could isolate a chip for good.
// It goes by the event's stamp, as the event may be journalled after the reset's end.
func (u *Upgrader) excuses(c *chip, code npu.Code, at stamp.Moment) bool {
	return c.inReset && u.reset.from.Elapsed <= at.Elapsed && at.Elapsed <= u.reset.until.Elapsed &&
		(code.Outage() || slices.Contains(c.beforeReset, uint64(code)))
}

func (u *Upgrader) resetStarted(info *pb.Reset, at stamp.Moment) {
	u.resetFinished(&pb.Reset{Id: u.reset.id}, at)
	u.reset = resetWindow{id: info.GetId(), from: at, until: at.Add(longestReset)}
	for _, c := range u.chips {
		c.inReset = slices.ContainsFunc(info.GetGroup(), func(member *pb.Chip) bool { return member.GetId() == c.info.GetId() })
		c.beforeReset = nil
		for _, t := range c.tracks {
			t.excused = false
			if c.inReset && t.active {
				c.beforeReset = append(c.beforeReset, uint64(t.code))
				// The reset keeps a link or a chip down, so its time must not make a short outage a long one.
				if t.code.Outage() {
					t.onset = u.reset.until
				}
			}
		}
	}
}

func (u *Upgrader) resetFinished(info *pb.Reset, at stamp.Moment) {
	if info.GetId() != u.reset.id || at.Elapsed > u.reset.until.Elapsed {
		return
	}
	u.reset.until = at
	for _, c := range u.chips {
		for _, t := range c.tracks {
			// A fault that outlives the reset is timed from here.
			if t.active && t.onset.Elapsed > at.Elapsed {
				t.onset = at
			}
		}
	}
}
