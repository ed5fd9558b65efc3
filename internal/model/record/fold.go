package record

import (
	"cmp"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/npuguard/npuguard/internal/model/excuse"
	"github.com/npuguard/npuguard/internal/model/npu"
	"github.com/npuguard/npuguard/internal/model/pick"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

const (
	// sequenceBits is the part of a serial that is the journal's sequence. The rest counts the journals.
	sequenceBits = 40
	maxGaps      = 16
	// keptResets is how many resets back a hook may be and still find its chips.
	keptResets = 16
)

// Fold turns a journal's entries into the record's. The same entries always get the same serials.
type Fold struct {
	head  *pb.RecordHead
	judge excuse.Judge
}

// OpenFold takes over what was saved. A new record has only its id.
func OpenFold(head *pb.RecordHead) *Fold {
	head.Position = cmp.Or(head.GetPosition(), &pb.Position{})
	head.Outages = cmp.Or(head.GetOutages(), &pb.OutageMemory{})
	return &Fold{head, excuse.JudgeFrom(head.GetExcuses())}
}

// Proto returns what is to be saved. The fold goes on using it.
func (f *Fold) Proto() *pb.RecordHead {
	f.head.Excuses = f.judge.Proto()
	return f.head
}

// Position is where the journal is to be read on. Its reader moves it, after [Fold.Reach].
func (f *Fold) Position() *pb.Position { return f.head.GetPosition() }

// Meet is given each shelf as the record is opened. One may be from a later journal than the head, if that was not saved or is lost.
func (f *Fold) Meet(s *Shelf) {
	if entries := s.saved.GetEntries(); len(entries) > 0 {
		if last := entries[len(entries)-1]; last.GetSerial()>>sequenceBits > f.head.GetJournals() {
			f.turn(last.GetSerial()>>sequenceBits, last.GetStoreId(), 0)
		}
	}
}

// Replace returns a shelf in place of one that cannot be read.
func (f *Fold) Replace(place Place) *Shelf {
	lost := &pb.RecordShelf{WholeSinceMs: f.head.GetReadMs() + 1}
	// The chips of a lost reset's group are not known.
	if grouped := place.Kind == pb.RecordKind_RECORD_KIND_RESET || place.Kind == pb.RecordKind_RECORD_KIND_HOOK; grouped && place.chip != wholeNode {
		for id := range uint32(npu.MaxChips) {
			lost.Chips = append(lost.Chips, id)
		}
	} else if place.chip != wholeNode {
		lost.Chips = []uint32{uint32(place.chip)}
	}
	return OpenShelf(place, lost)
}

// Follow reports whether the journal is another than the one that was being read. Then it must be asked again.
func (f *Fold) Follow(storeID string, last uint64) (turned bool) {
	switch at := f.Position(); {
	case storeID != at.GetStoreId():
		f.turn(f.head.GetJournals()+1, storeID, 0)
	case last < at.GetSequence(): // an older copy was put back, and its sequences will be used again
		f.turn(f.head.GetJournals()+1, storeID, last)
	default:
		return false
	}
	return true
}

func (f *Fold) turn(journals uint64, storeID string, sequence uint64) {
	f.head.Journals, f.head.Position.StoreId, f.head.Position.Sequence = journals, storeID, sequence
	f.openGap()
}

// Reach moves to a sequence. Any that it passes on the way are gone from the journal, unread.
func (f *Fold) Reach(sequence uint64) {
	if sequence > f.Position().GetSequence() {
		f.head.Position.Sequence = sequence
		f.openGap()
	}
}

func (f *Fold) openGap() {
	gaps := f.head.GetGaps()
	if f.head.GetBeginsMs() == 0 || len(gaps) > 0 && gaps[len(gaps)-1].GetUntilMs() == 0 {
		return
	}
	if len(gaps) == maxGaps {
		gaps[1].FromMs, gaps[1].UntilMs = min(gaps[0].GetFromMs(), gaps[1].GetFromMs()), max(gaps[0].GetUntilMs(), gaps[1].GetUntilMs())
		gaps = gaps[1:]
	}
	f.head.Gaps = append(gaps, &pb.RecordLoss{FromMs: f.head.GetReadMs()})
}

// Apply takes the next entry, which must not be a repeat, and returns what the shelves are to [Shelf.Add]. It keeps the fact.
func (f *Fold) Apply(e *pb.JournalEntry) (entries []*pb.RecordEntry) {
	fact := e.GetFact()
	w := watch{OutageMemory: f.head.GetOutages()}
	if w.GetReadMs() != f.head.GetReadMs() { // a bus that keeps no stretches has read on
		w.lose()
	}
	f.head.ReadMs = fact.GetStamp().GetWallNanos() / int64(time.Millisecond)
	w.ReadMs = f.head.GetReadMs()
	f.head.BeginsMs = cmp.Or(f.head.GetBeginsMs(), f.head.GetReadMs())
	if gaps := f.head.GetGaps(); len(gaps) > 0 && gaps[len(gaps)-1].GetUntilMs() == 0 {
		gaps[len(gaps)-1].UntilMs = max(f.head.GetReadMs(), gaps[len(gaps)-1].GetFromMs()+1)
		w.lose()
	}
	if fact.GetOutages() != nil {
		w.take(fact)
	}
	entries = w.entries
	for i, excused := range f.judge.Apply(fact) {
		if event := fact.GetFaults().GetEvents()[i]; event.GetAssertion() != pb.Assertion_ASSERTION_RECOVER {
			entries = append(entries, dayOf(event, excused != excuse.None))
		}
	}
	for _, share := range fact.GetBurst().GetShares() {
		if !share.GetCounted() {
			entries = append(entries, dayPutDown(fact.GetBurst().GetCode(), share))
		}
	}
	if kind := KindOf(fact); kind != pb.RecordKind_RECORD_KIND_UNSPECIFIED && kind != pb.RecordKind_RECORD_KIND_DAY {
		kept := &pb.RecordEntry{Kind: kind, TimeMs: f.head.GetReadMs(), Body: &pb.RecordEntry_Fact{Fact: fact}}
		kept.Chip, kept.Group = f.subject(fact)
		entries = append(entries, kept)
	}
	for _, kept := range entries {
		kept.Serial, kept.StoreId, kept.Sequence = f.head.GetJournals()<<sequenceBits|e.GetSequence(), f.Position().GetStoreId(), e.GetSequence()
		if kept.GetFact() != nil {
			clip(kept)
		}
	}
	return entries
}

// subject returns the chip that a fact is about, if any, and the group of its reset.
func (f *Fold) subject(fact *pb.Fact) (chip *uint32, group []uint32) {
	ids := func(chips []*pb.Chip) []uint32 {
		return pick.Each(chips[:min(len(chips), npu.MaxChips)], (*pb.Chip).GetId)
	}
	switch body := fact.GetBody().(type) {
	case *pb.Fact_Escalated:
		return new(body.Escalated.GetChip()), nil
	case *pb.Fact_Released:
		return new(body.Released.GetChip()), nil
	case *pb.Fact_CheckStarted:
		o := body.CheckStarted.GetOccasion()
		return new(o.GetChip()), ids(o.GetChips())
	case *pb.Fact_CheckChanged:
		return new(body.CheckChanged.GetChip()), nil
	case *pb.Fact_PartChanged:
		return new(body.PartChanged.GetChip()), nil
	case *pb.Fact_PartNews:
		return new(body.PartNews.GetChip()), nil
	case *pb.Fact_VnpusGone:
		return new(body.VnpusGone.GetChip()), nil
	case *pb.Fact_HeldBack:
		return new(body.HeldBack.GetChip()), nil
	case *pb.Fact_Burst:
		return several(pick.Distinct(pick.Each(body.Burst.GetShares(), (*pb.Burst_Share).GetChip)))
	case *pb.Fact_Maintenance:
		return several(body.Maintenance.GetOrder().GetChips())
	case *pb.Fact_DrainStep:
		group = body.DrainStep.GetGroup()
		return new(body.DrainStep.GetChip()), slices.Clone(group[:min(len(group), npu.MaxChips)])
	case *pb.Fact_ResetStarted, *pb.Fact_ResetFinished:
		info := cmp.Or(fact.GetResetStarted().GetInfo(), fact.GetResetFinished().GetInfo())
		group = ids(info.GetGroup())
		brief := &pb.Reset{Id: info.GetId(), Chip: info.GetChip(), Group: pick.Each(group, func(id uint32) *pb.Chip { return &pb.Chip{Id: id} })}
		others := slices.DeleteFunc(f.head.GetResets(), func(r *pb.Reset) bool { return r.GetId() == info.GetId() })
		f.head.Resets = append(others[max(len(others)+1-keptResets, 0):], brief)
		return new(info.GetChip()), group
	case *pb.Fact_OrderDropped:
		return new(body.OrderDropped.GetOpen().GetChip()), nil
	case *pb.Fact_HookRan:
		if o := body.HookRan.GetOccasion(); len(o.GetChips()) > 0 { // a notice of missing chips has none
			return new(o.GetChip()), ids(o.GetChips())
		}
		if r := pick.First(f.head.GetResets(), func(r *pb.Reset) bool { return r.GetId() == body.HookRan.GetResetId() }); r != nil {
			return new(r.GetChip()), ids(r.GetGroup())
		}
	case *pb.Fact_Command:
		if order := body.Command.GetMaintain(); order != nil {
			return several(order.GetChips())
		}
		// Any order that names a chip, so that a new one needs no line here.
		order := body.Command.ProtoReflect()
		if field := order.WhichOneof(order.Descriptor().Oneofs().ByName("action")); field != nil {
			if named, ok := order.Get(field).Message().Interface().(interface{ GetChip() uint32 }); ok {
				return new(named.GetChip()), nil
			}
		}
	}
	return nil, nil
}

// several gives the subject of a fact about some chips, or with none about the node.
func several(ids []uint32) (chip *uint32, group []uint32) {
	if len(ids) == 0 {
		return nil, nil
	}
	return new(ids[0]), slices.Clone(ids[:min(len(ids), npu.MaxChips)])
}

// Page begins the answer to a request. The journal has come as far as last.
func (f *Fold) Page(req *pb.RecordRequest, last uint64) *Page {
	at := f.Position()
	p := &Page{req, &pb.RecordResponse{
		RecordId: f.head.GetId(), BeginsMs: f.head.GetBeginsMs(), WholeSinceMs: f.head.GetBeginsMs(),
		StoreId: at.GetStoreId(), Sequence: at.GetSequence(), Behind: last - min(last, at.GetSequence()),
	}}
	for _, gap := range f.head.GetGaps() {
		gap = proto.CloneOf(gap)
		gap.UntilMs = cmp.Or(gap.GetUntilMs(), gap.GetFromMs()+1)
		p.lost(gap)
	}
	return p
}
