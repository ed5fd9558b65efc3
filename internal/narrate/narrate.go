// Package narrate tells the journal's facts in words.
package narrate

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/npuguard/npuguard/internal/model/npu"
	"github.com/npuguard/npuguard/internal/model/stamp"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// Line is one thing that happened. Its text may hold users' words, so escape it for wherever it goes.
type Line struct {
	At   time.Time
	Chip *npu.ChipID // nil if it concerns no one chip
	Text string
}

// Fact returns what happened; nothing for a fact that is only bookkeeping.
func Fact(f *pb.Fact) (lines []Line) {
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
		return on(body.ResetFinished.GetInfo().GetChip(), Because("reset "+Word(result.GetOutcome(), "OUTCOME_"), result.GetError()))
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
			Seconds(e.GetFrequency().GetWindowSeconds()))
	case e.GetDuration() != nil:
		return fmt.Sprintf("%s: %s lasted over %s", text, r.GetSpelling(), Seconds(e.GetDuration().GetFaultTimeoutSeconds()))
	}
	return Because(text+" by "+r.GetWho(), r.GetWhy())
}

func release(r *pb.Release) string {
	text := "released from " + r.GetReason().GetLevel().Label()
	switch r.GetKind() {
	case pb.ReleaseKind_RELEASE_KIND_MANUAL:
		return Because(text+" by "+r.GetWho(), r.GetWhy())
	case pb.ReleaseKind_RELEASE_KIND_POLICY_CHANGED:
		return text + ": the rule for " + r.GetReason().GetSpelling() + " was removed"
	case pb.ReleaseKind_RELEASE_KIND_SET_ASIDE:
		return "no longer at " + r.GetReason().GetLevel().Label() + ": the node has another product now, so the old chip's reason is set aside"
	default:
		return text + ": quiet for " + Seconds(r.GetReason().GetReleaseAfterSeconds())
	}
}

// Hook returns the name by which the plugin file knows a hook, such as "PreReset".
func Hook(h pb.Hook) string {
	return map[pb.Hook]string{pb.Hook_HOOK_PRE_RESET: "PreReset", pb.Hook_HOOK_CUSTOM_RESET: "CustomReset", pb.Hook_HOOK_AFTER_RESET: "AfterReset"}[h]
}

// Command tells what a person ordered, without naming the chip.
func Command(c *pb.Command) string {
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
			text += " for " + Seconds(n)
		}
	default:
		text = "end of the pause"
	}
	return Because(text+" ordered by "+cmp.Or(c.GetWho(), "unknown"), c.GetWhy())
}

func hook(h *pb.HookRan) string {
	return Because(fmt.Sprintf("%s of %s: %s", Hook(h.GetHook()), h.GetPlugin(), Word(h.GetOutcome(), "HOOK_OUTCOME_")), h.GetError())
}

// Because puts a cause, if there is one, after a text.
func Because(text, cause string) string {
	if cause == "" {
		return text
	}
	return text + ": " + cause
}

// Word turns a value of a protobuf enum into lower-case words, without the enum's prefix.
func Word(value fmt.Stringer, prefix string) string {
	return strings.ToLower(strings.ReplaceAll(strings.TrimPrefix(value.String(), prefix), "_", " "))
}

// Seconds writes a rule's window as briefly as is exact, such as "24h" or "1m 30s".
func Seconds(n uint32) string {
	var parts []string
	for _, part := range []struct {
		count uint32
		unit  string
	}{{n / 3600, "h"}, {n / 60 % 60, "m"}, {n % 60, "s"}} {
		if part.count > 0 || (n == 0 && part.unit == "s") {
			parts = append(parts, fmt.Sprint(part.count, part.unit))
		}
	}
	return strings.Join(parts, " ")
}

// Duration is [Seconds] for a setting, which may hold a fraction of a second.
func Duration(d time.Duration) string {
	if seconds := uint32(d / time.Second); time.Duration(seconds)*time.Second == d {
		return Seconds(seconds)
	}
	return d.String()
}

// Count writes a number with its noun, such as "1 chip" or "3 chips".
func Count[N int | uint32 | uint64](n N, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprint(n, " ", noun)
}

// Chips writes ascending ids with their runs joined, such as "0-3, 6".
func Chips(ids []npu.ChipID) string {
	var runs []string
	for i := 0; i < len(ids); i++ {
		first := ids[i]
		for i+1 < len(ids) && ids[i+1] == ids[i]+1 {
			i++
		}
		if run := fmt.Sprint(first); first == ids[i] {
			runs = append(runs, run)
		} else {
			runs = append(runs, fmt.Sprint(run, "-", ids[i]))
		}
	}
	if len(ids) == 1 {
		return "chip " + runs[0]
	}
	return "chips " + strings.Join(runs, ", ")
}
