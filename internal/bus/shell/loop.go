package shell

import (
	"context"
	"crypto/rand"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/npuguard/npuguard/internal/bus"
	"github.com/npuguard/npuguard/internal/model/role"
	"github.com/npuguard/npuguard/internal/model/words"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

const (
	waitingForBus = string(words.Msg("the bus"))

	// maxBatch bounds the inputs of one commit, and so how long the first of them waits.
	maxBatch = 256
	// maxUnsaved is how far the position may run ahead of the saved one while nothing else changes.
	maxUnsaved = 1024
	// eventsPerEntry is how many events of a batch count as one more entry, as a start must read them all again.
	eventsPerEntry = 16
	// Either of these ends a batch, and forces a commit in the middle of a long catch-up, to keep the snapshot small.
	maxOutbox      = 1024
	maxOutboxBytes = 512 << 10
)

// Surplus returns how many more entries a fact counts as, by what it costs to read again.
func Surplus(f *pb.Fact) int { return len(f.GetFaults().GetEvents()) / eventsPerEntry }

type loop struct {
	sh          *Shell
	undeterred  bool
	ignores     []string
	service     Service
	step        Step
	unsaved     int
	caughtUp    bool
	hasCaughtUp bool    // at least once
	stuck       *commit // the one that is still being written; only an undeterred service goes on meanwhile
}

func restore(ctx context.Context, sh *Shell, spec Spec) (*loop, error) {
	var saved *pb.Snapshot
	if err := bus.Retry(ctx, sh.Log, "cannot read the saved state", func() (err error) {
		saved, err = sh.link.Snapshot(ctx, spec.Role)
		return err
	}); err != nil {
		return nil, err
	}
	l := &loop{sh: sh, undeterred: spec.Undeterred, ignores: spec.Ignores}
	l.step = Step{sh: sh, role: spec.Role, revision: saved.GetRevision(), position: saved.GetPosition(), serial: saved.GetSerial(), outbox: saved.GetOutbox()}
	if sh.Dir != "" {
		l.step.revision = max(l.step.revision, sh.Dir.Receipt(spec.Role))
	}
	sh.Epoch = saved.GetEpoch()
	if sh.Damaged = l.step.revision > saved.GetRevision(); sh.Damaged {
		sh.Log.Error("the saved state is damaged or gone, so it is rebuilt with caution", "saved", l.step.revision, "found", saved.GetRevision())
	}
	if saved == nil || sh.Damaged {
		// An older snapshot would use serials again, and readers would drop the facts as repeats.
		sh.Epoch, l.step.serial, l.step.outbox, l.step.changed = rand.Text()[:16], 0, nil, true
	}
	l.step.weight = proto.Size(&pb.Snapshot{Outbox: l.step.outbox})
	if l.step.position == nil {
		l.step.position = &pb.Position{}
	}
	var err error
	l.service, err = spec.Restore(ctx, sh, saved)
	sh.gatherer, _ = l.service.(Gatherer)
	return l, BadStart(err)
}

func (l *loop) run(ctx context.Context, watch []role.Role) error {
	watches := func() []role.Role { return watch }
	if w, changing := l.service.(Watcher); changing {
		watches = w.Watches
	}
	for ctx.Err() == nil {
		if err := l.follow(ctx, watches); err != nil {
			return err
		}
	}
	return ctx.Err()
}

// follow runs the loop until the context ends, or the service watches others than it did.
func (l *loop) follow(ctx context.Context, watches func() []role.Role) error {
	feed, cancel := context.WithCancel(ctx)
	defer cancel()
	watch := watches()
	updates, err := l.sh.Bus.FollowWithout(feed, l.step.position, l.ignores, watch...)
	if err != nil {
		return err
	}
	for l.await(ctx, updates) {
		if l.drain(updates); !slices.Equal(watch, watches()) {
			l.caughtUp = false // what this feed still holds lies past the position, so the next one brings it again
			return nil
		}
		l.sh.current.Store(l.current())
		var waits []string
		if l.deciding() {
			l.step.wake = nil
			waits = l.service.Decide(&l.step)
		}
		if l.deciding() || l.step.heavy() {
			if err := l.commit(ctx); err != nil {
				return err
			}
			prompt := l.step.prompt
			l.step.prompt = nil
			run(prompt)
		}
		if l.sh.current.Store(l.current()); !l.current() {
			waits = []string{waitingForBus}
		}
		l.sh.setWaiting(waits)
	}
	return ctx.Err()
}

func (l *loop) current() bool { return l.caughtUp && l.stuck == nil }

func (l *loop) deciding() bool { return l.caughtUp || (l.undeterred && l.hasCaughtUp) }

// await blocks for one input or the wake-up time, and reports whether to go on.
func (l *loop) await(ctx context.Context, updates <-chan bus.Update) bool {
	wake := ctx
	if l.deciding() && l.step.wake != nil {
		var cancel context.CancelFunc
		wake, cancel = l.sh.Clock.WithDeadline(ctx, *l.step.wake)
		defer cancel()
	}
	var unstuck <-chan struct{}
	if l.stuck != nil {
		unstuck = l.stuck.written
	}
	select {
	case u := <-updates:
		l.handle(u)
	case job := <-only(l.current(), l.sh.jobs):
		job(&l.step)
	case job := <-only(l.deciding(), l.sh.news):
		job(&l.step)
	case <-unstuck:
		run(l.stuck.actions)
		l.stuck = nil
	case <-wake.Done():
	}
	return ctx.Err() == nil
}

// drain takes what else has queued up, so that a burst shares one synced write.
func (l *loop) drain(updates <-chan bus.Update) {
	for range maxBatch {
		if l.step.heavy() {
			return
		}
		select {
		case u := <-updates:
			l.handle(u)
		case job := <-only(l.current(), l.sh.jobs):
			job(&l.step)
		case job := <-only(l.deciding(), l.sh.news):
			job(&l.step)
		default:
			return
		}
	}
}

// only holds background work back unless the condition holds.
func only(condition bool, jobs <-chan func(*Step)) <-chan func(*Step) {
	if !condition {
		return nil
	}
	return jobs
}

func (l *loop) handle(u bus.Update) {
	switch u := u.(type) {
	case bus.CaughtUp:
		l.caughtUp, l.hasCaughtUp = bool(u), l.hasCaughtUp || bool(u)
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
		l.unsaved += 1 + Surplus(u.GetFact())
		if len(l.ignores) > 0 && u.GetFact().GetCheckpoint() != nil {
			l.unsaved = maxUnsaved // what was left out may be as much
		}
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
