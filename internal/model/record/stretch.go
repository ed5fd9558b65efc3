package record

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/npuguard/npuguard/internal/model/npu"
	"github.com/npuguard/npuguard/internal/model/outage"
	"github.com/npuguard/npuguard/internal/model/pick"
	"github.com/npuguard/npuguard/internal/model/role"
	"github.com/npuguard/npuguard/internal/model/words"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

const (
	// maxSpans and maxStates keep a stretch within [MaxEntryBytes].
	maxSpans, maxStates = 256, 32
	// maxName and maxSpelling bound the texts of a stretch.
	maxName, maxSpelling = 128, 16
	// stepMs is how far the wall clock must leave the boot's for it to count as set.
	stepMs = 1000
)

// watch makes each chip's stretches of what the services say. It measures by the boot's clock, and dates by the wall's.
type watch struct {
	*pb.OutageMemory
	entries []*pb.RecordEntry // made of the fact at hand
}

type watched = pb.OutageMemory_Chip

// take applies an [pb.Outages].
func (w *watch) take(f *pb.Fact) {
	s, judge := f.GetStamp(), f.GetSource() == string(role.Upgrader)
	if s.GetBootId() != w.GetBootId() {
		if s.GetBootId() == w.GetFormerBootId() { // it was still in an outbox
			return
		}
		w.lose()
		w.FormerBootId, w.BootId, w.OffsetMs, w.HeardMs = w.GetBootId(), s.GetBootId(), offsetOf(s), 0
	}
	now := time.Duration(s.GetBootNanos()).Milliseconds() + w.GetOffsetMs()
	if w.GetJudgedMs() != 0 && now-w.GetJudgedMs() > outage.Silence.Milliseconds() || judge && len(f.GetOutages().GetChips()) == 0 {
		w.close(w.GetJudgedMs())
		delete(w.Said, string(role.Upgrader))
	}
	if step := offsetOf(s) - w.GetOffsetMs(); now >= w.GetHeardMs() && max(step, -step) > stepMs {
		w.close(now)
		for _, c := range w.GetChips() {
			c.UntilMs += step
		}
		now, w.OffsetMs, w.HeardMs = now+step, offsetOf(s), 0
	}
	repeated := judge && proto.Equal(w.GetSaid()[f.GetSource()], f.GetOutages())
	if w.Said == nil {
		w.Said = map[string]*pb.Outages{}
	}
	w.Said[f.GetSource()], w.HeardMs = f.GetOutages(), max(w.GetHeardMs(), now)
	if listed := w.GetSaid()[string(role.Upgrader)].GetChips(); len(listed) > 0 {
		w.move(listed, now, repeated)
		if judge || w.GetJudgedMs() == 0 {
			w.JudgedMs = max(w.GetJudgedMs(), now)
		}
	}
}

func offsetOf(s *pb.Stamp) int64 {
	return time.Duration(s.GetWallNanos() - s.GetBootNanos()).Milliseconds()
}

// lose ends every stretch where it was last vouched for, and forgets what the services have said.
func (w *watch) lose() {
	w.close(w.GetJudgedMs())
	w.Said = nil
}

func (w *watch) close(at int64) {
	if w.GetJudgedMs() != 0 {
		for _, c := range w.GetChips() {
			w.extend(c, at).Closed = true
		}
	}
	w.JudgedMs = 0
}

// move brings the stretches of the chips that have changed up to now. The others' follow now and then, or with all.
func (w *watch) move(listed []*pb.Outages_Chip, now int64, all bool) {
	open := w.GetJudgedMs() != 0
	var chips []*watched
	for _, state := range w.join(listed) {
		c := w.find(state.GetChip())
		switch {
		case c == nil:
			c = &watched{State: state, UntilMs: now}
			if outage.Own(state.GetOutage().GetCause()) && state.GetSinceMs() != 0 {
				c.OutMs = uint64(max(now-state.GetSinceMs(), 0))
			}
			w.extend(c, now)
		case !open:
			w.reopen(c, state, now)
		case c.GetState().GetName() != state.GetName() || !proto.Equal(c.GetState().GetPart(), state.GetPart()):
			w.extend(c, now)
			w.reopen(c, state, c.GetUntilMs())
		case all || !proto.Equal(c.GetState().GetOutage(), state.GetOutage()) || now-c.GetUntilMs() >= outage.Every.Milliseconds():
			turn(w.extend(c, now), c, state)
		}
		chips = append(chips, c)
	}
	for _, c := range w.GetChips() {
		if open && !slices.Contains(chips, c) { // it was forgotten
			w.extend(c, now).Closed = true
		}
	}
	w.Chips = chips
}

func (w *watch) find(id uint32) *watched {
	return pick.First(w.GetChips(), func(c *watched) bool { return c.GetState().GetChip() == id })
}

