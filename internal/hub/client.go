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
	"github.com/npuguard/npuguard/internal/model/role"
)

// Client sees the whole fleet. It is safe for concurrent use. A method that gives
// [bus.ErrUnreachable] may be called again; feeds go on by themselves.
type Client struct {
	nc  *nats.Conn
	js  jetstream.JetStream
	id  Identity
	log *slog.Logger

	replies replies
	wanted  func(node string) bool // nil for all
}

// Dial connects with any credential but a node's, and fails at once if no server answers.
func Dial(a Access, log *slog.Logger) (*Client, error) {
	nc, id, err := a.Connect(log)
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

// Narrow has feeds and [Client.LoadWriter] pass over other nodes, before their messages are decoded. Call it before any of those.
func (c *Client) Narrow(wanted func(node string) bool) { c.wanted = wanted }

func (c *Client) wants(s bus.Stored) bool {
	if c.wanted == nil {
		return true
	}
	node, _ := bus.Split(s.Origin)
	return c.wanted(node)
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

// info is answered by the stream's leader, so it is never behind. Its TimeStamp is the hub's clock. Options cost a second request.
func (c *Client) info(ctx context.Context, name string, opts ...jetstream.StreamInfoOpt) (*jetstream.StreamInfo, error) {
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
	if len(opts) > 0 {
		info, err = stream.Info(ctx, opts...)
	}
	return info, unreachable(err)
}

// Now reads the hub's clock.
func (c *Client) Now(ctx context.Context) (time.Time, error) {
	info, err := c.info(ctx, stateStream)
	if err != nil {
		return time.Time{}, err
	}
	return info.TimeStamp, nil
}
