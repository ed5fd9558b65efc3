package deviceinfo

import (
	"fmt"
	"strings"

	"github.com/npuguard/npuguard/internal/model/npu"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// AutofillCode stands for the code in a reason that has none.
const AutofillCode = "AutofillFaultCode"

// Reason is an entry of UpgradeFaultReason.
type Reason struct {
	Time  int64  `json:"upgrade_time"` // Unix milliseconds
	Code  string `json:"fault_code"`   // in lower case, unlike in the fault list
	Level string `json:"fault_level"`
	Type  string `json:"upgrade_type"`
}

// Release is an entry of UpgradeFaultRelease.
type Release struct {
	Reason
	ReleaseTime int64  `json:"release_time"` // Unix milliseconds
	ReleaseType string `json:"release_type"`
}

func reasonTypes() map[pb.ReasonKind]string {
	return map[pb.ReasonKind]string{
		pb.ReasonKind_REASON_KIND_FREQUENCY: "FaultFrequency",
		pb.ReasonKind_REASON_KIND_DURATION:  "FaultDuration",
		pb.ReasonKind_REASON_KIND_AUTOFILL:  "FaultAutofill",
	}
}

func releaseTypes() map[pb.ReleaseKind]string {
	return map[pb.ReleaseKind]string{
		pb.ReleaseKind_RELEASE_KIND_AUTO:           "Auto",
		pb.ReleaseKind_RELEASE_KIND_MANUAL:         "Manual",
		pb.ReleaseKind_RELEASE_KIND_POLICY_CHANGED: "PolicyChanged",
		pb.ReleaseKind_RELEASE_KIND_SET_ASIDE:      "SetAside",
	}
}

// ReasonText gives one reason in the form of UpgradeFaultReason.
func ReasonText(chip string, r *pb.Reason) string {
	return compact(map[string][]Reason{chip: {reasonOf(r)}})
}

// ReleaseText gives one release in the form of UpgradeFaultRelease.
func ReleaseText(chip string, r *pb.Release) string {
	return compact(map[string][]Release{chip: {releaseOf(r)}})
}

func reasonOf(r *pb.Reason) Reason {
	code := AutofillCode
	if r.GetCode() != 0 {
		code = strings.ToLower(spell(r.GetCode(), r.GetSpelling()))
	}
	return Reason{Time: r.GetUpgradeTimeMs(), Code: code, Level: r.GetLevel().Label(), Type: reasonTypes()[r.GetKind()]}
}

func releaseOf(r *pb.Release) Release {
	return Release{Reason: reasonOf(r.GetReason()), ReleaseTime: r.GetTimeMs(), ReleaseType: releaseTypes()[r.GetKind()]}
}

func (r Reason) proto() (*pb.Reason, error) {
	out := &pb.Reason{UpgradeTimeMs: max(r.Time, 0)}
	var known bool
	if out.Level, known = pb.ParseLevel(r.Level); !known || out.Level == pb.Level_LEVEL_UNSPECIFIED {
		return nil, fmt.Errorf("%.40q is not a fault level", r.Level)
	}
	if out.Kind, known = keyOf(reasonTypes(), r.Type); !known {
		return nil, fmt.Errorf("%.40q is not an upgrade type", r.Type)
	}
	if out.Kind == pb.ReasonKind_REASON_KIND_AUTOFILL {
		return out, nil
	}
	code, err := npu.ParseCode(r.Code)
	out.Code = uint64(code)
	if digits := strings.ToUpper(strings.TrimSpace(r.Code)); strings.TrimLeft(digits, "0") == code.String() && len(digits) <= 16 {
		out.Spelling = digits
	}
	return out, err
}

func (r Release) proto() (*pb.Release, error) {
	kind, known := keyOf(releaseTypes(), r.ReleaseType)
	if !known {
		return nil, fmt.Errorf("%.40q is not a release type", r.ReleaseType)
	}
	reason, err := r.Reason.proto()
	return &pb.Release{Reason: reason, Kind: kind, TimeMs: r.ReleaseTime}, err
}

func keyOf[K comparable](labels map[K]string, label string) (none K, found bool) {
	for key, l := range labels {
		if strings.EqualFold(l, strings.TrimSpace(label)) {
			return key, true
		}
	}
	return none, false
}
