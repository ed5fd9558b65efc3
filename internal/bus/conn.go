package bus

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"google.golang.org/protobuf/proto"

	"github.com/npuguard/npuguard/internal/host/retry"
	"github.com/npuguard/npuguard/internal/model/role"
)

// Real time, since these bound I/O.
const (
	retryWait = 50 * time.Millisecond
	ioTimeout = 10 * time.Second
)

// plainTries is how often a first handshake is tried. The bus greets a client that was slow to begin one in plain text.
const plainTries = 5

// ErrUnreachable means that the bus, or the service called, is not there. The request may be tried again.
var ErrUnreachable = errors.New("not reachable")

// ErrUnserved is the [ErrUnreachable] of a request that surely reached nobody. Any other may have been delivered.
var ErrUnserved = fmt.Errorf("%w", ErrUnreachable)

// Conn is one role's connection to a node's bus. It reconnects for ever, reading
// its credential again each time, as a restarted bus has new passwords and may have another port.
type Conn struct {
	nc   *nats.Conn
	node string
	role role.Role
	log  *slog.Logger

	answering sync.RWMutex // read-locked for each call that is being answered

	mu      sync.Mutex
	session context.Context // ends when messages may have been missed
	restart context.CancelFunc
}

// Dial connects with the credential in the given file, and fails at once if the bus is not running.
// Nothing is sent to, or taken from, a listener that has not proved to be the bus.
func Dial(credentialFile string, log *slog.Logger) (*Conn, error) {
	d := &dialer{file: credentialFile}
	cred, err := d.read()
	if err != nil {
		return nil, err
	}
	c := &Conn{node: cred.Node, role: role.Role(cred.User), log: log}
	c.interrupt()
	options := append(d.options(),
		nats.Name("npuguard "+cred.User),
		nats.CustomInboxPrefix(cred.InboxPrefix),
		nats.MaxReconnects(-1),
		nats.ReconnectWait(retryWait),
		nats.ReconnectJitter(retryWait, retryWait),
		nats.IgnoreAuthErrorAbort(),
		nats.ReconnectBufSize(-1), // a buffer would deliver calls after their callers gave up
		nats.DisconnectErrHandler(func(*nats.Conn, error) { c.interrupt() }),
		nats.ErrorHandler(c.asyncError),
	)
	for range plainTries {
		if c.nc, err = nats.Connect(cred.URL, options...); !spokePlain(err) {
			break
		}
	}
	switch {
	case unproven(err):
		return nil, fmt.Errorf("the bus is %w, and what listens at %s is %w: %w", ErrUnreachable, cred.URL, ErrUnverified, err)
	case err != nil:
		return nil, fmt.Errorf("the bus at %s is %w: %w", cred.URL, ErrUnreachable, err)
	}
	return c, nil
}

// Await is [Dial] that waits for the bus to come up.
func Await(ctx context.Context, credentialFile string, log *slog.Logger) (*Conn, error) {
	var c *Conn
	err := Retry(ctx, log, "waiting for the bus", func() (err error) {
		c, err = Dial(credentialFile, log)
		return err
	})
	return c, err
}

// Retry calls try until it succeeds or the context ends. It warns once, and only if
// the failure lasts a second, since waiting briefly for another process is routine.
func Retry(ctx context.Context, log *slog.Logger, what string, try func() error) error {
	start, warned := time.Now(), false
	for backoff := retry.Doubling(retryWait/5, 5*retryWait); ; {
		err := try()
		if err == nil {
			return nil
		}
		if !warned && ctx.Err() == nil && time.Since(start) > time.Second {
			log.Warn(what, "cause", err)
			warned = true
		}
		if !retry.Pause(ctx, backoff.NextBackOff()) {
			return ctx.Err()
		}
	}
}

// Node returns the name of the node whose bus this is.
func (c *Conn) Node() string { return c.node }

// Close ends the connection.
func (c *Conn) Close() {
	c.nc.Close()
	c.interrupt()
}

func (c *Conn) asyncError(_ *nats.Conn, _ *nats.Subscription, err error) {
	if errors.Is(err, nats.ErrSlowConsumer) {
		c.interrupt()
		return
	}
	c.log.Warn("the bus reported an error", "cause", err)
}

// interrupt ends the session, which makes feeds catch up again.
func (c *Conn) interrupt() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.restart != nil {
		c.restart()
	}
	c.session, c.restart = context.WithCancel(context.Background())
}

func (c *Conn) currentSession() context.Context {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.session
}

// inSession gives a request up as soon as the session ends, as the reply may then never come.
func inSession[Reply any](ctx context.Context, c *Conn, subject string, request func(context.Context) (Reply, error)) (Reply, error) {
	session := c.currentSession()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(session, cancel)()
	reply, err := request(ctx)
	switch {
	case errors.Is(err, nats.ErrNoResponders), errors.Is(err, jetstream.ErrNoStreamResponse):
		err = fmt.Errorf("%s is %w", subject, ErrUnserved)
	case err != nil && !errors.Is(err, ErrUnsendable) && (session.Err() != nil || !c.nc.IsConnected()):
		err = fmt.Errorf("%s is %w", subject, ErrUnreachable)
	}
	return reply, err
}

// Encode makes a message that names its type.
func Encode(subject string, m proto.Message, traceparent string) (*nats.Msg, error) {
	data, err := proto.Marshal(m)
	if err != nil {
		return nil, fmt.Errorf("encode for %s: %w", subject, err)
	}
	msg := nats.NewMsg(subject)
	msg.Data = data
	msg.Header.Set(HeaderType, string(proto.MessageName(m)))
	if traceparent != "" {
		msg.Header.Set(HeaderTraceparent, traceparent)
	}
	return msg, nil
}
