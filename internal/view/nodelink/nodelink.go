// Package nodelink is where a command gets one node's data and sends its orders: the node's own bus, or the hub.
package nodelink

import (
	"context"
	"fmt"
	"time"

	"github.com/npuguard/npuguard/internal/bus"
	"github.com/npuguard/npuguard/internal/host/clock"
	"github.com/npuguard/npuguard/internal/model/words"
	"github.com/npuguard/npuguard/internal/view/history"
	"github.com/npuguard/npuguard/internal/view/status"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// Node is the way to one node. Sequences and positions mean something only to the source that gave them.
type Node interface {
	history.Source
	// Via names what is asked: "bus" or "hub".
	Via() string
	Status(context.Context) (*status.Node, error)
	// Follow delivers the entries after the position, as [bus.Conn.Follow] does.
	Follow(context.Context, *pb.Position) (<-chan bus.Update, error)
	// Send fails only if the command is not known to be stored.
	Send(context.Context, *pb.Command) (Result, error)
	// Post stores a command that gets no answer.
	Post(context.Context, *pb.Command) error
	// Now reads the node's own clocks.
	Now(context.Context) (*pb.Stamp, error)
}

// Local is a node's own bus.
type Local struct {
	*bus.Conn
	Clock    *clock.Clock
	Patience time.Duration // after which a service counts as frozen
	Lang     words.Lang    // of the status
}

// Via implements [Node].
func (Local) Via() string { return "bus" }

// Now implements [Node].
func (l Local) Now(context.Context) (*pb.Stamp, error) { return l.Clock.Now().Proto(), nil }

// Status implements [Node].
func (l Local) Status(ctx context.Context) (*status.Node, error) {
	in, err := collect(ctx, l.Conn, l.Patience)
	if err != nil {
		return nil, fmt.Errorf("the bus does not answer: %w", err)
	}
	in.Clocks, in.Lang = l.Clock.Now(), l.Lang
	return new(status.Build(in, in.Clocks.Wall)), nil
}

// Follow implements [Node].
func (l Local) Follow(ctx context.Context, from *pb.Position) (<-chan bus.Update, error) {
	return l.Conn.Follow(ctx, from)
}
