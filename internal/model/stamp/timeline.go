package stamp

import (
	"slices"
	"time"

	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// keptBoots is enough for any stamp that is still on its way through an outbox.
const keptBoots = 8

// Moment is a point on one [Timeline].
type Moment struct {
	Elapsed time.Duration // all windows and waits are measured on this
	Wall    time.Time     // for display only
}

// Add returns the moment d later.
func (m Moment) Add(d time.Duration) Moment { return Moment{m.Elapsed + d, m.Wall.Add(d)} }

// Sub returns the time that elapsed from earlier to m.
func (m Moment) Sub(earlier Moment) time.Duration { return m.Elapsed - earlier.Elapsed }

// Proto returns the moment's wire form.
func (m Moment) Proto() *pb.Moment {
	return &pb.Moment{ElapsedNanos: int64(m.Elapsed), WallNanos: m.Wall.UnixNano()}
}

// MomentFrom reads a moment's wire form.
func MomentFrom(m *pb.Moment) Moment {
	return Moment{time.Duration(m.GetElapsedNanos()), time.Unix(0, m.GetWallNanos())}
}

// Timeline joins the boots of a node into one axis of elapsed time. The wall clock
// is consulted once for each reboot, so stepping it at any other time moves nothing.
// The zero value is an empty timeline.
type Timeline struct {
	boots  []boot
	latest Moment
}

type boot struct {
	id     string
	offset time.Duration
}

// Place returns where s lies, and extends the timeline to it.
func (t *Timeline) Place(s Stamp) Moment {
	i := slices.IndexFunc(t.boots, func(b boot) bool { return b.id == s.Boot })
	if i < 0 {
		var offset time.Duration
		if len(t.boots) > 0 {
			offset = t.latest.Elapsed + max(s.Wall.Sub(t.latest.Wall), 0) - s.Uptime
		}
		// A fresh slice, so that a copy of the Timeline is not changed with it.
		t.boots = slices.Concat(t.boots[max(len(t.boots)+1-keptBoots, 0):], []boot{{s.Boot, offset}})
		i = len(t.boots) - 1
	}
	m := Moment{Elapsed: t.boots[i].offset + s.Uptime, Wall: s.Wall}
	if m.Elapsed >= t.latest.Elapsed {
		t.latest = m
	}
	return m
}

// Unvouched returns how much of the way to s only the wall clock would tell: for a stamp of a new boot,
// the time from the latest moment until that boot began. A wait that protects something must not count it.
func (t *Timeline) Unvouched(s Stamp) time.Duration {
	if len(t.boots) == 0 || t.Knows(s) {
		return 0
	}
	return max(max(s.Wall.Sub(t.latest.Wall), 0)-s.Uptime, 0)
}

// Peek returns where s would lie, and leaves the timeline as it is.
func (t *Timeline) Peek(s Stamp) Moment {
	scratch := *t
	return scratch.Place(s)
}

// Knows reports whether a stamp of the same boot has been placed.
func (t *Timeline) Knows(s Stamp) bool {
	return slices.ContainsFunc(t.boots, func(b boot) bool { return b.id == s.Boot })
}

// Nearest is [Timeline.Place] for a stamp that may come from another machine. One of an
// unknown boot must not pass for a reboot, so it is put at the furthest moment placed.
func (t *Timeline) Nearest(s Stamp) Moment {
	if t.Knows(s) {
		return t.Place(s)
	}
	return Moment{Elapsed: t.latest.Elapsed, Wall: s.Wall}
}

// Latest returns the furthest moment placed.
func (t *Timeline) Latest() Moment { return t.latest }

// Proto returns the timeline's wire form.
func (t *Timeline) Proto() *pb.Timeline {
	out := &pb.Timeline{}
	for _, b := range t.boots {
		out.Boots = append(out.Boots, &pb.Timeline_Boot{Id: b.id, OffsetNanos: int64(b.offset)})
		out.Latest = t.latest.Proto()
	}
	return out
}

// TimelineFrom reads a timeline's wire form.
func TimelineFrom(saved *pb.Timeline) Timeline {
	t := Timeline{latest: MomentFrom(saved.GetLatest())}
	for _, b := range saved.GetBoots() {
		t.boots = append(t.boots, boot{b.GetId(), time.Duration(b.GetOffsetNanos())})
	}
	return t
}
