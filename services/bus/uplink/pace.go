package uplink

import (
	"errors"
	"time"

	"github.com/npuguard/npuguard/internal/hub"
)

// Real time, which paces the writes.
const (
	// slowAnswer is how long a window may take before the hub counts as busy.
	slowAnswer = 250 * time.Millisecond
	// restsPerAnswer bounds a pause by the time that the hub took. At that bound one node
	// in 17 has a window at the hub, however many have a backlog and however slow the hub is.
	restsPerAnswer           = 16
	leastPause, longestPause = 20 * time.Millisecond, 30 * time.Second
)

// growth is how many times larger a window, or a pause, may be than the one before.
const growth = 4

// leastWindow is the smallest that is worth it. A hub of one server makes a store on its disk for each.
const leastWindow = 4

// pace fits a backlog to what the hub can take. Nothing tells a node how many others
// are sending, so it goes by the answers that it gets. The zero value begins with one write.
type pace struct {
	size   int
	singly bool          // the hub takes no windows
	busy   bool          // it has been slow during this backlog
	pause  time.Duration // before the next window of a backlog
}

// window returns how many writes the next window may have.
func (p *pace) window() int {
	if p.singly {
		return 1
	}
	return max(p.size, 1)
}

// take returns how many of the writes that are ready go next.
func (p *pace) take(ready int) int {
	if n := min(ready, p.window()); n >= leastWindow {
		return n
	}
	return 1
}

// rest returns the pause, off by up to a half so that nodes fall out of step. Chance is from 0 to 1.
func (p *pace) rest(chance float64) time.Duration {
	return time.Duration(float64(p.pause) * (0.5 + chance))
}

// answered takes in a window that has arrived.
func (p *pace) answered(took time.Duration) {
	size, bound := p.window(), restsPerAnswer*took
	littleMore := size + max(size/growth, 1)
	switch {
	case took <= slowAnswer && !p.busy:
		size, p.pause = size*growth, p.pause/2
	case took <= slowAnswer: // in a lull, which all the others find too
		size, p.pause = littleMore, p.pause/2
	case p.pause < bound/2 || bound > longestPause:
		size, p.pause, p.busy = size/2, growth*max(p.pause, took), true
	default: // the hub is as slow with long pauses, so it may just be far away
		size, p.pause = littleMore, bound
	}
	p.size = min(size, hub.WindowWrites)
	if p.pause = min(p.pause, bound, longestPause); p.pause < leastPause {
		p.pause = 0
	}
}

// failed takes in one that may not have. A single write comes next, since it needs no place among the hub's open windows.
func (p *pace) failed(err error) {
	if p.size = 1; errors.Is(err, hub.ErrNoWindows) {
		p.singly = true
	} else {
		p.pause = min(max(2*p.pause, leastPause), longestPause)
	}
}

// caughtUp ends a backlog. The hub may be upgraded before the next.
func (p *pace) caughtUp(nextWindow int) { p.size, p.singly, p.busy = nextWindow, false, false }
