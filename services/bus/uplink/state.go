package uplink

import (
	"context"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/npuguard/npuguard/internal/host/retry"
	"github.com/npuguard/npuguard/internal/host/wakeup"
	"github.com/npuguard/npuguard/internal/model/role"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// Real time, since the hub's clock judges them.
const (
	// The presence is sent every slowBeat. After a change in readiness it starts from quickBeat, as more are likely.
	quickBeat = 500 * time.Millisecond
	slowBeat  = 10 * time.Second
	valid     = 3 * slowBeat
	// checkEvery is how often the hub is asked whether it still has the snapshots.
	checkEvery = 5 * time.Minute
	// headStart is the longest that a backlog waits for the state to get through on a new link.
	headStart = 10 * time.Second
	// patience is how long a service may take to say how it is, and the hub to hear that the node is leaving.
	patience = time.Second
)

// mirror is what the hub is known to have of the node's state.
type mirror struct {
	*forwarder
	link     uint64
	linkedAt time.Time
	inDoubt  bool // the hub may have lost what it had, or missed a write
	sent     map[role.Role]*sentSnapshot
	presence *pb.Presence
	sequence uint64 // of presence, at the hub
	beat     *retry.Backoff
	beatAt   time.Time
	checkAt  time.Time
}

func (f *forwarder) forwardState(ctx context.Context) {
	m := &mirror{forwarder: f, sent: map[role.Role]*sentSnapshot{}, beat: retry.Doubling(quickBeat, slowBeat)}
	for _, r := range role.Services() {
		m.sent[r] = &sentSnapshot{}
	}
	m.beat.RandomizationFactor = 0 // the hub reckons with the beat
	trouble, pauses := complaint{log: f.Log, what: "cannot forward the state to the hub"}, NewRetries()
	for wait := time.NewTimer(0); m.awaitLink(ctx); {
		err, saves := m.update(ctx), f.saves
		if trouble.note(ctx, err); err == nil {
			pauses.Reset()
			wait.Reset(time.Until(m.beatAt))
		} else {
			m.inDoubt, saves = true, nil
			wait.Reset(pauses.After(err))
		}
		select {
		case <-ctx.Done():
		case <-saves:
		case <-f.Linked:
		case <-wait.C:
		}
	}
	if m.presence != nil {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), patience)
		defer cancel()
		m.presence.Leaving = true
		_, _ = f.Uplink.Announce(ctx, m.presence) // if it is lost, the node falls silent a little later
	}
}

// awaitLink returns once there is one, and reports whether to go on.
func (m *mirror) awaitLink(ctx context.Context) bool {
	link := m.Link()
	if link == 0 {
		warning := time.AfterFunc(patience, func() { m.Log.Warn("cannot forward the state to the hub", "cause", errNoLink) })
		defer warning.Stop()
	}
	for ; link == 0; link = m.Link() {
		if !wakeup.Wait(ctx, m.Linked) {
			return false
		}
	}
	if link != m.link {
		m.Log.Info("connected to the hub")
		m.link, m.linkedAt, m.inDoubt = link, time.Now(), true
	}
	return ctx.Err() == nil
}

func (m *mirror) update(ctx context.Context) error {
	if m.inDoubt {
		return m.startOver(ctx)
	}
	due := !time.Now().Before(m.beatAt)
	check := due && time.Now().After(m.checkAt)
	if check {
		m.checkAt = time.Now().Add(checkEvery)
	}
	if err := m.sendSnapshots(ctx, check); err != nil || !due {
		return err
	}
	return m.announce(ctx)
}

// startOver brings the hub's state up to date, and only then lets the rest follow.
func (m *mirror) startOver(ctx context.Context) error {
	m.inDoubt = false
	err := m.sendSnapshots(ctx, true)
	if err == nil {
		err = m.announce(ctx)
	}
	if err == nil || time.Since(m.linkedAt) > headStart && m.openLink.Load() != m.link {
		m.open(m.link)
	}
	// Nodes that come back together would otherwise beat together for ever.
	if soon := time.Now().Add(quickBeat + rand.N(slowBeat-quickBeat)); soon.Before(m.beatAt) {
		m.beatAt = soon
	}
	// A write that timed out may yet land on top of a newer one.
	m.checkAt = time.Now().Add(slowBeat)
	return err
}

// announce sends the presence after the snapshots that it tells of, and then asks for the fleet's pause.
func (m *mirror) announce(ctx context.Context) error {
	p, err := m.surveyWhileSending(ctx)
	if err != nil {
		return err
	}
	for _, s := range p.GetServices() {
		sent := m.sent[role.Role(s.GetSource())]
		s.Epoch, s.Revision = sent.epoch, sent.revision
	}
	sequence, err := m.Uplink.Announce(ctx, p)
	if err != nil {
		return err
	}
	if !slices.EqualFunc(p.GetServices(), m.presence.GetServices(), sameReadiness) {
		m.beat.Reset()
	}
	m.beatAt = time.Now().Add(m.beat.NextBackOff())
	if sequence <= m.sequence { // the hub has been wiped
		m.inDoubt, m.beatAt = true, time.Time{}
	}
	m.presence, m.sequence = p, sequence
	m.brakes.Raise()
	order, err := m.Uplink.FleetOrder(ctx)
	m.heardOrder(order)
	return err
}

// surveyWhileSending keeps a frozen service, which makes the survey wait, from holding up the others' snapshots.
func (m *mirror) surveyWhileSending(ctx context.Context) (*pb.Presence, error) {
	var p *pb.Presence
	var failed error
	done := make(chan struct{})
	go func() {
		defer close(done)
		p, failed = m.survey(ctx)
	}()
	defer func() { <-done }()
	for {
		select {
		case <-m.saves:
			if err := m.sendSnapshots(ctx, false); err != nil {
				return nil, err
			}
		case <-done:
			if failed != nil {
				return nil, failed
			}
			return p, m.sendSnapshots(ctx, false)
		}
	}
}
