// Package dirwatch says when a directory's entries may have changed, with inotify or without.
package dirwatch

import (
	"context"
	"log/slog"
	"path/filepath"
	"time"

	"github.com/npuguard/npuguard/internal/host/retry"
)

// pollEvery is real time, as it only paces I/O.
const pollEvery = time.Second

// Watch is an interest in some directories and their entries.
type Watch struct {
	Dirs  []string
	Only  func(name string) bool // the entries that matter; nil for all
	Delay time.Duration          // real time that is left to the author of a change to finish it
}

// Run calls look once the watch stands, and again after each change, until the context ends. If the
// kernel refuses a watch, as on a node that has run out of inotify instances, it looks every second.
func (w Watch) Run(ctx context.Context, log *slog.Logger, look func()) {
	n, err := Open(func(path string) bool { return w.Only == nil || w.Only(filepath.Base(path)) })
	for i := 0; err == nil && i < len(w.Dirs); i++ {
		err = n.Add(w.Dirs[i])
	}
	defer n.Close()
	var poll <-chan time.Time
	if err != nil {
		log.Warn("cannot watch a directory, so polling it; check the fs.inotify limits", "dir", w.Dirs[0], "every", pollEvery, "cause", err)
		poll = time.Tick(pollEvery)
	}
	for ctx.Err() == nil {
		select {
		case <-n.Changed: // this look will see it
		default:
		}
		look()
		select {
		case <-ctx.Done():
		case <-n.Changed:
		case <-poll:
		}
		retry.Pause(ctx, w.Delay)
	}
}
