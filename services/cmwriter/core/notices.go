package core

import (
	"fmt"
	"maps"
	"slices"

	"github.com/npuguard/npuguard/internal/model/npu"
	"github.com/npuguard/npuguard/internal/model/pick"
	"github.com/npuguard/npuguard/internal/model/words"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// These Events follow from no fact, but from a difference between what is so and what has been announced.

// maxProblems bounds the Events about one reading of a file.
const maxProblems = 8

func (m *Machine) notice(class pb.EventClass, warning bool, reason, message string) {
	m.enqueue(message, &queued{Class: class, Stamp: m.now.Proto(), Warning: warning, Reason: reason, Message: message}, false)
}

// announceProblem tells of something wrong with the ConfigMap.
func (m *Machine) announceProblem(reason, message string) {
	m.warn("the ConfigMap has a problem", "problem", words.Clip(message, maxMessage))
	m.notice(pb.EventClass_EVENT_CLASS_PROBLEM, true, reason, message)
}

// announceProblems tells of the problems that the last reading of a file did not have, refusals first.
func (m *Machine) announceProblems(announced *[]string, problems []*pb.Problem, at *pb.Stamp) {
	var present []string
	for _, mild := range []bool{false, true} {
		for _, p := range problems {
			if p.GetWarning() != mild || len(present) == maxProblems {
				continue
			}
			e := &queued{Class: pb.EventClass_EVENT_CLASS_PROBLEM, Stamp: at, Warning: !mild, Reason: "ConfigRefused", Message: words.Problem(p)}
			if mild {
				e.Reason = "ConfigWarning"
			}
			id := digest(e.Message)
			if present = append(present, id); !slices.Contains(*announced, id) {
				m.enqueue(id, e, false)
			}
		}
	}
	if !slices.Equal(present, *announced) {
		*announced, m.out.Changed = present, true
	}
}

// noteDoubts saves which verdicts are not confirmed. From afar, it goes by what the node's allocator has found.
func (m *Machine) noteDoubts() {
	if !pick.Same(m.doubts, m.state.Doubts) {
		m.state.Doubts, m.out.Changed = m.doubts, true
	}
}

// announceWithheld sends one Event for all the chips that share a cause, and one for those that are back.
func (m *Machine) announceWithheld() {
	withheld, byCause := m.withholdings(), map[string][]string{}
	var ids []uint32
	for _, id := range slices.Sorted(maps.Keys(withheld)) {
		if withheld[id].Planned() || slices.Contains(m.resetter.GetResetting(), uint32(id)) {
			// This is no trouble, or none until the reset is over. But a chip that was announced for some is not back yet either.
			if slices.Contains(m.state.AnnouncedWithheld, uint32(id)) {
				ids = append(ids, uint32(id))
			}
			continue
		}
		if ids = append(ids, uint32(id)); !slices.Contains(m.state.AnnouncedWithheld, uint32(id)) {
			byCause[withheld[id].Detail] = append(byCause[withheld[id].Detail], m.chipName(uint32(id)))
		}
	}
	if slices.Equal(ids, m.state.AnnouncedWithheld) {
		return
	}
	for _, cause := range slices.Sorted(maps.Keys(byCause)) {
		m.notice(pb.EventClass_EVENT_CLASS_PROBLEM, true, "NPUWithheld", noPodGets(byCause[cause], cause))
	}
	var back []string
	for _, id := range m.state.AnnouncedWithheld {
		if chip := npu.FindChip(m.health, id); !slices.Contains(ids, id) && chip != nil && !chip.GetUnhealthy() {
			back = append(back, m.chipName(id))
		}
	}
	m.announceBack(back)
	m.state.AnnouncedWithheld, m.out.Changed = ids, true
}

// announceMissing tells of chips that the driver counts and that have never answered. They have no name, so no list can hold them.
func (m *Machine) announceMissing() {
	missing := m.health.GetInventory().GetMissingChips()
	switch missing {
	case m.state.AnnouncedMissing:
		return
	case 0:
		m.notice(pb.EventClass_EVENT_CLASS_REPAIR, false, "NPUsComplete", "every chip that the driver counts answers")
	default:
		m.notice(pb.EventClass_EVENT_CLASS_REPAIR, true, "NPUsMissing", describeMissing(m.health.GetInventory()))
	}
	m.state.AnnouncedMissing, m.out.Changed = missing, true
}

func describeMissing(inventory *pb.Inventory) string {
	answering := len(inventory.GetChips())
	return fmt.Sprintf("only %d of %d chips answer", answering, answering+int(inventory.GetMissingChips()))
}

func (m *Machine) chipName(id uint32) string {
	return npu.Name(m.health.GetInventory(), npu.ChipID(id))
}
