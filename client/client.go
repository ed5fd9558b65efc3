// Package client reads what npuguard knows and does on one node: its facts as they happen, their
// history, its lasting record, and the newest state of each service. It changes nothing.
//
// The messages are those of package npuguardv1. Their schema only grows, so a program built with
// one version can read any other; it should expect kinds of fact that it does not know.
//
// # Promises
//
//   - Facts come in the one order of the node's journal, and only once they are on disk.
//   - A subscription misses nothing and repeats nothing, across disconnects and restarts of npuguard,
//     however slowly it is read. A slow reader holds npuguard up in no way.
//   - The same holds across a restart of your program, if it resumes from the [Position] of the last
//     fact that it handled.
//   - The journal keeps 30 days or 256 MiB. If facts have gone unread, you are told: see [ErrGap].
//
// One exception: a command that is sent again after more than two minutes is in the journal twice,
// with the same id. The services apply only the first.
package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/npuguard/npuguard/internal/bus"
	"github.com/npuguard/npuguard/internal/model/role"
)

// Errors that callers act on. Test for them with [errors.Is].
var (
	// ErrGap means that part of the journal expired, or was wiped, before it was read. What it held
	// cannot be told, so it may have had no fact of the kind asked for. Reading can go on.
	ErrGap = errors.New("part of the journal is gone unread")
	// ErrClosed means that [Client.Close] was called.
	ErrClosed = errors.New("the client is closed")
	// ErrUnreachable means that the node's bus is down. The client is reconnecting, so try again.
	ErrUnreachable = bus.ErrUnreachable
	// ErrNoState means that a service has never saved its state on this node.
	ErrNoState = errors.New("no state has been saved")
)

// Options says how to reach a node.
type Options struct {
	// Credential is the file creds/observer/nats.json of npuguard's state directory, or the
	// operator's. It holds the bus's address too, and is read again on each reconnect.
	Credential string
	// Log is told when the bus stays away. It defaults to [slog.Default].
	Log *slog.Logger
}

// Client is a connection to one node. It reconnects for ever, and is safe for concurrent use.
type Client struct {
	conn  *bus.Conn
	open  context.Context
	close context.CancelFunc
}

// Connect waits until the node's bus can be reached, or ctx ends. After that ctx plays no part.
// A credential file that exists and is of no use is an error at once.
func Connect(ctx context.Context, opts Options) (*Client, error) {
	if opts.Credential == "" {
		return nil, errors.New("name a credential file, such as /var/lib/npuguard/creds/observer/nats.json")
	}
	log := cmp.Or(opts.Log, slog.Default())
	cred, err := bus.AwaitCredential(ctx, opts.Credential, log)
	if err != nil {
		return nil, err
	}
	if r := role.Role(cred.User); r != role.Observer && r != role.Operator {
		return nil, fmt.Errorf("%s is the credential of %.40q: use the observer's", opts.Credential, cred.User)
	}
	c := &Client{}
	if stopped := bus.Retry(ctx, log, "waiting for the bus", func() error {
		c.conn, err = bus.Dial(opts.Credential, log)
		return err
	}); stopped != nil {
		return nil, fmt.Errorf("%w: %w", stopped, err)
	}
	c.open, c.close = context.WithCancel(context.Background())
	return c, nil
}

// Node returns the node's name.
func (c *Client) Node() string { return c.conn.Node() }

// Close ends the connection. Subscriptions and later calls give [ErrClosed].
func (c *Client) Close() {
	c.close()
	c.conn.Close()
}

// explain tells a client that was closed from a bus that is away.
func (c *Client) explain(err error) error {
	if err != nil && c.open.Err() != nil {
		return ErrClosed
	}
	return err
}

// bodyField returns the field in which an envelope carries an M.
func bodyField[M proto.Message](envelope proto.Message) (protoreflect.FieldDescriptor, error) {
	var body M
	if any(body) != nil {
		fields := envelope.ProtoReflect().Descriptor().Oneofs().ByName("body").Fields()
		for i := range fields.Len() {
			if f := fields.Get(i); f.Message() == body.ProtoReflect().Descriptor() {
				return f, nil
			}
		}
	}
	return nil, fmt.Errorf("%T is not the body of a %s", body, proto.MessageName(envelope))
}
