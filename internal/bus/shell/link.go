package shell

import (
	"context"

	"github.com/npuguard/npuguard/internal/bus"
	"github.com/npuguard/npuguard/internal/host/telemetry"
	"github.com/npuguard/npuguard/internal/model/role"
	"github.com/npuguard/npuguard/internal/model/stamp"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// Link is where the loop keeps its state and puts its facts. Each method is as that of [bus.Conn].
type Link interface {
	Snapshot(context.Context, role.Role) (*pb.Snapshot, error)
	Save(context.Context, *pb.Snapshot) error
	Publish(context.Context, *pb.Fact) error
}

// Linked is the loop of a service away from its node, where one process may run it for thousands of nodes.
// So it has no goroutine and no timer: its owner makes it go round. It is not safe for concurrent use.
type Linked struct{ loop *loop }

// RestoreLinked takes the clock and the log of the options. The service's shell has no Bus and no Dir, and does no background work.
func RestoreLinked(ctx context.Context, link Link, opts Options, tracer *telemetry.Tracer, spec Spec) (Linked, error) {
	l, err := restore(ctx, &Shell{Clock: opts.Clock, Log: opts.Log, Tracer: tracer, link: link}, spec)
	return Linked{l}, err
}

// Position returns how far the service has read the journal.
func (l Linked) Position() (storeID string, sequence uint64) {
	return l.loop.step.StoreID(), l.loop.step.Sequence()
}

// Round hands the service the updates, lets it decide, and commits. It returns when the next round is due if nothing happens, or nil.
func (l Linked) Round(ctx context.Context, updates []bus.Update) (*stamp.Stamp, error) {
	for _, u := range updates {
		l.loop.handle(u)
	}
	step := &l.loop.step
	step.wake = nil
	l.loop.service.Decide(step)
	return step.wake, l.loop.commit(ctx)
}
