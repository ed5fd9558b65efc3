//go:build bench

package fleet

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	mathrand "math/rand/v2"
	"sync"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/npuguard/npuguard/internal/host/retry"
	"github.com/npuguard/npuguard/internal/host/wakeup"
	"github.com/npuguard/npuguard/internal/hub"
	"github.com/npuguard/npuguard/internal/testkit/hubtest"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// As in a bus's forwarder.
const (
	quickBeat, slowBeat = 500 * time.Millisecond, 10 * time.Second
	refreshEvery        = 5 * time.Minute
	redial              = time.Second
)

const chipsOfANode = 8

// mimic is a simulated node. It repeats a lesson on a leaf link, by the rules of a bus's forwarder.
type mimic struct {
	name, store string
	lesson      *lesson
	leaf        *hubtest.Leaf
	trouble     func(error) // is told of each attempt that fails
	facts       wakeup.Signal
	saves       wakeup.Signal

	mu        sync.Mutex
	failed    int // chips
	savedAt   uint64
	last      uint64             // of its journal
	unsent    []*pb.JournalEntry // the end of the journal
	announced bool               // on the present link

	// These belong to the goroutine that forwards the journal.
	atHub   uint64
	inDoubt bool
}

func newMimic(h *hubtest.Hub, name string, l *lesson, trouble func(error)) (*mimic, error) {
	leaf, err := h.Leaf(name)
	return &mimic{name: name, store: rand.Text(), lesson: l, leaf: leaf, trouble: trouble, facts: wakeup.New(), saves: wakeup.New()}, err
}

// write adds facts to the node's own journal, and returns the sequence of the last.
func (m *mimic) write(facts ...*pb.Fact) uint64 {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, f := range facts {
		m.last++
		f = shallow(f)
		f.Node, f.Id = m.name, fmt.Sprint(m.store, "-", m.last)
		m.unsent = append(m.unsent, &pb.JournalEntry{Sequence: m.last, Fact: f})
	}
	m.facts.Raise()
	return m.last
}

// fail gives one more chip a severe fault, and returns how many have one.
func (m *mimic) fail() int {
	last := m.write(m.lesson.steps[m.failed+1].facts...)
	m.mu.Lock()
	defer m.mu.Unlock()
	m.failed, m.savedAt = m.failed+1, last
	m.saves.Raise()
	return m.failed
}

// caughtUp reports whether the hub has the node's state and all its facts.
func (m *mimic) caughtUp() bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.announced && len(m.unsent) == 0
}

func (m *mimic) survey() (*pb.Presence, []*pb.Snapshot) {
	m.mu.Lock()
	defer m.mu.Unlock()
	p := shallow(m.lesson.presence)
	p.Node, p.StoreId, p.JournalLast, p.JournalForwarded, p.Services = m.name, m.store, m.last, m.last-uint64(len(m.unsent)), nil
	var snapshots []*pb.Snapshot
	for _, service := range m.lesson.presence.GetServices() {
		service = shallow(service)
		p.Services = append(p.Services, service)
		for _, s := range m.lesson.steps[m.failed].snapshots {
			if s.GetSource() == service.GetSource() {
				s = shallow(s)
				s.Node, s.Position = m.name, &pb.Position{StoreId: m.store, Sequence: m.savedAt}
				service.Epoch, service.Revision, snapshots = s.GetEpoch(), s.GetRevision(), append(snapshots, s)
			}
		}
	}
	return p, snapshots
}

// stay keeps a link to the hub until the context ends. A node that is settled behaves as one that joined long ago.
func (m *mimic) stay(ctx context.Context, settled bool) {
	for ; ctx.Err() == nil; retry.Pause(ctx, redial+mathrand.N(redial)) {
		if err := m.link(ctx, settled); ctx.Err() == nil {
			m.trouble(err)
		}
	}
}

