package offer

import (
	"slices"
	"time"

	"github.com/npuguard/npuguard/internal/model/npu"
	"github.com/npuguard/npuguard/internal/model/pick"
	"github.com/npuguard/npuguard/internal/model/stamp"
	"github.com/npuguard/npuguard/internal/model/switches"
	"github.com/npuguard/npuguard/internal/model/words"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

const noVerdict words.Msg = "the upgrader does not report the chips' health"

func byUpgrader(detail words.Msg) Why {
	return Why{pb.WithholdCause_WITHHOLD_CAUSE_UPGRADER, words.Save(detail)}
}

// Confirmation says that a snapshot of the upgrader reflects all that the detector knew at some time.
type Confirmation struct {
	AsOf     stamp.Stamp
	Epoch    string
	Revision uint64
}

// Trust is how far one reader may believe the upgrader's verdict. Good news holds for a limit after it
// was last confirmed. Bad news needs no confirmation, and counts even if it could not be saved.
//
// A chip comes into doubt only when something is seen to be wrong, and not by time alone. So a reader that
// was itself paused asks first, and does not withdraw every chip for the moment that the answer takes.
type Trust struct {
	limit time.Duration
	began stamp.Stamp

	verdict   *pb.Snapshot
	pending   *Confirmation // of a snapshot that has not arrived
	confirmed bool          // at least once since the start
	trouble   Why           // why the last try to confirm failed
	fresh     map[npu.ChipID]stamp.Stamp
	doubts    []*pb.Doubt

	active   []*pb.ChipReading // the detector's word, which the verdict may lack
	switches *pb.SwitchReading // likewise
	activeAt stamp.Stamp
	health   *pb.Health // the verdict, with the active faults
}

// NewTrust goes on from the saved doubts. With a limit of 0 good news holds for ever.
func NewTrust(limit time.Duration, saved []*pb.Doubt, now stamp.Stamp) *Trust {
	t := &Trust{limit: limit, began: now, fresh: map[npu.ChipID]stamp.Stamp{}}
	if limit > 0 {
		t.doubts = saved
	}
	return t
}

// SetVerdict takes the upgrader's newest snapshot.
func (t *Trust) SetVerdict(s *pb.Snapshot) {
	if t.verdict = s; t.trouble == byUpgrader(noVerdict) && s.GetUpgrader().GetHealth() != nil {
		t.trouble = Why{}
	}
	t.applyPending()
}

// Confirmed takes the outcome of a try that succeeded.
func (t *Trust) Confirmed(c Confirmation) {
	if t.pending != nil && t.pending.Epoch == c.Epoch {
		// The older one is kept, or a reader that is always a little behind would never meet any.
		t.trouble = byUpgrader("the upgrader's newest health report has not arrived")
		return
	}
	t.pending = &c
	t.applyPending()
}

// Unconfirmed takes the cause of a try that failed.
func (t *Trust) Unconfirmed(why Why) { t.trouble, t.pending = why, nil }

// SetActive takes the faults that the detector has just said are active. They count until a later confirmation.
func (t *Trust) SetActive(chips []*pb.ChipReading, now stamp.Stamp) {
	t.active, t.activeAt = chips, now
	t.health = withActive(t.verdict.GetUpgrader(), t.active, t.activeAt, t.health)
}

// SetSwitches takes what the detector has said of the switches, in the answer that [Trust.SetActive] is given.
func (t *Trust) SetSwitches(reading *pb.SwitchReading) { t.switches = reading }

// Switches returns the verdict on the switches, with any faults that the detector could not get to the upgrader.
func (t *Trust) Switches(resetter *pb.ResetterState) *pb.SwitchHealth {
	return switches.WithActive(t.verdict.GetUpgrader(), resetter, t.switches, t.activeAt)
}

func (t *Trust) applyPending() {
	if c := t.pending; c != nil && (c.Revision == 0 || c.Epoch == t.verdict.GetEpoch() && c.Revision <= t.verdict.GetRevision()) {
		t.pending = nil
		t.apply(*c)
	}
	t.health = withActive(t.verdict.GetUpgrader(), t.active, t.activeAt, t.health)
}

func (t *Trust) apply(c Confirmation) {
	if c.AsOf.Sub(t.activeAt) >= 0 {
		t.active, t.switches = nil, nil
	}
	health := t.verdict.GetUpgrader().GetHealth()
	if health == nil {
		t.trouble = byUpgrader(noVerdict)
		return
	}
	t.confirmed, t.trouble = true, Why{}
	for _, chip := range health.GetChips() {
		if id := chip.GetChip().GetId(); chip.GetBlind() == "" {
			t.fresh[npu.ChipID(id)] = c.AsOf
			t.doubts = slices.DeleteFunc(slices.Clone(t.doubts), func(d *pb.Doubt) bool { return d.GetChip() == id })
		}
	}
}

// Health returns the verdict, with any faults that the detector could not get to the upgrader. It is nil while there is none.
func (t *Trust) Health() *pb.Health { return t.health }

// Troubled reports whether the last try to confirm the verdict failed.
func (t *Trust) Troubled() bool { return t.trouble != Why{} }

// Starting reports whether the verdict has yet to be confirmed for the first time, and may still be.
func (t *Trust) Starting(now stamp.Stamp) bool {
	return !t.confirmed && now.Until(t.began.Add(t.limit)) > 0
}

// Eager reports whether a confirmation now would end a doubt, or the use of the detector's own word.
func (t *Trust) Eager() bool {
	if t.Troubled() || t.pending != nil {
		return false
	}
	return len(t.active) > 0 || t.switches != nil || slices.ContainsFunc(t.verdict.GetUpgrader().GetHealth().GetChips(), func(chip *pb.ChipHealth) bool {
		_, confirmed := t.fresh[npu.ChipID(chip.GetChip().GetId())]
		return t.limit > 0 && chip.GetBlind() == "" && (!confirmed || t.doubt(chip.GetChip().GetId()) != nil)
	})
}

// Review returns the doubts about the given verdict, which is the last that there was, and when to review again.
// The doubts are never changed in place.
func (t *Trust) Review(health *pb.Health, now stamp.Stamp) (doubts []*pb.Doubt, due []stamp.Stamp) {
	if t.Starting(now) {
		due = append(due, t.began.Add(t.limit))
	}
	if t.limit == 0 || health == nil {
		return t.doubts, due
	}
	for _, chip := range health.GetChips() {
		if d := t.review(chip, now); d != nil {
			if doubts = append(doubts, d); !d.GetWithheld() {
				due = append(due, stamp.From(d.GetLapses()))
			}
		}
	}
	t.doubts = doubts
	return doubts, due
}

func (t *Trust) review(chip *pb.ChipHealth, now stamp.Stamp) *pb.Doubt {
	id := chip.GetChip().GetId()
	old := t.doubt(id)
	fresh, confirmed := t.fresh[npu.ChipID(id)]
	why := Why{old.GetCause(), old.GetDetail()}
	switch {
	case chip.GetUnhealthy():
		return nil
	case t.Starting(now):
	case t.Troubled():
		why = t.trouble
	case chip.GetBlind() != "":
		why = Why{pb.WithholdCause_WITHHOLD_CAUSE_DRIVER, words.Save("the chip cannot be read: %v", chip.GetBlind())}
	case !confirmed && old == nil:
		why = byUpgrader("its health has not been confirmed yet")
	}
	d := &pb.Doubt{Chip: id, Cause: why.Cause, Detail: why.Detail, Lapses: old.GetLapses()}
	switch {
	case why == Why{}:
		return nil
	case old != nil:
	case confirmed:
		d.Lapses = fresh.Add(t.limit).Proto()
	default: // nothing tells how old its verdict is
		d.Lapses = now.Proto()
	}
	d.Withheld = now.Until(stamp.From(d.Lapses)) == 0
	return d
}

func (t *Trust) doubt(chip uint32) *pb.Doubt {
	return pick.First(t.doubts, func(d *pb.Doubt) bool { return d.GetChip() == chip })
}
