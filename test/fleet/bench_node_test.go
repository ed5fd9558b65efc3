//go:build bench

package fleet

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	mathrand "math/rand/v2"
	"path/filepath"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
	"golang.org/x/sync/errgroup"

	"github.com/npuguard/npuguard/internal/host/retry"
	"github.com/npuguard/npuguard/internal/host/wakeup"
	"github.com/npuguard/npuguard/internal/hub"
	"github.com/npuguard/npuguard/internal/model/role"
	"github.com/npuguard/npuguard/internal/testkit/hubtest"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
	"github.com/npuguard/npuguard/services/bus/uplink"
)

// As in a bus's forwarder.
const (
	quickBeat, slowBeat = 500 * time.Millisecond, 10 * time.Second
	checkEvery          = 5 * time.Minute
	// The longest that the hub believes a presence, and so how seldom one will do during the set-up.
	longestValid, setUpBeat = 5 * time.Minute, 3 * time.Minute
	leastRedial             = time.Second
	longestRedial           = 3 * time.Second
)

const (
	chipsOfANode = 8
	// mostNotesOpen leaves room for 10,000 links under a limit of 20,000 open files.
	mostNotesOpen = 9000
)

// commons is what all mimics share.
type commons struct {
	lesson  *lesson
	setUp   context.Context // until it ends, presence is rare, which leaves the cores to the set-up
	trouble func(error)     // is told of each attempt that fails
	notes   string          // the folder in which each notes how far it has forwarded
	open    chan struct{}   // has an element for each note that is open
}

// mimic is a simulated node. It repeats a lesson on a leaf link. Its journal is sent
// by a bus's own code, and its state by the same rules as a bus's.
type mimic struct {
	*commons
	name, store string
	leaf        *hubtest.Leaf
	facts       wakeup.Signal
	saves       wakeup.Signal
	sent        map[string]sentSnapshot // by source; it belongs to the goroutine that forwards the state

	mu        sync.Mutex
	failed    int // chips
	journal   []*pb.JournalEntry
	savedAt   uint64 // the entry up to which its snapshots reach
	forwarded uint64
	announced bool // on the present link
}

type sentSnapshot struct{ revision, atHub uint64 }

func newMimic(h *hubtest.Hub, name string, shared *commons) (*mimic, error) {
	leaf, err := h.Leaf(name)
	return &mimic{commons: shared, name: name, store: rand.Text(), leaf: leaf, facts: wakeup.New(), saves: wakeup.New(), sent: map[string]sentSnapshot{}}, err
}

// write adds facts to the node's own journal, and returns the sequence of the last.
func (m *mimic) write(facts ...*pb.Fact) uint64 {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, f := range facts {
		sequence := m.last() + 1
		f = shallow(f)
		f.Node, f.Id, f.Epoch, f.Serial = m.name, fmt.Sprint(m.store, "-", sequence), m.store, sequence
		m.journal = append(m.journal, &pb.JournalEntry{Sequence: sequence, Fact: f})
	}
	m.facts.Raise()
	return m.last()
}

// last needs the lock.
func (m *mimic) last() uint64 { return uint64(len(m.journal)) }

func (m *mimic) page(_ context.Context, req *pb.JournalRequest) (*pb.JournalResponse, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.forwarded = req.GetAfter()
	entries := m.journal[req.GetAfter():min(req.GetAfter()+uint64(req.GetLimit()), m.last())]
	return &pb.JournalResponse{StoreId: m.store, First: 1, Last: m.last(), Entries: entries}, nil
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
	return m.announced && m.forwarded == m.last()
}

