package cmwriter

import (
	"bytes"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/npuguard/npuguard/internal/clip"
	"github.com/npuguard/npuguard/internal/deviceinfo"
	"github.com/npuguard/npuguard/internal/npu"
	"github.com/npuguard/npuguard/internal/shell"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

const (
	// blindEditor sends the whole list, with no resourceVersion, so it also deletes the names that were added while it was open.
	blindEditor = "kubectl-edit"
	// editingTime is how long an editor is taken to stay open.
	editingTime = 10 * time.Minute
)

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
	allowed := false
	for _, chip := range s.health().GetChips() {
		id := chip.GetChip().GetId()
		was, edited := edits.Listed[id]
		if !edited {
			was = isolations[chip.GetChip().GetName()] != ""
		}
		underWay := slices.ContainsFunc(s.state.Orders, func(o *pb.CmwriterState_Order) bool { return o.GetChip() == id })
		if listed[npu.ChipID(id)] == was || underWay {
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
			s.release(step, chip, isolations[chip.GetChip().GetName()], s.maybeUnseen(step, chip, isolations, listed))
		}
	}
	return true
}

func (s *service) isolate(step *shell.Step, chip *pb.ChipHealth) {
	order := &pb.Command_Isolate{Chip: chip.GetChip().GetId()}
	s.command(step, chip, &pb.Command{Why: "added to " + deviceinfo.KeyIsolated, Action: &pb.Command_Isolate_{Isolate: order}})
}

// maybeUnseen reports whether the chip may have been listed after the person's editor was opened. Nothing tells
// for sure, so it is released all the same. A lone deletion was seen: the editor sends only a list that was changed.
func (s *service) maybeUnseen(step *shell.Step, chip *pb.ChipHealth, isolations map[string]string, listed map[npu.ChipID]bool) bool {
	recent := slices.ContainsFunc(chip.GetReasons(), func(r *pb.Reason) bool {
		return r.GetLevel() == pb.Level_LEVEL_MANUALLY_SEPARATE_NPU && step.Now().Wall.Sub(time.UnixMilli(r.GetUpgradeTimeMs())) < editingTime
	})
	return recent && manager(s.target.object) == blindEditor && slices.ContainsFunc(s.health().GetChips(), func(other *pb.ChipHealth) bool {
		return other != chip && listed[npu.ChipID(other.GetChip().GetId())] != (isolations[other.GetChip().GetName()] != "")
	})
}

func (s *service) release(step *shell.Step, chip *pb.ChipHealth, isolation string, maybeUnseen bool) {
	why := "deleted from " + deviceinfo.KeyIsolated
	if maybeUnseen {
		why += ", perhaps by an editor that was opened before it was listed"
		message := fmt.Sprintf("%s was %s. Unless you meant to release it, add it again", chip.GetChip().GetName(), why)
		s.sh.Log.Warn("a release may be unintended", "problem", message)
		s.announce(step, message, &event{
			Class: pb.EventClass_EVENT_CLASS_RELEASE, Stamp: step.Now().Proto(), Warning: true, Reason: "ReleaseMayBeUnintended", Message: message,
		})
	}
	order := &pb.Command_Release{Chip: chip.GetChip().GetId(), IsolationId: isolation}
	s.command(step, chip, &pb.Command{Why: why, Action: &pb.Command_Release_{Release: order}})
}

// undoIsolation takes back an addition that we have not written yet. It must not free the chip of a reason that the person never saw.
func (s *service) undoIsolation(step *shell.Step, chip *pb.ChipHealth) {
	byRule := slices.ContainsFunc(chip.GetReasons(), func(r *pb.Reason) bool {
		return r.GetLevel() == pb.Level_LEVEL_MANUALLY_SEPARATE_NPU && r.GetKind() != pb.ReasonKind_REASON_KIND_AUTOFILL
	})
	if byRule {
		s.refuseEdit(step, fmt.Sprintf("%s stays in %s: a rule has isolated it meanwhile", chip.GetChip().GetName(), deviceinfo.KeyIsolated))
	} else if chip.GetIsolationId() != "" {
		s.release(step, chip, chip.GetIsolationId(), false)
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
			return clip.Text(entry.Manager, maxWord)
		}
	}
	return ""
}
