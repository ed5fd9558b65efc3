// Package dirwatch says when a directory's entries may have changed, with inotify or without.
package dirwatch

import (
	"errors"
	"fmt"
	"log/slog"
	"path/filepath"
	"sync"
	"time"

	"github.com/fsnotify/fsnotify"

	"github.com/npuguard/npuguard/internal/host/wakeup"
)

// pollEvery is real time, as it only paces I/O.
const pollEvery = time.Second

// Watch raises changed after each change to one of the directories or to an entry of it, until stop
// is called. If the kernel refuses a watch, as on a node that has run out of inotify instances, it
// raises changed every second instead.
func Watch(log *slog.Logger, dirs ...string) (changed wakeup.Signal, stop func()) {
	return WatchNames(log, func(string) bool { return true }, dirs...)
}

// WatchNames is [Watch] for only some of the entries.
func WatchNames(log *slog.Logger, wanted func(name string) bool, dirs ...string) (changed wakeup.Signal, stop func()) {
	changed = wakeup.New()
	var raiser sync.WaitGroup
	notifier, err := notify(dirs)
	if err == nil {
		raiser.Go(func() {
			for open := true; open; {
				var event fsnotify.Event
				select {
				case event, open = <-notifier.Events:
				case _, open = <-notifier.Errors: // events may have been lost, which counts as a change
				}
				if event.Name == "" || wanted(filepath.Base(event.Name)) {
					changed.Raise()
				}
			}
		})
		return changed, func() { _ = notifier.Close(); raiser.Wait() }
	}
	log.Warn("cannot watch a directory, so polling it; check the fs.inotify limits", "dir", dirs[0], "every", pollEvery, "cause", err)
	stopped := make(chan struct{})
	raiser.Go(func() {
		for {
			select {
			case <-time.After(pollEvery):
				changed.Raise()
			case <-stopped:
				return
			}
		}
	})
	return changed, func() { close(stopped); raiser.Wait() }
}

func notify(dirs []string) (*fsnotify.Watcher, error) {
	notifier, err := fsnotify.NewWatcher()
	if err != nil {
		return nil, err
	}
	for _, dir := range dirs {
		if err := notifier.Add(dir); err != nil {
			return nil, errors.Join(fmt.Errorf("%s: %w", dir, err), notifier.Close())
		}
	}
	return notifier, nil
}
