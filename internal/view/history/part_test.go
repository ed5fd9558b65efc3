package history

import (
	"testing"
	"time"

	"github.com/npuguard/npuguard/internal/model/words"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

func TestANewPartIsNotChargedWithTheOldOnesFaults(t *testing.T) {
	day := time.Date(2026, 3, 1, 0, 0, 0, 0, time.UTC)
	daily := func(code string, hour time.Duration, count uint64) Item {
		at := day.Add(hour * time.Hour)
		return Item{Chip: chip(3), Time: at, Daily: &CodeCount{Code: code, Count: count, First: at, Last: at}}
	}
	tally := newTally(day.Add(72 * time.Hour))
	for _, it := range []Item{
		daily("A", 1, 5), daily("B", 13, 2),
		partChanged(words.Lang{}, Item{Time: day.Add(12 * time.Hour)}, &pb.PartChanged{Chip: 3, Before: &pb.Part{Serial: "old"}, After: &pb.Part{Serial: "new"}}),
		daily("C", 2, 4), daily("A", 30, 1),
	} {
		tally.add(it)
	}
	got := tally.offenders(nil)
	if len(got) != 2 || got[0].Part.Serial != "old" || got[0].Faults != 9 || got[0].Left.IsZero() || got[1].Part.Serial != "new" || got[1].Faults != 3 {
		t.Errorf("the offenders are %+v", got)
	}
}
