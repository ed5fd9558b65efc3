package deviceinfo

import (
	"encoding/json"
	"fmt"

	"github.com/npuguard/npuguard/internal/model/npu"
	"github.com/npuguard/npuguard/internal/model/pick"
	"github.com/npuguard/npuguard/internal/model/words"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// AnnotationChecks holds the checks that chips owe, and the plugins that make them, so that both outlive a node's disk.
const AnnotationChecks = "npuguard.io/checks"

const (
	maxCheckRemark = 64 // bytes of a plugin's name, of who ordered a check, and of its error
	maxCheckers    = 16 // of which one is enough to know that chips are checked
)

// checks is the value of [AnnotationChecks].
type checks struct {
	Plugins      []string    `json:"plugins,omitempty"`
	LimitSeconds uint32      `json:"limitSeconds,omitzero"`
	Owed         []owedCheck `json:"owed,omitempty"`
}

// owedCheck leaves out the try, which ends with the state that asked for it.
type owedCheck struct {
	Chip     string `json:"chip"`
	Cause    int32  `json:"cause"`
	Since    int64  `json:"since"` // Unix milliseconds
	Out      bool   `json:"out,omitzero"`
	Who      string `json:"who,omitempty"`
	Failures uint32 `json:"failures,omitzero"`
	Judged   bool   `json:"judged,omitzero"`
	GivenUp  bool   `json:"givenUp,omitzero"`
	Error    string `json:"error,omitempty"`
}

func checkRemark(text string) string { return words.Clip(text, maxCheckRemark) }

func checkerNames(names []string) []string {
	return pick.Each(names[:min(len(names), maxCheckers)], checkRemark)
}

// KeepChecks adds the verdict's checks to a version that follows previous. A node that never had a plugin for them gets no annotation.
func (o Object) KeepChecks(previous Object, health *pb.Health) {
	value := checks{Plugins: checkerNames(health.GetCheckers().GetPlugins()), LimitSeconds: health.GetCheckers().GetLimitSeconds()}
	for _, h := range health.GetChips() {
		if k := h.GetCheck(); k != nil {
			value.Owed = append(value.Owed, owedCheck{
				ownName(health.GetInventory(), h.GetChip()), int32(k.GetCause()), k.GetSinceMs(), k.GetOut(), checkRemark(k.GetWho()),
				k.GetFailures(), k.GetJudged(), k.GetGivenUp(), checkRemark(k.GetError()),
			})
		}
	}
	if _, kept := previous.Annotations[AnnotationChecks]; kept || len(value.Plugins)+len(value.Owed) > 0 {
		o.Annotations[AnnotationChecks] = compact(value)
	}
}

// Checks returns the checks that the object keeps, or nil. With an error it returns those that can be read.
func (o Object) Checks() (ledger *pb.CheckLedger, err error) {
	text, kept := o.Annotations[AnnotationChecks]
	if !kept {
		return nil, nil
	}
	var value checks
	if err := json.Unmarshal([]byte(text), &value); err != nil {
		return nil, fmt.Errorf("%s: %w", AnnotationChecks, err)
	}
	if ledger = (&pb.CheckLedger{AwaitsUsage: true}); len(value.Plugins) > 0 {
		ledger.Checkers = &pb.Checkers{Plugins: checkerNames(value.Plugins), LimitSeconds: value.LimitSeconds}
	}
	for _, k := range value.Owed {
		_, id, ok := npu.ParseChipName(k.Chip)
		if !ok || id > npu.MaxChipID || len(k.Chip) > maxCheckRemark || len(ledger.Entries) == npu.MaxChips {
			err = fmt.Errorf("%s: %.40q is no chip that this node can have", AnnotationChecks, k.Chip)
			continue
		}
		ledger.Entries = append(ledger.Entries, &pb.CheckLedger_Entry{Chip: uint32(id), Name: k.Chip, Check: &pb.Check{
			Cause: pb.CheckCause(k.Cause), SinceMs: k.Since, Out: k.Out, Who: checkRemark(k.Who),
			Failures: k.Failures, Judged: k.Judged, GivenUp: k.GivenUp, Error: checkRemark(k.Error),
		}})
	}
	return ledger, err
}
