package bus

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"

	"github.com/npuguard/npuguard/internal/bus"
	"github.com/npuguard/npuguard/internal/model/role"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

const (
	pageEntries  = 1000
	pageBytes    = 512 << 10
	maxFilter    = 128
	queryTimeout = 10 * time.Second
)

func (s *streams) snapshot(ctx context.Context, req *pb.StateRequest) (*pb.StateResponse, error) {
	source := role.Role(req.GetSource())
	if !slices.Contains(role.Services(), source) {
		return nil, fmt.Errorf("there is no service %.40q", source)
	}
	msg, err := s.state.GetLastMsgForSubject(ctx, bus.Subject(bus.StateIngest, s.node, bus.StateKind(source)))
	if errors.Is(err, jetstream.ErrMsgNotFound) {
		return &pb.StateResponse{}, nil
	}
	if err != nil {
		return nil, err
	}
	resp := &pb.StateResponse{Snapshot: &pb.Snapshot{}}
	if proto.Unmarshal(msg.Data, resp.Snapshot) != nil {
		resp.Snapshot = nil // the service's receipt tells it that this is damage
	}
	return resp, nil
}

func (s *streams) page(ctx context.Context, req *pb.JournalRequest) (*pb.JournalResponse, error) {
	get := server.JSApiMsgGetRequest{Seq: req.GetAfter() + 1, Batch: pageEntries, MaxBytes: pageBytes}
	if limit := req.GetLimit(); limit > 0 && limit < pageEntries {
		get.Batch = int(limit)
	}
	if req.GetAfter() == 0 && req.GetSinceMs() != 0 {
		get.Seq, get.StartTime = 0, new(time.UnixMilli(req.GetSinceMs()))
	}
	if filter := req.GetFilter(); filter != "" {
		get.NextFor = bus.Subject(bus.JournalIngest, s.node, filter)
		if len(filter) > maxFilter || !server.IsValidSubject(get.NextFor) {
			return nil, fmt.Errorf("%.40q is not a subject filter, such as reset.>", filter)
		}
	}

	ctx, cancel := context.WithTimeout(ctx, queryTimeout)
	defer cancel()
	journal, err := s.js.Stream(ctx, journalStream)
	if err != nil {
		return nil, err
	}
	state := journal.CachedInfo().State
	entries, err := s.readBatch(ctx, get)
	return &pb.JournalResponse{StoreId: s.storeID, First: state.FirstSeq, Last: state.LastSeq, Entries: entries}, err
}

// readBatch uses JetStream's batched direct get, which leaves no consumer behind.
func (s *streams) readBatch(ctx context.Context, get server.JSApiMsgGetRequest) ([]*pb.JournalEntry, error) {
	body, err := json.Marshal(get)
	if err != nil {
		return nil, err
	}
	sub, err := s.nc.SubscribeSync(s.nc.NewInbox())
	if err != nil {
		return nil, err
	}
	defer func() { _ = sub.Unsubscribe() }()
	if err := s.nc.PublishRequest(fmt.Sprintf(server.JSDirectMsgGetT, journalStream), sub.Subject, body); err != nil {
		return nil, err
	}
	var entries []*pb.JournalEntry
	for {
		msg, err := sub.NextMsgWithContext(ctx)
		if err != nil {
			return nil, err
		}
		switch status := msg.Header.Get("Status"); status {
		case "":
		case "204", "404": // end of batch; nothing to read
			return entries, nil
		default:
			return nil, fmt.Errorf("read the journal: %s %s", status, msg.Header.Get("Description"))
		}
		e := &pb.JournalEntry{}
		if e.Sequence, err = strconv.ParseUint(msg.Header.Get(nats.JSSequence), 10, 64); err != nil {
			return nil, fmt.Errorf("read the journal: %w", err)
		}
		if proto.Unmarshal(msg.Data, &pb.Fact{}) == nil {
			setEncodedFact(e, msg.Data)
		}
		entries = append(entries, e)
	}
}

// setEncodedFact gives an entry its fact as it is stored, which saves encoding it again. Only the entry's receiver sees it as a field.
func setEncodedFact(e *pb.JournalEntry, fact []byte) {
	m := e.ProtoReflect()
	tag := protowire.AppendTag(nil, m.Descriptor().Fields().ByName("fact").Number(), protowire.BytesType)
	m.SetUnknown(protowire.AppendBytes(tag, fact))
}
