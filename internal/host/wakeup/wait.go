package wakeup

import (
	"context"
	"io"
)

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

// Reader reads from r, and gives up when the context ends. A read that waits for a pipe or a keyboard would not notice Ctrl-C.
func Reader(ctx context.Context, r io.Reader) io.ReadCloser {
	piped, pipe := io.Pipe()
	go func() {
		defer context.AfterFunc(ctx, func() { pipe.CloseWithError(context.Cause(ctx)) })()
		_, err := io.Copy(pipe, r)
		pipe.CloseWithError(err)
	}()
	return piped
}
