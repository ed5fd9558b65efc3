package bus

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go/jetstream"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"

	"github.com/npuguard/npuguard/internal/bus"
	"github.com/npuguard/npuguard/internal/model/role"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

const (
	pageBytes    = 512 << 10
	queryTimeout = 10 * time.Second
)

func (s *streams) snapshot(ctx context.Context, req *pb.StateRequest) (*pb.StateResponse, error) {
	source := role.Role(req.GetSource())
	if !isService(source) {
		return nil, fmt.Errorf("there is no service %.40q", source)
	}
	msg, err := s.state.GetLastMsgForSubject(ctx, s.stateSubject(source))
	if errors.Is(err, jetstream.ErrMsgNotFound) {
		return &pb.StateResponse{}, nil
	}
	if err != nil {
		return nil, err
	}
	snapshot, _ := bus.Decode[*pb.Snapshot](msg.Data) // if nil, the service's receipt tells it that this is damage
	return &pb.StateResponse{Snapshot: snapshot}, nil
}

func (s *streams) page(ctx context.Context, req *pb.JournalRequest) (*pb.JournalResponse, error) {
	return s.read(ctx, req, func(e *pb.JournalEntry, data []byte) {
		if proto.Unmarshal(data, &pb.Fact{}) == nil {
			setEncodedFact(e, data)
		}
	})
}

// read returns a page of the journal. It leaves it to fill to give each entry its fact.
func (s *streams) read(ctx context.Context, req *pb.JournalRequest, fill func(e *pb.JournalEntry, data []byte)) (*pb.JournalResponse, error) {
	batch, err := bus.PageBatch(s.node, req)
	if err != nil {
		return nil, err
	}
	batch.MaxBytes = pageBytes
	ctx, cancel := context.WithTimeout(ctx, queryTimeout)
	defer cancel()
	journal, err := s.js.Stream(ctx, journalStream)
	if err != nil {
		return nil, err
	}
	state := journal.CachedInfo().State
	resp := &pb.JournalResponse{StoreId: s.storeID, First: state.FirstSeq, Last: state.LastSeq, KeepsRecord: true}
	page, err := batch.Read(ctx, s.nc, fmt.Sprintf(server.JSDirectMsgGetT, journalStream))
	for _, msg := range page {
		_, kind := bus.Split(msg.Origin)
		e := &pb.JournalEntry{Sequence: msg.Sequence, Subject: kind}
		fill(e, msg.Data)
		resp.Entries = append(resp.Entries, e)
	}
	return resp, err
}

// setEncodedFact gives an entry its fact as it is stored, which saves encoding it again. Only the entry's receiver sees it as a field.
func setEncodedFact(e *pb.JournalEntry, fact []byte) {
	m := e.ProtoReflect()
	tag := protowire.AppendTag(nil, m.Descriptor().Fields().ByName("fact").Number(), protowire.BytesType)
	m.SetUnknown(protowire.AppendBytes(tag, fact))
}
