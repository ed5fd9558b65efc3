// Package supervisor keeps child processes running.
package supervisor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os/exec"
	"runtime"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/npuguard/npuguard/internal/host/retry"
)

// ExitBadStart is the status of a process that starting again will not help (EX_CONFIG).
const ExitBadStart = 78

// Real time: these pace processes, and decide nothing about chips.
const (
	firstBackoff = 100 * time.Millisecond
	maxBackoff   = 10 * time.Second
	steadyAfter  = 30 * time.Second // a child that lived this long starts its back-off afresh
	stopGrace    = 10 * time.Second // between SIGTERM and SIGKILL
)

// ErrBadStart means that a child refused its first start. It has printed why.
var ErrBadStart = errors.New("could not start")

// Child is one process to keep running.
type Child struct {
	Name       string
	Args       []string
	Executable string // if it is not the supervisor's
}

// Supervisor starts children from one executable.
type Supervisor struct {
	Executable string
	Env        []string // nil for this process's own
	Output     io.Writer
	Log        *slog.Logger
	// Init is for a container's first process, to which fall the workers of a service that was
	// killed. It has them reaped, so the process must start no children but the supervised ones.
	Init bool
}

// Run keeps base and the others running until the context ends. It stops base last,
// since the others need it until they have gone.
func (s Supervisor) Run(ctx context.Context, base Child, others ...Child) error {
	b := &brood{kept: map[int]bool{}}
	if s.Init {
		var reaper sync.WaitGroup
		reaping, stop := context.WithCancel(context.WithoutCancel(ctx))
		reaper.Go(func() { b.reapOrphans(reaping) })
		defer reaper.Wait()
		defer stop()
	}
	baseCtx, stopBase := context.WithCancel(context.WithoutCancel(ctx))
	defer stopBase()
	all, ctx := errgroup.WithContext(ctx)
	all.Go(func() error { return s.keep(baseCtx, b, base) })
	all.Go(func() error {
		defer stopBase()
		rest, ctx := errgroup.WithContext(ctx)
		for _, c := range others {
			rest.Go(func() error { return s.keep(ctx, b, c) })
		}
		return rest.Wait()
	})
	return all.Wait()
}

func (s Supervisor) keep(ctx context.Context, b *brood, c Child) error {
	// The kernel sends Pdeathsig when the thread that forked ends, so that thread must be kept.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	backoff := retry.Doubling(firstBackoff, maxBackoff)
	for first := true; ; first = false {
		cmd := exec.CommandContext(ctx, cmp.Or(c.Executable, s.Executable), c.Args...)
		cmd.Args[0] = "npuguard"
		cmd.Env, cmd.Stdout, cmd.Stderr = s.Env, s.Output, s.Output
		// A group of its own, so that Ctrl-C reaches only the supervisor, which stops the children in order.
		cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGTERM}
		cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) }
		cmd.WaitDelay = stopGrace
		began := time.Now()
		err := b.run(cmd)
		if ctx.Err() != nil {
			return nil // it was asked to stop, so how it went is of no interest
		}
		// Later on, a service that cannot start must not take the others down with it.
		if first && cmd.ProcessState.ExitCode() == ExitBadStart {
			return fmt.Errorf("the %s %w", c.Name, ErrBadStart)
		}
		if time.Since(began) > steadyAfter {
			backoff.Reset()
		}
		wait := backoff.NextBackOff()
		s.Log.Warn("a service ended, and will be started again", "name", c.Name, "cause", err, "in", wait.Round(time.Millisecond))
		if !retry.Pause(ctx, wait) {
			return nil
		}
	}
}
