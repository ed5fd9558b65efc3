// Package shell runs a service so that it writes first and acts afterwards.
//
// A service's state lives on one goroutine, the loop. The loop hands the service
// whatever inputs have queued up, lets it decide, and then commits:
//
//  1. one write saves the state, the journal position and the facts not yet published;
//  2. those facts go to the journal;
//  3. the actions that were waiting on them run.
//
// After a crash the service is restored from the last write and reads on from that
// position. So it sees each fact exactly once as far as its saved state can tell, each
// fact that it saved is published, and an action runs at most once, and only after
// the state that led to it is on disk.
//
// Bad news must not wait for a disk. So a service may be undeterred: see [Spec].
package shell

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"github.com/npuguard/npuguard/internal/bus"
	"github.com/npuguard/npuguard/internal/host/clock"
	"github.com/npuguard/npuguard/internal/host/healthz"
	"github.com/npuguard/npuguard/internal/host/statedir"
	"github.com/npuguard/npuguard/internal/host/telemetry"
	"github.com/npuguard/npuguard/internal/host/wakeup"
	"github.com/npuguard/npuguard/internal/model/role"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// Service is what the shell runs. All methods are called on the loop, and must not block.
type Service interface {
	// Fact takes the next fact of the journal, the service's own included.
	Fact(*Step, *pb.Fact)
	// Peer takes the newest snapshot of a watched service. They come again after every start.
	Peer(*Step, *pb.Snapshot)
	// Gap says that facts were lost unread, so what they told must be read afresh.
	Gap(*Step)
	// Decide follows each batch of inputs, each time set by [Step.WakeAt] and each step of the
	// wall clock, but only while the service has caught up or is undeterred. It returns what the
	// service still waits for, to complete "waiting for ..."; with nothing, the service is ready.
	Decide(*Step) (waitingFor []string)
	// Save sets the snapshot's body.
	Save(*pb.Snapshot)
}

// Watcher is a [Service] that needs others' snapshots only at times. What it names takes the place of [Spec.Watch].
// After a change it is not asked to decide until it has them all.
type Watcher interface {
	Watches() []role.Role
}

// Options is what every service is started with.
type Options struct {
	Dir        statedir.Dir
	Node       string // if set, it must be the bus's node
	HTTPListen string // for the probes; empty for none
	Clock      *clock.Clock
	Log        *slog.Logger
}

// Spec describes one service to the shell.
type Spec struct {
	Role  role.Role
	Watch []role.Role // whose snapshots it gets
	// Ignores names kinds of fact that need not wake it. It may get none of them, so [Step.Sequence]
	// may stay behind the journal's end until the next fact of another kind, such as a checkpoint.
	Ignores []string
	// Undeterred lets a service that has once caught up go on deciding while the bus is away or a write is stuck.
	// [Shell.Tell] and [Step.Promptly] then go ahead, while [Shell.Do] and [Step.After] wait as ever.
	Undeterred bool
	// Begin, if set, starts with [Shell.Go] the work that must not wait for the bus. The shell has no Bus, Tracer or Epoch yet.
	Begin func(sh *Shell)
	// Restore makes the service from its last snapshot, which is nil on a first start.
	// It may begin background work with [Shell.Go] and serve calls.
	Restore func(ctx context.Context, sh *Shell, saved *pb.Snapshot) (Service, error)
}

// StartError marks a failure that starting again will not cure, such as bad configuration.
type StartError struct{ error }

// BadStart wraps err, unless it is nil, in a [StartError].
func BadStart(err error) error {
	if err == nil {
		return nil
	}
	return StartError{err}
}

func (e StartError) Unwrap() error { return e.error }

// Shell is a running service's way to the outside. It is safe for concurrent use.
type Shell struct {
	Bus    *bus.Conn
	Clock  *clock.Clock
	Log    *slog.Logger
	Tracer *telemetry.Tracer
	Dir    statedir.Dir
	Epoch  string // names this life of the saved state; ids that include it are unique across the fleet
	// Damaged says that state which had been saved is gone. What is restored, if anything, is older.
	Damaged bool

	link  Link
	ctx   context.Context
	group *errgroup.Group
	jobs  chan func(*Step) // from Do
	news  chan func(*Step) // from Tell

	current  atomic.Bool
	gatherer Gatherer // nil if the service is none; set before current first is

	mu      sync.Mutex
	waiting []string
}