func (m *mimic) link(ctx context.Context, settled bool) error {
	ctx, broken := context.WithCancel(ctx)
	defer broken()
	nc, err := m.leaf.Connect(nats.ClosedHandler(func(*nats.Conn) { broken() }))
	if err != nil {
		return err
	}
	defer nc.Close()
	up := hub.NewUplink(nc, m.name)
	if err := up.Listen(ctx, hub.Handlers{
		Order: func(_ context.Context, _ string, f *pb.Fact) (*pb.OrderReceipt, error) {
			return &pb.OrderReceipt{StoreId: m.store, Sequence: m.write(f)}, nil
		},
		Presence: func(context.Context, *pb.PresenceRequest) (*pb.Presence, error) {
			p, _ := m.survey()
			return p, nil
		},
		Fleet: func(*pb.FleetOrder) {}, Brake: func() {}, Clock: func(time.Time) {},
	}); err != nil {
		return err
	}
	var state sync.WaitGroup
	state.Go(func() { m.forwardState(ctx, up, settled) })
	for m.insist(ctx, func() error { return m.forwardJournal(ctx, up) }) {
		wakeup.Wait(ctx, m.facts)
	}
	state.Wait()
	m.mu.Lock()
	defer m.mu.Unlock()
	m.announced = false
	return errors.Join(errors.New("the link broke"), nc.LastError())
}

// insist reports false if the link ended before a try succeeded.
func (m *mimic) insist(ctx context.Context, try func() error) bool {
	for pauses := retry.Doubling(100*time.Millisecond, 5*time.Second); ; {
		err := try()
		if err == nil || ctx.Err() != nil {
			return ctx.Err() == nil
		}
		m.trouble(err)
		retry.Pause(ctx, pauses.NextBackOff())
	}
}

func (m *mimic) forwardJournal(ctx context.Context, up *hub.Uplink) error {
	for {
		m.mu.Lock()
		unsent := m.unsent
		m.mu.Unlock()
		if len(unsent) == 0 {
			return nil
		}
		atHub, err := up.Append(ctx, m.store, m.atHub, unsent[0])
		if conflict, refused := errors.AsType[hub.ConflictError](err); refused && m.inDoubt {
			atHub = conflict.Last
		} else if err != nil {
			m.inDoubt = true
			return err
		}
		m.atHub, m.inDoubt = atHub, false
		m.mu.Lock()
		m.unsent = m.unsent[1:]
		m.mu.Unlock()
	}
}

func (m *mimic) forwardState(ctx context.Context, up *hub.Uplink, settled bool) {
	sent, beat := map[string]uint64{}, retry.Doubling(quickBeat, slowBeat)
	beat.RandomizationFactor = 0
	nextBeat, beatAt, refreshAt := beat.NextBackOff, time.Time{}, time.Now().Add(slowBeat)
	if settled {
		wait := mathrand.N(slowBeat)
		refreshAt = time.Now().Add(mathrand.N(refreshEvery))
		nextBeat = func() (d time.Duration) {
			d, wait = wait, slowBeat
			return d
		}
	}
	update := func() error {
		due := time.Now().After(beatAt)
		if due && time.Now().After(refreshAt) {
			clear(sent)
			refreshAt = time.Now().Add(refreshEvery)
		}
		p, snapshots := m.survey()
		for _, s := range snapshots {
			if sent[s.GetSource()] != s.GetRevision() {
				if _, err := up.Save(ctx, s); err != nil {
					return err
				}
				sent[s.GetSource()] = s.GetRevision()
			}
		}
		if !due {
			return nil
		}
		if _, err := up.Announce(ctx, p); err != nil {
			return err
		}
		beatAt = time.Now().Add(nextBeat())
		_, err1 := up.FleetOrder(ctx)
		_, err2 := up.BrakeMark(ctx)
		return errors.Join(err1, err2)
	}
	if !m.insist(ctx, update) || !m.insist(ctx, func() error { return enrol(ctx, up) }) {
		return
	}
	m.mu.Lock()
	m.announced = true
	m.mu.Unlock()
	for m.insist(ctx, update) {
		select {
		case <-ctx.Done():
		case <-m.saves:
		case <-time.After(time.Until(beatAt)):
		}
	}
}

// enrol is what a node asks about the limit on isolations on each new link.
func enrol(ctx context.Context, up *hub.Uplink) error {
	if _, err := up.Brake(ctx, &pb.BrakeState{}, nil); err != nil {
		return err
	}
	if counted, err := up.Enrolled(ctx); counted || err != nil {
		return err
	}
	return up.Enrol(ctx, chipsOfANode)
}
