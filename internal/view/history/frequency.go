package history

import (
	"github.com/npuguard/npuguard/internal/model/words"
	"github.com/npuguard/npuguard/internal/view/status"
)

// byFrequency completes the words for what a frequency rule did, such as "isolated".
func byFrequency(l words.Lang, done string, r *status.Reason) string {
	times := len(r.Occurrences) + int(r.Earlier)
	cause := l.N(times, "%s occurred %d time in %s", "%s occurred %d times in %s", r.Code, times, l.Seconds(r.Rule.WindowSeconds))
	if r.Relapse == nil {
		return l.Because(done, cause)
	}
	if r.Relapse.OnProbation {
		cause = r.Text
	}
	if r.Relapse.ForGood {
		done = l.F("%s for good", done)
	}
	return l.Because(done, l.Clauses(append([]string{cause}, r.Relapse.Texts...)...))
}
