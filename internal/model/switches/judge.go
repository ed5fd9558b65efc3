package switches

import (
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/npuguard/npuguard/internal/model/pick"
	"github.com/npuguard/npuguard/internal/model/stamp"
	"github.com/npuguard/npuguard/internal/model/words"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// maxTold is how many faults a [pb.SwitchesJudged] names, so that the record can keep it whole.
const maxTold = 16

const notWatched = string(words.Msg("the detector does not watch them: it is of an older version, or has not learnt the product"))

// Judge keeps the verdict on one node's switches. It follows the journal, where
// a reset's start comes before the driver call, and so before any port goes down.
type Judge struct {
	reading  *pb.SwitchReading // nil until the detector has spoken
	table    *pb.SwitchTable
	problems []*pb.Problem
	loaded   bool // the table's file has been looked for
	masks    masks
	health   *pb.SwitchHealth
}

// Restore goes on from the upgrader's state, which may know nothing of switches yet.
func Restore(saved *pb.UpgraderState) *Judge {
	memory, health := saved.GetSwitchMemory(), saved.GetSwitches()
	j := &Judge{reading: memory.GetReading(), table: memory.GetTable(), problems: health.GetProblems(), masks: memory.GetMasks(), health: health}
	j.loaded = health != nil || j.table != nil
	if health != nil {
		j.reading = &pb.SwitchReading{Unread: j.reading.GetUnread(), Active: pick.Each(health.GetFaults(), (*pb.JudgedSwitchFault).GetFault)}
	}
	if memory == nil {
		j.takeOver(saved.GetMemory())
	}
	return j
}

// takeOver masks the last reset of an upgrader that did not judge switches, as it may still be under way.
func (j *Judge) takeOver(memory *pb.UpgraderMemory) {
	boots := memory.GetTimeline().GetBoots()
	if memory.GetResetId() == "" || len(boots) == 0 {
		return
	}
	boot := boots[len(boots)-1]
	at := func(m *pb.Moment) stamp.Stamp {
		return stamp.Stamp{Boot: boot.GetId(), Uptime: time.Duration(m.GetElapsedNanos() - boot.GetOffsetNanos()), Wall: stamp.MomentFrom(m).Wall}
	}
	group := pick.Each(pick.All(memory.GetChips(), (*pb.UpgraderMemory_Record).GetInReset), (*pb.UpgraderMemory_Record).GetChip)
	j.masks = j.masks.started(memory.GetResetId(), group, at(memory.GetResetFrom()), nil).
		finished(&pb.ResetFinished{Info: &pb.Reset{Id: memory.GetResetId()}}, at(memory.GetResetUntil()))
}

// Save puts the verdict and the memory into the state. Neither is ever changed in place.
func (j *Judge) Save(to *pb.UpgraderState) {
	to.Switches, to.SwitchMemory = j.health, &pb.SwitchMemory{Reading: j.reading, Table: j.table, Masks: j.masks}
	if j.health != nil {
		to.SwitchMemory.Reading = &pb.SwitchReading{Unread: j.reading.GetUnread()}
	}
}

// Table returns the table in force, or nil.
func (j *Judge) Table() *pb.SwitchTable { return j.table }

// SetTable takes the table that is in force from now on, which is nil if there is none.
// It reports whether the state must be saved, and gives any news to publish.
func (j *Judge) SetTable(table *pb.SwitchTable, problems []*pb.Problem, now stamp.Stamp) (changed bool, news *pb.SwitchesJudged) {
	if j.loaded && proto.Equal(table, j.table) && pick.Same(problems, j.problems) {
		return false, nil
	}
	j.table, j.problems, j.loaded = table, problems, true
	return true, j.judge(now)
}

// Apply takes the next fact of the journal, and answers as [Judge.SetTable] does.
func (j *Judge) Apply(f *pb.Fact) (changed bool, news *pb.SwitchesJudged) {
	at := stamp.From(f.GetStamp())
	switch body := f.GetBody().(type) {
	case *pb.Fact_SwitchesObserved:
		j.observe(body.SwitchesObserved, at)
	case *pb.Fact_Blindness: // each start of a detector has one
		if body.Blindness.GetWatchesSwitches() {
			return false, nil
		}
		j.reading = &pb.SwitchReading{Active: j.reading.GetActive(), Unread: notWatched}
	case *pb.Fact_ResetStarted:
		info := body.ResetStarted.GetInfo()
		j.masks = j.masks.started(info.GetId(), info.GetGroup(), at, j.reading.GetActive())
	case *pb.Fact_ResetFinished:
		j.masks = j.masks.finished(body.ResetFinished, at)
	default:
		return false, nil
	}
	return true, j.judge(at)
}

func (j *Judge) observe(seen *pb.SwitchesObserved, at stamp.Stamp) {
	var kept []*pb.SwitchFault
	if seen.GetReading().GetUnread() != "" { // a detector that has lost its state knows less than we do
		kept = pick.All(j.reading.GetActive(), func(f *pb.SwitchFault) bool { return !has(seen.GetEnded(), f) })
	}
	j.reading = &pb.SwitchReading{Active: union(seen.GetReading().GetActive(), kept), Unread: seen.GetReading().GetUnread()}
	j.masks = j.masks.narrowed(j.reading.GetActive())
	if listed := seen.GetListed(); listed != nil && listed.GetBootId() == at.Boot {
		j.masks = j.masks.after(stamp.From(listed))
	}
}

// judge renews the verdict. A first one of no fault is no news.
func (j *Judge) judge(at stamp.Stamp) *pb.SwitchesJudged {
	if j.reading == nil || !j.loaded {
		return nil
	}
	was, h := j.health, assess(j.reading, j.table, j.masks)
	j.health, h.Since, h.Problems = h, was.GetSince(), j.problems
	same := h.GetLevel() == was.GetLevel() && (h.GetUnknown() == "") == (was.GetUnknown() == "")
	if !same || was == nil {
		h.Since = at.Proto()
	}
	if same {
		return nil
	}
	return &pb.SwitchesJudged{Was: was.GetLevel(), Health: &pb.SwitchHealth{
		Level: h.GetLevel(), Faults: h.GetFaults()[:min(len(h.GetFaults()), maxTold)], CutOff: h.GetCutOff(), Unknown: h.GetUnknown(), Since: h.GetSince(),
	}}
}

// Deadline returns when the faults must next be listed, to end a mask that hides one. It is nil if none is hidden.
func (j *Judge) Deadline() (first *stamp.Stamp) {
	for _, f := range j.reading.GetActive() {
		if m := j.masks.hiding(f); m != nil {
			if until := stamp.From(m.GetUntil()); first == nil || until.Sub(*first) < 0 {
				first = &until
			}
		}
	}
	return first
}
