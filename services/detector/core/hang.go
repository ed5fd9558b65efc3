package core

import (
	"slices"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/npuguard/npuguard/internal/model/hang"
	"github.com/npuguard/npuguard/internal/model/npu"
	"github.com/npuguard/npuguard/internal/model/stamp"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// toldFailures is how many samples in a row must fail before that is told. One does whenever a process ends during it.
const toldFailures = 2

// hangs is the state of hang detection on the node.
type hangs struct {
	hangSettings hang.Settings
	samplesDue   stamp.Stamp
	hangNews     bool // the state lacks a change in the chips that cannot be sampled, or a hang's pods
}

// stillness is that of one chip.
type stillness struct {
	watch    hang.Watch
	sampling bool
	sampled  stamp.Stamp // when the last sample began, as its slowest reading comes last
	spoilt   bool        // the sample under way began before the watch was ended
	failures int         // of samples, in a row
	failure  string
	pods     []string // those whose processes the last sample found
}

// resumeHangs restores the evidence. A code that has none ends at the first sample.
func (t *Tracker) resumeHangs(saved []*pb.Hang) {
	for _, h := range saved {
		if c := t.chip(npu.ChipID(h.GetChip())); c.has(npu.CodeHang) {
			c.watch = hang.Resume(proto.CloneOf(h))
		}
	}
}

// WatchHangs puts settings in force. Until it is called nothing is sampled.
func (t *Tracker) WatchHangs(s hang.Settings, now stamp.Stamp) {
	if !t.hangSettings.Enabled && !slices.ContainsFunc(t.chips, func(c *chip) bool { return c.has(npu.CodeHang) }) {
		t.planSamples(now)
	}
	if t.hangSettings = s; !s.Enabled {
		for _, c := range t.chips {
			t.endHang(c, now)
		}
	}
}

// planSamples picks a moment at which the chips are polled, so that an idle process wakes no more often.
func (t *Tracker) planSamples(now stamp.Stamp) {
	t.samplesDue = now.Add(hang.Interval - now.Uptime%min(t.config.Poll, refreshSoon))
}

// BeginSamples returns the chips to sample now, and how long no more are due, or rest if that is sooner.
// Each is followed by [Tracker.Sampled].
func (t *Tracker) BeginSamples(now stamp.Stamp, rest time.Duration) (chips []npu.ChipID, _ time.Duration) {
	if !t.hangSettings.Enabled || !t.started {
		return nil, rest
	}
	if now.Until(t.samplesDue) == 0 {
		t.planSamples(now)
		for _, c := range t.chips {
			if c.listed && c.blind == "" && !c.sampling && !t.away(c) && !t.split(c) {
				c.sampling, c.sampled, c.spoilt, chips = true, now, false, append(chips, c.id)
			}
		}
	}
	return chips, min(rest, now.Until(t.samplesDue))
}

// Sampled takes a sample, and the first failure among its readings.
func (t *Tracker) Sampled(id npu.ChipID, s hang.Sample, failure error, now stamp.Stamp) {
	c := t.chip(id)
	if c == nil || !c.sampling {
		return
	}
	if c.sampling = false; !c.spoilt {
		c.watch.Take(s, t.hangSettings, c.sampled)
		// The processes of a hang never change, so a pod that comes later is not theirs.
		if h := c.watch.Hang(); h != nil && len(h.GetPods()) == 0 && len(c.pods) > 0 {
			h.Pods, t.hangNews = c.pods, true
		}
		t.noteHang(c, failure, now)
	}
}

// away reports whether the chip is lost or being reset, which no process outlives.
func (t *Tracker) away(c *chip) bool {
	return c.has(npu.CodeDropped) || slices.ContainsFunc(t.reset.GetGroup(), func(m *pb.Chip) bool { return m.GetId() == uint32(c.id) })
}

// split reports whether the chip has vNPUs. Its readings then tell of no one job: a tenant may be idle, or work unseen.
func (t *Tracker) split(c *chip) bool { return t.listedChip(c.id).GetVnpus() > 0 }

// endHangIfGone waits for no sample, or the reading after a reset would show a fault that survived it.
func (t *Tracker) endHangIfGone(c *chip, now stamp.Stamp) {
	if h := c.watch.Hang(); t.away(c) || t.split(c) || h != nil && stamp.From(h.GetSince()).Boot != now.Boot {
		t.endHang(c, now)
	}
}

func (t *Tracker) endHang(c *chip, now stamp.Stamp) {
	c.watch, c.spoilt, c.contest = hang.Watch{}, true, nil
	t.noteHang(c, nil, now)
}

// noteHang brings the code into line with the watch. It is a hint, so that it is harmless where the code table does not list it.
func (t *Tracker) noteHang(c *chip, failure error, now stamp.Stamp) {
	if hangs := c.watch.Hang() != nil; hangs != c.has(npu.CodeHang) {
		e := event{code: npu.CodeHang, assertion: recovered, severity: pb.Severity_SEVERITY_HINT, source: polled, at: now}
		if hangs {
			e.assertion = occur
		}
		c.record(e)
	}
	told := c.failure
	if c.failures++; failure == nil {
		c.failures, c.failure = 0, ""
	} else if c.failures == toldFailures {
		c.failure = describe(failure)
	}
	t.hangNews = t.hangNews || c.failure != told
}

func (t *Tracker) reportHangs(state *pb.DetectorState) {
	for _, c := range t.chips {
		if h := proto.CloneOf(c.watch.Hang()); h != nil {
			h.Chip = uint32(c.id)
			state.Hangs = append(state.Hangs, h)
		}
		if c.failure != "" {
			state.Unsampled = append(state.Unsampled, &pb.Unsampled{Chip: uint32(c.id), Cause: c.failure})
		}
	}
	t.hangNews = false
}
