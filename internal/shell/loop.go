package shell

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"

	"github.com/npuguard/npuguard/internal/bus"
	"github.com/npuguard/npuguard/internal/role"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

const (
	waitingForBus = "the bus"

	// maxBatch bounds the inputs of one commit, and so how long the first of them waits.
	maxBatch = 256
	// maxUnsaved is how far the position may run ahead of the saved one while nothing else changes.
	maxUnsaved = 1024
	// eventsPerEntry is how many events of a batch count as one more entry, as a start must read them all again.
	eventsPerEntry = 16
	// maxOutbox forces a commit in the middle of a long catch-up, to keep the snapshot small.
	maxOutbox = 1024
)

type loop struct {
	sh       *Shell
	role     role.Role
	service  Service
	step     Step
	revision uint64
	unsaved  int
	caughtUp bool
}

func restore(ctx context.Context, sh *Shell, spec Spec) (*loop, error) {
	var saved *pb.Snapshot
	if err := bus.Retry(ctx, sh.Log, "cannot read the saved state", func() (err error) {
		saved, err = sh.link.Snapshot(ctx, spec.Role)
		return err
	}); err != nil {
		return nil, err
	}
	l := &loop{sh: sh, role: spec.Role, revision: saved.GetRevision()}
	if sh.Dir != "" {
		l.revision = max(l.revision, sh.Dir.Receipt(spec.Role))
	}
	l.step = Step{sh: sh, position: saved.GetPosition(), serial: saved.GetSerial(), outbox: saved.GetOutbox()}
	sh.Epoch = saved.GetEpoch()
	if sh.Damaged = l.revision > saved.GetRevision(); sh.Damaged {
		sh.Log.Error("the saved state is damaged or gone, so it is rebuilt with caution", "saved", l.revision, "found", saved.GetRevision())
	}
	if saved == nil || sh.Damaged {
		// An older snapshot would use serials again, and readers would drop the facts as repeats.
		sh.Epoch, l.step.serial, l.step.outbox, l.step.changed = rand.Text()[:16], 0, nil, true
	}
	if l.step.position == nil {
		l.step.position = &pb.Position{}
	}
	var err error
	l.service, err = spec.Restore(ctx, sh, saved)
	return l, BadStart(err)
}

func (l *loop) run(ctx context.Context, watch []role.Role) error {
	updates, err := l.sh.link.Follow(ctx, l.step.position, watch...)
	if err != nil {
		return err
	}
	for l.await(ctx, updates) {
		l.drain(updates)
		waits := []string{waitingForBus}
		if l.caughtUp {
			l.step.wake = nil
			waits = l.service.Decide(&l.step)
		}
		if l.caughtUp || len(l.step.outbox) >= maxOutbox {
			if err := l.commit(ctx); err != nil {
				return err
			}
		}
		l.sh.setWaiting(waits)
	}
	return ctx.Err()
}

// await blocks for one input or the wake-up time, and reports whether to go on.
func (l *loop) await(ctx context.Context, updates <-chan bus.Update) bool {
	wake := ctx
	if l.caughtUp && l.step.wake != nil {
		var cancel context.CancelFunc
		wake, cancel = l.sh.Clock.WithDeadline(ctx, *l.step.wake)
		defer cancel()
	}
	select {
	case u := <-updates:
		l.handle(u)
	case job := <-l.jobs():
		job(&l.step)
	case <-wake.Done():
	}
	return ctx.Err() == nil
}

// drain takes what else has queued up, so that a burst shares one synced write.
func (l *loop) drain(updates <-chan bus.Update) {
	for range maxBatch {
		select {
		case u := <-updates:
			l.handle(u)
		case job := <-l.jobs():
			job(&l.step)
		default:
			return
		}
	}
}

// jobs holds background work back until the service has caught up.
func (l *loop) jobs() <-chan func(*Step) {
	if !l.caughtUp {
		return nil
	}
	return l.sh.jobs
}

func (l *loop) handle(u bus.Update) {
	switch u := u.(type) {
	case bus.CaughtUp:
		l.caughtUp = bool(u)
	case bus.Peer:
		l.service.Peer(&l.step, u.Snapshot)
	case bus.Jump:
		u.Apply(l.step.position)
		if u.Lost {
			l.sh.Log.Warn("part of the journal is gone unread", "next_sequence", u.Sequence+1)
			l.step.Changed()
			l.service.Gap(&l.step)
		}
	case bus.Entry:
		l.unsaved += 1 + len(u.GetFact().GetFaults().GetEvents())/eventsPerEntry
		if !bus.Advance(l.step.position, u.JournalEntry) {
			return
		}
		f := u.GetFact()
		if f.GetEpoch() == l.sh.Epoch {
			// A restored outbox may already be in the journal, in whole or in part.
			l.step.outbox = slices.DeleteFunc(l.step.outbox, func(o *pb.Fact) bool { return o.GetSerial() <= f.GetSerial() })
		}
		l.service.Fact(&l.step, f)
	}
}

func (l *loop) commit(ctx context.Context) error {
	step := &l.step
	if step.changed || l.unsaved >= maxUnsaved {
		l.revision++
		snapshot := &pb.Snapshot{
			Epoch: l.sh.Epoch, Revision: l.revision, Stamp: step.Now().Proto(),
			Position: step.position, Serial: step.serial, Outbox: step.outbox,
		}
		l.service.Save(snapshot)
		if err := l.write(ctx, func() error { return l.sh.link.Save(ctx, snapshot) }); err != nil {
			return fmt.Errorf("save the state: %w", err)
		}
		if l.sh.Dir != "" {
			_ = l.sh.Dir.WriteReceipt(l.role, l.revision) // one that lags only makes damage harder to notice
		}
		step.changed, l.unsaved = false, 0
	}
	for _, f := range step.outbox {
		err := l.write(ctx, func() error { return l.sh.link.Publish(ctx, f) })
		if errors.Is(err, bus.ErrUnsendable) {
			// Only a newer version can have saved such a fact. Keeping it would stop the service for good.
			l.sh.Log.Error("dropped a fact", "cause", err)
		} else if err != nil {
			return err
		}
	}
	actions := step.actions
	step.outbox, step.actions = nil, nil
	for _, act := range actions {
		act()
	}
	return nil
}

// write tries until the bus has the message, unless the message itself is at fault.
func (l *loop) write(ctx context.Context, try func() error) error {
	var err error
	if stopped := bus.Retry(ctx, l.sh.Log, "cannot write to the bus", func() error {
		if err = try(); err == nil || errors.Is(err, bus.ErrUnsendable) {
			return nil
		}
		l.sh.setWaiting([]string{waitingForBus})
		return err
	}); stopped != nil {
		return stopped
	}
	return err
}
