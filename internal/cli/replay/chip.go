package replay

import (
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/npuguard/npuguard/internal/model/npu"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
	"github.com/npuguard/npuguard/services/upgrader/core"
)

const never = time.Duration(math.MaxInt64)

// chip is what a replay keeps of one chip, beside the cores.
type chip struct {
	ChipReport
	differs bool
	try     pairedTry
	active  []*pb.ActiveCode // as the detector knew them
	due     time.Duration    // the uptime at which the trial wants a reading

	// For the recorded core and the trial: whether the chip is out of service, and for how long it has been in all.
	out     [2]bool
	outFor  [2]npu.Code // the last code that kept it out since it was in service
	lost    [2]time.Duration
	counted time.Duration // the place on the timeline up to which lost is counted
}

func (r *run) chip(id uint32) *chip {
	c := r.chips[npu.ChipID(id)]
	if c == nil {
		c = &chip{ChipReport: ChipReport{Chip: npu.ChipID(id), Name: fmt.Sprint("chip ", id)}, due: never}
		r.chips[c.Chip] = c
	}
	return c
}

func (c *chip) restore(record *pb.UpgraderMemory_Record) {
	c.Name = record.GetChip().GetName()
	for _, t := range record.GetTracks() {
		if t.GetActive() || t.GetMuted() {
			c.active = append(c.active, &pb.ActiveCode{Code: t.GetCode(), Severity: t.GetSeverity()})
		}
	}
	for _, held := range record.GetHeld() {
		c.event(held)
	}
}

func (c *chip) event(e *pb.FaultEvent) {
	switch i := slices.IndexFunc(c.active, func(a *pb.ActiveCode) bool { return a.GetCode() == e.GetCode() }); {
	case i < 0 && e.GetAssertion() == pb.Assertion_ASSERTION_OCCUR:
		c.active = append(c.active, &pb.ActiveCode{Code: e.GetCode(), Severity: e.GetSeverity()})
	case i >= 0 && e.GetAssertion() == pb.Assertion_ASSERTION_RECOVER:
		c.active = slices.Delete(c.active, i, i+1)
	}
}

func (r *run) count(c *chip) {
	until := r.timeline.Latest().Elapsed
	for i, out := range c.out {
		if out && until != c.counted {
			c.lost[i] += until - c.counted
			r.lost[i][c.outFor[i]] += until - c.counted
		}
	}
	c.counted = until
}

// look follows anything that may have changed a chip's health or deadlines.
func (r *run) look(c *chip) {
	r.count(c)
	for i, u := range [...]*core.Upgrader{r.recorded, r.trial} {
		if c.out[i] = u.Unhealthy(c.Chip); !c.out[i] {
			c.outFor[i] = 0
			continue
		}
		// A chip drops off the bus in its reset, and may then wait for a check. That time is still the fault's.
		if code := u.OutFor(c.Chip); c.outFor[i] == 0 || code != 0 && code != npu.CodeDropped {
			c.outFor[i] = code
		}
	}
	c.due = never
	if left, ever := r.trial.DueIn(c.Chip, r.now); ever {
		c.due = r.now.Uptime + left
		r.wake = min(r.wake, c.due)
	}
}

func (r *run) lookAtAll() {
	for _, c := range r.chips {
		r.look(c)
	}
}
