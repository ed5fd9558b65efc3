package nodelink

import (
	"context"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sync/singleflight"

	"github.com/npuguard/npuguard/internal/bus"
	"github.com/npuguard/npuguard/internal/bus/shell"
	"github.com/npuguard/npuguard/internal/model/role"
	"github.com/npuguard/npuguard/internal/view/status"
)

// Real time, and well within the ten seconds that Prometheus gives a scrape.
const (
	servicePatience = 2 * time.Second
	// BusPatience is how long a request waits for the bus.
	BusPatience = 4 * time.Second
)

// Observer reads a node's bus for the metrics and the page. It can change nothing, and asks only when asked. It is safe for concurrent use.
type Observer struct {
	ctx      context.Context
	opts     shell.Options
	expected []role.Role
	conn     *bus.Conn // set before joined is closed
	joined   chan struct{}
	looking  singleflight.Group
}

// View is a node at one time. It is shared between callers, so none may change it.
type View struct {
	Input status.Input
	Node  status.Node
}

// Observe connects in the background, until the context ends. Expected lists the services that should run.
// If it is nil, the allocator is expected once it has run on the node, and the others always.
func Observe(ctx context.Context, opts shell.Options, expected []role.Role) *Observer {
	o := &Observer{ctx: ctx, opts: opts, expected: expected, joined: make(chan struct{})}
	go func() {
		conn, err := bus.Await(ctx, opts.Dir.Credential(role.Observer), opts.Log)
		if err == nil {
			o.conn = conn
			close(o.joined)
			context.AfterFunc(ctx, conn.Close)
		}
	}()
	return o
}

// Conn returns the connection, or [bus.ErrUnreachable] if the bus has never been reached.
func (o *Observer) Conn() (*bus.Conn, error) {
	select {
	case <-o.joined:
		return o.conn, nil
	default:
		return nil, fmt.Errorf("the bus is %w", bus.ErrUnreachable)
	}
}

// Await is [Observer.Conn] that waits until the bus has been reached, or the context ends.
func (o *Observer) Await(ctx context.Context) (*bus.Conn, error) {
	select {
	case <-o.joined:
		return o.conn, nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// Look asks how the node is. Callers that come together share one round of questions.
func (o *Observer) Look() (View, error) {
	view, err, _ := o.looking.Do("", func() (any, error) { return o.look() })
	return view.(View), err
}

func (o *Observer) look() (View, error) {
	conn, err := o.Conn()
	if err != nil {
		return View{}, err
	}
	ctx, cancel := context.WithTimeout(o.ctx, BusPatience)
	defer cancel()
	in, err := collect(ctx, conn, servicePatience)
	if err != nil {
		return View{}, err
	}
	node := status.Build(in, o.opts.Clock.Now().Wall)
	for i, s := range node.Services {
		switch expected := slices.Contains(o.expected, s.Name); {
		case expected && s.State == status.Unused:
			node.Services[i].State = status.Down
		case !expected && o.expected != nil && s.State == status.Down:
			node.Services[i].State = status.Unused
		}
	}
	return View{in, node}, nil
}
