package bus

import (
	"context"
	"errors"
	"fmt"
	"maps"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"google.golang.org/protobuf/proto"

	"github.com/npuguard/npuguard/internal/model/fact"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// ErrUnsendable means that the message itself is at fault, so trying again is useless.
var ErrUnsendable = errors.New("cannot be sent")

// ErrDenied means that the bus does not let this role send the message.
var ErrDenied = errors.New("the bus does not allow it")

// Publish appends a fact to the journal, and returns once it is on disk. It fills in
// the node and the source. After an error the fact may be stored all the same, so
// send it again with the same id.
func (c *Conn) Publish(ctx context.Context, f *pb.Fact) error {
	kind := fact.KindOf(f)
	if !kind.Known() {
		return fmt.Errorf("fact %q is of no kind that this version knows, and %w", f.GetId(), ErrUnsendable)
	}
	f.Node, f.Source = c.node, string(c.role)
	before := c.nc.LastError()
	err := c.store(ctx, Subject(JournalIngest, c.node, kind.Subject), f, nats.Header{jetstream.MsgIDHeader: {f.GetId()}})
	// The server tells the connection of a refusal, and leaves the request to time out.
	if last := c.nc.LastError(); err != nil && errors.Is(last, nats.ErrPermissionViolation) && !errors.Is(last, before) {
		return fmt.Errorf("%s: %w", kind.Subject, ErrDenied)
	}
	return err
}

// Save replaces this role's snapshot, and returns once it is on disk. It fills in the node and the source.
func (c *Conn) Save(ctx context.Context, s *pb.Snapshot) error {
	s.Node, s.Source = c.node, string(c.role)
	return c.store(ctx, Subject(StateIngest, c.node, StateKind(c.role)), s, nil)
}

func (c *Conn) store(ctx context.Context, subject string, m proto.Message, header nats.Header) error {
	ctx, cancel := context.WithTimeout(ctx, ioTimeout)
	defer cancel()
	_, err := inSession(ctx, c, subject, func(ctx context.Context) (uint64, error) { return Store(ctx, c.nc, subject, m, header) })
	return err
}

// Store makes one attempt to put a message in the stream that takes the subject, and returns the
// sequence that it got. A stream's refusal is a [jetstream.APIError].
func Store(ctx context.Context, nc *nats.Conn, subject string, m proto.Message, header nats.Header) (uint64, error) {
	f, _ := m.(*pb.Fact)
	msg, err := Encode(subject, m, f.GetTraceparent())
	if err != nil {
		return 0, fmt.Errorf("%w: %w", ErrUnsendable, err)
	}
	maps.Copy(msg.Header, header)
	js, err := jetstream.New(nc) // only a view of the connection
	if err != nil {
		return 0, err
	}
	ack, err := js.PublishMsg(ctx, msg, jetstream.WithRetryAttempts(0))
	if refusal, ok := errors.AsType[*jetstream.APIError](err); ok {
		return 0, fmt.Errorf("store %s: %w", subject, refusal)
	}
	if errors.Is(err, nats.ErrMaxPayload) {
		return 0, fmt.Errorf("%d bytes for %s %w: %w", len(msg.Data), subject, ErrUnsendable, err)
	}
	if err != nil {
		return 0, err
	}
	return ack.Sequence, nil
}
