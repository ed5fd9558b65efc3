package cmwriter

import (
	"time"

	"github.com/npuguard/npuguard/internal/bus/shell"
	"github.com/npuguard/npuguard/internal/model/deviceinfo"
)

// HurriedPause is the pause between reads that fail while bad news waits.
const HurriedPause = 500 * time.Millisecond

// hurry cuts the back-offs short while the ConfigMap lacks bad news, so that it is out within two seconds of the
// API server's return. Other nodes keep backing off, or a whole cluster would beat on a server that is starting.
func (s *service) hurry(step *shell.Step) {
	m, w := s.target, &s.writer
	slowRead, slowWrite := m.retry != nil, w.pause > spacing && !w.busy
	if (!slowRead && !slowWrite) || s.health() == nil {
		return
	}
	health := s.health()
	if s.state.ShownEpisode != nil {
		health, _ = s.withShortFaults(step)
	}
	if !m.content().Understates(deviceinfo.RenderWithin(s.room(), health, s.withheld(step), m.content().Written())) {
		return
	}
	if slowWrite {
		w.next, w.pause = w.next.Add(spacing-w.pause), spacing
	}
	// Once for each failure, as a new read would cancel a slow one that is about to succeed.
	if slowRead && reached(step, *m.retry) {
		m.retry = nil
		m.reread.Raise()
	}
}
