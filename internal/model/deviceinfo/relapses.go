package deviceinfo

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/npuguard/npuguard/internal/model/npu"
	"github.com/npuguard/npuguard/internal/model/words"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// AnnotationRelapses holds what UpgradeFaultReason and UpgradeFaultRelease cannot say. Without it a wiped
// disk would release a chip that is out for good, and put one on probation for its job's error.
const AnnotationRelapses = "npuguard.io/relapses"

const (
	// maxRelapses bounds the entries, of about 100 bytes each.
	maxRelapses = 256
	// maxPast is more than any rule tells apart.
	maxPast = 1000
)

// relapse adds to the reason, or if it is withdrawn to the release, that has the same chip, code and time.
type relapse struct {
	Chip      uint32 `json:"chip"`
	Code      string `json:"code"`
	Time      int64  `json:"time"` // Unix milliseconds
	Relapses  uint32 `json:"relapses,omitempty"`
	Releases  uint32 `json:"releases,omitempty"`
	Withdrawn bool   `json:"withdrawn,omitempty"`
}

// KeepRelapses adds the annotation to a version that follows previous. A node that never needed it gets none.
func (o Object) KeepRelapses(previous Object, health *pb.Health) {
	entries := []relapse{}
	for _, h := range health.GetChips() {
		id := h.GetChip().GetId()
		for _, r := range h.GetReasons() {
			if past := r.GetPast(); past != nil {
				entries = append(entries, relapse{id, npu.Code(r.GetCode()).String(), r.GetUpgradeTimeMs(), past.GetRelapses(), past.GetAutomaticReleases(), false})
			}
		}
		for _, r := range h.GetReleases() {
			if r.GetWithdrawn() {
				entries = append(entries, relapse{Chip: id, Code: npu.Code(r.GetReason().GetCode()).String(), Time: r.GetTimeMs(), Withdrawn: true})
			}
		}
	}
	if _, kept := previous.Annotations[AnnotationRelapses]; kept || len(entries) > 0 {
		slices.SortStableFunc(entries, func(a, b relapse) int { return cmp.Compare(b.Releases, a.Releases) })
		o.Annotations[AnnotationRelapses] = compact(entries[:min(len(entries), maxRelapses)])
	}
}

// addRelapses completes the reasons and releases that have been read.
func (a *adopter) addRelapses(annotation string) {
	var entries []relapse
	err := json.Unmarshal([]byte(cmp.Or(annotation, "[]")), &entries)
	if err == nil && len(entries) > maxRelapses {
		err = fmt.Errorf("more than %d entries", maxRelapses)
	}
	if a.skip(AnnotationRelapses, err); err != nil {
		return
	}
	for _, e := range entries {
		chip := a.chips[npu.ChipID(e.Chip)]
		same := func(r *pb.Reason, ms int64) bool {
			return r.GetKind() == pb.ReasonKind_REASON_KIND_FREQUENCY && npu.Code(r.GetCode()).String() == e.Code && ms == e.Time
		}
		for _, r := range chip.GetReasons() {
			if !e.Withdrawn && same(r, r.GetUpgradeTimeMs()) {
				r.Past = &pb.Past{Relapses: min(e.Relapses, maxPast), AutomaticReleases: min(e.Releases, maxPast)}
			}
		}
		for _, r := range chip.GetReleases() {
			if e.Withdrawn && same(r.GetReason(), r.GetTimeMs()) {
				r.Withdrawn, r.Why = true, words.Save("what led to it did not count")
			}
		}
	}
}
