package bus

import (
	"context"
	"errors"
	"log/slog"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/npuguard/npuguard/internal/host/dirwatch"
	"github.com/npuguard/npuguard/internal/host/statedir"
)

// chmodTime lets a recursive chmod finish, so that it is undone in one go.
const chmodTime = 200 * time.Millisecond

// errExposed stops a bus whose credentials were laid open. That ends every session made with them.
var errExposed = errors.New("credentials were exposed")

// mend puts the state directory's modes right, and reports whether credentials had to go.
func mend(dir statedir.Dir, log *slog.Logger) (exposed bool, err error) {
	done, err := dir.Mend()
	if len(done.Closed) > 0 {
		// No warning: kubelet makes each service's folder readable by all.
		log.Info("closed parts of the state directory to other users", "count", len(done.Closed), "first", done.Closed[0])
	}
	if len(done.Removed) > 0 {
		log.Warn("credentials were open to every user, and are being replaced; copies and grants of them must be made again", "files", done.Removed)
	}
	if issued := filepath.Join(string(dir), "hub", "credential"); slices.Contains(done.Closed, issued) {
		log.Warn("the node's credential for the hub was open to every user; revoke it at the hub", "file", issued)
	}
	return len(done.Removed) > 0, err
}

// guard mends the state directory whenever it is opened up, until the context ends.
func guard(ctx context.Context, dir statedir.Dir, log *slog.Logger, stopBus func(error)) (wait func()) {
	var guarding sync.WaitGroup
	guarding.Go(func() {
		failing := false
		dirwatch.Watch{Dirs: dir.Guarded(), Delay: chmodTime}.Run(ctx, log, func() {
			exposed, err := mend(dir, log)
			if err != nil && !failing {
				log.Error("cannot put the state directory's modes right", "cause", err)
			}
			if failing = err != nil; exposed {
				stopBus(errExposed)
			}
		})
	})
	return guarding.Wait
}
