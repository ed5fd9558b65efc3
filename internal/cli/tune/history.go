package tune

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"math"
	"slices"
	"sort"
	"time"

	"github.com/npuguard/npuguard/internal/cli/replay"
	"github.com/npuguard/npuguard/internal/model/npu"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
	"github.com/npuguard/npuguard/services/upgrader/core"
)

// node is what the search keeps of one recording. Its times are seconds on the upgrader's timeline.
type node struct {
	name     string
	epoch    int64 // the Unix time of second 0, by the last reading of the wall clock
	from, to int64
	chips    []*chip
	rules    *pb.Rules // the last that were in force
	assumed  bool      // who held the chips was unknown, at least for a while
}

type chip struct {
	tracks []track // ascending by code
	harms  []int32 // when it had a fault that would fail a job
	met    []int32 // those of them that met one
	// out is when it was out of service whatever the frequency rules are, and blind when the recorded ones kept it out.
	out, blind []span
	inherited  int64   // until when a frequency rule kept it out for faults from before the history
	freed      []int64 // when a person released it, or it was replaced
}

type track struct {
	code   npu.Code
	faults []fault // ascending by at
}

// fault is small, as a fleet's are all in memory at once.
type fault struct {
	at, end int32
	count   int16 // what it adds to a rule's count. One that adds nothing still restarts the wait for a release
	met     bool  // it failed a job
	// byJob marks a fault of a chip that ran a job and that no recorded rule held. A rule that has the chip out
	// would not have seen it, so it restarts no wait: the chip comes back, and the next fault meets a job again.
	byJob bool
}

// forever is the end of what was not over when the history ended.
const forever = math.MaxInt32

func second(d time.Duration) int32 { return int32(min(max(d/time.Second, -forever), forever-1)) }

// reader follows the upgrader's core through a recording, under the recorded policies.
type reader struct {
	upgrader          *core.Upgrader
	chips             map[npu.ChipID]*chipReader
	node              *node
	begun             bool
	hasUsage, doubted bool // some usage was told; the last said that it was not known
}

type chipReader struct {
	chip
	sightings map[npu.Code][]sighting
	held      bool
}

type sighting struct {
	fault
	ms          int64
	harms, used bool
	held        bool // by a recorded rule
}

// readNode returns nil for a recording in which no time passed.
func readNode(ctx context.Context, rec replay.Recording) (*node, error) {
	r := &reader{upgrader: core.Restore(rec.Start.GetCheckpoint().GetState()), chips: map[npu.ChipID]*chipReader{}, node: &node{name: rec.Node}}
	r.upgrader.Watch(r)
	if rec.Start != nil {
		r.take(tick(rec.Start.GetStamp()))
	}
	if err := rec.Facts(func(f *pb.Fact, _ float64) error {
		r.take(f)
		return ctx.Err()
	}); err != nil {
		return nil, fmt.Errorf("%s: %w", rec.Node, err)
	}
	if !r.begun {
		return nil, nil
	}
	if rec.End.GetBootId() != "" {
		r.take(tick(rec.End))
	}
	return r.finish(), nil
}

// tick only moves the core's clock.
func tick(at *pb.Stamp) *pb.Fact {
	return &pb.Fact{Stamp: at, Body: &pb.Fact_Checkpoint{Checkpoint: &pb.Checkpoint{}}}
}

func (r *reader) take(f *pb.Fact) {
	if usage := f.GetUsage(); usage != nil {
		r.hasUsage, r.doubted = true, usage.GetUnknown() != ""
	}
	effects := r.upgrader.Apply(f)
	if !effects.Changed || r.upgrader.Latest().Wall.Unix() <= 0 {
		return
	}
	now := int64(second(r.upgrader.Latest().Elapsed))
	r.upgrader.Standings(func(id npu.ChipID, out, held bool) {
		c := r.chip(id)
		if held && !r.begun {
			c.inherited = forever
		}
		if c.held && !held && !releasedByRule(effects.Facts, id) {
			c.freed = append(c.freed, now)
		}
		if c.inherited == forever && !held {
			c.inherited = now
		}
		c.held = held
		blind := held && c.inherited != forever
		c.blind, c.out = follow(c.blind, blind, now), follow(c.out, out && !blind, now)
	})
	if !r.begun {
		r.begun, r.node.from = true, now
	}
}

