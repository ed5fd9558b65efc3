package bus

import (
	"context"
	"path/filepath"
	"sync"

	"github.com/nats-io/nats.go"

	"github.com/npuguard/npuguard/internal/bus"
	"github.com/npuguard/npuguard/internal/model/fact"
	"github.com/npuguard/npuguard/internal/model/role"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
	"github.com/npuguard/npuguard/services/bus/recorder"
)

// keepRecord answers for the record until the bus stops, and adds to it if there are streams.
func (s *Server) keepRecord(cfg Config, conn *bus.Conn, streams *streams, disk *reserve) error {
	rc := recorder.Config{Folder: filepath.Join(cfg.Dir.Service(role.Bus), "record"), Log: cfg.Log, MakeRoom: func(size int64) {
		if disk.free() < ampleBytes {
			_ = disk.makeRoom(size + writeRoom) // so that the services' room stays; the write that fails says why
		}
	}}
	if streams == nil {
		return bus.Record.Serve(s.ctx, conn, recorder.New(rc).Page)
	}
	rc.Journal = func(ctx context.Context, after uint64) (*pb.JournalResponse, error) {
		return streams.read(ctx, &pb.JournalRequest{After: after}, func(e *pb.JournalEntry, data []byte) { e.Fact, _ = bus.Decode[*pb.Fact](data) })
	}
	r := recorder.New(rc)
	for _, family := range fact.Families() {
		if _, err := streams.nc.Subscribe(bus.Subject(bus.Public, cfg.Node, family), func(*nats.Msg) { r.Wake() }); err != nil {
			return err
		}
	}
	var running sync.WaitGroup
	s.cleanup = append(s.cleanup, running.Wait)
	running.Go(func() { r.Run(s.ctx) })
	return bus.Record.Serve(s.ctx, conn, r.Page)
}
