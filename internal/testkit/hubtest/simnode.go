package hubtest

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"google.golang.org/protobuf/proto"

	"github.com/npuguard/npuguard/internal/bus"
	"github.com/npuguard/npuguard/internal/hub"
	"github.com/npuguard/npuguard/internal/model/role"
	"github.com/npuguard/npuguard/internal/testkit/bustest"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// SimNode speaks to the hub as a node's bus does, with that node's own credential and TLS
// connection, and the same writes. It has no bus, services or disk, and joins as a client
// rather than as a leaf, so a thousand fit in one process. It is safe for concurrent use.
type SimNode struct {
	Name   string
	Conn   *nats.Conn
	Uplink *hub.Uplink
	// ClusterWriter leaves the ConfigMap to the cluster's cmwriter. Set it before the node says anything.
	ClusterWriter bool

	mu       sync.Mutex
	store    string
	sequence uint64 // of its own journal
	atHub    uint64
	revision map[role.Role]uint64
}

// SimNode connects a node that has said nothing yet. It leaves when the test ends, or Conn is closed.
func (h *Hub) SimNode(name string) *SimNode {
	h.t.Helper()
	nc, _, err := h.Access(hub.NodeRole, name).Connect(slog.New(slog.DiscardHandler))
	bustest.Must(h.t, err)
	h.t.Cleanup(nc.Close)
	return &SimNode{Name: name, Conn: nc, Uplink: hub.NewUplink(nc, name), store: rand.Text(), revision: map[role.Role]uint64{}}
}

// Publish forwards a fact as the next entry of the node's journal. It fills in the node, and the id if there is none.
func (n *SimNode) Publish(ctx context.Context, f *pb.Fact) (*pb.OrderReceipt, error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if f.Node = n.Name; f.Id == "" {
		f.Id = fmt.Sprintf("%s-%d", n.store, n.sequence+1)
	}
	atHub, err := n.Uplink.Append(ctx, n.store, n.atHub, &pb.JournalEntry{Sequence: n.sequence + 1, Fact: f})
	if err != nil {
		return nil, err
	}
	n.sequence, n.atHub = n.sequence+1, atHub
	return &pb.OrderReceipt{StoreId: n.store, Sequence: n.sequence}, nil
}

// Encoded is an entry of a node's journal, in a form of which millions fit in memory.
type Encoded struct {
	Subject string // after the node
	Fact    []byte
}

// Pour forwards the next entries of the journal with that id. The hub stores what [SimNode.Publish] would
// give it, but with no condition, and answers only for the last. It queues some thousands of entries from all nodes.
func (n *SimNode) Pour(ctx context.Context, storeID string, entries []Encoded) error {
	n.mu.Lock()
	defer n.mu.Unlock()
	js, err := jetstream.New(n.Conn)
	if err != nil {
		return err
	}
	n.store = storeID
	msg := &nats.Msg{Header: nats.Header{bus.HeaderType: {string(proto.MessageName(&pb.Fact{}))}}}
	for i, e := range entries {
		n.sequence++
		msg.Subject, msg.Data = bus.Subject(bus.JournalIngest, n.Name, e.Subject), e.Fact
		if hub.SetOrigin(msg.Header, storeID, n.sequence); i < len(entries)-1 {
			if err := n.Conn.PublishMsg(msg); err != nil {
				return err
			}
			continue
		}
		ack, err := js.PublishMsg(ctx, msg)
		if err != nil {
			return err
		}
		n.atHub = ack.Sequence
	}
	return nil
}

// Save forwards a service's snapshot. It fills in all but the body, the stamp and the outbox.
func (n *SimNode) Save(ctx context.Context, r role.Role, s *pb.Snapshot) error {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.revision[r]++
	s.Node, s.Source, s.Epoch, s.Revision = n.Name, string(r), n.store, n.revision[r]
	s.Position = &pb.Position{StoreId: n.store, Sequence: n.sequence}
	_, err := n.Uplink.Save(ctx, s)
	return err
}

// SendRecord forwards a whole record, as a node does that was wiped before it. It fills in the entries' serials.
func (n *SimNode) SendRecord(ctx context.Context, beginsMs int64, entries ...*pb.RecordEntry) error {
	head, parts := &pb.RecordPart{RecordId: rand.Text(), BeginsMs: beginsMs}, map[hub.Part][]*pb.RecordEntry{}
	for i, e := range entries {
		e.Serial, head.NewestMs = uint64(i+1), max(head.GetNewestMs(), e.GetTimeMs())
		parts[hub.PartOf(e)] = append(parts[hub.PartOf(e)], e)
	}
	number, err1 := n.Uplink.SpareCopy(ctx)
	last, err2 := n.Uplink.RecordLast(ctx)
	err := errors.Join(err1, err2)
	for part, entries := range parts {
		if err == nil {
			last, err = n.Uplink.SaveRecord(ctx, number, last, hub.PartPiece(part, head.GetRecordId(), entries))
		}
	}
	if err == nil {
		_, err = n.Uplink.SaveRecord(ctx, number, last, hub.HeadPiece(head))
	}
	return err
}

// Announce says that every service that has saved a snapshot is ready. The node is silent once valid, at most five minutes, has passed.
func (n *SimNode) Announce(ctx context.Context, valid time.Duration) error {
	_, err := n.Uplink.Announce(ctx, n.presence(valid))
	return err
}

func (n *SimNode) presence(valid time.Duration) *pb.Presence {
	n.mu.Lock()
	defer n.mu.Unlock()
	p := &pb.Presence{Node: n.Name, StoreId: n.store, JournalLast: n.sequence, JournalForwarded: n.sequence, ValidMs: uint32(valid.Milliseconds())}
	for _, r := range role.Services() {
		s := &pb.Presence_Service{Source: string(r)}
		if s.Revision = n.revision[r]; s.Revision > 0 {
			s.Epoch = n.store
		}
		if s.Running = s.Revision > 0 || r == role.Bus; s.Running {
			s.Status = &pb.StatusResponse{ClusterWriter: r == role.Bus && n.ClusterWriter}
		}
		p.Services = append(p.Services, s)
	}
	return p
}

// Listen answers probes, and publishes each order before it hands it to ordered. The fleet's pauses and resumes go to fleet.
func (n *SimNode) Listen(ctx context.Context, ordered func(*pb.Fact), fleet func(*pb.FleetOrder)) error {
	err := n.Uplink.Listen(ctx, hub.Handlers{
		Order: func(ctx context.Context, _ string, f *pb.Fact) (*pb.OrderReceipt, error) {
			receipt, err := n.Publish(ctx, f)
			if err == nil {
				ordered(f)
			}
			return receipt, err
		},
		Presence: func(context.Context, *pb.PresenceRequest) (*pb.Presence, error) { return n.presence(time.Minute), nil },
		Fleet:    fleet,
		Brake:    func() {},
		Clock:    func(time.Time) {},
	})
	if err != nil {
		return err
	}
	return n.Conn.Flush()
}