func releasedByRule(decided []*pb.Fact, id npu.ChipID) bool {
	return slices.ContainsFunc(decided, func(f *pb.Fact) bool {
		released := f.GetReleased()
		kind := released.GetRelease().GetKind()
		return npu.ChipID(released.GetChip()) == id && (kind == pb.ReleaseKind_RELEASE_KIND_AUTO || kind == pb.ReleaseKind_RELEASE_KIND_POLICY_CHANGED)
	})
}

// follow opens or closes the last span, so that it is open exactly while on.
func follow(spans []span, on bool, now int64) []span {
	switch last := len(spans) - 1; {
	case on == (last >= 0 && spans[last].to == forever):
	case on:
		return append(spans, span{now, forever})
	case spans[last].from == now:
		return spans[:last]
	default:
		spans[last].to = now
	}
	return spans
}

func (r *reader) chip(id npu.ChipID) *chipReader {
	c := r.chips[id]
	if c == nil {
		c = &chipReader{sightings: map[npu.Code][]sighting{}}
		r.chips[id] = c
	}
	return c
}

// opening returns where the open episode begins, or the length of the list.
func opening(list []sighting) int {
	return sort.Search(len(list), func(i int) bool { return list[i].end == forever })
}

// Occurred implements [core.Watcher]. A fault that is announced again counts again, but fails no second job.
func (r *reader) Occurred(s core.Sighting) {
	c := r.chip(s.Chip)
	list := c.sightings[s.Code]
	r.hasUsage, r.node.assumed = r.hasUsage || s.InUse, r.node.assumed || r.doubted
	c.sightings[s.Code] = append(list, sighting{
		fault: fault{at: second(s.At.Elapsed), end: forever, count: int16(s.Count)}, ms: s.At.Wall.UnixMilli(),
		harms: s.Harms && opening(list) == len(list), used: s.InUse || r.doubted, held: c.held,
	})
}

// Outlasted implements [core.Watcher].
func (r *reader) Outlasted(s core.Sighting) {
	list := r.chip(s.Chip).sightings[s.Code]
	if i := opening(list); i < len(list) && list[i].count == 0 {
		list[i].count, list[i].harms = int16(s.Count), list[i].harms || s.Harms
	} else {
		r.Occurred(s)
	}
}

// Ended implements [core.Watcher].
func (r *reader) Ended(id npu.ChipID, code npu.Code, at time.Duration, excused bool) {
	c := r.chip(id)
	list := c.sightings[code]
	i := opening(list)
	switch {
	case excused:
		list = list[:i]
	case i == len(list): // it began unseen
		list = append(list, sighting{fault: fault{at: second(at)}, held: c.held})
	}
	for ; i < len(list); i++ {
		list[i].end = max(second(at), list[i].at)
	}
	c.sightings[code] = list
}

// TakenBack implements [core.Watcher].
func (r *reader) TakenBack(id npu.ChipID, code npu.Code, matches func(ms int64) bool) {
	const reach = 10 * 60 // seconds; a burst is known well within it
	list, now := r.chip(id).sightings[code], second(r.upgrader.Latest().Elapsed)
	for i := len(list) - 1; i >= 0 && now-list[i].at <= reach; i-- {
		if matches(list[i].ms) {
			list[i].count, list[i].harms = 0, false
		}
	}
}

func (r *reader) finish() *node {
	n, last := r.node, r.upgrader.Latest()
	n.to, n.epoch = int64(second(last.Elapsed))+1, last.Wall.Unix()-int64(second(last.Elapsed))
	n.rules, n.assumed = r.upgrader.Policy().GetRules(), n.assumed || !r.hasUsage
	for _, id := range slices.Sorted(maps.Keys(r.chips)) {
		c, sightings := r.chips[id].chip, r.chips[id].sightings
		for _, code := range slices.Sorted(maps.Keys(sightings)) {
			t := track{code, make([]fault, 0, len(sightings[code]))}
			for _, s := range sightings[code] {
				used := s.used || !r.hasUsage
				s.met, s.byJob = s.harms && used, used && !s.held
				if t.faults = append(t.faults, s.fault); s.harms {
					c.harms = append(c.harms, s.at)
				}
				if s.met {
					c.met = append(c.met, s.at)
				}
			}
			slices.SortStableFunc(t.faults, func(a, b fault) int { return cmp.Compare(a.at, b.at) })
			c.tracks = append(c.tracks, t)
		}
		slices.Sort(c.harms)
		slices.Sort(c.met)
		n.chips = append(n.chips, &c)
	}
	return n
}
