package uplink

import (
	"context"
	"errors"

	"golang.org/x/sync/errgroup"

	"github.com/npuguard/npuguard/internal/bus"
	"github.com/npuguard/npuguard/internal/model/role"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// survey makes the node's presence, but for the versions of the snapshots.
func (f *forwarder) survey(ctx context.Context) (*pb.Presence, error) {
	p := &pb.Presence{Node: f.Bus.Node(), Stamp: f.Clock.Now().Proto(), ValidMs: uint32(valid.Milliseconds()), JournalForwarded: f.forwarded.Load()}
	var all errgroup.Group
	for _, r := range role.Services() {
		s := &pb.Presence_Service{Source: string(r)}
		p.Services = append(p.Services, s)
		all.Go(func() error {
			status, err := f.Bus.Probe(ctx, r, patience)
			s.Status, s.Running = status, !errors.Is(err, bus.ErrUnreachable)
			return nil
		})
	}
	all.Go(func() error {
		page, err := f.Bus.Page(ctx, &pb.JournalRequest{After: p.JournalForwarded, Limit: 1})
		p.StoreId, p.JournalLast = page.GetStoreId(), page.GetLast()
		return err
	})
	return p, all.Wait()
}

// presenceNow answers a caller who will wait for the snapshots that it tells of. So it reads them from the store.
func (f *forwarder) presenceNow(ctx context.Context, _ *pb.PresenceRequest) (*pb.Presence, error) {
	p, err := f.survey(ctx)
	if err != nil {
		return nil, err
	}
	var all errgroup.Group
	for _, s := range p.GetServices() {
		all.Go(func() error {
			snapshot, err := f.Bus.Snapshot(ctx, role.Role(s.GetSource()))
			s.Epoch, s.Revision = snapshot.GetEpoch(), snapshot.GetRevision()
			return err
		})
	}
	return p, all.Wait()
}

func sameReadiness(a, b *pb.Presence_Service) bool {
	return a.GetRunning() == b.GetRunning() && len(a.GetStatus().GetWaitingFor()) == len(b.GetStatus().GetWaitingFor())
}
