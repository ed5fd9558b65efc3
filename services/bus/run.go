package bus

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/npuguard/npuguard/internal/bus/shell"
	"github.com/npuguard/npuguard/internal/host/retry"
	"github.com/npuguard/npuguard/internal/model/words"
)

// Real time, since these pace I/O.
const (
	// The time without a store doubles between these while the store keeps failing. The first failure costs none.
	leastOutage, longestOutage = time.Second, 8 * time.Second
	// steadyAfter is how long a store must have worked for its failure to count as the first.
	steadyAfter = 5 * time.Second
)

// errWrite stops a bus after a failed write, as a stream then refuses all others until it is opened again.
var errWrite = errors.New("a write has failed")

// Run runs a bus until the context ends, or it fails in a way that it cannot outlast. It calls started once
// it takes clients, with what tells its readiness.
//
// It starts again with new credentials if they are exposed, and with a new store if a write fails. While the
// disk takes no write it runs without a store. It then still carries calls, by which bad news gets out.
func Run(ctx context.Context, cfg Config, started func(waitingFor func() []string) error) error {
	var outage atomic.Pointer[string] // the cause, while there is no store
	announce := sync.OnceValue(func() error {
		return started(func() []string {
			if cause := outage.Load(); cause != nil {
				return []string{words.Save("its disk: %v", *cause)}
			}
			return nil
		})
	})
	disk, outages := &reserve{dir: cfg.Dir}, retry.Doubling(leastOutage, longestOutage)
	for failing := false; ; {
		began := time.Now()
		err := serve(ctx, cfg, announce, func(ctx context.Context) { <-ctx.Done() })
		if errors.Is(err, errExposed) {
			continue
		}
		if err == nil || errors.As(err, new(shell.StartError)) {
			return err
		}
		unwritable := disk.writable()
		if unwritable == nil && !errors.Is(err, errWrite) && !outOfRoom(err) {
			return err
		}
		if time.Since(began) > steadyAfter {
			failing = false
			outages.Reset()
		}
		if unwritable == nil && !failing {
			cfg.Log.Warn("opening the store again", "cause", err, "reserve_bytes", disk.held())
		} else {
			bare := cfg
			bare.storeless = words.Save("the bus cannot write to the disk of %s: %s", cfg.Dir, diskTrouble(cmp.Or(unwritable, err)))
			cfg.Log.Error("nothing can be saved, so the bus carries only bad news", "disk", bare.storeless, "cause", err)
			outage.Store(&bare.storeless)
			err := serve(ctx, bare, announce, func(ctx context.Context) { awaitDisk(ctx, disk, outages.NextBackOff()) })
			if err != nil && !errors.Is(err, errExposed) || ctx.Err() != nil {
				return err
			}
			outage.Store(nil)
		}
		failing = true
	}
}

// serve runs one server, until it stops or the wait is over.
func serve(ctx context.Context, cfg Config, announce func() error, wait func(context.Context)) error {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	s, err := Start(ctx, cfg)
	if err != nil {
		return err
	}
	if err = announce(); err == nil {
		wait(s.ctx)
	}
	stop()
	return errors.Join(err, s.Wait())
}

func awaitDisk(ctx context.Context, disk *reserve, least time.Duration) {
	for pause := least; retry.Pause(ctx, pause) && disk.writable() != nil; {
		pause = leastOutage
	}
}

// diskTrouble gives the system's own words, without the name of the file that was tried.
func diskTrouble(err error) string {
	if errno, ok := errors.AsType[syscall.Errno](err); ok {
		return errno.Error()
	}
	return "its writes keep failing"
}
