package cmwriter

import (
	"slices"

	"github.com/npuguard/npuguard/internal/bus/shell"
	"github.com/npuguard/npuguard/internal/model/offer"
	"github.com/npuguard/npuguard/internal/model/stamp"
)

// withheld returns the physical ids of the chips that are kept from kubelet, whatever their health.
// A fence goes up before its reset begins and comes down after it, and may outlast the resetter's memory of it.
func (s *service) withheld(step *shell.Step) []uint32 {
	chips, now := slices.Clone(s.resetter.GetResetting()), step.Now()
	for _, fence := range s.allocator.GetFences() {
		// An allocator that has been removed never lifts its last fence.
		if left := stamp.From(fence.GetLapses()).Sub(now); left > 0 {
			chips = append(chips, fence.GetChips()...)
			step.WakeAt(now.Add(left))
		}
	}
	for id := range offer.Withheld(s.health(), s.state.Doubts) {
		chips = append(chips, uint32(id))
	}
	return chips
}
