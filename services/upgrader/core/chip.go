package core

import (
	"cmp"
	"slices"
	"time"

	"github.com/npuguard/npuguard/internal/npu"
	"github.com/npuguard/npuguard/internal/span"
	"github.com/npuguard/npuguard/internal/stamp"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// The bounds of the history. The first two are the largest Times and TimeWindow of a rule;
// the others keep a node's snapshot small, and never cost the rules in force an occurrence.
const (
	maxOccurrences     = 100
	maxAge             = 10 * 24 * time.Hour
	maxChipOccurrences = 2000
	maxChipTracks      = 128
)

// chip is all that is known of one chip.
type chip struct {
	info        *pb.Chip
	read        bool     // the driver has answered for it at least once
	tracks      []*track // ascending by code
	reasons     []*reason
	isolationID string
	releases    []*pb.Release

	held        []*pb.FaultEvent // see echo.go
	memoryError *stamp.Moment

	inReset     bool // see reset.go
	beforeReset []uint64
}

// track is the history of one code on one chip.
type track struct {
	code     npu.Code
	severity pb.Severity

	// The open episode, or else the last one.
	active  bool
	episode uint64
	trace   span.Context
	since   stamp.Moment
	onset   stamp.Moment // from when a duration rule times it: since, unless a reset, a reboot or a release moved it
	seen    stamp.Moment // while active, when that was last known; afterwards, when it ended
	excused bool         // a reset explains it
	muted   bool         // the code is ignored as the echo of a memory error

	occurrences []occurrence // all that may still count, oldest first
	long        []occurrence // the onsets of the episodes that escalated by duration
}

type occurrence struct {
	at     stamp.Moment
	lasted time.Duration // how long the episode that it began is known to have lasted
}

func newChip(id npu.ChipID, prefix string) *chip {
	return &chip{info: &pb.Chip{Id: uint32(id), Name: id.Name(cmp.Or(prefix, "npu")), LogicId: -1, CardId: -1, DeviceId: -1}}
}

func (c *chip) search(code npu.Code) (int, bool) {
	return slices.BinarySearchFunc(c.tracks, code, func(t *track, code npu.Code) int { return cmp.Compare(t.code, code) })
}

// find returns the code's track, or nil.
func (c *chip) find(code npu.Code) *track {
	if i, ok := c.search(code); ok {
		return c.tracks[i]
	}
	return nil
}

// track returns the code's track, which it makes if there is none.
func (c *chip) track(code npu.Code) *track {
	i, ok := c.search(code)
	if !ok {
		c.tracks = slices.Insert(c.tracks, i, &track{code: code})
	}
	return c.tracks[i]
}

func (c *chip) isActive(code npu.Code) bool {
	t := c.find(code)
	return t != nil && t.active
}

// sighted notes that the open episode was still going on at the given moment.
func (t *track) sighted(at stamp.Moment) {
	if at.Elapsed > t.seen.Elapsed {
		t.seen = at
	}
	// The first of the occurrences that began it. In a flood they are the newest, so the search goes backwards.
	began := func(i int) bool { return t.occurrences[i].at.Elapsed == t.since.Elapsed }
	i := len(t.occurrences) - 1
	for i >= 0 && (!began(i) || i > 0 && began(i-1)) {
		i--
	}
	if i >= 0 {
		t.occurrences[i].lasted = max(t.occurrences[i].lasted, t.seen.Sub(t.onset))
	}
}

// counted returns what the code's frequency rule counts at the given moment.
func (t *track) counted(rules rulebook, now stamp.Moment) []occurrence {
	rule := rules.frequency[t.code]
	if rule == nil {
		return nil
	}
	if rules.duration[t.code] != nil {
		return within(t.long, now, seconds(rule.GetWindowSeconds()))
	}
	return within(t.occurrences, now, seconds(rule.GetWindowSeconds()))
}

func within(list []occurrence, now stamp.Moment, window time.Duration) []occurrence {
	for len(list) > 0 && now.Sub(list[0].at) > window {
		list = list[1:]
	}
	return list
}

func newest[T any](list []T, n int) []T { return list[max(len(list)-n, 0):] }

// forget applies the bounds of the history.
func (c *chip) forget(rules rulebook, now stamp.Moment) {
	total := 0
	c.tracks = slices.DeleteFunc(c.tracks, func(t *track) bool {
		t.occurrences, t.long = within(t.occurrences, now, maxAge), within(t.long, now, maxAge)
		total += len(t.occurrences)
		return !t.active && !t.muted && now.Sub(t.seen) > maxAge
	})
	if total <= maxChipOccurrences && len(c.tracks) <= maxChipTracks {
		return
	}
	stalest := slices.SortedStableFunc(slices.Values(c.tracks), func(a, b *track) int { return cmp.Compare(a.seen.Elapsed, b.seen.Elapsed) })
	for _, t := range stalest {
		if total > maxChipOccurrences {
			total -= len(t.occurrences)
			t.occurrences = newest(t.occurrences, int(rules.frequency[t.code].GetTimes()))
			total += len(t.occurrences)
		}
		if len(c.tracks) > maxChipTracks && !t.active && !t.muted && len(t.counted(rules, now)) == 0 {
			total -= len(t.occurrences)
			c.tracks = slices.DeleteFunc(c.tracks, func(other *track) bool { return other == t })
		}
	}
}
