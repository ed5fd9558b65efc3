package core

import (
	"time"

	"github.com/npuguard/npuguard/internal/model/stamp"
)

const (
	// spacing is the least time between two writes of one object. Volcano misses a second write within a second.
	spacing = time.Second
	// longestPause is where the pause after a failure stops doubling. It begins at a second.
	longestPause = 8 * time.Second
)

// pace allows one request at a time, and backs off while they fail.
type pace struct {
	what string        // completes "cannot ..."
	rest time.Duration // after a success

	busy    bool
	next    stamp.Stamp
	pause   time.Duration
	failure error // of the last request
}

// ready reports whether a request may begin. If only time is lacking, there is a decision then.
func (m *Machine) ready(p *pace) bool { return !p.busy && m.reached(p.next) }

// done ends a request.
func (m *Machine) done(p *pace, err error) {
	if err == nil {
		if p.failure != nil {
			m.info("can " + p.what + " again")
		}
		p.busy, p.next, p.pause, p.failure = false, m.now.Add(p.rest), 0, nil
		return
	}
	if p.failure == nil {
		m.warn("cannot "+p.what+"; trying again", "cause", err)
	}
	p.pause = min(max(2*p.pause, spacing), longestPause)
	p.busy, p.next, p.failure = false, m.now.Add(p.pause), err
}

// reached reports whether the deadline has come. If not, it arranges for a decision then.
func (m *Machine) reached(deadline stamp.Stamp) bool {
	if m.now.Until(deadline) == 0 {
		return true
	}
	m.wakeAt(deadline)
	return false
}

func (m *Machine) wakeAt(t stamp.Stamp) { m.out.Wake = append(m.out.Wake, t) }
