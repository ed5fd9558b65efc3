package history

import (
	"context"
	"hash/maphash"
	"slices"
	"sort"
	"time"

	"github.com/npuguard/npuguard/internal/model/stamp"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// merge joins the record and the journal's detail, so that each thing is told once: by the journal where it has it.
// Facts are matched by id, as a hub's sequences are not the node's.
type merge struct {
	record *record
	detail *detail
	seed   maphash.Seed
	told   map[uint64]struct{} // the facts that both may have, and the detail does
}

func newMerge(ctx context.Context, r *record, d *detail) (*merge, error) {
	m := &merge{r, d, maphash.MakeSeed(), map[uint64]struct{}{}}
	if len(r.first.GetEntries()) == 0 {
		return m, nil
	}
	return m, d.eachKept(ctx, func(e *pb.JournalEntry) { m.told[m.key(e.GetFact())] = struct{}{} })
}

func (m *merge) key(f *pb.Fact) uint64 {
	return maphash.Comparable(m.seed, [2]string{f.GetNode(), f.GetId()})
}

// dailies returns those counts of a day of which the detail lacks some event.
func (m *merge) dailies(ctx context.Context, e *pb.RecordEntry) (items []Item, until time.Time, err error) {
	all := m.record.dailies(e)
	if len(all) == 0 {
		return nil, until, nil
	}
	if until, err = m.detail.faultsBegin(ctx, all[0].Node); err != nil {
		return nil, until, err
	}
	for _, it := range all {
		if until.IsZero() || it.Time.Before(until) && m.record.query.Since.Before(until) {
			items = append(items, it)
		}
	}
	return items, until, nil
}

// recorded is a fact or a daily count that the detail lacks.
type recorded struct {
	at    time.Time
	fact  *pb.JournalEntry
	daily Item
}

// each gives the facts in their order, and the daily counts among them by time.
func (m *merge) each(ctx context.Context, fact func(*pb.JournalEntry) error, daily func(...Item) error) error {
	var amid []recorded // from the time of the detail, and waiting for their place in it
	catchUp := func(due func(oldest time.Time) bool) (err error) {
		for ; err == nil && len(amid) > 0 && due(amid[0].at); amid = amid[1:] {
			if amid[0].fact != nil {
				err = fact(amid[0].fact)
			} else {
				err = daily(amid[0].daily)
			}
		}
		return err
	}
	if err := m.record.each(ctx, func(e *pb.RecordEntry) error {
		items, _, err := m.dailies(ctx, e)
		if err != nil {
			return err
		}
		for _, it := range items {
			place := sort.Search(len(amid), func(i int) bool { return !amid[i].at.Before(it.Time) })
			amid = slices.Insert(amid, place, recorded{at: it.Time, daily: it})
		}
		if f := e.GetFact(); f != nil {
			f.Node = m.record.nodeOf(e)
			if _, told := m.told[m.key(f)]; !told {
				entry := &pb.JournalEntry{Sequence: e.GetSequence(), Fact: f}
				amid = append(amid, recorded{at: timeOf(entry), fact: entry})
			}
		}
		return catchUp(func(oldest time.Time) bool { return !oldest.After(m.detail.begins) || len(amid) > heldLines })
	}); err != nil {
		return err
	}
	if err := m.detail.each(ctx, func(e *pb.JournalEntry) error {
		if err := catchUp(func(oldest time.Time) bool { return oldest.Before(timeOf(e)) }); err != nil {
			return err
		}
		return fact(e)
	}); err != nil {
		return err
	}
	return catchUp(func(time.Time) bool { return true })
}

func timeOf(e *pb.JournalEntry) time.Time { return stamp.From(e.GetFact().GetStamp()).Wall }
