package cmwriter

import (
	"bytes"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/npuguard/npuguard/internal/bus/shell"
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
func (s *service) readEdits(step *shell.Step) bool {
	content := s.target.content()
	isolations, ours := content.Isolations()
	if !ours {
		return true
	}
	edits := s.state.Edits
	if edits == nil || edits.Written != content.Written() {
		edits = &pb.CmwriterState_Edits{Written: content.Written()}
	}
	listed, err := content.Listed(s.health())
	if err != nil {
		if version := s.target.object.ResourceVersion; edits.RefusedVersion != version {
			edits.RefusedVersion, s.state.Edits = version, edits
			step.Changed()
			s.refuseEdit(step, fmt.Sprintf("the edit of %s was refused whole, and the list is restored: %v", deviceinfo.KeyIsolated, err))
		}
		return true
	}
	allowed, spared := false, s.unseen(step, edits, listed)
	for _, chip := range s.health().GetChips() {
		id := chip.GetChip().GetId()
		was, edited := edits.Listed[id]
		if !edited {
			was = isolations[chip.GetChip().GetName()] != ""
		}
		underWay := slices.ContainsFunc(s.state.Orders, func(o *pb.CmwriterState_Order) bool { return o.GetChip() == id })
		if listed[npu.ChipID(id)] == was || underWay || spared[npu.ChipID(id)] {
			continue
		}
		if allowed = allowed || s.mayOrder(step); !allowed {
			return false
		}
		if edits.Listed == nil {
			edits.Listed = map[uint32]bool{}
		}
		edits.Listed[id], s.state.Edits = !was, edits
		step.Changed()
		switch {
		case !was:
			s.isolate(step, chip)
		case edited:
			s.undoIsolation(step, chip)
		default:
			s.release(step, chip, isolations[chip.GetChip().GetName()])
		}
	}
	// This comes last, so that a chip whose name has taken an item's place is isolated before any chip is offered.
	dealtWith := slices.DeleteFunc(content.DealtWith(), func(item string) bool { return !slices.Contains(s.health().GetUnread(), item) })
	if len(dealtWith) > 0 {
		if !allowed && !s.mayOrder(step) {
			return false
		}
		s.order(step, nil, &pb.Fact{Body: &pb.Fact_Adoption{Adoption: &pb.Adoption{DealtWith: dealtWith}}})
		s.sh.Log.Info("a person has dealt with what was not understood", "items", dealtWith)
	}
	return true
}

func (s *service) isolate(step *shell.Step, chip *pb.ChipHealth) {
	order := &pb.Command_Isolate{Chip: chip.GetChip().GetId()}
	s.command(step, chip, &pb.Command{Why: "added to " + deviceinfo.KeyIsolated, Action: &pb.Command_Isolate_{Isolate: order}})
}

// unseen returns the chips that the edit may have deleted by accident, and which therefore stay. It says so once.
func (s *service) unseen(step *shell.Step, edits *pb.CmwriterState_Edits, listed map[npu.ChipID]bool) map[npu.ChipID]bool {
	object := s.target.object
	// The API server does not record who deleted a key.
	_, present := object.Data[deviceinfo.KeyIsolated]
	if len(object.ManagedFields) == 0 || (present && manager(object) != blindEditor) {
		return nil
	}
	deleted, added := s.target.content().Unseen(listed)
	// What an earlier edit has done since our last write is no accident.
	maps.DeleteFunc(deleted, func(id npu.ChipID, _ bool) bool { _, edited := edits.Listed[uint32(id)]; return edited })
	maps.DeleteFunc(added, func(id npu.ChipID, _ bool) bool { _, edited := edits.Listed[uint32(id)]; return edited })
	if len(deleted)+len(added) == 0 || edits.RefusedVersion == object.ResourceVersion {
		return deleted
	}
	edits.RefusedVersion, s.state.Edits = object.ResourceVersion, edits
	step.Changed()
	warn := func(chips map[npu.ChipID]bool, reason, format string) {
		for _, id := range slices.Sorted(maps.Keys(chips)) {
			s.announceProblem(step, reason, fmt.Sprintf(format, s.chipName(uint32(id))))
		}
	}
	warn(deleted, "ReleaseMayBeUnintended", "%s stays isolated, as it may have been listed after your editor was opened. To release it, repeat the edit")
	warn(added, "IsolationMayBeUnintended", "%s is isolated again, though it may have been released after your editor was opened. If you did not mean that, delete it from the list")
	return deleted
}

func (s *service) release(step *shell.Step, chip *pb.ChipHealth, isolation string) {
	order := &pb.Command_Release{Chip: chip.GetChip().GetId(), IsolationId: isolation}
	s.command(step, chip, &pb.Command{Why: "deleted from " + deviceinfo.KeyIsolated, Action: &pb.Command_Release_{Release: order}})
}

// undoIsolation takes back an addition that we have not written yet. It must not free the chip of a reason that the person never saw.
func (s *service) undoIsolation(step *shell.Step, chip *pb.ChipHealth) {
	byRule := slices.ContainsFunc(chip.GetReasons(), func(r *pb.Reason) bool {
		return r.GetLevel() == pb.Level_LEVEL_MANUALLY_SEPARATE_NPU && r.GetKind() != pb.ReasonKind_REASON_KIND_AUTOFILL
	})
	if byRule {
		s.refuseEdit(step, fmt.Sprintf("%s stays in %s: a rule has isolated it meanwhile", chip.GetChip().GetName(), deviceinfo.KeyIsolated))
	} else if chip.GetIsolationId() != "" {
		s.release(step, chip, chip.GetIsolationId())
	}
}

func (s *service) command(step *shell.Step, chip *pb.ChipHealth, command *pb.Command) {
	command.Who = "ConfigMap edit"
	if program := manager(s.target.object); program != "" {
		command.Who += " (" + program + ")"
	}
	s.order(step, new(chip.GetChip().GetId()), &pb.Fact{Body: &pb.Fact_Command{Command: command}})
	s.sh.Log.Info("read a hand edit", "chip", chip.GetChip().GetName(), "edit", command.Why, "who", command.Who)
}

func (s *service) refuseEdit(step *shell.Step, message string) {
	s.announceProblem(step, "EditRefused", message)
}

// manager names the program that last set the list, which is all that the API server tells of who did.
func manager(object *corev1.ConfigMap) string {
	for _, entry := range object.ManagedFields {
		if entry.FieldsV1 != nil && bytes.Contains(entry.FieldsV1.GetRawBytes(), []byte(`"f:`+deviceinfo.KeyIsolated+`"`)) {
			return words.Clip(entry.Manager, maxWord)
		}
	}
	return ""
}
