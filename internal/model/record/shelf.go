package record

import (
	"cmp"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/npuguard/npuguard/internal/model/fact"
	"github.com/npuguard/npuguard/internal/model/npu"
	"github.com/npuguard/npuguard/internal/model/pick"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// Shelf is the entries of one kind and one chip.
type Shelf struct {
	place Place
	saved *pb.RecordShelf
	had   uint64 // the serial up to which it was filled when it was opened
	bytes int    // of its entries; a day or a stretch may have grown since
}

// OpenShelf takes over what was saved, which is nil for a new shelf.
func OpenShelf(place Place, saved *pb.RecordShelf) *Shelf {
	s := &Shelf{place: place, saved: cmp.Or(saved, &pb.RecordShelf{}), had: saved.GetThrough()}
	s.measure()
	return s
}

// Add takes an entry from a [Fold]. It passes over what it had when it was opened, so a journal may be folded again.
func (s *Shelf) Add(e *pb.RecordEntry) {
	if e.GetSerial() <= s.had {
		return
	}
	s.saved.Through = e.GetSerial()
	for _, id := range chipsOf(e) {
		if i, found := slices.BinarySearch(s.saved.Chips, id); !found && s.place.chip != wholeNode && npu.ChipID(id) <= npu.MaxChipID {
			s.saved.Chips = slices.Insert(s.saved.Chips, i, id)
		}
	}
	if s.addToDay(e) || s.addToStretch(e) || s.repeats(e.GetFact()) {
		return
	}
	s.saved.Entries = append(s.saved.Entries, e)
	if s.bytes += size(e); s.bytes > Room(s.place.Kind) {
		s.trim()
	}
}

// addToDay reports whether the entry is more of a day that the shelf has. That day then moves to the end.
func (s *Shelf) addToDay(e *pb.RecordEntry) bool {
	if e.GetDay() == nil {
		return false
	}
	for i, known := range slices.Backward(s.saved.GetEntries()) {
		if known.GetDay().GetStartMs() == e.GetDay().GetStartMs() && known.GetChip() == e.GetChip() {
			addDay(known.GetDay(), e.GetDay())
			known.Serial, known.StoreId, known.Sequence, known.TimeMs = e.GetSerial(), e.GetStoreId(), e.GetSequence(), max(known.GetTimeMs(), e.GetTimeMs())
			s.saved.Entries = append(slices.Delete(s.saved.Entries, i, i+1), known)
			return true
		}
	}
	return false
}

// repeats finds a fact that was sent again, if it has no serial by which the journal's readers could.
func (s *Shelf) repeats(f *pb.Fact) bool {
	return f.GetId() != "" && f.GetSerial() == 0 &&
		slices.ContainsFunc(s.saved.GetEntries(), func(e *pb.RecordEntry) bool { return e.GetFact().GetId() == f.GetId() })
}

// size counts an entry with its tag and length.
func size(e *pb.RecordEntry) int { return proto.Size(e) + 3 }

func (s *Shelf) measure() {
	s.bytes = 0
	for _, e := range s.saved.GetEntries() {
		s.bytes += size(e)
	}
}

// Cause tells apart what floods a shelf from the rest of it.
type Cause struct {
	code uint64
	name string
}

// CauseOf returns the code, the kind of command or the plugin that an entry is about.
func CauseOf(e *pb.RecordEntry) Cause {
	f := e.GetFact()
	if c := f.GetCommand(); c != nil {
		return Cause{name: fact.KindOfCommand(c).Subject}
	}
	return Cause{reasonOf(f).GetCode(), f.GetHookRan().GetPlugin()}
}

// trim frees an eighth of a shelf that is too full, so that it is seldom needed. What plugins printed goes first.
// Then the oldest entries go of whichever cause takes the most room, so one code that floods spares the others.
func (s *Shelf) trim() {
	if s.measure(); s.bytes <= Room(s.place.Kind) {
		return
	}
	target := Room(s.place.Kind) / 8 * 7
	type pile struct {
		bytes   int
		entries []int // oldest first
	}
	var piles []*pile
	byCause := map[Cause]*pile{}
	for i, e := range s.saved.GetEntries() {
		if ran := e.GetFact().GetHookRan(); s.bytes > target && len(ran.GetOutput()) > len(cutMark) {
			s.bytes -= size(e)
			ran.Output = cutMark
			s.bytes += size(e)
		}
		c := CauseOf(e)
		if byCause[c] == nil {
			byCause[c] = &pile{}
			piles = append(piles, byCause[c])
		}
		byCause[c].bytes, byCause[c].entries = byCause[c].bytes+size(e), append(byCause[c].entries, i)
	}
	for s.bytes > target {
		p := slices.MaxFunc(piles, func(a, b *pile) int { return cmp.Compare(a.bytes, b.bytes) })
		e := s.saved.Entries[p.entries[0]]
		s.saved.Entries[p.entries[0]] = nil
		p.entries, p.bytes, s.bytes = p.entries[1:], p.bytes-size(e), s.bytes-size(e)
		s.saved.WholeSinceMs = max(s.saved.GetWholeSinceMs(), e.GetTimeMs()+1)
	}
	s.saved.Entries = pick.All(s.saved.GetEntries(), func(e *pb.RecordEntry) bool { return e != nil })
}

// Proto returns what is to be saved, which fits the shelf's [Room]. The shelf goes on using it.
func (s *Shelf) Proto() *pb.RecordShelf {
	s.trim()
	return s.saved
}

// Label describes the shelf as it is now.
func (s *Shelf) Label() Label {
	l := Label{kind: s.place.Kind, chips: slices.Clone(s.saved.GetChips()), last: s.saved.GetThrough(), wholeFrom: s.saved.GetWholeSinceMs()}
	for _, e := range s.saved.GetEntries() {
		l.first, l.latest = cmp.Or(l.first, e.GetSerial()), max(l.latest, e.GetTimeMs())
	}
	return l
}
