package core

import (
	"errors"
	"slices"

	"github.com/npuguard/npuguard/internal/model/deviceinfo"
	"github.com/npuguard/npuguard/internal/model/stamp"
	"github.com/npuguard/npuguard/internal/model/words"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

func (m *Machine) writingWaitsFor() []string {
	switch {
	case m.gate.failure != nil:
		return waitFor("the health to be confirmed", m.gate.failure)
	case m.writes.failure != nil:
		return waitFor("a write of the ConfigMap", m.writes.failure)
	case !m.synced:
		return []string{words.Save("the first write of the ConfigMap")}
	}
	return nil
}

// write begins a write if the ConfigMap is out of date or the heartbeat is due, and one is allowed.
func (m *Machine) write() {
	// An edit waits in the object until it is applied. While that cannot happen, bad news is written around it.
	aroundEdit := len(m.state.Orders) > 0
	if aroundEdit && (!m.troubled || m.target.object == nil) {
		return
	}
	if m.target.stale || m.digests.busy || !m.ready(&m.writes) || !m.reached(stamp.From(m.state.Attempted).Add(spacing)) {
		return
	}
	health, episode := m.withShortFaults()
	live := m.target.content()
	render, written := m.render, live.Written()
	if aroundEdit {
		render, written = m.renderLists, live.UpdateTime()
	}
	current := !m.state.MustRepeat && (aroundEdit || !m.errands.owesWrite()) && holds(m.target.object, render(health, written))
	if current {
		m.synced, m.writes.failure, m.out.Routine = true, nil, true
		m.shown(episode)
		m.skipOldReset()
		if !m.reached(stamp.From(m.state.Written).Add(deviceinfo.Heartbeat)) {
			if aroundEdit || m.tendDigest(written) {
				m.gate.failure = nil
			}
			return
		}
	}
	if (current || m.afar()) && !m.cleared() {
		return
	}
	// The time is on disk before it is used, or else in the object, so no restart and no step of the wall clock can repeat it.
	m.state.UpdateTime = max(m.now.Wall.Unix(), m.state.UpdateTime+1, live.UpdateTime()+1)
	m.beginWrite(render(health, m.state.UpdateTime), episode)
}

// goesFirst reports whether a write brings a new fault, and need not wait for its own save. If a crash loses that
// save, the next start takes the write for another cmwriter's, and goes on from it. So the write must hold nothing
// that would then be adopted, and answer nothing that would then be obeyed again.
func (m *Machine) goesFirst(episode uint64) bool {
	adoptable := func(chip *pb.ChipHealth) bool { return len(chip.GetReasons()) > 0 || chip.GetIsolationId() != "" }
	return episode > m.covered() && !m.afar() && !m.cfg.Apart && m.wroteLast() && !m.target.content().Spoiled() &&
		!m.out.Changed && len(m.state.Orders) == 0 && !m.errands.owesWrite() &&
		len(m.health.GetUnread()) == 0 && !slices.ContainsFunc(m.health.GetChips(), adoptable)
}

// beginWrite writes our entries, which hold every fault up to an episode.
func (m *Machine) beginWrite(ours deviceinfo.Object, episode uint64) {
	r := Request{Kind: WriteConfigMap, ConfigMap: m.merge(ours), Early: m.goesFirst(episode)}
	if len(m.state.Orders) == 0 { // or it is written around an edit
		m.answerIn(r.ConfigMap)
	}
	if m.addDigest(r.ConfigMap, m.state.UpdateTime); m.afar() {
		r.Lapses = new(m.gate.until) // the state is saved first, and that lasts as long as the hub is away
	}
	mends := m.target.object != nil && m.target.content().Spoiled() && !(deviceinfo.Object{Data: r.ConfigMap.Data}).Spoiled()
	m.state.Attempted, m.state.MustRepeat, m.writes.busy = m.now.Proto(), m.state.MustRepeat || mends, true
	m.out.Changed = true
	began, updateTime, report, resets := m.now, m.state.UpdateTime, m.target.reports, m.resetter
	m.ask(r, func(a Answer) {
		m.state.Attempted, m.out.Changed = m.now.Proto(), true
		if a.Err == nil {
			m.state.Written, m.state.MustRepeat, m.synced = m.now.Proto(), mends, true
			m.shown(episode)
			m.traceResets(resets, began, updateTime)
		}
		if a.Err == nil || errors.Is(a.Err, ErrChanged) {
			m.outdated(report)
			a.Err = nil
		} else {
			m.state.FailedWrites++
		}
		m.done(&m.writes, a.Err)
	})
}

// hurry cuts the back-offs short while the ConfigMap lacks bad news, so that it is out within two seconds of the
// API server's return. Other nodes keep backing off, or a whole cluster would beat on a server that is starting.
func (m *Machine) hurry() {
	c, w := m.target, &m.writes
	slowRead, slowWrite := c.retry != nil, w.pause > spacing && !w.busy
	if (!slowRead && !slowWrite) || m.health == nil {
		return
	}
	health := m.health
	if m.state.ShownEpisode != nil {
		health, _ = m.withShortFaults()
	}
	if !c.content().Understates(m.renderNews(health, c.content().Written())) {
		return
	}
	if slowWrite {
		w.next, w.pause = w.next.Add(spacing-w.pause), spacing
	}
	// Once for each failure, as a new read would cancel a slow one that is about to succeed.
	if slowRead && m.reached(*c.retry) {
		c.retry, m.out.Reread = nil, true
	}
}
