package orders

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/npuguard/npuguard/internal/model/deviceinfo"
	"github.com/npuguard/npuguard/internal/model/words"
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

const (
	// keptAnswers is twice [MaxOpen], so that one write's answers never push out those of the write before.
	keptAnswers = 2 * MaxOpen
	// answerLife is in seconds of UpdateTime.
	answerLife = 600
	maxDetail  = 512
)

// NewAnswer returns an answer whose words are bounded, and safe to print.
func NewAnswer(id string, outcome Outcome, detail string) Answer {
	return Answer{ID: id, Outcome: outcome, Detail: words.Clip(words.Safe(words.Clip(detail, maxDetail)), maxDetail)}
}

// Keep returns the value of [AnnotationAnswers] for a write that adds news to the answers so far, or "" for none.
// Answers that may yet change are the last to go.
func Keep(earlier, news []Answer, updateTime int64) string {
	all := slices.DeleteFunc(slices.Clone(earlier), func(a Answer) bool {
		return a.Outcome.Final() && updateTime-a.At > answerLife || slices.ContainsFunc(news, func(n Answer) bool { return n.ID == a.ID })
	})
	for _, a := range news {
		a.At = updateTime
		all = append(all, a)
	}
	for len(all) > keptAnswers {
		i := max(slices.IndexFunc(all, func(a Answer) bool { return a.Outcome.Final() }), 0)
		all = slices.Delete(all, i, i+1)
	}
	if len(all) == 0 {
		return ""
	}
	return strings.TrimSpace(plainJSON(all))
}
