package history

import (
	"slices"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"github.com/npuguard/npuguard/internal/model/npu"
	"github.com/npuguard/npuguard/internal/model/pick"
	"github.com/npuguard/npuguard/internal/model/words"
	"github.com/npuguard/npuguard/internal/view/status"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

func drawItems(t *rapid.T) (items []Item) {
	at := time.Unix(1e9, 0)
	for i := range rapid.IntRange(0, 150).Draw(t, "items") {
		at = at.Add(rapid.SampledFrom([]time.Duration{time.Second, time.Second, time.Minute, 40 * time.Minute}).Draw(t, "pause"))
		it := Item{Sequence: uint64(i), Time: at, Kind: KindFault, Chip: chip(rapid.Uint32Range(0, 1).Draw(t, "chip"))}
		if rapid.IntRange(0, 14).Draw(t, "kind") == 7 {
			it.Kind = rapid.SampledFrom([]Kind{KindEscalation, KindRelease, KindCommand}).Draw(t, "what")
		} else {
			it.Fault = &Fault{Code: "A", Count: 1, Event: rapid.SampledFrom(status.Values[pb.Assertion]()).Draw(t, "event")}
		}
		items = append(items, it)
	}
	return items
}

// outline is what matters on a chip, with the occurrences in between.
func outline(items []Item, id npu.ChipID) []uint64 {
	out := []uint64{0}
	for _, it := range items {
		switch {
		case *it.Chip != id:
		case it.Kind.matters():
			out = append(out, it.Sequence, 0)
		case it.Fault.Occurred():
			out[len(out)-1] += it.Fault.Count
		}
	}
	return out
}

func sequences(items []Item) []uint64 {
	return append([]uint64{}, pick.Each(items, func(it Item) uint64 { return it.Sequence })...)
}

func gather(into *[]Item) func(Item) error {
	return func(it Item) error { *into = append(*into, it); return nil }
}

func TestFoldingLosesAndMovesNothing(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		items := drawItems(t)
		want := [][]uint64{outline(items, 0), outline(items, 1)}
		var folded []Item
		l := newLines(words.Lang{}, true, false, gather(&folded))
		for _, it := range items {
			_ = l.add(it)
		}
		_ = l.flush()
		if diff := cmp.Diff(want, [][]uint64{outline(folded, 0), outline(folded, 1)}); diff != "" || !slices.IsSorted(sequences(folded)) {
			t.Fatalf("in the order %v:\n%s", sequences(folded), diff)
		}
	})
}

func TestALimitLeavesTheSameWhetherLinesAreKeptOrReadAgain(t *testing.T) {
	matter := func(items []Item) []Item { return pick.All(items, func(it Item) bool { return it.Kind.matters() }) }
	newest := func(items []Item, n int) []Item { return items[max(len(items)-n, 0):] }
	rapid.Check(t, func(t *rapid.T) {
		items, q := drawItems(t), Query{Limit: rapid.IntRange(1, 40).Draw(t, "limit"), Fold: rapid.Bool().Draw(t, "fold")}
		l := &limiter{query: q}
		for _, it := range items {
			_ = l.add(it)
		}
		kept, older := l.kept()
		var again []Item
		show := l.again(gather(&again), func(Item) {})
		for _, it := range items {
			_ = show(it)
		}
		switch {
		case !slices.Equal(sequences(kept), sequences(again)), len(kept) != min(len(items), q.Limit), len(kept)+l.omitted() != len(items):
			t.Fatalf("kept %v, read again %v, omitted %d", sequences(kept), sequences(again), l.omitted())
		case !slices.Equal(sequences(matter(slices.Concat(older, kept))), sequences(newest(matter(items), q.Limit))):
			t.Fatalf("what matters was pushed out: %v, then %v", sequences(older), sequences(kept))
		case !q.Fold && !slices.Equal(sequences(kept), sequences(newest(items, q.Limit))):
			t.Fatalf("a program got %v, and not the newest", sequences(kept))
		}
	})
}

func TestFewLinesAreHeldBack(t *testing.T) {
	var out []Item
	l := newLines(words.Lang{}, false, false, gather(&out))
	_ = l.add(Item{Kind: KindReset, Reset: &Reset{}}) // it never ends
	for range 2 * heldForAReset {
		_ = l.add(Item{Kind: KindPolicy})
	}
	if len(l.held) > heldLines || len(l.resets) > 0 || len(out)+len(l.held) != 2*heldForAReset+1 {
		t.Errorf("%d lines are held, and %d were emitted", len(l.held), len(out))
	}
}
