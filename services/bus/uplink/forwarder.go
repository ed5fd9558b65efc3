// Package uplink is a bus's link to the hub. It sends the journal, the record, the snapshots and the
// node's presence up, and brings orders, the fleet's pause and its limit on isolations down.
package uplink

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/npuguard/npuguard/internal/bus"
	"github.com/npuguard/npuguard/internal/host/clock"
	"github.com/npuguard/npuguard/internal/host/wakeup"
	"github.com/npuguard/npuguard/internal/hub"
	"github.com/npuguard/npuguard/internal/model/fact"
	"github.com/npuguard/npuguard/internal/model/role"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// Config is what the forwarder needs of the bus that it runs in.
type Config struct {
	Bus    *bus.Conn
	Local  *nats.Conn // in the node's own account
	Uplink *hub.Uplink
	// Link names the connection to the hub, and is 0 while there is none.
	Link func() uint64
	// Linked is raised for each new connection.
	Linked wakeup.Signal
	// Append stores a fact as it is, under its id.
	Append       func(ctx context.Context, subject string, f *pb.Fact) (*pb.OrderReceipt, error)
	PositionFile string
	Clock        *clock.Clock
	Log          *slog.Logger
}

type forwarder struct {
	Config
	forwarded    atomic.Uint64 // the last entry that the hub has acknowledged
	openLink     atomic.Uint64 // the link on which the state has gone ahead
	deciderSaves atomic.Uint64 // counts the upgrader's and the resetter's, so that neither is read for nothing
	journalGate  *Gate
	recordGate   *Gate
	facts        wakeup.Signal
	recorded     wakeup.Signal // facts again, for the record
	doubts       wakeup.Signal // the hub may have lost what it had
	saves        wakeup.Signal
	orders       wakeup.Signal
	brakes       wakeup.Signal // the limit on isolations may stand otherwise
	parts        wakeup.Signal // the upgrader has saved, or partsInDoubt is set
	partsInDoubt atomic.Bool

	mu      sync.Mutex
	changed map[role.Role]bool // services that have saved since their snapshot was last read
	order   *pb.FleetOrder     // the newest heard of
	hubTime time.Time          // a reading of the hub's clock,
	heardAt time.Time          // and when it arrived
}

// Start runs the link until the context ends. The function returned waits for it to stop.
func Start(ctx context.Context, cfg Config) (wait func(), err error) {
	f := &forwarder{
		Config: cfg, changed: map[role.Role]bool{},
		facts: wakeup.New(), recorded: wakeup.New(), doubts: wakeup.New(), saves: wakeup.New(), orders: wakeup.New(), brakes: wakeup.New(),
		parts: wakeup.New(),
	}
	isOpen := func() bool { link := f.Link(); return link != 0 && link == f.openLink.Load() }
	f.journalGate, f.recordGate = &Gate{isOpen, wakeup.New()}, &Gate{isOpen, wakeup.New()}
	watch := func(kind string, heard func()) {
		_, failed := f.Local.Subscribe(bus.Subject(bus.Public, f.Bus.Node(), kind), func(*nats.Msg) { heard() })
		err = errors.Join(err, failed)
	}
	for _, family := range fact.Families() {
		watch(family, func() { f.facts.Raise(); f.recorded.Raise() })
	}
	for _, r := range role.Services() {
		watch(bus.StateKind(r), func() { f.saved(r) })
	}
	if err = errors.Join(err, f.Local.Flush(), bus.Slot.Serve(ctx, f.Bus, f.slot), bus.Brake.Serve(ctx, f.Bus, f.askBrake), f.Uplink.Listen(ctx, hub.Handlers{
		Order: f.append, Fleet: f.heardOrder, Brake: f.brakes.Raise, Clock: f.heardTime, Presence: f.presenceNow,
	})); err != nil {
		return nil, fmt.Errorf("start the link to the hub: %w", err)
	}
	var running sync.WaitGroup
	running.Go(func() { f.forwardJournal(ctx) })
	running.Go(func() { f.forwardRecord(ctx) })
	running.Go(func() { f.forwardState(ctx) })
	running.Go(func() { f.applyOrders(ctx) })
	running.Go(func() { f.followBrake(ctx) })
	running.Go(func() { f.followParts(ctx) })
	return running.Wait, nil
}

// open lets all that is not urgent use the link, and has it ask what the hub has kept.
func (f *forwarder) open(link uint64) {
	f.openLink.Store(link)
	f.partsInDoubt.Store(true)
	for _, s := range []wakeup.Signal{f.journalGate.opened, f.recordGate.opened, f.doubts, f.parts} {
		s.Raise()
	}
}

func (f *forwarder) append(ctx context.Context, subject string, order *pb.Fact) (*pb.OrderReceipt, error) {
	// The sender's clocks mean nothing here.
	order.Stamp = f.Clock.Now().Proto()
	return f.Append(ctx, subject, order)
}

var errNoLink = errors.New("the bus is not connected to the hub")
