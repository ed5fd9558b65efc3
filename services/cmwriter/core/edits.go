package core

import (
	"bytes"
	"fmt"
	"maps"
	"slices"

	"github.com/npuguard/npuguard/internal/model/deviceinfo"
	"github.com/npuguard/npuguard/internal/model/npu"
	"github.com/npuguard/npuguard/internal/model/words"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// blindEditor sends the whole list, with no resourceVersion, so it also deletes the names that were added while it was open.
const blindEditor = "kubectl-edit"

// readEdits turns each difference between the list and what we listed into a command.
// It reports false if one must wait for the node. A write would then erase it.
//
// What we listed is in the object's annotation, never in memory, so a chip that was isolated
// and not yet written is not taken for a release. Memory adds only the edits already acted on,
// so that none is acted on twice, and one that is undone before our next write is noticed.
func (m *Machine) readEdits() bool {
	content := m.target.content()
	isolations, ours := content.IsolationsOf(m.health)
	if !ours {
		return true
	}
	edits := m.state.Edits
	if edits == nil || edits.Written != content.Written() {
		edits = &pb.CmwriterState_Edits{Written: content.Written()}
	}
	listed, err := content.Listed(m.health)
	if err != nil {
		if m.refuseOnce(edits) {
			m.refuseEdit(fmt.Sprintf("the edit of %s was refused whole, and the list is restored: %v", deviceinfo.KeyIsolated, err))
		}
		return true
	}
	allowed, spared := false, m.unseen(edits, listed)
	for _, chip := range m.health.GetChips() {
		id := chip.GetChip().GetId()
		was, edited := edits.Listed[id]
		if !edited {
			was = isolations[npu.ChipID(id)] != ""
		}
		underWay := slices.ContainsFunc(m.state.Orders, func(o *pb.CmwriterState_Order) bool { return o.GetChip() == id })
		if listed[npu.ChipID(id)] == was || underWay || spared[npu.ChipID(id)] {
			continue
		}
		if allowed = allowed || m.mayOrder(); !allowed {
			return false
		}
		if edits.Listed == nil {
			edits.Listed = map[uint32]bool{}
		}
		edits.Listed[id], m.state.Edits = !was, edits
		m.out.Changed = true
		switch {
		case !was:
			m.command(chip, "added to ", &pb.Command{Action: &pb.Command_Isolate_{Isolate: &pb.Command_Isolate{Chip: id}}})
		case edited:
			m.undoIsolation(chip)
		default:
			m.release(chip, isolations[npu.ChipID(id)])
		}
	}
	// This comes last, so that a chip whose name has taken an item's place is isolated before any chip is offered.
	dealtWith := slices.DeleteFunc(content.DealtWith(), func(item string) bool { return !slices.Contains(m.health.GetUnread(), item) })
	if len(dealtWith) > 0 {
		if !allowed && !m.mayOrder() {
			return false
		}
		m.order(nil, &pb.Fact{Body: &pb.Fact_Adoption{Adoption: &pb.Adoption{DealtWith: dealtWith}}})
		m.info("a person has dealt with what was not understood", "items", dealtWith)
	}
	return true
}

// refuseOnce reports whether this version of the list has yet to be objected to, and takes that as done.
func (m *Machine) refuseOnce(edits *pb.CmwriterState_Edits) bool {
	if edits.RefusedVersion == m.target.object.ResourceVersion {
		return false
	}
	edits.RefusedVersion, m.state.Edits = m.target.object.ResourceVersion, edits
	m.out.Changed = true
	return true
}

// unseen returns the chips that the edit may have deleted by accident, and which therefore stay. It says so once.
func (m *Machine) unseen(edits *pb.CmwriterState_Edits, listed map[npu.ChipID]bool) map[npu.ChipID]bool {
	object := m.target.object
	// The API server does not record who deleted a key.
	_, present := object.Data[deviceinfo.KeyIsolated]
	if len(object.ManagedFields) == 0 || (present && m.editor() != blindEditor) {
		return nil
	}
	deleted, added := m.target.content().Unseen(listed)
	// What an earlier edit has done since our last write is no accident.
	maps.DeleteFunc(deleted, func(id npu.ChipID, _ bool) bool { _, edited := edits.Listed[uint32(id)]; return edited })
	maps.DeleteFunc(added, func(id npu.ChipID, _ bool) bool { _, edited := edits.Listed[uint32(id)]; return edited })
	if len(deleted)+len(added) == 0 || !m.refuseOnce(edits) {
		return deleted
	}
	warn := func(chips map[npu.ChipID]bool, reason, format string) {
		for _, id := range slices.Sorted(maps.Keys(chips)) {
			m.announceProblem(reason, fmt.Sprintf(format, m.chipName(uint32(id))))
		}
	}
	warn(deleted, "ReleaseMayBeUnintended", "%s stays isolated, as it may have been listed after your editor was opened. To release it, repeat the edit")
	warn(added, "IsolationMayBeUnintended", "%s is isolated again, though it may have been released after your editor was opened. If you did not mean that, delete it from the list")
	return deleted
}

func (m *Machine) release(chip *pb.ChipHealth, isolation string) {
	order := &pb.Command_Release{Chip: chip.GetChip().GetId(), IsolationId: isolation}
	m.command(chip, "deleted from ", &pb.Command{Action: &pb.Command_Release_{Release: order}})
}

// undoIsolation takes back an addition that we have not written yet. It must not free the chip of a reason that the person never saw.
func (m *Machine) undoIsolation(chip *pb.ChipHealth) {
	byRule := slices.ContainsFunc(chip.GetReasons(), func(r *pb.Reason) bool {
		return r.GetLevel() == pb.Level_LEVEL_MANUALLY_SEPARATE_NPU && r.GetKind() != pb.ReasonKind_REASON_KIND_AUTOFILL
	})
	if byRule {
		m.refuseEdit(fmt.Sprintf("%s stays in %s: a rule has isolated it meanwhile", chip.GetChip().GetName(), deviceinfo.KeyIsolated))
	} else if chip.GetIsolationId() != "" {
		m.release(chip, chip.GetIsolationId())
	}
}

func (m *Machine) command(chip *pb.ChipHealth, edit string, command *pb.Command) {
	command.Who, command.Why = "ConfigMap edit", edit+deviceinfo.KeyIsolated
	if program := m.editor(); program != "" {
		command.Who += " (" + program + ")"
	}
	m.order(new(chip.GetChip().GetId()), &pb.Fact{Body: &pb.Fact_Command{Command: command}})
	m.info("read a hand edit", "chip", chip.GetChip().GetName(), "edit", command.Why, "who", command.Who)
}

// editor names the program that last set the list, which is all that the API server tells of who did.
func (m *Machine) editor() string {
	for _, entry := range m.target.object.ManagedFields {
		if entry.FieldsV1 != nil && bytes.Contains(entry.FieldsV1.GetRawBytes(), []byte(`"f:`+deviceinfo.KeyIsolated+`"`)) {
			return words.Clip(entry.Manager, maxWord)
		}
	}
	return ""
}

func (m *Machine) refuseEdit(message string) {
	m.announceProblem("EditRefused", message)
}