// join gives each chip that the upgrader lists the one outage that counts.
func (w *watch) join(listed []*pb.Outages_Chip) (states []*pb.Outages_Chip) {
	told := map[uint32][]*pb.Outage{}
	for _, source := range slices.Sorted(maps.Keys(w.GetSaid())) {
		for _, c := range w.GetSaid()[source].GetChips() {
			if c.GetOutage() != nil {
				told[c.GetChip()] = append(told[c.GetChip()], c.GetOutage())
			}
		}
	}
	for _, c := range listed {
		if npu.ChipID(c.GetChip()) > npu.MaxChipID {
			continue
		}
		state := &pb.Outages_Chip{Chip: c.GetChip(), Name: words.Clip(c.GetName(), maxName), Part: npu.Usable(c.GetPart()), SinceMs: c.GetSinceMs()}
		if o := outage.Join(w.find(c.GetChip()).GetState().GetOutage(), told[c.GetChip()]); o != nil {
			state.Outage = &pb.Outage{Cause: o.GetCause(), Spelling: words.Clip(o.GetSpelling(), maxSpelling), ForChip: o.GetForChip()}
		}
		states = append(states, state)
	}
	for _, state := range states {
		if o := state.GetOutage(); outage.Neighbour(o.GetCause()) && o.GetSpelling() == "" {
			o.Spelling = pick.First(states, func(lead *pb.Outages_Chip) bool { return lead.GetChip() == o.GetForChip() }).GetOutage().GetSpelling()
			if was := w.find(state.GetChip()).GetState().GetOutage(); o.GetSpelling() == "" && outage.Neighbour(was.GetCause()) && was.GetForChip() == o.GetForChip() {
				o.Spelling = was.GetSpelling() // the other chip may be cured first
			}
		}
	}
	return states
}

// extend makes a stretch in which the chip stays as it is up to a time.
func (w *watch) extend(c *watched, until int64) *pb.Stretch {
	length, state := uint64(max(until-c.GetUntilMs(), 0)), c.GetState()
	s := &pb.Stretch{StartMs: c.GetUntilMs(), Name: state.GetName(), Part: state.GetPart(), OutBeforeMs: c.GetOutMs()}
	addSpan(s, state.GetOutage(), length)
	if c.UntilMs += int64(length); outage.Own(state.GetOutage().GetCause()) {
		c.OutMs += length
	}
	w.entries = append(w.entries, &pb.RecordEntry{
		Kind: pb.RecordKind_RECORD_KIND_STRETCH, Chip: new(state.GetChip()), TimeMs: c.GetUntilMs(), Body: &pb.RecordEntry_Stretch{Stretch: s},
	})
	return s
}

// reopen begins a stretch after a break. It starts with the old state, so that it shows a return.
// An isolation lasts through the break, as only the upgrader could have ended it.
func (w *watch) reopen(c *watched, state *pb.Outages_Chip, now int64) {
	was := c.GetState().GetOutage()
	if was.GetCause() != pb.OutageCause_OUTAGE_CAUSE_ISOLATED || !proto.Equal(was, state.GetOutage()) || now < c.GetUntilMs() {
		if outage.Own(was.GetCause()) {
			c.OutMs += uint64(max(now-c.GetUntilMs(), 0))
		}
		c.UntilMs = now
	}
	c.State = &pb.Outages_Chip{Chip: state.GetChip(), Name: state.GetName(), Part: state.GetPart(), Outage: was}
	turn(w.extend(c, now), c, state)
}

// turn has a stretch end in the chip's new state.
func turn(s *pb.Stretch, c *watched, state *pb.Outages_Chip) {
	addSpan(s, state.GetOutage(), 0)
	if c.State = state; !outage.Own(state.GetOutage().GetCause()) {
		c.OutMs = 0
	}
}

func addSpan(s *pb.Stretch, state *pb.Outage, lengthMs uint64) {
	state = cmp.Or(state, &pb.Outage{})
	i := slices.IndexFunc(s.GetStates(), func(known *pb.Outage) bool {
		return known.GetCause() == state.GetCause() && known.GetSpelling() == state.GetSpelling() && known.GetForChip() == state.GetForChip()
	})
	if i < 0 {
		i, s.States = len(s.States), append(s.States, state)
	}
	if last := len(s.GetSpans()) - 1; last >= 0 && s.Spans[last] == uint32(i) {
		s.LengthsMs[last] += lengthMs
	} else {
		s.Spans, s.LengthsMs = append(s.Spans, uint32(i)), append(s.LengthsMs, lengthMs)
	}
}

// addToStretch reports whether the entry goes on from the shelf's last, which then takes it in.
func (s *Shelf) addToStretch(e *pb.RecordEntry) bool {
	more := e.GetStretch()
	if more == nil || len(s.saved.GetEntries()) == 0 {
		return false
	}
	last := s.saved.Entries[len(s.saved.Entries)-1]
	known := last.GetStretch()
	if known.GetClosed() || last.GetTimeMs() != more.GetStartMs() || known.GetName() != more.GetName() || !proto.Equal(known.GetPart(), more.GetPart()) ||
		len(known.GetSpans()) >= maxSpans || len(known.GetStates()) >= maxStates {
		return false
	}
	for i, state := range more.GetSpans() {
		addSpan(known, more.States[state], more.LengthsMs[i])
	}
	known.Closed, last.Serial, last.StoreId, last.Sequence, last.TimeMs = more.GetClosed(), e.GetSerial(), e.GetStoreId(), e.GetSequence(), e.GetTimeMs()
	return true
}
