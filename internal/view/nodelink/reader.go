package nodelink

import (
	"context"
	"fmt"

	"github.com/npuguard/npuguard/internal/bus"
	"github.com/npuguard/npuguard/internal/view/status"
)

// Reader is an observer's node, read as any other [Node] is.
type Reader struct {
	*bus.Conn
	observer *Observer
}

// Reader fails if the bus has never been reached.
func (o *Observer) Reader() (Reader, error) {
	conn := o.Conn()
	if conn == nil {
		return Reader{}, fmt.Errorf("the bus is %w", bus.ErrUnreachable)
	}
	return Reader{conn, o}, nil
}

// Status is [Observer.Look], so callers share the answer and must not change it.
func (r Reader) Status(context.Context) (*status.Node, error) {
	view, err := r.observer.Look()
	return &view.Node, err
}
