package dirwatch

import (
	"fmt"
	"path/filepath"
	"sync"

	"github.com/fsnotify/fsnotify"

	"github.com/npuguard/npuguard/internal/host/wakeup"
)

// Notifier is one arrangement of kernel watches.
type Notifier struct {
	Changed wakeup.Signal

	kernel *fsnotify.Watcher
	reader sync.WaitGroup
}

// Open gives a notifier that drops the events of paths that are not wanted. After an error it can only be closed, and Changed stays silent.
func Open(wanted func(path string) bool) (n *Notifier, err error) {
	n = &Notifier{Changed: wakeup.New()}
	if n.kernel, err = fsnotify.NewWatcher(); err != nil {
		return n, err
	}
	// fsnotify can hold its lock while it hands over an error, so the reader must not be whoever adds and closes.
	n.reader.Go(func() {
		for open := true; open; {
			var event fsnotify.Event
			select {
			case event, open = <-n.kernel.Events:
			case _, open = <-n.kernel.Errors: // events may have been lost, which counts as a change
			}
			if event.Name == "" || wanted(filepath.Clean(event.Name)) {
				n.Changed.Raise()
			}
		}
	})
	return n, nil
}

// Add watches a file, or a directory and its entries.
func (n *Notifier) Add(path string) error {
	if err := n.kernel.Add(path); err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	return nil
}

// Close ends every watch.
func (n *Notifier) Close() {
	if n.kernel != nil {
		_ = n.kernel.Close()
		n.reader.Wait()
	}
}
