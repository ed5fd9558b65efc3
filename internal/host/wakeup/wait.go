package wakeup

import "context"

// Wait reports whether the channel yielded, or was closed, before the context ended.
func Wait[T any](ctx context.Context, from <-chan T) bool {
	select {
	case <-from:
		return true
	case <-ctx.Done():
		return false
	}
}

// Send reports whether the channel took the value before the context ended.
func Send[T any](ctx context.Context, to chan<- T, value T) bool {
	select {
	case to <- value:
		return true
	case <-ctx.Done():
		return false
	}
}
