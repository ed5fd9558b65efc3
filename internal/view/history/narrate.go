package history

import (
	"cmp"
	"fmt"
	"time"

	"github.com/npuguard/npuguard/internal/model/npu"
	"github.com/npuguard/npuguard/internal/model/occasion"
	"github.com/npuguard/npuguard/internal/model/stamp"
	"github.com/npuguard/npuguard/internal/model/words"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// Line is one thing that happened. Its text may hold users' words, so escape it for wherever it goes.
type Line struct {
	At   time.Time
	Chip *npu.ChipID // nil if it concerns no one chip
	Text string
}

// Tell returns what happened; nothing for a fact that is only bookkeeping.
func Tell(f *pb.Fact) (lines []Line) {
	at := stamp.From(f.GetStamp()).Wall
	on := func(chip uint32, text string) []Line { return []Line{{at, new(npu.ChipID(chip)), text}} }
	switch body := f.GetBody().(type) {
	case *pb.Fact_Faults:
		for _, e := range body.Faults.GetEvents() {
			at = stamp.From(e.GetStamp()).Wall
			lines = append(lines, on(e.GetChip(), fault(e))...)
		}
	case *pb.Fact_Escalated:
		return on(body.Escalated.GetChip(), escalation(body.Escalated))
	case *pb.Fact_Released:
		return on(body.Released.GetChip(), release(body.Released.GetRelease()))
	case *pb.Fact_ResetBlocked:
		if blocked := body.ResetBlocked; blocked.GetCause() != pb.BlockCause_BLOCK_CAUSE_UNSPECIFIED {
			return on(blocked.GetChip(), "not reset: "+blocked.GetDetail())
		}
	case *pb.Fact_ResetStarted:
		info := body.ResetStarted.GetInfo()
		return on(info.GetChip(), fmt.Sprintf("reset started on a group of %d; tokens left: %d", len(info.GetGroup()), info.GetTokensLeft()))
	case *pb.Fact_HookRan:
		return []Line{{At: at, Text: hook(body.HookRan)}}
	case *pb.Fact_ResetFinished:
		result := body.ResetFinished.GetResult()
		return on(body.ResetFinished.GetInfo().GetChip(), words.Because("reset "+words.Enum(result.GetOutcome(), "OUTCOME_"), result.GetError()))
	}
	return lines
}

func fault(e *pb.FaultEvent) string {
	text := "fault " + npu.Code(e.GetCode()).String()
	switch e.GetAssertion() {
	case pb.Assertion_ASSERTION_RECOVER:
		return text + " recovered"
	case pb.Assertion_ASSERTION_NOTICE:
		text += " came and went"
	default:
		text += " occurred"
	}
	if e.GetRepeats() > 0 {
		text += fmt.Sprintf(" %d times", uint64(e.GetRepeats())+1)
	}
	return text
}

func escalation(e *pb.Escalated) string {
	r := e.GetReason()
	text := "raised to " + r.GetLevel().Label()
	if r.GetLevel() == pb.Level_LEVEL_MANUALLY_SEPARATE_NPU {
		text = "isolated"
	}
	switch {
	case r.GetAdopted():
		return text + ", as the ConfigMap said"
	case e.GetFrequency() != nil:
		return fmt.Sprintf("%s: %s occurred %d times in %s", text, r.GetSpelling(), len(r.GetOccurrencesMs())+int(r.GetEarlierOccurrences()),
			words.Seconds(e.GetFrequency().GetWindowSeconds()))
	case e.GetDuration() != nil:
		return fmt.Sprintf("%s: %s lasted over %s", text, r.GetSpelling(), words.Seconds(e.GetDuration().GetFaultTimeoutSeconds()))
	}
	return words.Because(text+" by "+r.GetWho(), r.GetWhy())
}

func release(r *pb.Release) string {
	text := "released from " + r.GetReason().GetLevel().Label()
	switch r.GetKind() {
	case pb.ReleaseKind_RELEASE_KIND_MANUAL:
		return words.Because(text+" by "+r.GetWho(), r.GetWhy())
	case pb.ReleaseKind_RELEASE_KIND_POLICY_CHANGED:
		return text + ": the rule for " + r.GetReason().GetSpelling() + " was removed"
	case pb.ReleaseKind_RELEASE_KIND_SET_ASIDE:
		return "no longer at " + r.GetReason().GetLevel().Label() + ": the node has another product now, so the old chip's reason is set aside"
	default:
		return text + ": quiet for " + words.Seconds(r.GetReason().GetReleaseAfterSeconds())
	}
}

// tellCommand tells what a person ordered, without naming the chip.
func tellCommand(c *pb.Command) string {
	var text string
	switch order := c.GetAction().(type) {
	case *pb.Command_Release_:
		text = "release"
		if code := order.Release.GetCode(); code != 0 {
			text += " from " + npu.Code(code).String()
		}
	case *pb.Command_Isolate_:
		text = "isolation"
	case *pb.Command_Forget_:
		text = "forgetting"
	case *pb.Command_Pause_:
		text = "pause of resets"
		if n := order.Pause.GetSeconds(); n > 0 {
			text += " for " + words.Seconds(n)
		}
	default:
		text = "end of the pause"
	}
	return words.Because(text+" ordered by "+cmp.Or(c.GetWho(), "unknown"), c.GetWhy())
}

func hook(h *pb.HookRan) string {
	return words.Because(fmt.Sprintf("%s of %s: %s", occasion.HookName(h.GetHook()), h.GetPlugin(), words.Enum(h.GetOutcome(), "HOOK_OUTCOME_")), h.GetError())
}
