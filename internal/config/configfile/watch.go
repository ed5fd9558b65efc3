package configfile

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"iter"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/npuguard/npuguard/internal/host/dirwatch"
	"github.com/npuguard/npuguard/internal/model/pick"
)

// These pace I/O and decide nothing, so they run on real time.
const (
	// settleTime is the quiet that marks the end of a save.
	settleTime = 200 * time.Millisecond
	// longestSettle keeps a writer that never pauses from hiding every change.
	longestSettle = 2 * time.Second
	// retryTime is how often the files are read while the kernel refuses to watch them.
	retryTime = 5 * time.Second
	// recheckTime is how often they are read all the same. The kernel does not hear of an edit
	// on another host of a network file system, nor of a mount over the directory.
	recheckTime = time.Minute
)

// maxLinks is how many symbolic links Linux follows in one path.
const maxLinks = 40

// Watch calls changed once the configuration files in dir are being watched, and again after each
// change to them, until ctx ends; it then returns nil. Calls come from the caller's goroutine. A
// change during a call leads to another, and a call may find nothing changed.
//
// It watches every step of the way to each file, so neither dir nor the files need exist, and any
// directory or link on the way may be replaced. It also polls: seldom, but often while the kernel
// refuses a watch, as on a node that has run out of inotify instances.
func Watch(ctx context.Context, dir string, changed func()) error {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return fmt.Errorf("watching the configuration: %w", err)
	}
	paths := pick.Each(Names(), func(name string) string { return filepath.Join(dir, name) })
	WatchPaths(ctx, slices.Values(paths), changed)
	return nil
}

// WatchPaths is [Watch] on files at absolute paths, which are listed anew after each change.
// Each is being watched before the next is asked for, so one file may name the others.
func WatchPaths(ctx context.Context, paths iter.Seq[string], changed func()) {
	watchPaths(ctx, paths, recheckTime, changed)
}

func watchPaths(ctx context.Context, paths iter.Seq[string], recheck time.Duration, changed func()) {
	polling := false
	for ctx.Err() == nil {
		// A new watch for each change, since the way to the files may now be another. What happens
		// between two watches is not lost: changed reads the files after the new one stands.
		w, err := newWatch(paths)
		pause := recheck
		if err != nil {
			pause = retryTime
			if !polling {
				slog.Warn("cannot watch the configuration, so polling it; check the fs.inotify limits",
					"every", retryTime, "err", err)
			}
		}
		polling = err != nil
		changed()
		select {
		case <-ctx.Done():
		case <-time.After(pause):
		case <-w.Changed:
			w.settle(ctx)
		}
		w.Close()
	}
}

// watch follows the way to some files.
type watch struct {
	*dirwatch.Notifier
	// steps holds, as keys, the paths on the way to the files. Their neighbours' events are dropped.
	steps sync.Map
}

// newWatch gives a watch even with an error, which means that it may miss changes.
func newWatch(paths iter.Seq[string]) (w *watch, err error) {
	w = &watch{}
	w.Notifier, err = dirwatch.Open(func(path string) bool {
		_, ours := w.steps.Load(path)
		return ours
	})
	if err != nil {
		return w, err
	}
	for path := range paths {
		err = errors.Join(err, w.follow(path))
	}
	return w, err
}

// follow resolves path as the kernel does. It watches each directory before it looks inside, so
// whatever changes after the look raises an event.
func (w *watch) follow(path string) error {
	at, rest, links := "/", strings.Split(path, "/"), 0
	var refused error
	for len(rest) > 0 && links <= maxLinks {
		next := filepath.Join(at, rest[0])
		rest = rest[1:]
		if next == at {
			continue
		}
		w.steps.Store(next, true)
		err := w.add(at)
		info, statErr := os.Lstat(next)
		// A parent that we may cross but not list is common, and a plain directory in it seldom moves.
		if crossed := statErr == nil && info.IsDir(); !crossed || !errors.Is(err, fs.ErrPermission) {
			refused = errors.Join(refused, err)
		}
		if statErr != nil {
			break
		}
		if info.Mode().IsRegular() {
			// A file that is mounted by itself is written through another directory.
			return errors.Join(refused, w.add(next))
		}
		target, linkErr := os.Readlink(next)
		// The root of another process is not where its link says, but the kernel finds it by this name.
		if otherRoot, _ := filepath.Match("/proc/*/root", next); linkErr != nil || otherRoot {
			at = next
			continue
		}
		if filepath.IsAbs(target) {
			at = "/"
		}
		rest, links = append(strings.Split(target, "/"), rest...), links+1
	}
	return refused
}

func (w *watch) add(path string) error {
	// If it has just gone, the watch on its parent says so.
	if err := w.Add(path); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

func (w *watch) settle(ctx context.Context) {
	limit := time.After(longestSettle)
	for {
		select {
		case <-w.Changed:
		case <-time.After(settleTime):
			return
		case <-limit:
			return
		case <-ctx.Done():
			return
		}
	}
}
