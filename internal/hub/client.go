package hub

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/npuguard/npuguard/internal/bus"
	"github.com/npuguard/npuguard/internal/role"
)

// replyQueue is the room, in messages, of a client's synchronous subscriptions. Only calls make them, each for
// one answer, and the library's default would allocate 512 KiB for each.
const replyQueue = 4

// Connect opens a plain NATS connection, which reconnects for ever. It gives [bus.ErrUnreachable] if no server answers.
func (a Access) Connect(log *slog.Logger, extra ...nats.Option) (*nats.Conn, Identity, error) {
	if a.URL == "" || a.Credential == "" {
		return nil, Identity{}, errors.New("name the hub with --hub-url and --hub-credential")
	}
	if _, err := a.URLs(); err != nil {
		return nil, Identity{}, err
	}
	cred, err := ReadCredential(a.Credential)
	if err != nil {
		return nil, Identity{}, err
	}
	secure, err := a.TLS()
	if err != nil {
		return nil, Identity{}, err
	}
	nc, err := nats.Connect(a.URL, append([]nats.Option{
		nats.Name("npuguard " + cred.String()),
		nats.Secure(secure),
		nats.UserCredentials(a.Credential),
		nats.CustomInboxPrefix(cred.inbox()),
		nats.Timeout(ioTimeout),
		nats.PingInterval(ioTimeout),
		nats.MaxReconnects(-1),
		nats.ReconnectWait(250 * time.Millisecond),
		nats.ReconnectJitter(250*time.Millisecond, 250*time.Millisecond),
		nats.IgnoreAuthErrorAbort(), // the file may be renewed
		nats.ReconnectBufSize(-1),   // a buffer would deliver orders after their senders gave up
		nats.ErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) {
			if !errors.Is(err, nats.ErrSlowConsumer) { // what is dropped is read again
				log.Warn("the hub reported an error", "cause", err)
			}
		}),
	}, extra...)...)
	if errors.Is(err, nats.ErrAuthorization) {
		return nil, Identity{}, fmt.Errorf("the hub refuses %s, which may be revoked, expired or another hub's: %w", a.Credential, err)
	}
	if err != nil {
		return nil, Identity{}, fmt.Errorf("the hub at %s is %w: %w", a.URL, bus.ErrUnreachable, err)
	}
	return nc, cred.Identity, nil
}

// Client sees the whole fleet. It is safe for concurrent use. A method that gives
// [bus.ErrUnreachable] may be called again; feeds go on by themselves.
type Client struct {
	nc  *nats.Conn
	js  jetstream.JetStream
	id  Identity
	log *slog.Logger
}

// Dial connects with any credential but a node's, and fails at once if no server answers.
func Dial(a Access, log *slog.Logger) (*Client, error) {
	nc, id, err := a.Connect(log, nats.SyncQueueLen(replyQueue))
	if err != nil {
		return nil, err
	}
	c := &Client{nc: nc, id: id, log: log}
	if c.js, err = jetstream.NewWithAPIPrefix(nc, apiPrefix); err == nil {
		err = c.require(role.Observer, role.Operator, role.Cmwriter, AdminRole)
	}
	if err != nil {
		nc.Close()
		return nil, err
	}
	return c, nil
}

// Identity returns whom the client speaks for.
func (c *Client) Identity() Identity { return c.id }

// Close ends the connection. End the contexts of its feeds first.
func (c *Client) Close() { c.nc.Close() }

// ErrForbidden means that the credential's role may not do this.
var ErrForbidden = errors.New("not allowed")

// require says at once what the server would say only by never answering.
func (c *Client) require(roles ...role.Role) error {
	if !slices.Contains(roles, c.id.Role) {
		return fmt.Errorf("%w with the credential of %s: use one for the role %s", ErrForbidden, c.id, roles[0])
	}
	return nil
}

// info is answered by the stream's leader, so it is never behind. Its TimeStamp is the hub's clock.
func (c *Client) info(ctx context.Context, name string) (*jetstream.StreamInfo, error) {
	ctx, cancel := context.WithTimeout(ctx, ioTimeout)
	defer cancel()
	stream, err := c.js.Stream(ctx, name)
	if errors.Is(err, jetstream.ErrStreamNotFound) {
		return nil, ErrNoStreams
	}
	if err != nil {
		return nil, unreachable(err)
	}
	info := stream.CachedInfo()
	if info.Config.Replicas > 1 && (info.Cluster == nil || info.Cluster.Leader == "") {
		return nil, unreachable(fmt.Errorf("the stream %s has no leader", name))
	}
	return info, nil
}

// Now reads the hub's clock.
func (c *Client) Now(ctx context.Context) (time.Time, error) {
	info, err := c.info(ctx, stateStream)
	if err != nil {
		return time.Time{}, err
	}
	return info.TimeStamp, nil
}
