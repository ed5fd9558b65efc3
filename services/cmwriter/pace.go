package cmwriter

import (
	"log/slog"
	"time"

	"github.com/npuguard/npuguard/internal/bus/shell"
	"github.com/npuguard/npuguard/internal/model/stamp"
)

const (
	// spacing is the least time between two writes of one object. Volcano misses a second write within a second.
	spacing = time.Second
	// The pause after a failure doubles from spacing up to this.
	longestPause = 8 * time.Second
)

// pace allows one request at a time, and backs off while they fail.
type pace struct {
	busy    bool
	next    stamp.Stamp
	pause   time.Duration
	failure error // of the last request
}

// ready reports whether a request may begin. If only time is lacking, the step is woken then.
func (p *pace) ready(step *shell.Step) bool { return !p.busy && reached(step, p.next) }

// done ends a request. After a success the next may begin after rest.
func (p *pace) done(step *shell.Step, rest time.Duration, err error, log *slog.Logger, what string) {
	if err == nil {
		if p.failure != nil {
			log.Info("can " + what + " again")
		}
		*p = pace{next: step.Now().Add(rest)}
		return
	}
	if p.failure == nil {
		log.Warn("cannot "+what+"; trying again", "cause", err)
	}
	pause := min(max(2*p.pause, spacing), longestPause)
	*p = pace{next: step.Now().Add(pause), pause: pause, failure: err}
}

// reached reports whether the deadline has come, and if not has the step woken then.
func reached(step *shell.Step, deadline stamp.Stamp) bool {
	if step.Now().Until(deadline) == 0 {
		return true
	}
	step.WakeAt(deadline)
	return false
}
