package words

import (
	"github.com/npuguard/npuguard/internal/model/npu"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// CheckCause words why a chip owes a check, as a clause that can follow "as".
func (l Lang) CheckCause(k *pb.Check) string {
	switch k.GetCause() {
	case pb.CheckCause_CHECK_CAUSE_RELEASE:
		return l.T("its quiet time has ended")
	case pb.CheckCause_CHECK_CAUSE_RESET:
		return l.T("it needed a reset")
	case pb.CheckCause_CHECK_CAUSE_REBOOT:
		return l.T("it needed a reboot")
	case pb.CheckCause_CHECK_CAUSE_PART:
		return l.T("it is another part")
	case pb.CheckCause_CHECK_CAUSE_ORDER:
		return l.F("%s ordered one", k.GetWho())
	case pb.CheckCause_CHECK_CAUSE_UNSPECIFIED:
	}
	return l.T("the upgrader wants one")
}

// CheckResult words the end of a try, or of the need for one.
func (l Lang) CheckResult(r *pb.CheckResult) string {
	switch r.GetEnd() {
	case pb.CheckEnd_CHECK_END_PASSED:
		return l.T("passed its check")
	case pb.CheckEnd_CHECK_END_FAILED:
		return l.Because(l.T("did not pass its check"), l.Saved(r.GetDetail()))
	case pb.CheckEnd_CHECK_END_OVERRIDDEN, pb.CheckEnd_CHECK_END_CALLED_OFF, pb.CheckEnd_CHECK_END_UNSPECIFIED:
	}
	return l.F("was let off its check, as %s", l.Saved(r.GetDetail()))
}

// CheckChanged words what has become of a chip's check. The chip is its subject.
func (l Lang) CheckChanged(c *pb.CheckChanged) string {
	k, r := c.GetCheck(), c.GetResult()
	switch {
	case r == nil:
		return l.Because(l.F("must pass a check, as %s", l.CheckCause(k)), k.GetWhy())
	case k == nil:
		return l.CheckResult(r)
	case k.GetGivenUp():
		return l.Because(l.F("did not pass its check in %d tries, and is not tried again", k.GetFailures()), l.Saved(r.GetDetail()))
	}
	return l.Because(l.F("did not pass its check (try %d of %d)", k.GetFailures(), npu.CheckTries), l.Saved(r.GetDetail()))
}
