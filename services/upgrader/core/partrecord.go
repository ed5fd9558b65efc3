package core

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/npuguard/npuguard/internal/model/npu"
	"github.com/npuguard/npuguard/internal/model/pick"
	"github.com/npuguard/npuguard/internal/model/words"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// The bounds of the records of parts. Those of a record hold for one from the hub too, whose writer is not trusted.
const (
	maxDeparted      = 32
	maxRecordReasons = 16
	maxRecordCounts  = 8
	maxRecordEntries = 8 // of one count, in which more occurrences are merged
	maxRecordSpells  = 16
	maxRecordWords   = 128 // bytes of any text
	maxSlotName      = 32
	maxNodeName      = 256
)

// recordOf returns what would go with the slot's part.
func (u *Upgrader) recordOf(c *chip) *pb.PartRecord {
	record := c.identity()
	lasting := func(r *reason) time.Duration {
		if wait, ends := u.rules.releaseAfter(r); ends {
			return wait
		}
		return math.MaxInt64
	}
	for _, r := range foremost(slices.SortedStableFunc(slices.Values(c.reasons), func(a, b *reason) int {
		return cmp.Or(b.level.Compare(a.level), cmp.Compare(lasting(b), lasting(a)))
	}), u.share(maxRecordReasons)) {
		record.Reasons = append(record.Reasons, brief(r).proto())
	}
	// The codes that a rule counts go first, and of those the most counted.
	counted := func(t *track) int { return count(t.counted(u.rules, u.timeline.Latest())) }
	tracks := pick.All(c.tracks, func(t *track) bool { return len(t.occurrences)+len(t.long) > 0 })
	slices.SortStableFunc(tracks, func(a, b *track) int {
		return cmp.Or(cmp.Compare(counted(b), counted(a)), u.stake(b).Compare(u.stake(a)))
	})
	for _, t := range foremost(tracks, u.share(maxRecordCounts)) {
		record.Counts = append(record.Counts, &pb.PartRecord_Count{
			Code: uint64(t.code), Occurrences: saveOccurrences(fewer(t.occurrences)), Long: saveOccurrences(fewer(t.long)),
		})
	}
	// One that is merely owed says nothing against the part.
	if k := c.debt.GetCheck(); k.GetFailures() > 0 {
		record.Check = &pb.Check{Failures: k.GetFailures(), Judged: k.GetJudged(), Error: words.Clip(k.GetError(), maxRecordWords)}
	}
	record.Spells = slices.Clone(thinned(c.spells, u.share(maxRecordSpells)))
	return record
}

func foremost[T any](list []T, n int) []T { return list[:min(len(list), n)] }

// fewer counts the oldest occurrences with a later one, so that a rule may fire early and never fails to.
func fewer(list []occurrence) []occurrence {
	kept := slices.Clone(pick.Last(list, maxRecordEntries))
	if len(kept) > 0 {
		kept[0].merged += count(list) - count(kept)
	}
	return kept
}

func brief(r *reason) *reason {
	short := *r
	short.keepLastTime()
	short.who, short.why = words.Clip(r.who, maxRecordWords), words.Clip(r.why, maxRecordWords)
	return &short
}

// telling reports whether the record says anything of its part, if only that an earlier record is out of date.
func telling(r *pb.PartRecord) bool {
	return len(r.GetReasons())+len(r.GetCounts())+len(r.GetSpells()) > 0 || r.GetMoves() > 0 || r.GetCheck() != nil
}

// codesAgainst lists the codes of a record, the weightiest first.
func codesAgainst(r *pb.PartRecord) (codes []uint64) {
	for _, code := range slices.Concat(
		pick.Each(r.GetReasons(), (*pb.Reason).GetCode), pick.Each(r.GetSpells(), (*spell).GetCode), pick.Each(r.GetCounts(), (*pb.PartRecord_Count).GetCode),
	) {
		if code != 0 && !slices.Contains(codes, code) && len(codes) < maxRecordCounts {
			codes = append(codes, code)
		}
	}
	return codes
}

// depart keeps the record of a part that leaves. Identifiers that were never read together each get it.
func (u *Upgrader) depart(c *chip) {
	parts := []*pb.Part{c.part()}
	if c.tenure.loose {
		parts = []*pb.Part{{DieId: c.part().GetDieId()}, {Serial: c.part().GetSerial()}}
	}
	for _, part := range pick.All(parts, npu.Identified) {
		if record := u.recordOf(c); telling(record) {
			record.Part, u.departed = part, append(slices.Clip(u.departed), record)
		}
	}
}

// bringRecord gives a part that has arrived its latest record, from those put away or from one of the slots.
func (u *Upgrader) bringRecord(c *chip, slots []*chip) {
	found := pick.All(u.departed, c.is)
	for _, other := range slots {
		if c.is(other.identity()) {
			found = append(found, u.recordOf(other))
		}
	}
	if len(found) == 0 {
		return
	}
	// Records with as many moves began apart, as neither slot knew of the other, so none replaces another.
	latest := slices.MaxFunc(found, func(a, b *pb.PartRecord) int { return cmp.Compare(a.GetMoves(), b.GetMoves()) }).GetMoves()
	for _, r := range found {
		if r.GetMoves() == latest {
			u.takeRecord(c, r)
		}
	}
	u.departed = pick.All(u.departed, func(r *pb.PartRecord) bool { return !slices.Contains(found, r) })
}

