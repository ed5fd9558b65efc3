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
func switchFaults(l words.Lang, it Item, seen *pb.SwitchesObserved) (items []Item) {
	it.Kind = KindSwitch
	tell := func(f *pb.SwitchFault, ended bool) {
		it.SwitchFault = &SwitchFault{status.SwitchFaultFrom(l, f), ended}
		it.SwitchFault.Since = time.Time{} // the item has the time
		it.Text = l.F("switch fault %s recovered on %s", it.SwitchFault.Code, switches.Where(l, f))
		if !ended {
			it.Text = l.F("switch fault %s occurred on %s", it.SwitchFault.Code, switches.Where(l, f))
			it.Words = switches.CodeOf(f).What(l)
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
			tell(f, true)
		}
	}
	for _, f := range seen.GetBegan() {
		tell(f, false)
	}
	for _, f := range last {
		tell(f, true)
	}
	return items
}

func switchVerdict(l words.Lang, it Item, h *pb.SwitchHealth) Item {
	it.Kind, it.Switches = KindSwitch, new(status.SwitchVerdictFrom(l, h))
	it.Text = l.F("the switches %s", it.Switches.Text)
	return it
}
