package hub

import (
	"cmp"
	"context"
	"errors"
	"math"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/npuguard/npuguard/internal/bus"
	"github.com/npuguard/npuguard/internal/model/fact"
	"github.com/npuguard/npuguard/internal/model/role"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// Uplink is all that one node says to the hub, and hears from it. Each method makes one attempt.
type Uplink struct {
	nc   *nats.Conn
	node string

	knowsWindows atomic.Bool // the hub's servers have shown it
}

// NewUplink speaks on a connection that reaches the hub with the node's credential, and whose inbox is [NodeInbox].
func NewUplink(nc *nats.Conn, node string) *Uplink { return &Uplink{nc: nc, node: node} }

// NodeInbox returns the only prefix on which the hub lets a node hear answers.
func NodeInbox(node string) string { return Identity{NodeRole, node}.inbox() }

// Append adds a window of the node's journal to the fleet's, whole or not at all, and returns the last entry's sequence
// there. It gives a [ConflictError] unless after is the sequence of the node's last entry at the hub.
func (u *Uplink) Append(ctx context.Context, storeID string, after uint64, entries ...*pb.JournalEntry) (uint64, error) {
	writes := make([]write, len(entries))
	for i, e := range entries {
		kind := cmp.Or(e.GetSubject(), fact.KindOf(e.GetFact()).Subject)
		writes[i] = write{bus.Subject(bus.JournalIngest, u.node, kind), e.GetFact(), nats.Header{}}
		SetOrigin(writes[i].header, storeID, e.GetSequence())
	}
	return u.storeWindow(ctx, expect(bus.Subject(bus.JournalIngest, u.node, ">"), after), writes)
}

// SetOrigin notes in the header of a forwarded fact where it lies in its node's own journal.
func SetOrigin(header nats.Header, storeID string, sequence uint64) {
	header.Set(headerStore, storeID)
	header.Set(headerSequence, strconv.FormatUint(sequence, 10))
}

// Last returns the sequence of the node's last entry at the hub, or 0.
func (u *Uplink) Last(ctx context.Context) (uint64, error) { return u.last(ctx, bus.JournalIngest) }

// last learns the sequence of the node's last message in a stream from the refusal of a
// write whose condition cannot hold, so that a node needs no right to read.
func (u *Uplink) last(ctx context.Context, ingest string) (uint64, error) {
	return refusedAt(store(ctx, u.nc, bus.Subject(ingest, u.node, probeKind), &emptypb.Empty{}, expect(bus.Subject(ingest, u.node, ">"), neverLast)))
}

// neverLast is a sequence that no stream reaches.
const neverLast = math.MaxInt64 / 10

// refusedAt takes the outcome of a write that expected neverLast.
func refusedAt(_ uint64, err error) (uint64, error) {
	if conflict := (ConflictError{}); errors.As(err, &conflict) {
		return conflict.Last, nil
	}
	if err == nil {
		err = errors.New("the hub ignores the conditions of a write: it needs nats-server 2.12 or later")
	}
	return 0, err
}

// Save replaces a service's snapshot at the hub, and returns its sequence there.
func (u *Uplink) Save(ctx context.Context, s *pb.Snapshot) (uint64, error) {
	return store(ctx, u.nc, bus.Subject(bus.StateIngest, u.node, bus.StateKind(role.Role(s.GetSource()))), s, nil)
}

// SavedAt returns the sequence of the service's snapshot at the hub, or 0. It costs the hub no write.
func (u *Uplink) SavedAt(ctx context.Context, r role.Role) (uint64, error) {
	subject := bus.Subject(bus.StateIngest, u.node, bus.StateKind(r))
	return refusedAt(store(ctx, u.nc, subject, &emptypb.Empty{}, expect(subject, neverLast)))
}

// Announce replaces the node's presence, and returns its sequence at the hub.
func (u *Uplink) Announce(ctx context.Context, p *pb.Presence) (uint64, error) {
	return store(ctx, u.nc, bus.Subject(bus.StateIngest, u.node, presenceKind), p, nil)
}

// FleetOrder returns the newest pause or resume of the fleet, or nil. A replica that is behind may give an older one.
func (u *Uplink) FleetOrder(ctx context.Context) (*pb.FleetOrder, error) {
	return query[*pb.FleetOrder](ctx, u.nc, pauseQuery)
}

// Handlers take what the hub sends to a node. Each is called by one goroutine at a time.
type Handlers struct {
	// Order stores a fact that its sender may send. The node and the source are filled in.
	Order    func(ctx context.Context, subject string, f *pb.Fact) (*pb.OrderReceipt, error)
	Presence func(context.Context, *pb.PresenceRequest) (*pb.Presence, error)
	// Fleet takes a pause or a resume as it is given.
	Fleet func(*pb.FleetOrder)
	// Brake is called when a person has given an order about held-back isolations. [Uplink.Brake] reads it.
	Brake func()
	// Clock takes the hub's time, each time that the hub has stored the node's presence.
	Clock func(time.Time)
}

// Listen calls the handlers until the connection is closed.
func (u *Uplink) Listen(ctx context.Context, h Handlers) error {
	subscribe := func(subject string, handle nats.MsgHandler) error {
		_, err := u.nc.Subscribe(subject, handle)
		return err
	}
	answer := func(kind string, respond func(*nats.Msg) *nats.Msg) error {
		subject := bus.Subject(callPrefix, u.node, kind)
		return subscribe(subject, func(msg *nats.Msg) {
			// Any other reply subject would let the caller publish as this node.
			if token, ok := strings.CutPrefix(msg.Reply, bus.Subject(replyPrefix, u.node, "")); ok && !strings.Contains(token, ".") && msg.Subject == subject {
				_ = u.nc.PublishMsg(respond(msg)) // a caller that hears nothing asks again
			}
		})
	}
	var err error
	for _, from := range fact.Orderers() {
		err = errors.Join(err, answer(orderCalls+string(from), func(msg *nats.Msg) *nats.Msg {
			return bus.Respond(ctx, msg, func(ctx context.Context, f *pb.Fact) (*pb.OrderReceipt, error) {
				subject := cmp.Or(fact.KindOf(f).Subject, msg.Header.Get(headerSubject))
				if err := checkOrder(from, subject, f); err != nil {
					return nil, err
				}
				f.Node, f.Source, f.Epoch, f.Serial = u.node, string(from), "", 0
				return h.Order(ctx, subject, f)
			})
		}))
	}
	return errors.Join(err,
		answer(presenceKind, func(msg *nats.Msg) *nats.Msg { return bus.Respond(ctx, msg, h.Presence) }),
		subscribe(brakePublic, func(msg *nats.Msg) {
			if bus.AsStored(msg).Stream == brakeStream {
				h.Brake()
			}
		}),
		subscribe(pausePublic, func(msg *nats.Msg) {
			if o, err := decode[*pb.FleetOrder](msg); err == nil && bus.AsStored(msg).Stream == controlStream {
				h.Fleet(o)
			}
		}),
		subscribe(bus.Subject(bus.Public, u.node, presenceKind), func(msg *nats.Msg) {
			if s := bus.AsStored(msg); s.Stream == stateStream {
				h.Clock(s.At)
			}
		}),
	)
}
