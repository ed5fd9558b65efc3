package status

import (
	"time"

	"github.com/npuguard/npuguard/internal/model/answer"
	"github.com/npuguard/npuguard/internal/model/npu"
	"github.com/npuguard/npuguard/internal/model/stamp"
	"github.com/npuguard/npuguard/internal/model/words"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// Check is the proof that a chip owes before it returns. Its next try is the chip's next step.
type Check struct {
	Cause    Enum[pb.CheckCause] `json:"cause"`
	Text     string              `json:"text"` // the cause in words, such as "it needed a reset"
	Since    time.Time           `json:"since"`
	Started  time.Time           `json:"started,omitzero"` // of the try that runs, if one does
	Failures uint32              `json:"failures"`         // tries that did not pass
	Tries    uint32              `json:"tries"`            // after so many failures it is given up
	GivenUp  bool                `json:"givenUp,omitzero"`
	Who      string              `json:"who,omitempty"` // who ordered it, if a person did
	Why      string              `json:"why,omitempty"`
	Awaited  bool                `json:"awaited,omitzero"`  // no try has ended since that order
	Releases bool                `json:"releases,omitzero"` // as ordered, a pass also releases the chip
}

// CheckResult is how a try ended, or the need for one.
type CheckResult struct {
	End  Enum[pb.CheckEnd] `json:"end"`
	Time time.Time         `json:"time"`
	Text string            `json:"text"`           // in npuguard's words, with the chip as its subject
	Said string            `json:"said,omitempty"` // what is known of the plugins' own reason; the pages leave it out
}

// Passed reports whether there is a result, and it is a pass.
func (r *CheckResult) Passed() bool { return r != nil && r.End.Value == pb.CheckEnd_CHECK_END_PASSED }

// CheckFrom returns nil for nil.
func CheckFrom(l words.Lang, k *pb.Check) *Check {
	if k == nil {
		return nil
	}
	out := &Check{
		Cause: Of(k.GetCause()), Text: l.CheckCause(k), Since: stamp.Millis(k.GetSinceMs()), Failures: k.GetFailures(), Tries: npu.CheckTries,
		GivenUp: k.GetGivenUp(), Who: k.GetWho(), Why: k.GetWhy(), Awaited: k.GetAwaited(), Releases: k.GetReleases(),
	}
	if k.GetRunning() {
		out.Started = stamp.Millis(k.GetChangedMs())
	}
	return out
}

// CheckResultFrom returns nil for nil.
func CheckResultFrom(l words.Lang, r *pb.CheckResult) *CheckResult {
	if r == nil {
		return nil
	}
	return &CheckResult{Of(r.GetEnd()), stamp.Millis(r.GetTimeMs()), l.CheckResult(r), l.Saved(r.GetSaid())}
}

// checkOptions are a person's ways past a check, or to one.
func (n *Node) checkOptions(c *Chip) (list []Advice) {
	l := n.Lang
	if c.Check != nil && c.Check.Failures > 0 {
		list = append(list, Advice{l.T("To see what the plugins said:"), n.Command("history %d --kind check,hook", c.ID)})
	}
	switch {
	case len(n.Checkers) == 0 || c.Absent || c.Blind != "" || c.Answer.Cause == answer.Fault || c.Check != nil && c.Check.Awaited:
	case len(c.Reasons) > 0 && c.Answer.Out && (c.State != Checking || c.Check.Failures > 0):
		list = append(list, Advice{l.T("To release it only if it passes a check now:"), n.Command("%s --check", releaseOf(c))})
	case c.Check != nil && c.Check.Failures > 0 && c.Check.Started.IsZero():
		list = append(list, Advice{l.T("To check it again now:"), n.Command(`check %d --reason "..."`, c.ID)})
	}
	if c.Check != nil && len(c.Reasons) == 0 && c.Next.Step != answer.StepRelease {
		list = append(list, Advice{l.T("To let it return with no check:"), n.release(c)})
	}
	return list
}
