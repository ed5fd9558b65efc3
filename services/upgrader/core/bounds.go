package core

import (
	"cmp"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/npuguard/npuguard/internal/model/npu"
	"github.com/npuguard/npuguard/internal/model/pick"
	"github.com/npuguard/npuguard/internal/model/stamp"
	"github.com/npuguard/npuguard/internal/model/words"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// A state that cannot be saved stops the service, so every part of it has a bound that no policy or storm
// can pass. Detail goes first. Where something must go that could take a chip out of service, or keep
// it out, the chip is isolated in its place: see [Upgrader.overflow].

// The largest Times and TimeWindow of a rule.
const (
	maxOccurrences = npu.KeptOccurrences
	maxAge         = 10 * 24 * time.Hour
)

// The bounds of one chip. A node with more than fullChips shares that many times each: see [Upgrader.share].
const (
	fullChips = 16

	maxChipOccurrences = 2000
	maxNodeOccurrences = 16_000
	maxChipTracks      = 128 // past this, codes go that are neither active nor counted
	maxCountedTracks   = 256
	maxActiveTracks    = 512 // as in the detector
	maxTraced          = 32  // active codes that keep their trace context
	maxFaultsShown     = 128 // as many as the driver can list
	maxHarmfulReasons  = 128
	maxHarmlessReasons = 32
	maxSpells          = 64
	maxTimesShown      = 512 // of the occurrences behind reasons, and likewise in releases and in progress
	maxHits            = 64
	maxStrikes         = 48

	maxMaintenanceWords = 512 // bytes of who, and of why
)

// maxJobChips bounds the chips of all jobs together: those of the largest node, and half as many for pods that have just left.
const maxJobChips = npu.MaxChips * 3 / 2

// overflowWhy is the reason given for an isolation by [Upgrader.overflow].
const overflowWhy = string(words.Msg("it has reported more different faults than can be followed"))

// share returns a chip's part of a bound.
func (u *Upgrader) share(bound int) int { return bound * fullChips / max(len(u.chips), fullChips) }

// severe reports whether the level can take a chip out of service.
func severe(level pb.Level) bool { return !pb.Level_LEVEL_SUB_HEALTH_FAULT.AtLeast(level) }

// overflow isolates the chip until a person releases it, which no rule can outdo.
func (u *Upgrader) overflow(c *chip) {
	if !c.heldByHand() {
		u.isolate(c, npu.WhoOverflow, overflowWhy, u.timeline.Latest())
	}
}

func (c *chip) heldByHand() bool {
	return slices.ContainsFunc(c.reasons, func(r *reason) bool { return r.who != "" && r.level == isolated })
}

// bounded reports whether the reason counts towards a bound. The others are few, and an isolation cannot stand in for them.
func (r *reason) bounded() bool { return r.code != 0 && !r.code.Network() }

func (u *Upgrader) maxReasons(level pb.Level) int {
	if severe(level) {
		return u.share(maxHarmfulReasons)
	}
	return u.share(maxHarmlessReasons)
}

// full reports whether the chip has no room for the reason.
func (u *Upgrader) full(c *chip, r *reason) bool {
	room := u.maxReasons(r.level)
	for _, other := range c.reasons {
		if other.bounded() && severe(other.level) == severe(r.level) {
			room--
		}
	}
	return room <= 0 && r.bounded()
}

// pointless reports whether escalating would change nothing, for lack of room.
func (u *Upgrader) pointless(c *chip, r *reason) bool {
	return u.full(c, r) && (!severe(r.level) || c.heldByHand())
}

// expire drops the history that no rule could count any more.
func (c *chip) expire(now stamp.Moment) {
	c.hits = slices.DeleteFunc(c.hits, func(h *hit) bool { return now.Sub(h.to) > burstMemory })
	c.tracks = slices.DeleteFunc(c.tracks, func(t *track) bool {
		t.occurrences, t.long = within(t.occurrences, now, maxAge), within(t.long, now, maxAge)
		return !t.active && !t.muted && now.Sub(t.seen) > maxAge
	})
}

func (c *chip) remembered() (entries int) {
	for _, t := range c.tracks {
		entries += len(t.occurrences) + len(t.long)
	}
	return entries
}

// enforceBounds follows every input. It changes nothing in a state that it has been through.
func (u *Upgrader) enforceBounds() {
	entries := 0
	for _, c := range u.chips {
		entries += c.remembered()
	}
	limit := maxChipOccurrences
	if entries > maxNodeOccurrences {
		limit = min(limit, maxNodeOccurrences/len(u.chips))
	}
	for _, c := range u.chips {
		u.boundReasons(c)
		u.boundActive(c)
		u.boundCounted(c)
		u.boundOccurrences(c, limit)
		u.boundDetail(c)
		u.boundCheck(c)
		c.spells = thinned(c.spells, u.share(maxSpells))
		c.hits, c.strikes = pick.Last(c.hits, u.share(maxHits)), pick.Last(c.strikes, u.share(maxStrikes))
	}
	u.boundMaintenance()
}

// boundReasons is for those that came by adoption, by a change of level, or in an old state. The worst stay.
func (u *Upgrader) boundReasons(c *chip) {
	if len(c.reasons) <= u.share(maxHarmlessReasons) {
		return
	}
	kept, excess := map[bool]int{}, map[*reason]bool{}
	for _, r := range worstFirst(c.reasons) {
		if !r.bounded() {
			continue
		}
		kept[severe(r.level)]++
		if excess[r] = kept[severe(r.level)] > u.maxReasons(r.level); excess[r] && severe(r.level) {
			u.overflow(c)
		}
	}
	c.reasons = slices.DeleteFunc(c.reasons, func(r *reason) bool { return excess[r] })
}

// worstFirst orders reasons by level, and within it puts those first that only a person ends.
func worstFirst(reasons []*reason) []*reason {
	return slices.SortedStableFunc(slices.Values(reasons), func(a, b *reason) int {
		return cmp.Or(b.level.Compare(a.level), cmp.Compare(len(b.who), len(a.who)))
	})
}

// stake is the worst level to which an active code may bring its chip.
func (u *Upgrader) stake(t *track) pb.Level {
	return pb.Worse(u.rules.level(t.code, t.severity), pb.Worse(u.rules.frequency[t.code].GetLevel(), u.rules.duration[t.code].GetLevel()))
}

func (u *Upgrader) boundActive(c *chip) {
	if len(c.tracks) <= u.share(maxTraced) {
		return
	}
	active := pick.All(c.tracks, func(t *track) bool { return t.active && !t.code.Outage() })
	slices.SortFunc(active, func(a, b *track) int { return cmp.Compare(a.episode, b.episode) })
	for _, t := range active[min(len(active), u.share(maxTraced)):] {
		t.trace = ""
	}
	if limit := u.share(maxActiveTracks); len(active) > limit {
		slices.SortStableFunc(active, func(a, b *track) int { return u.stake(b).Compare(u.stake(a)) })
		if severe(u.stake(active[limit])) {
			u.overflow(c)
		}
		c.drop(active[limit:])
	}
}

// boundCounted bounds the codes that are over.
func (u *Upgrader) boundCounted(c *chip) {
	if len(c.tracks) <= u.share(shownEnded) {
		return
	}
	now := u.timeline.Latest()
	over := pick.All(c.tracks, func(t *track) bool { return !t.active && !t.muted })
	slices.SortFunc(over, func(a, b *track) int { return cmp.Compare(a.episode, b.episode) })
	// No verdict shows these again.
	for _, t := range crowdedOut(over, u.share(shownEnded), func(t *track) bool { return t.code.Harms(u.rules.level(t.code, t.severity), false) }) {
		t.faded, t.trace = true, ""
	}
	if len(c.tracks) <= u.share(maxChipTracks) {
		return
	}
	var idle, counted []*track
	for _, t := range over {
		if len(t.counted(u.rules, now)) > 0 {
			counted = append(counted, t)
		} else if !t.shown() {
			idle = append(idle, t)
		}
	}
	c.drop(idle[:min(len(idle), len(c.tracks)-u.share(maxChipTracks))])

	counted = slices.DeleteFunc(counted, func(t *track) bool { return t.code.Outage() })
	if len(counted) <= u.share(maxCountedTracks) {
		return
	}
	// Half go at once, the least counted. No code can then have lost more than the largest count among them.
	countOf := func(t *track) int { return count(t.counted(u.rules, now)) }
	slices.SortStableFunc(counted, func(a, b *track) int { return cmp.Compare(countOf(a), countOf(b)) })
	lost := counted[:len(counted)-u.share(maxCountedTracks)/2]
	c.lostCount, c.lostAt = min(c.mayHaveLost(now, maxAge)+countOf(lost[len(lost)-1]), maxOccurrences), now
	c.drop(lost)
}

// mayHaveLost returns how many occurrences of any one code may have been dropped within the window.
func (c *chip) mayHaveLost(now stamp.Moment, window time.Duration) int {
	if now.Sub(c.lostAt) > window {
		return 0
	}
	return c.lostCount
}

func (u *Upgrader) boundOccurrences(c *chip, limit int) {
	entries := c.remembered()
	if entries <= limit {
		return
	}
	now := u.timeline.Latest()
	stalest := slices.SortedStableFunc(slices.Values(c.tracks), func(a, b *track) int { return cmp.Compare(a.seen.Elapsed, b.seen.Elapsed) })
	shorten := func(cut func(*track)) {
		for _, t := range stalest {
			if entries > limit {
				entries -= len(t.occurrences) + len(t.long)
				cut(t)
				entries += len(t.occurrences) + len(t.long)
			}
		}
	}
	// First goes what the rules in force do not need.
	shorten(func(t *track) {
		needed := latest(t.counted(u.rules, now), int(u.rules.frequency[t.code].GetTimes()))
		if c.has(t.code, pb.ReasonKind_REASON_KIND_FREQUENCY) {
			needed = pick.Last(needed, 1)
		}
		if u.rules.duration[t.code] != nil {
			t.occurrences, t.long = nil, needed
		} else {
			t.occurrences, t.long = needed, nil
		}
	})
	counting := len(pick.All(c.tracks, func(t *track) bool { return len(t.occurrences)+len(t.long) > 0 }))
	each := max(limit/max(counting, 1), 1)
	shorten(func(t *track) { t.occurrences, t.long = merge(t.occurrences, each), merge(t.long, each) })
}

// boundDetail shortens what only people read. The journal has it whole.
func (u *Upgrader) boundDetail(c *chip) {
	room := u.share(maxTimesShown)
	for _, r := range c.reasons {
		if room -= len(r.occurrencesMs); room < 0 {
			r.keepLastTime()
		}
	}
	if len(u.chips) <= fullChips {
		return
	}
	length, times := u.share(maxWords), u.share(maxTimesShown)/keptReleases
	for _, r := range c.reasons {
		r.who, r.why = words.Clip(r.who, length), words.Clip(r.why, length)
	}
	for i, release := range c.releases {
		was := release.GetReason()
		if max(len(release.GetWho()), len(release.GetWhy()), len(was.GetWho()), len(was.GetWhy())) <= length && len(was.GetOccurrencesMs()) <= times {
			continue
		}
		// States that were handed out share the record and the list.
		short := proto.CloneOf(release)
		short.Who, short.Why = words.Clip(short.GetWho(), length), words.Clip(short.GetWhy(), length)
		if r := short.GetReason(); r != nil {
			r.Who, r.Why = words.Clip(r.GetWho(), length), words.Clip(r.GetWhy(), length)
			r.EarlierOccurrences += uint32(max(len(r.GetOccurrencesMs())-times, 0))
			r.OccurrencesMs = pick.Last(r.GetOccurrencesMs(), times)
		}
		c.releases = slices.Clone(c.releases)
		c.releases[i] = short
	}
}

// keepLastTime counts the occurrences in place of listing them, but for the one that decided.
func (r *reason) keepLastTime() {
	r.earlier += uint32(max(len(r.occurrencesMs)-1, 0))
	r.occurrencesMs = pick.Last(r.occurrencesMs, 1)
}

// crowdedOut takes finished episodes, oldest first, and returns those that exceed the limit. The newest have half
// the places. The rest go first to the harmful, or a storm of harmless codes could hide one before it is written.
func crowdedOut[T any](ended []T, limit int, harmful func(T) bool) []T {
	if len(ended) <= limit {
		return nil
	}
	var harmless, others []T
	for _, e := range ended[:len(ended)-limit/2] {
		if harmful(e) {
			others = append(others, e)
		} else {
			harmless = append(harmless, e)
		}
	}
	return append(harmless, others...)[:len(ended)-limit]
}

// boundVerdict shortens the lists of a verdict that has been reached.
func (u *Upgrader) boundVerdict(v *pb.ChipHealth) {
	gone := crowdedOut(v.Ended, u.share(shownEnded), func(f *pb.Fault) bool { return npu.Code(f.GetCode()).Harms(f.GetLevel(), false) })
	v.Ended = slices.DeleteFunc(v.Ended, func(f *pb.Fault) bool { return slices.Contains(gone, f) })
	if limit := u.share(maxFaultsShown); len(v.Faults) > limit {
		worst := slices.SortedStableFunc(slices.Values(v.Faults), func(a, b *pb.Fault) int { return b.GetLevel().Compare(a.GetLevel()) })[:limit]
		v.Faults = slices.DeleteFunc(v.Faults, func(f *pb.Fault) bool { return !npu.Code(f.GetCode()).Outage() && !slices.Contains(worst, f) })
	}
	toGo := func(p *pb.Progress) int {
		return int(u.rules.frequency[npu.Code(p.GetCode())].GetTimes()) - len(p.GetOccurrencesMs())
	}
	room, shown := u.share(maxTimesShown), map[*pb.Progress]bool{}
	for _, p := range slices.SortedStableFunc(slices.Values(v.Progress), func(a, b *pb.Progress) int { return cmp.Compare(toGo(a), toGo(b)) }) {
		shown[p], room = room > 0, room-len(p.GetOccurrencesMs())
	}
	v.Progress = slices.DeleteFunc(v.Progress, func(p *pb.Progress) bool { return !shown[p] })
}