// Run runs a service until the context ends, which is no error, or it fails.
func Run(ctx context.Context, opts Options, spec Spec) error {
	unlock, err := opts.Dir.Lock(spec.Role)
	if err != nil {
		return BadStart(err)
	}
	defer unlock()

	inner, cancel := context.WithCancel(ctx)
	defer cancel()
	sh := &Shell{Clock: opts.Clock, Log: opts.Log, Dir: opts.Dir, jobs: make(chan func(*Step)), news: make(chan func(*Step)), waiting: []string{waitingForBus}}
	sh.group, sh.ctx = errgroup.WithContext(inner)
	sh.Go(func(ctx context.Context) error { return sh.serve(ctx, opts, spec) })
	err = sh.group.Wait()
	if sh.Tracer != nil {
		sh.Tracer.Close()
	}
	if sh.Bus != nil {
		sh.Bus.Close()
	}
	if ctx.Err() != nil {
		return nil
	}
	return err
}

func (sh *Shell) serve(ctx context.Context, opts Options, spec Spec) (err error) {
	waits := func(context.Context) []string { return sh.waitingFor() }
	if _, err := healthz.Serve(ctx, opts.HTTPListen, nil, healthz.Handler(waits)); err != nil {
		return BadStart(err)
	}
	if spec.Begin != nil {
		spec.Begin(sh)
	}
	if sh.Bus, err = bus.Await(ctx, opts.Dir.Credential(spec.Role), sh.Log); err != nil {
		return err
	}
	sh.link = sh.Bus
	if opts.Node != "" && opts.Node != sh.Bus.Node() {
		return BadStart(fmt.Errorf("the bus in %s serves node %q, not %q", opts.Dir, sh.Bus.Node(), opts.Node))
	}
	if sh.Tracer, err = telemetry.Open(ctx, spec.Role, sh.Bus.Node(), sh.Log); err != nil {
		return BadStart(err)
	}
	if err := bus.Status(spec.Role).Serve(ctx, sh.Bus, sh.status); err != nil {
		return err
	}
	l, err := restore(ctx, sh, spec)
	if err != nil {
		return err
	}
	sh.Go(func(ctx context.Context) error {
		return sh.Clock.WatchWall(ctx, func() { _ = sh.Do(ctx, func(*Step) {}) }) // fails only when the service stops
	})
	return l.run(ctx, spec.Watch)
}

// Go runs work in the background. Its context ends when the service stops, and [Run]
// waits for it. An error stops the service.
func (sh *Shell) Go(work func(context.Context) error) {
	sh.group.Go(func() error {
		if err := work(sh.ctx); err != nil && (sh.ctx.Err() == nil || !errors.Is(err, context.Canceled)) {
			return err
		}
		return nil
	})
}

// Do runs job on the loop, once the service has caught up, and returns when all that
// it did is committed. After an error the job may have run all the same, or be running.
// It must not be called from the loop.
func (sh *Shell) Do(ctx context.Context, job func(*Step)) error {
	return sh.submit(ctx, sh.jobs, job, (*Step).After)
}

// Tell is [Shell.Do] for news that must not wait for the bus. In an undeterred service it
// runs job while the bus is away too, and may return with nothing saved.
func (sh *Shell) Tell(ctx context.Context, job func(*Step)) error {
	return sh.submit(ctx, sh.news, job, (*Step).Promptly)
}

func (sh *Shell) submit(ctx context.Context, to chan<- func(*Step), job func(*Step), when func(*Step, func())) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(sh.ctx, cancel)()
	done := make(chan struct{})
	if wakeup.Send(ctx, to, func(step *Step) { job(step); when(step, func() { close(done) }) }) && wakeup.Wait(ctx, done) {
		return nil
	}
	return ctx.Err()
}
