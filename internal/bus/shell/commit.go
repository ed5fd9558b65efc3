package shell

import (
	"context"
	"errors"
	"fmt"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/npuguard/npuguard/internal/bus"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// stuckAfter is how long, in real time, an undeterred service waits for a write before it goes on without.
const stuckAfter = time.Second

// commit is what the steps since the last one have to write, and what waits for that.
type commit struct {
	snapshot *pb.Snapshot // nil if the state need not be saved
	facts    []*pb.Fact
	actions  []func()
	written  chan struct{} // closed at the end of a write that is made beside the loop
}

// commit writes, and then acts. If the service is undeterred, it may leave the write stuck and return.
func (l *loop) commit(ctx context.Context) error {
	if l.stuck != nil {
		return nil
	}
	c := l.takeCommit()
	if !l.undeterred || (c.snapshot == nil && len(c.facts) == 0) {
		if err := l.write(ctx, c); err != nil {
			return err
		}
		run(c.actions)
		return nil
	}
	c.snapshot, c.written = proto.CloneOf(c.snapshot), make(chan struct{}) // the service may go on changing its state
	l.sh.Go(func(ctx context.Context) error {
		err := l.write(ctx, c)
		if err == nil {
			close(c.written)
		}
		return err
	})
	select {
	case <-c.written:
		run(c.actions)
	case <-time.After(stuckAfter):
		l.stuck = c
	case <-ctx.Done():
		return ctx.Err()
	}
	return nil
}

func (l *loop) takeCommit() *commit {
	step := &l.step
	c := &commit{facts: step.outbox, actions: step.actions}
	if step.changed || l.unsaved >= maxUnsaved {
		step.revision++
		c.snapshot = &pb.Snapshot{
			Epoch: l.sh.Epoch, Revision: step.revision, Stamp: step.Now().Proto(),
			Position: step.position, Serial: step.serial, Outbox: step.outbox,
		}
		l.service.Save(c.snapshot)
		step.changed, l.unsaved = false, 0
	}
	step.outbox, step.weight, step.actions = nil, 0, nil
	return c
}

// write touches nothing that the loop changes.
func (l *loop) write(ctx context.Context, c *commit) error {
	if c.snapshot != nil {
		if err := l.insist(ctx, func() error { return l.sh.link.Save(ctx, c.snapshot) }); err != nil {
			return fmt.Errorf("save the state: %w", err)
		}
		if l.sh.Dir != "" {
			_ = l.sh.Dir.WriteReceipt(l.step.role, c.snapshot.GetRevision()) // one that lags only makes damage harder to notice
		}
	}
	for _, f := range c.facts {
		err := l.insist(ctx, func() error { return l.sh.link.Publish(ctx, f) })
		if errors.Is(err, bus.ErrUnsendable) {
			// Only a newer version can have saved such a fact. Keeping it would stop the service for good.
			l.sh.Log.Error("dropped a fact", "cause", err)
		} else if err != nil {
			return err
		}
	}
	return nil
}

// insist tries until the bus has the message, unless the message itself is at fault.
func (l *loop) insist(ctx context.Context, try func() error) error {
	var err error
	if stopped := bus.Retry(ctx, l.sh.Log, "cannot write to the bus", func() error {
		if err = try(); err == nil || errors.Is(err, bus.ErrUnsendable) {
			return nil
		}
		l.sh.current.Store(false)
		l.sh.setWaiting([]string{waitingForBus})
		return err
	}); stopped != nil {
		return stopped
	}
	return err
}

func run(actions []func()) {
	for _, act := range actions {
		act()
	}
}
