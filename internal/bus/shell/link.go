package shell

import (
	"context"

	"golang.org/x/sync/errgroup"

	"github.com/npuguard/npuguard/internal/bus"
	"github.com/npuguard/npuguard/internal/host/telemetry"
	"github.com/npuguard/npuguard/internal/model/role"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// Link is what the loop needs of a node's bus. Each method is as that of [bus.Conn].
type Link interface {
	Snapshot(context.Context, role.Role) (*pb.Snapshot, error)
	Follow(ctx context.Context, from *pb.Position, watch ...role.Role) (<-chan bus.Update, error)
	Save(context.Context, *pb.Snapshot) error
	Publish(context.Context, *pb.Fact) error
}

// RunLinked runs a service away from its node, where one process may run it for many nodes. Of the
// options it takes the clock and the log. The service's shell has no Bus and no Dir.
func RunLinked(ctx context.Context, link Link, opts Options, tracer *telemetry.Tracer, spec Spec) error {
	sh := &Shell{Clock: opts.Clock, Log: opts.Log, Tracer: tracer, link: link, jobs: make(chan func(*Step)), news: make(chan func(*Step))}
	sh.group, sh.ctx = errgroup.WithContext(ctx)
	sh.Go(func(ctx context.Context) error {
		l, err := restore(ctx, sh, spec)
		if err != nil {
			return err
		}
		return l.run(ctx, spec.Watch)
	})
	if err := sh.group.Wait(); ctx.Err() == nil {
		return err
	}
	return nil
}