func (m *mimic) survey() (*pb.Presence, []*pb.Snapshot) {
	m.mu.Lock()
	defer m.mu.Unlock()
	p := shallow(m.lesson.presence)
	p.Node, p.StoreId, p.JournalLast, p.JournalForwarded, p.Services = m.name, m.store, m.last(), m.forwarded, nil
	if m.setUp.Err() == nil {
		p.ValidMs = uint32(longestValid.Milliseconds())
	}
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
	redial := leastRedial + mathrand.N(longestRedial-leastRedial)
	for prompt := settled; ; prompt = false {
		if !prompt && !retry.Pause(ctx, mathrand.N(2*redial)) {
			return
		}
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
	var journal sync.WaitGroup
	m.forwardState(ctx, up, settled, func() {
		journal.Go(func() {
			for m.insist(ctx, func() error { return m.forwardJournal(ctx, up) }) {
				wakeup.Wait(ctx, m.facts)
			}
		})
	})
	journal.Wait()
	m.mu.Lock()
	defer m.mu.Unlock()
	m.announced = false
	return errors.Join(errors.New("the link broke"), nc.LastError())
}

// insist reports false if the link ended before a try succeeded.
func (m *mimic) insist(ctx context.Context, try func() error) bool {
	for pauses := uplink.NewRetries(); ; {
		err := try()
		if err == nil || ctx.Err() != nil {
			return ctx.Err() == nil
		}
		m.trouble(err)
		retry.Pause(ctx, pauses.After(err))
	}
}

// forwardJournal has the note open only while there is something to send.
func (m *mimic) forwardJournal(ctx context.Context, up *hub.Uplink) error {
	if !wakeup.Send(ctx, m.open, struct{}{}) {
		return ctx.Err()
	}
	defer func() { <-m.open }()
	c, err := uplink.OpenCopier(filepath.Join(m.notes, m.name), m.page, up, slog.New(slog.DiscardHandler))
	if err != nil {
		return err
	}
	defer c.Close()
	m.mu.Lock()
	last := m.last()
	m.mu.Unlock()
	if err := c.Drain(ctx, nil); err != nil {
		return err
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.forwarded = max(m.forwarded, last)
	return nil
}

// sendSnapshots sends those that have changed, side by side. With check it also sends any that the hub lacks.
func (m *mimic) sendSnapshots(ctx context.Context, up *hub.Uplink, snapshots []*pb.Snapshot, check bool) error {
	var all errgroup.Group
	sent := make([]sentSnapshot, len(snapshots))
	for i, s := range snapshots {
		if sent[i] = m.sent[s.GetSource()]; sent[i].revision == s.GetRevision() && !check {
			continue
		}
		all.Go(func() error {
			if sent[i].revision == s.GetRevision() {
				if atHub, err := up.SavedAt(ctx, role.Role(s.GetSource())); err != nil || atHub == sent[i].atHub {
					return err
				}
			}
			atHub, err := up.Save(ctx, s)
			if err == nil {
				sent[i] = sentSnapshot{s.GetRevision(), atHub}
			}
			return err
		})
	}
	err := all.Wait()
	for i, s := range snapshots {
		m.sent[s.GetSource()] = sent[i]
	}
	return err
}

// forwardState calls opened once the hub has the state.
func (m *mimic) forwardState(ctx context.Context, up *hub.Uplink, settled bool, opened func()) {
	var beatAt, checkAt time.Time
	update := func() error {
		due := time.Now().After(beatAt)
		check := due && time.Now().After(checkAt)
		p, snapshots := m.survey()
		if err := m.sendSnapshots(ctx, up, snapshots, check); err != nil || !due {
			return err
		}
		if check {
			checkAt = time.Now().Add(checkEvery)
		}
		if _, err := up.Announce(ctx, p); err != nil {
			return err
		}
		beatAt = time.Now().Add(slowBeat)
		_, err1 := up.FleetOrder(ctx)
		_, err2 := up.BrakeMark(ctx)
		return errors.Join(err1, err2)
	}
	if !m.insist(ctx, update) {
		return
	}
	checkAt = time.Now().Add(slowBeat)
	if opened(); !m.insist(ctx, func() error { return enrol(ctx, up) }) {
		return
	}
	m.mu.Lock()
	m.announced = true
	m.mu.Unlock()
	if settled {
		for ctx.Err() == nil && retry.Pause(m.setUp, setUpBeat) {
			m.insist(ctx, update)
		}
		checkAt = time.Now().Add(mathrand.N(checkEvery))
	}
	beatAt = time.Now().Add(quickBeat + mathrand.N(slowBeat-quickBeat))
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
