package history

import (
	"slices"
	"time"

	"github.com/npuguard/npuguard/internal/model/switches"
	"github.com/npuguard/npuguard/internal/model/words"
	"github.com/npuguard/npuguard/internal/view/status"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// SwitchFault is the beginning or the end of a fault of the switches.
type SwitchFault struct {
	status.SwitchFault
	Ended bool `json:"ended"`
}

// switchFaults tells a fault that both began and ended in the order that leaves it as the reading has it.
func switchFaults(it Item, seen *pb.SwitchesObserved) (items []Item) {
	it.Kind = KindSwitch
	tell := func(f *pb.SwitchFault, ended bool, verb string) {
		it.SwitchFault = &SwitchFault{status.SwitchFaultFrom(words.Lang{}, f), ended}
		it.SwitchFault.Since = time.Time{} // the item has the time
		it.Text = "switch fault " + it.SwitchFault.Code + " " + verb + " on " + switches.Where(words.Lang{}, f)
		if !ended {
			it.Words = switches.CodeOf(f).What(words.Lang{})
		}
		items, it.Words = append(items, it), ""
	}
	among := func(list []*pb.SwitchFault, f *pb.SwitchFault) bool {
		return slices.ContainsFunc(list, func(other *pb.SwitchFault) bool { return switches.KeyOf(other) == switches.KeyOf(f) })
	}
	var last []*pb.SwitchFault
	for _, f := range seen.GetEnded() {
		if among(seen.GetBegan(), f) && !among(seen.GetReading().GetActive(), f) {
			last = append(last, f)
		} else {
			tell(f, true, "recovered")
		}
	}
	for _, f := range seen.GetBegan() {
		tell(f, false, "occurred")
	}
	for _, f := range last {
		tell(f, true, "recovered")
	}
	return items
}

func switchVerdict(it Item, h *pb.SwitchHealth) Item {
	it.Kind, it.Switches = KindSwitch, new(status.SwitchVerdictFrom(words.Lang{}, h))
	it.Text = "the switches " + it.Switches.Text
	return it
}
