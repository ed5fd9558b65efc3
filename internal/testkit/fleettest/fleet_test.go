package fleettest_test

import (
	"bytes"
	"math"
	"slices"
	"testing"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/npuguard/npuguard/internal/cli/replay"
	"github.com/npuguard/npuguard/internal/testkit/bustest"
	"github.com/npuguard/npuguard/internal/testkit/fleettest"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

func troubled() fleettest.Fleet {
	return fleettest.Fleet{Seed: 1, Nodes: 8, Days: 14, Noise: 5, Strikes: 0.2, Stubborn: 0.2, Bad: 0.2, Attend: 2 * fleettest.Day}
}

func TestASeedGivesOneJournal(t *testing.T) {
	same := func(a, b *fleettest.Node) bool {
		return slices.EqualFunc(a.Journal, b.Journal, func(a, b *pb.JournalEntry) bool { return proto.Equal(a, b) })
	}
	f, other := troubled(), troubled()
	other.Seed++
	if !same(f.Node(1), f.Node(1)) || same(f.Node(1), other.Node(1)) {
		t.Error("the journal does not follow from the seed")
	}
}

// A replay and the record work out their figures by other means than the generator does.
func TestTheFileAndTheRecordAgreeWithTheTruth(t *testing.T) {
	f := troubled()
	var replaced, failed int
	for n := range f.All() {
		truth := n.Cost(f.From(), f.To())
		var file bytes.Buffer
		bustest.Must(t, n.Recording().WriteFile(&file))
		recording, err := replay.ReadFile(&file, 0)
		bustest.Must(t, err)
		r, err := replay.Run(t.Context(), recording, fleettest.Stock(), func(float64) {})
		bustest.Must(t, err)
		if !r.Exact || !r.Same || r.Recorded.Isolations != truth.Isolations || math.Abs(r.Recorded.ChipHours-truth.Out.Hours()) > 0.01 {
			t.Errorf("%s: the replay says %+v, and the truth is %+v", n.Name, r, truth)
		}
		var resets, parts int
		var known, lost time.Duration
		for _, e := range n.Record().Entries() {
			for i, ms := range e.GetStretch().GetLengthsMs() {
				length := time.Duration(ms) * time.Millisecond
				if known += length; e.GetStretch().States[e.GetStretch().Spans[i]].GetCause() != pb.OutageCause_OUTAGE_CAUSE_UNSPECIFIED {
					lost += length
				}
			}
			if e.GetFact().GetResetFinished() != nil {
				resets++
			} else if e.GetFact().GetPartChanged() != nil {
				parts++
			}
		}
		if known != fleettest.Chips*f.To().Sub(f.From()) || (lost-truth.Out-truth.Held).Abs() > time.Second {
			t.Errorf("%s: the record knows of %s, of which %s were lost, and the truth is %+v", n.Name, known, lost, truth)
		}
		gone := slices.DeleteFunc(n.Bad, func(c fleettest.BadChip) bool { return c.Replaced.IsZero() })
		if resets != truth.Resets || parts != len(gone) {
			t.Errorf("%s: the record has %d resets and %d new parts, and the truth %d and %d", n.Name, resets, parts, truth.Resets, len(gone))
		}
		replaced, failed = replaced+parts, failed+truth.Resets-truth.Cured
	}
	if replaced == 0 || failed == 0 {
		t.Errorf("%d parts were replaced and %d resets failed: the fleet is too tame to show anything", replaced, failed)
	}
}

func TestNoiseCostsNothing(t *testing.T) {
	f := fleettest.Fleet{Nodes: 1, Days: 7, Noise: 100}
	n, faults := f.Node(0), uint64(0)
	for _, e := range n.Record().Entries() {
		for _, code := range e.GetDay().GetCodes() {
			faults += code.GetCount()
		}
	}
	if cost := n.Cost(f.From(), f.To()); cost != (fleettest.Cost{}) || faults < 600 || faults > 800 {
		t.Errorf("%d faults cost %+v", faults, cost)
	}
}

func TestIsolationTradesChipTimeForFaults(t *testing.T) {
	f, lax := troubled(), fleettest.Stock()
	f.Attend, lax.Rules.Frequency = 0, nil
	with, without := f.CostUnder(nil, f.From(), f.To()), f.CostUnder(lax, f.From(), f.To())
	if with.Met >= without.Met || with.Out <= without.Out || without.Isolations != 0 || without.Held == 0 {
		t.Errorf("the stock rules cost %+v, and none cost %+v", with, without)
	}
	middle := f.From().Add(f.To().Sub(f.From()) / 3)
	early, late := f.CostUnder(nil, f.From(), middle), f.CostUnder(nil, middle, f.To())
	if early.Out+late.Out != with.Out || early.Met+late.Met != with.Met {
		t.Errorf("%+v and %+v do not add up to %+v", early, late, with)
	}
}
