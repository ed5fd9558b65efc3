package orders

import (
	"encoding/json"
	"slices"

	"github.com/npuguard/npuguard/internal/model/deviceinfo"
)

// AnnotationAnswers holds the newest answers, oldest first.
const AnnotationAnswers = "npuguard.io/answers"

// Outcome is what has become of an order.
type Outcome string

// The outcomes. Waiting, Started and Failed are a reset's alone.
const (
	Done    Outcome = "done"    // it was applied; a reset has succeeded
	Refused Outcome = "refused" // nothing changed
	Expired Outcome = "expired" // nothing changed, and nothing will
	Unknown Outcome = "unknown" // the node cannot tell any more, and will not carry it out from now on
	Waiting Outcome = "waiting" // the resetter has it. It stays in the ConfigMap, and must be renewed
	Started Outcome = "started" // it can no longer be withdrawn, and needs no renewal
	Failed  Outcome = "failed"  // the reset ran, and did not succeed
)

// Final reports whether the answer will stay as it is.
func (o Outcome) Final() bool { return o != Waiting && o != Started }

// Answer is the node's word on one order.
type Answer struct {
	ID      string  `json:"id"`
	Outcome Outcome `json:"outcome"`
	Detail  string  `json:"detail,omitempty"` // why it was refused, what it waits for, or how the reset went
	At      int64   `json:"at"`               // the UpdateTime of the write that first had it
}

// Answers returns what the ConfigMap holds, or none if that cannot be read.
func Answers(object deviceinfo.Object) []Answer {
	var all []Answer
	if json.Unmarshal([]byte(object.Annotations[AnnotationAnswers]), &all) != nil {
		return nil
	}
	return all
}

// AnswerTo returns the answer to an order, if it has one yet.
func AnswerTo(object deviceinfo.Object, id string) (Answer, bool) {
	all := Answers(object)
	if i := slices.IndexFunc(all, func(a Answer) bool { return a.ID == id }); i >= 0 {
		return all[i], true
	}
	return Answer{}, false
}
