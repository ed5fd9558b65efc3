package history

import (
	"context"
	"time"

	"github.com/npuguard/npuguard/internal/model/npu"
	"github.com/npuguard/npuguard/internal/model/words"
	"github.com/npuguard/npuguard/internal/view/status"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// History is what happened on one node, or in a fleet.
type History struct {
	Node    string    `json:"node"`
	Since   time.Time `json:"since,omitzero"`
	Kinds   []Kind    `json:"kinds,omitempty"` // that were asked for
	Known   Known     `json:"known"`
	Items   []Item    `json:"items"`   // in the journal's order, each reset at its start
	Omitted int       `json:"omitted"` // older items beyond the limit
	// Earlier is the newest escalations, releases, resets and commands among those, if the query does not fold.
	Earlier   []Item     `json:"earlier,omitempty"`
	Offenders []Offender `json:"offenders"`

	lang words.Lang
}

// OfChip returns one chip's folded history, with at most limit items, which must be above 0.
// Its time and memory are bounded, whatever the period and however full the journal is.
func OfChip(ctx context.Context, l words.Lang, source Source, chip npu.ChipID, since time.Time, limit int) (History, error) {
	return Read(ctx, source, Query{Since: since, Chips: []npu.ChipID{chip}, Limit: limit, Fold: true, brief: true, Titles: TitlesOf(&status.Node{Lang: l}), Lang: l})
}

// Read returns a history whole. Only the query's limit bounds its size.
func Read(ctx context.Context, source Source, q Query) (History, error) {
	r, err := Open(ctx, source, q)
	if err != nil {
		return History{}, err
	}
	items := []Item{}
	err = r.Each(ctx, func(it Item) error { items = append(items, it); return nil })
	r.Items = items
	return r.History, err
}

// Reading is a history whose items come in a stream. Its Items stay empty, and its Offenders and Earlier are set by [Reading.Each].
type Reading struct {
	History
	query   Query
	merge   *merge
	limiter *limiter // nil with no limit
	tally   *tally
}

// Open finds out what is known, and what the limit leaves out.
func Open(ctx context.Context, source Source, q Query) (*Reading, error) {
	r := &Reading{query: q, History: History{Node: source.Node(), Since: status.Exact(q.Since), Kinds: q.Kinds, Items: []Item{}, Offenders: []Offender{}, lang: q.Lang}}
	detail, err := openDetail(ctx, source, q.Since)
	if err != nil {
		return nil, err
	}
	record, err := openRecord(ctx, source, q)
	if err != nil {
		return nil, err
	}
	if q.brief || record.standsIn(later(q.Since, detail.oldest)) {
		if err := detail.shorten(ctx, q.Chips); err != nil {
			return nil, err
		}
	}
	if r.merge, err = newMerge(ctx, record, detail); err != nil {
		return nil, err
	}
	if r.Known, err = r.merge.known(ctx); err != nil {
		return nil, err
	}
	if q.Limit > 0 {
		r.limiter = &limiter{query: q, byTime: r.Node == ""}
		err = r.pass(ctx, r.limiter.add)
		r.Omitted = r.limiter.omitted()
	}
	return r, err
}

// Mentions reports whether anything of the chip itself was found. The query must have a limit.
func (r *Reading) Mentions(chip npu.ChipID) bool { return r.tally.chips[place{r.Node, chip}] != nil }

// Each shows the items, oldest first, and stops at an error.
func (r *Reading) Each(ctx context.Context, visit func(Item) error) error {
	show := func(it Item) error { return visit(it.Titled(r.query.Titles)) }
	switch {
	case r.limiter == nil:
		return r.pass(ctx, show)
	case r.query.Limit > maxKept:
		return r.pass(ctx, r.limiter.again(show, func(it Item) { r.Earlier = append(r.Earlier[max(len(r.Earlier)+1-maxKept, 0):], it) }))
	}
	var items []Item
	items, r.Earlier = r.limiter.kept()
	for _, it := range items {
		if err := show(it); err != nil {
			return err
		}
	}
	return nil
}

// pass reads the whole period, emits every line and counts the offenders.
func (r *Reading) pass(ctx context.Context, emit func(Item) error) error {
	sieve, lines := NewSieve(r.query), newLines(r.query.Lang, r.query.Fold, r.Node == "", emit)
	r.tally = newTally(r.merge.detail.begins)
	take := func(items ...Item) error {
		for _, it := range items {
			if r.tally.add(it); it.Kind.among(r.query.Kinds) {
				if err := lines.add(it); err != nil {
					return err
				}
			}
		}
		return nil
	}
	if err := r.merge.record.earlierOrders(ctx, func(e *pb.JournalEntry) { sieve.ofAnyKind(e) }); err != nil {
		return err
	}
	if err := r.merge.each(ctx, func(e *pb.JournalEntry) error { return take(sieve.ofAnyKind(e)...) }, take); err != nil {
		return err
	}
	r.Offenders = r.tally.offenders(r.query.Chips)
	r.query.Titles.title(r.Offenders)
	return lines.flush()
}
