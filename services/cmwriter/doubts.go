package cmwriter

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/npuguard/npuguard/internal/bus/shell"
	"github.com/npuguard/npuguard/internal/model/npu"
	"github.com/npuguard/npuguard/internal/model/offer"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// reviewDoubts notes which verdicts are not confirmed. From afar, it goes by what the node's allocator has found.
func (s *service) reviewDoubts(step *shell.Step) {
	doubts := s.allocator.GetDoubts()
	if s.sentry != nil {
		doubts = s.sentry.Doubts(step, s.health())
	}
	if !slices.EqualFunc(doubts, s.state.Doubts, func(a, b *pb.Doubt) bool { return proto.Equal(a, b) }) {
		s.state.Doubts = doubts
		step.Changed()
	}
}

// announceWithheld sends one Event for all the chips that share a cause, and one for those that are back.
func (s *service) announceWithheld(step *shell.Step) {
	announce := func(warning bool, reason, message string) {
		s.announce(step, message, &event{Class: pb.EventClass_EVENT_CLASS_PROBLEM, Stamp: step.Now().Proto(), Warning: warning, Reason: reason, Message: message})
	}
	withheld, byCause := offer.Withheld(s.health(), s.state.Doubts), map[string][]string{}
	var ids []uint32
	for _, id := range slices.Sorted(maps.Keys(withheld)) {
		if ids = append(ids, uint32(id)); !slices.Contains(s.state.AnnouncedWithheld, uint32(id)) {
			byCause[withheld[id].Detail] = append(byCause[withheld[id].Detail], s.chipName(uint32(id)))
		}
	}
	if slices.Equal(ids, s.state.AnnouncedWithheld) {
		return
	}
	for _, cause := range slices.Sorted(maps.Keys(byCause)) {
		announce(true, "NPUWithheld", fmt.Sprintf("no new pod gets %s: %s", strings.Join(byCause[cause], ", "), cause))
	}
	var back []string
	for _, id := range s.state.AnnouncedWithheld {
		if chip := npu.FindChip(s.health(), id); !slices.Contains(ids, id) && chip != nil && !chip.GetUnhealthy() {
			back = append(back, s.chipName(id))
		}
	}
	if len(back) > 0 {
		announce(false, "NPUOfferedAgain", "new pods may again get "+strings.Join(back, ", "))
	}
	s.state.AnnouncedWithheld = ids
	step.Changed()
}
