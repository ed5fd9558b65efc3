package words

import (
	"slices"
	"strings"

	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// HiddenCause stands for a reset's cause of failure before a reader who has shown no credential.
const HiddenCause = string(Msg(`its cause may quote a plugin; "npuguard history" shows it`))

// HideCause replaces a reset's cause of failure if that may quote a plugin.
func HideCause(end *pb.ResetFinished) {
	if QuotesPlugin(end) {
		end.Result.Error = HiddenCause
	}
}

// QuotesPlugin reports whether a reset's cause of failure may be the error of a CustomReset hook. A step's error is
// always npuguard's own, and so is a cause that only repeats one. A reset is aborted only before that hook.
func QuotesPlugin(end *pb.ResetFinished) bool {
	cause := strings.TrimPrefix(end.GetResult().GetError(), "the reset call failed: ")
	return cause != "" && end.GetResult().GetOutcome() != pb.Outcome_OUTCOME_ABORTED &&
		!slices.ContainsFunc(end.GetSteps(), func(s *pb.ResetStep) bool { return s.GetError() == cause })
}
