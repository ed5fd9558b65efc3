package allocator

import (
	"context"
	"sync"

	"github.com/npuguard/npuguard/internal/host/wakeup"
)

// latest hands the newest of a series of values to any number of goroutines, and never blocks its writer.
type latest[T any] struct {
	mu      sync.Mutex
	value   T
	changed chan struct{}
}

// get returns the value, and a channel that is closed when there is a newer one.
func (l *latest[T]) get() (T, <-chan struct{}) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.changed == nil {
		l.changed = make(chan struct{})
	}
	return l.value, l.changed
}

func (l *latest[T]) set(value T) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.changed != nil {
		close(l.changed)
	}
	l.value, l.changed = value, nil
}

// await returns the value once it will do, or false when the context ends.
func (l *latest[T]) await(ctx context.Context, willDo func(T) bool) (T, bool) {
	for {
		value, changed := l.get()
		if willDo(value) {
			return value, true
		}
		if !wakeup.Wait(ctx, changed) {
			return value, false
		}
	}
}
