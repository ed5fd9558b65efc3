package core

import (
	"slices"
	"time"

	"github.com/npuguard/npuguard/internal/model/npu"
	"github.com/npuguard/npuguard/internal/model/pick"
	"github.com/npuguard/npuguard/internal/model/stamp"
	"github.com/npuguard/npuguard/internal/model/words"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// A job that goes wrong makes all of its chips report one code. Such a burst is put down to the job. Each
// occurrence is counted at once all the same, so that no lone fault waits, and is taken back when the burst shows.
const (
	burstChips = 3
	burstSpan  = 30 * time.Second
	// burstPods is how many different pods must have had the burst on a chip for it to count there.
	burstPods = 3
	// burstMemory leaves room for events that are judged late, as echoes are.
	burstMemory = 2 * burstSpan
	// hitSpan merges occurrences, so that a flood of one code takes few places.
	hitSpan = time.Second
)

// hit is the occurrences of one code on one chip of a job within hitSpan.
type hit struct {
	job      uint64
	code     npu.Code
	from, to stamp.Moment
	untold   uint64 // how many have yet to be published as part of a burst
}

// near reports whether the hit is the job's and the code's, and within the span of the moment.
func (h *hit) near(j *job, code npu.Code, at stamp.Moment) bool {
	return h.code == code && h.job == j.GetId() && at.Sub(h.to).Abs() <= burstSpan
}

// strike is a burst that a chip was in. States that were handed out share it, so it is never changed.
type strike = pb.BurstMemory_Strike

// struck returns the chips on which the job has had the code around the moment.
func (u *Upgrader) struck(j *job, code npu.Code, at stamp.Moment) []*chip {
	return pick.All(u.chips, func(c *chip) bool {
		return slices.ContainsFunc(c.hits, func(h *hit) bool { return h.near(j, code, at) })
	})
}

// blame follows an occurrence that has been added to its track, and not yet judged.
func (u *Upgrader) blame(c *chip, code npu.Code, count uint64, at stamp.Moment) {
	j := u.jobOf(c, code, at)
	if j == nil {
		return
	}
	// It goes by the wall clock's seconds, so that a hit is of one day, as the record's counts are.
	if h := pick.First(c.hits, func(h *hit) bool {
		return h.near(j, code, at) && h.untold > 0 && !at.Wall.Before(h.to.Wall) && at.Wall.Truncate(hitSpan).Equal(h.from.Wall.Truncate(hitSpan))
	}); h != nil {
		h.to, h.untold = at, h.untold+count
	} else {
		// Of those that were told, only the newest says anything more.
		c.hits = slices.DeleteFunc(c.hits, func(h *hit) bool { return h.near(j, code, at) && h.untold == 0 })
		c.hits = pick.Last(append(c.hits, &hit{job: j.GetId(), code: code, from: at, to: at, untold: count}), u.share(maxHits))
	}
	if struck := u.struck(j, code, at); len(struck) >= burstChips {
		for _, member := range struck {
			u.putDown(member, j, code, at)
		}
	}
}

// putDown deals with a chip's part in a burst.
func (u *Upgrader) putDown(c *chip, j *job, code npu.Code, at stamp.Moment) {
	news := pick.All(c.hits, func(h *hit) bool { return h.untold > 0 && h.near(j, code, at) })
	if len(news) == 0 {
		return
	}
	counts := u.strike(c, j, code, at)
	for _, h := range news {
		u.publishShare(j, code, &pb.Burst_Share{Chip: c.info.GetId(), Count: h.untold, FirstMs: h.from.Wall.UnixMilli(), LastMs: h.to.Wall.UnixMilli(), Counted: counts})
		h.untold = 0
	}
	t := c.find(code)
	if counts || t == nil {
		return
	}
	within := func(ms int64) bool {
		return slices.ContainsFunc(news, func(h *hit) bool { return h.from.Wall.UnixMilli() <= ms && ms <= h.to.Wall.UnixMilli() })
	}
	t.putDown = t.putDown || t.active && within(t.since.Wall.UnixMilli())
	u.uncount(c, t, within, words.Save("%s was put down to pod %s", code.String(), j.GetPod()))
}

// strike notes that the chip is in a burst of the job, and reports whether that counts against it.
func (u *Upgrader) strike(c *chip, j *job, code npu.Code, at stamp.Moment) (counts bool) {
	same := func(s *strike) bool { return npu.Code(s.GetCode()) == code }
	others := pick.All(c.strikes, func(s *strike) bool {
		return at.Elapsed-time.Duration(s.GetElapsedNanos()) <= maxAge && (!same(s) || s.GetJob() != j.GetId())
	})
	counts = len(pick.All(others, same)) >= burstPods-1
	if len(pick.All(others, same)) >= burstPods {
		i := slices.IndexFunc(others, same)
		others = slices.Delete(others, i, i+1)
	}
	if len(others) >= u.share(maxStrikes) {
		i := slices.IndexFunc(others, func(s *strike) bool { return u.rules.frequency[npu.Code(s.GetCode())] == nil })
		if i < 0 { // a burst that is not remembered could be excused for ever
			return counts || u.rules.frequency[code] != nil
		}
		others = slices.Delete(others, i, i+1)
	}
	c.strikes = append(others, &strike{Job: j.GetId(), Code: uint64(code), ElapsedNanos: int64(at.Elapsed)})
	return counts
}

// publishShare makes one fact of all that an input has to say of a job and a code.
func (u *Upgrader) publishShare(j *job, code npu.Code, share *pb.Burst_Share) {
	burst := pick.First(u.effects.Facts, func(f *pb.Fact) bool {
		b := f.GetBurst()
		return b != nil && npu.Code(b.GetCode()) == code && b.GetPod() == j.GetPod() && b.GetUid() == j.GetUid()
	}).GetBurst()
	if burst == nil {
		burst = &pb.Burst{Pod: j.GetPod(), Uid: j.GetUid(), Code: uint64(code)}
		u.effects.Facts = append(u.effects.Facts, &pb.Fact{Body: &pb.Fact_Burst{Burst: burst}})
	}
	if known := pick.First(burst.GetShares(), func(s *pb.Burst_Share) bool {
		return s.GetChip() == share.GetChip() && s.GetCounted() == share.GetCounted() && dayOf(s.GetFirstMs()) == dayOf(share.GetFirstMs())
	}); known != nil {
		known.Count, known.LastMs = known.GetCount()+share.GetCount(), max(known.GetLastMs(), share.GetLastMs())
	} else {
		burst.Shares = append(burst.Shares, share)
	}
}

func dayOf(ms int64) int64 { return ms / (24 * time.Hour).Milliseconds() }

// uncount takes back the occurrences at the times that match, and the escalation by frequency that needed them.
// It goes by Unix milliseconds, which is all that a reason keeps of its occurrences.
func (u *Upgrader) uncount(c *chip, t *track, matches func(ms int64) bool, why string) {
	if u.watcher != nil {
		u.watcher.TakenBack(c.id(), t.code, matches)
	}
	// One that a storm has merged stands for older ones too.
	gone := func(o occurrence) bool { return o.merged == 0 && matches(o.at.Wall.UnixMilli()) }
	t.occurrences, t.long = slices.DeleteFunc(t.occurrences, gone), slices.DeleteFunc(t.long, gone)
	needed := func(r *reason) bool {
		return r.code == t.code && r.kind == pb.ReasonKind_REASON_KIND_FREQUENCY && !r.adopted && slices.ContainsFunc(r.occurrencesMs, matches)
	}
	r, waiting := pick.First(c.reasons, needed), pick.First(c.waiting, needed)
	if waiting != nil {
		u.dropWaiting(c, waiting, why)
	}
	if r != nil {
		u.withdraw(c, r, why)
	}
	if r != nil || waiting != nil {
		u.judgeFrequency(c, t, u.timeline.Latest()) // what is left may be enough
	}
}

// withdraw removes a reason as if it had never stood: the counts that are left go on, and the life cycle keeps no spell.
// To the ConfigMap's readers, who know three kinds of release, it is an automatic one.
func (u *Upgrader) withdraw(c *chip, r *reason, why string) {
	spells := c.spells
	u.record(c, r, &pb.Release{Kind: pb.ReleaseKind_RELEASE_KIND_AUTO, Withdrawn: true, Why: why})
	c.spells = slices.Clip(spells)
	c.reasons = slices.DeleteFunc(c.reasons, func(other *reason) bool { return other == r })
	u.relist(c)
}

func (h *hit) save() *pb.BurstMemory_Hit {
	return &pb.BurstMemory_Hit{Job: h.job, Code: uint64(h.code), From: h.from.Proto(), To: h.to.Proto(), Untold: h.untold}
}

func restoreHit(h *pb.BurstMemory_Hit) *hit {
	return &hit{h.GetJob(), npu.Code(h.GetCode()), stamp.MomentFrom(h.GetFrom()), stamp.MomentFrom(h.GetTo()), h.GetUntold()}
}