// clearDeparted deals with the records of parts that were found in their new slots before they were missed in their old.
// It then keeps to the bound: the records that keep no chip out go first, and then the oldest.
func (u *Upgrader) clearDeparted() {
	u.departed = pick.All(u.departed, func(r *pb.PartRecord) bool {
		holders := pick.All(u.chips, func(c *chip) bool { return c.is(r) })
		if len(holders) != 1 {
			return true
		}
		if r.GetMoves() >= holders[0].tenure.moves {
			u.takeRecord(holders[0], r)
		}
		return false
	})
	mild := func(r *pb.PartRecord) bool {
		return r.GetCheck() == nil && !slices.ContainsFunc(r.GetReasons(), func(r *pb.Reason) bool { return severe(r.GetLevel()) })
	}
	for len(u.departed) > maxDeparted {
		i := max(slices.IndexFunc(u.departed, mild), 0)
		u.departed = slices.Delete(u.departed, i, i+1)
	}
}

// takeRecord adds a record to what the slot has. It releases nothing, and each wait for a release begins again.
func (u *Upgrader) takeRecord(c *chip, record *pb.PartRecord) {
	if !telling(record) {
		return
	}
	c.tenure.moves = max(c.tenure.moves, min(record.GetMoves(), math.MaxInt32)+1)
	c.tenure.fromChip, c.tenure.fromNode = words.Clip(record.GetChipName(), maxSlotName), words.Clip(record.GetNode(), u.share(maxNodeName))
	c.tenure.brought = codesAgainst(record)
	u.tellOfPart(c, &pb.PartNews{Kind: pb.PartNews_KIND_RECORD_CAME})

	var past []*spell
	for _, s := range foremost(record.GetSpells(), maxRecordSpells) {
		if !slices.ContainsFunc(c.spells, func(have *spell) bool {
			return causeOf(have) == causeOf(s) && have.GetReleasedMs() == s.GetReleasedMs()
		}) {
			past = append(past, &spell{
				Code: s.GetCode(), Kind: s.GetKind(), Ordered: s.GetOrdered(), Level: s.GetLevel(), Release: s.GetRelease(),
				EscalatedMs: s.GetEscalatedMs(), EscalatedNanos: int64(u.dated(s.GetEscalatedMs()).Elapsed),
				ReleasedMs: s.GetReleasedMs(), ReleasedNanos: int64(u.dated(s.GetReleasedMs()).Elapsed),
			})
		}
	}
	c.spells = append(past, c.spells...)
	for _, counts := range foremost(record.GetCounts(), maxRecordCounts) {
		t := c.track(npu.Code(counts.GetCode()))
		t.occurrences, t.long = u.joined(t.occurrences, counts.GetOccurrences()), u.joined(t.long, counts.GetLong())
		if t.episode == 0 { // a track that has had none is saved without its times, and would expire
			u.episodes++
			t.episode, t.faded, t.seen = u.episodes, true, u.timeline.Latest()
		}
	}
	told := len(u.effects.Facts)
	for _, r := range foremost(record.GetReasons(), maxRecordReasons) {
		u.bringReason(c, brief(reasonFrom(r)))
	}
	for _, f := range u.effects.Facts[told:] {
		if e := f.GetEscalated(); e != nil {
			e.Brought = true
		}
	}
	// A part that has failed its checks gets a try in its new slot, and no fresh count.
	if failed := record.GetCheck(); failed != nil {
		if u.owe(c, pb.CheckCause_CHECK_CAUSE_PART); c.debt != nil && c.debt.GetCheck().GetFailures() == 0 {
			k := c.debt.Check
			k.Failures, k.Judged, k.Error = min(failed.GetFailures(), maxOccurrences), failed.GetJudged(), failed.GetError()
		}
	}
}

// bringReason keeps the harder of two reasons of one rule.
func (u *Upgrader) bringReason(c *chip, r *reason) {
	have := pick.First(c.reasons, r.sameRule)
	if have != nil && have.level.AtLeast(r.level) && (have.who != "" || r.who == "") {
		return
	}
	c.reasons = slices.DeleteFunc(c.reasons, func(other *reason) bool { return other == have })
	u.add(c, r)
}

// joined adds the occurrences of a record to a list, but for those that it has. They are placed by the wall clock.
func (u *Upgrader) joined(list []occurrence, more *pb.UpgraderMemory_Occurrences) []occurrence {
	all := slices.Clone(list)
	for _, o := range pick.Last(restoreOccurrences(more), maxRecordEntries) {
		if !slices.ContainsFunc(list, func(have occurrence) bool { return have.at.Wall.UnixMilli() == o.at.Wall.UnixMilli() }) {
			o.at.Elapsed = u.dated(o.at.Wall.UnixMilli()).Elapsed + u.off
			all = append(all, o)
		}
	}
	slices.SortStableFunc(all, func(a, b occurrence) int { return cmp.Compare(a.at.Elapsed, b.at.Elapsed) })
	return latest(all, maxOccurrences)
}
