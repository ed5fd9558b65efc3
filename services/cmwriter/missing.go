package cmwriter

import (
	"fmt"

	"github.com/npuguard/npuguard/internal/bus/shell"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// announceMissing tells of chips that the driver counts and that have never answered. They have no name, so no list can hold them.
func (s *service) announceMissing(step *shell.Step) {
	inventory := s.health().GetInventory()
	if inventory.GetMissingChips() == s.state.AnnouncedMissing {
		return
	}
	e := &event{Class: pb.EventClass_EVENT_CLASS_REPAIR, Stamp: step.Now().Proto(), Warning: true, Reason: "NPUsMissing", Message: describeMissing(inventory)}
	if inventory.GetMissingChips() == 0 {
		e.Warning, e.Reason, e.Message = false, "NPUsComplete", "every chip that the driver counts answers"
	}
	s.announce(step, e.Message, e)
	s.state.AnnouncedMissing = inventory.GetMissingChips()
	step.Changed()
}

func describeMissing(inventory *pb.Inventory) string {
	answering := len(inventory.GetChips())
	return fmt.Sprintf("only %d of %d chips answer", answering, answering+int(inventory.GetMissingChips()))
}
