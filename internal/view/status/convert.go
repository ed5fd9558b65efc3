package status

import (
	"time"

	"github.com/npuguard/npuguard/internal/model/answer"
	"github.com/npuguard/npuguard/internal/model/npu"
	"github.com/npuguard/npuguard/internal/model/pick"
	"github.com/npuguard/npuguard/internal/model/stamp"
	"github.com/npuguard/npuguard/internal/model/tracespan"
	"github.com/npuguard/npuguard/internal/model/words"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// Exact gives a time the zone and the precision of every other in the JSON.
func Exact(t time.Time) time.Time { return t.UTC().Truncate(time.Millisecond) }

// List is [pick.Each] for JSON: it never returns nil, so that an empty list is [].
func List[From, To any](items []From, convert func(From) To) []To {
	return append([]To{}, pick.Each(items, convert)...)
}

// worded gives a converter its language.
func worded[From, To any](l words.Lang, convert func(words.Lang, From) To) func(From) To {
	return func(from From) To { return convert(l, from) }
}

func chipID(id uint32) npu.ChipID { return npu.ChipID(id) }

func codeText(code uint64) string { return npu.Code(code).String() }

// ReasonFrom converts a reason. Either rule may be nil, and only the one of the reason's kind is used.
func ReasonFrom(l words.Lang, r *pb.Reason, frequency *pb.FrequencyRule, duration *pb.DurationRule) Reason {
	out := Reason{
		Kind: Unexplained, Text: answer.Reason(l, r), Code: r.GetSpelling(), Level: Of(r.GetLevel()), Time: stamp.Millis(r.GetUpgradeTimeMs()),
		Occurrences: List(r.GetOccurrencesMs(), stamp.Millis), Earlier: r.GetEarlierOccurrences(),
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
		out.Kind, out.Rule, out.Relapse = ByFrequency, frequencyRule(frequency), relapseFrom(l, r, frequency)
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

func stepFrom(l words.Lang, s *pb.ResetStep) Step {
	took := time.Duration(s.GetDurationNanos())
	return Step{Name: s.GetName(), Started: stamp.Millis(s.GetStartedMs()), Finished: stamp.Millis(s.GetStartedMs() + took.Milliseconds()), Error: l.Saved(s.GetError())}
}

// ReleaseFrom converts a release.
func ReleaseFrom(l words.Lang, r *pb.Release) Release {
	out := Release{
		Kind: Of(r.GetKind()), Time: stamp.Millis(r.GetTimeMs()), Who: r.GetWho(), Why: r.GetWhy(),
		Reason: ReasonFrom(l, r.GetReason(), nil, nil),
	}
	if out.Text = l.F("from %s", out.Reason.Level); out.Reason.Code != "" {
		out.Text = l.F("%s (%s)", out.Text, out.Reason.Code)
	}
	switch r.GetKind() {
	case pb.ReleaseKind_RELEASE_KIND_AUTO:
		if out.Withdrawn = r.GetWithdrawn(); out.Withdrawn {
			out.Why = l.Saved(out.Why)
			out.Text = l.F("%s, taken back as %s", out.Text, out.Why)
		} else {
			out.Text = l.F("%s, once quiet", out.Text)
		}
	case pb.ReleaseKind_RELEASE_KIND_MANUAL:
		out.Text = l.Because(l.F("%s by %s", out.Text, out.Who), out.Why)
	case pb.ReleaseKind_RELEASE_KIND_POLICY_CHANGED:
		if out.Reason.Isolates() { // which outlives the removal of its rule
			out.Text = l.F("%s, as its rule was lowered", out.Text)
		} else {
			out.Text = l.F("%s, as its rule was removed", out.Text)
		}
	case pb.ReleaseKind_RELEASE_KIND_SET_ASIDE, pb.ReleaseKind_RELEASE_KIND_UNSPECIFIED: // no chip keeps these
	}
	return out
}

// ResetFrom converts a reset that has not ended.
func ResetFrom(l words.Lang, r *pb.Reset) Reset {
	return Reset{
		ID: r.GetId(), Chip: chipID(r.GetChip()), Codes: List(r.GetCodes(), codeText), TokensLeft: r.GetTokensLeft(),
		Group:   List(r.GetGroup(), func(c *pb.Chip) npu.ChipID { return chipID(c.GetId()) }),
		TraceID: tracespan.Context(r.GetTraceparent()).TraceID(), Started: stamp.Millis(r.GetStartedMs()), Order: orderFrom(l, r.GetOrder()),
	}
}

// FinishedFrom converts a reset that has ended.
func FinishedFrom(l words.Lang, f *pb.ResetFinished) Reset {
	r := ResetFrom(l, f.GetInfo())
	r.Finished, r.Notes, r.Steps = stamp.Millis(f.GetFinishedMs()), pick.Each(f.GetNotes(), l.Saved), List(f.GetSteps(), worded(l, stepFrom))
	r.Outcome, r.Error = Of(f.GetResult().GetOutcome()), l.Saved(f.GetResult().GetError())
	return r
}

// BlockFrom converts what holds a reset back.
func BlockFrom(l words.Lang, b *pb.ResetBlocked) Block {
	return Block{
		Cause: Of(b.GetCause()), Detail: l.Saved(b.GetDetail()),
		Holders: List(b.GetHolders(), holderFrom), Until: stamp.Millis(b.GetUntilMs()),
	}
}

func holderFrom(h *pb.Holder) Holder {
	return Holder{Chip: chipID(h.GetChip()), Pod: h.GetPod(), PID: h.GetPid()}
}

// Name names the pod or the process.
func (h Holder) Name(l words.Lang) string {
	switch {
	case h.Pod != "":
		return h.Pod
	case h.PID != 0:
		return l.F("pid %d", h.PID)
	}
	return l.T("an unknown pod")
}

// Names names each once, however many chips it holds.
func (list Holders) Names(l words.Lang) []string {
	return append([]string{}, pick.Distinct(List(list, func(h Holder) string { return h.Name(l) }))...)
}

// Processes returns those that are no pods.
func (list Holders) Processes() Holders {
	return pick.All(list, func(h Holder) bool { return h.Pod == "" && h.PID != 0 })
}

func tokensFrom(t *pb.ResetBudget_Tokens) *Tokens {
	if t == nil {
		return nil
	}
	return &Tokens{Left: t.GetLeft(), Limit: t.GetLimit(), Next: stamp.Millis(t.GetNextMs())}
}

// ProblemFrom converts a problem in a configuration file.
func ProblemFrom(p *pb.Problem) Problem {
	return Problem{File: p.GetFile(), Line: p.GetLine(), Column: p.GetColumn(), Message: p.GetMessage(), Warning: p.GetWarning()}
}
