package answer

import (
	"cmp"
	"fmt"
	"time"

	"github.com/npuguard/npuguard/internal/model/npu"
	"github.com/npuguard/npuguard/internal/model/pick"
	"github.com/npuguard/npuguard/internal/model/words"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// Reason tells what made a reason.
func Reason(l words.Lang, r *pb.Reason) string {
	code := cmp.Or(r.GetSpelling(), npu.Code(r.GetCode()).String())
	frequency, duration := r.GetKind() == pb.ReasonKind_REASON_KIND_FREQUENCY, r.GetKind() == pb.ReasonKind_REASON_KIND_DURATION
	switch times := len(r.GetOccurrencesMs()) + int(r.GetEarlierOccurrences()); {
	case frequency && r.GetAdopted():
		return l.F("the ConfigMap named %s, by a frequency rule", code)
	case duration && r.GetAdopted():
		return l.F("the ConfigMap named %s, by a duration rule", code)
	case r.GetPast().GetOnProbation():
		return l.F("%s occurred on probation", code)
	case frequency:
		return l.N(times, "%s occurred %d time", "%s occurred %d times", code, times)
	case duration:
		return l.F("%s lasted too long", code)
	case r.GetWho() != "":
		return l.Because(l.F("isolated by %s", r.GetWho()), r.GetWhy())
	}
	return l.T("the ConfigMap listed the chip, with no cause")
}

// Releases counts automatic releases.
func Releases(l words.Lang, count uint32) string {
	return l.N(int(count), "%d automatic release", "%d automatic releases", count)
}

// ByHand is what a reason waits for that no quiet time releases.
const ByHand words.Msg = "only a person can release it"

// Obstacle tells what keeps a reason from going by itself; "" if nothing does.
func Obstacle(l words.Lang, o *pb.Outlook) string {
	switch o.GetObstacle() {
	case pb.ReleaseObstacle_RELEASE_OBSTACLE_UNSPECIFIED:
		return ""
	case pb.ReleaseObstacle_RELEASE_OBSTACLE_NEEDS_PERSON:
		return l.T(ByHand)
	case pb.ReleaseObstacle_RELEASE_OBSTACLE_FAULT_ACTIVE:
		return l.F("%s is still active", o.GetFault())
	case pb.ReleaseObstacle_RELEASE_OBSTACLE_ABSENT:
		return l.T("the driver does not list the chip")
	case pb.ReleaseObstacle_RELEASE_OBSTACLE_BLIND:
		return l.T("the chip cannot be read")
	case pb.ReleaseObstacle_RELEASE_OBSTACLE_CHECK:
		return l.T("the chip has yet to pass its check")
	case pb.ReleaseObstacle_RELEASE_OBSTACLE_UNSEEN:
		return l.T("the chip has yet to be seen without the fault")
	}
	return l.T("something that this version does not know is in the way")
}

// PolicyChange tells what happened to the rule of a reason that a change of policy released.
// An isolation outlives the removal of its rule, so only a lower level ends one.
func PolicyChange(released *pb.Reason) string {
	if released.GetLevel() == pb.Level_LEVEL_MANUALLY_SEPARATE_NPU {
		return "lowered"
	}
	return "removed"
}

// Flaps tells of the fault that keeps coming and going on a chip; "" if none does by now.
func Flaps(l words.Lang, h *pb.ChipHealth, now time.Time) string {
	f, from := h.GetFlapping(), now.Add(-npu.FlapWindow).UnixMilli()
	times := len(pick.All(f.GetOccurrencesMs(), func(ms int64) bool { return ms >= from }))
	if times < npu.FlapTimes {
		return ""
	}
	what, count := words.Msg("a fault flaps: %s occurred %s times in the last %s"), fmt.Sprint(times)
	if npu.Code(f.GetCode()).Network() {
		what = "its link flaps: %s occurred %s times in the last %s"
	}
	if times >= npu.KeptOccurrences {
		count = l.F("%d or more", times)
	}
	return l.F(what, f.GetSpelling(), count, l.Duration(npu.FlapWindow))
}
