package status

import (
	"fmt"
	"time"

	"github.com/npuguard/npuguard/internal/model/answer"
	"github.com/npuguard/npuguard/internal/model/npu"
	"github.com/npuguard/npuguard/internal/model/pick"
	"github.com/npuguard/npuguard/internal/model/tracespan"
	"github.com/npuguard/npuguard/internal/model/words"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// Exact gives a time the zone and the precision of every other in the JSON.
func Exact(t time.Time) time.Time { return t.UTC().Truncate(time.Millisecond) }

// Millis reads Unix milliseconds, of which 0 is no time.
func Millis(ms int64) time.Time {
	if ms == 0 {
		return time.Time{}
	}
	return time.UnixMilli(ms).UTC()
}

// List is [pick.Each] for JSON: it never returns nil, so that an empty list is [].
func List[From, To any](items []From, convert func(From) To) []To {
	return append([]To{}, pick.Each(items, convert)...)
}

func chipID(id uint32) npu.ChipID { return npu.ChipID(id) }

func codeText(code uint64) string { return npu.Code(code).String() }

// ReasonFrom converts a reason. Either rule may be nil, and only the one of the reason's kind is used.
func ReasonFrom(r *pb.Reason, frequency *pb.FrequencyRule, duration *pb.DurationRule) Reason {
	out := Reason{
		Kind: Unexplained, Text: answer.Reason(r), Code: r.GetSpelling(), Level: Of(r.GetLevel()), Time: Millis(r.GetUpgradeTimeMs()),
		Occurrences: List(r.GetOccurrencesMs(), Millis), Earlier: r.GetEarlierOccurrences(),
		Who: r.GetWho(), Why: r.GetWhy(), Adopted: r.GetAdopted(),
	}
	if out.Code == "" && r.GetCode() != 0 {
		out.Code = codeText(r.GetCode())
	}
	if r != nil {
		out.QuietSeconds = r.ReleaseAfterSeconds
	}
	switch {
	case r.GetKind() == pb.ReasonKind_REASON_KIND_FREQUENCY:
		out.Kind, out.Rule, out.Relapse = ByFrequency, frequencyRule(frequency), relapseFrom(r, frequency)
	case r.GetKind() == pb.ReasonKind_REASON_KIND_DURATION:
		out.Kind, out.Rule = ByDuration, durationRule(duration)
	case r.GetWho() != "":
		out.Kind = ByPerson
	}
	return out
}

func frequencyRule(r *pb.FrequencyRule) *Rule {
	if r == nil {
		return nil
	}
	return &Rule{Level: Of(r.GetLevel()), Times: r.GetTimes(), WindowSeconds: r.GetWindowSeconds()}
}

func durationRule(r *pb.DurationRule) *Rule {
	if r == nil {
		return nil
	}
	return &Rule{Level: Of(r.GetLevel()), FaultTimeoutSeconds: r.GetFaultTimeoutSeconds()}
}

func stepFrom(s *pb.ResetStep) Step {
	took := time.Duration(s.GetDurationNanos())
	return Step{Name: s.GetName(), Started: Millis(s.GetStartedMs()), Finished: Millis(s.GetStartedMs() + took.Milliseconds()), Error: s.GetError()}
}

// ReleaseFrom converts a release.
func ReleaseFrom(r *pb.Release) Release {
	out := Release{
		Kind: Of(r.GetKind()), Time: Millis(r.GetTimeMs()), Who: r.GetWho(), Why: r.GetWhy(),
		Reason: ReasonFrom(r.GetReason(), nil, nil),
	}
	if out.Text = "from " + out.Reason.Level.String(); out.Reason.Code != "" {
		out.Text += " (" + out.Reason.Code + ")"
	}
	switch r.GetKind() {
	case pb.ReleaseKind_RELEASE_KIND_AUTO:
		if out.Withdrawn = r.GetWithdrawn(); out.Withdrawn {
			out.Text += ", taken back as " + out.Why
		} else {
			out.Text += ", once quiet"
		}
	case pb.ReleaseKind_RELEASE_KIND_MANUAL:
		out.Text = words.Because(out.Text+" by "+out.Who, out.Why)
	case pb.ReleaseKind_RELEASE_KIND_POLICY_CHANGED:
		out.Text += ", as its rule was " + answer.PolicyChange(r.GetReason())
	case pb.ReleaseKind_RELEASE_KIND_SET_ASIDE, pb.ReleaseKind_RELEASE_KIND_UNSPECIFIED: // no chip keeps these
	}
	return out
}

// ResetFrom converts a reset that has not ended.
func ResetFrom(r *pb.Reset) Reset {
	return Reset{
		ID: r.GetId(), Chip: chipID(r.GetChip()), Codes: List(r.GetCodes(), codeText), TokensLeft: r.GetTokensLeft(),
		Group:   List(r.GetGroup(), func(c *pb.Chip) npu.ChipID { return chipID(c.GetId()) }),
		TraceID: tracespan.Context(r.GetTraceparent()).TraceID(), Started: Millis(r.GetStartedMs()), Order: orderFrom(r.GetOrder()),
	}
}

// FinishedFrom converts a reset that has ended.
func FinishedFrom(f *pb.ResetFinished) Reset {
	r := ResetFrom(f.GetInfo())
	r.Finished, r.Notes, r.Steps = Millis(f.GetFinishedMs()), f.GetNotes(), List(f.GetSteps(), stepFrom)
	r.Outcome, r.Error = Of(f.GetResult().GetOutcome()), f.GetResult().GetError()
	return r
}

// BlockFrom converts what holds a reset back.
func BlockFrom(b *pb.ResetBlocked) Block {
	return Block{
		Cause: Of(b.GetCause()), Detail: b.GetDetail(),
		Holders: List(b.GetHolders(), holderFrom), Until: Millis(b.GetUntilMs()),
	}
}

func holderFrom(h *pb.Holder) Holder {
	return Holder{Chip: chipID(h.GetChip()), Pod: h.GetPod(), PID: h.GetPid()}
}

// String names the pod or the process.
func (h Holder) String() string {
	switch {
	case h.Pod != "":
		return h.Pod
	case h.PID != 0:
		return fmt.Sprint("pid ", h.PID)
	}
	return "an unknown pod"
}

// Names names each once, however many chips it holds.
func (list Holders) Names() []string {
	return append([]string{}, pick.Distinct(List(list, Holder.String))...)
}

// Processes returns those that are no pods.
func (list Holders) Processes() Holders {
	return pick.All(list, func(h Holder) bool { return h.Pod == "" && h.PID != 0 })
}

func tokensFrom(t *pb.ResetBudget_Tokens) *Tokens {
	if t == nil {
		return nil
	}
	return &Tokens{Left: t.GetLeft(), Limit: t.GetLimit(), Next: Millis(t.GetNextMs())}
}

// ProblemFrom converts a problem in a configuration file.
func ProblemFrom(p *pb.Problem) Problem {
	return Problem{File: p.GetFile(), Line: p.GetLine(), Column: p.GetColumn(), Message: p.GetMessage(), Warning: p.GetWarning()}
}
