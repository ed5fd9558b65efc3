package bus

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// ErrUnsendable means that the message itself is at fault, so trying again is useless.
var ErrUnsendable = errors.New("cannot be sent")

// Publish appends a fact to the journal, and returns once it is on disk. It fills in
// the node and the source. After an error the fact may be stored all the same, so
// send it again with the same id.
func (c *Conn) Publish(ctx context.Context, f *pb.Fact) error {
	kind, err := FactKind(f)
	if err != nil {
		return fmt.Errorf("%w: %w", ErrUnsendable, err)
	}
	f.Node, f.Source = c.node, string(c.role)
	msg, err := Encode(Subject(JournalIngest, c.node, kind), f, f.GetTraceparent())
	if err != nil {
		return fmt.Errorf("%w: %w", ErrUnsendable, err)
	}
	msg.Header.Set(jetstream.MsgIDHeader, f.GetId())
	return c.store(ctx, msg)
}

// Save replaces this role's snapshot, and returns once it is on disk. It fills in the node and the source.
func (c *Conn) Save(ctx context.Context, s *pb.Snapshot) error {
	s.Node, s.Source = c.node, string(c.role)
	msg, err := Encode(Subject(StateIngest, c.node, StateKind(c.role)), s, "")
	if err != nil {
		return fmt.Errorf("%w: %w", ErrUnsendable, err)
	}
	return c.store(ctx, msg)
}

// store reads the stream's acknowledgement itself, so that it shares request's early exit.
func (c *Conn) store(ctx context.Context, msg *nats.Msg) error {
	ctx, cancel := context.WithTimeout(ctx, ioTimeout)
	defer cancel()
	reply, err := c.request(ctx, msg)
	if errors.Is(err, nats.ErrMaxPayload) {
		return fmt.Errorf("%d bytes for %s %w: %w", len(msg.Data), msg.Subject, ErrUnsendable, err)
	}
	if err != nil {
		return err
	}
	var ack struct{ Error *jetstream.APIError }
	if err := json.Unmarshal(reply.Data, &ack); err != nil {
		return fmt.Errorf("read the acknowledgement for %s: %w", msg.Subject, err)
	}
	if ack.Error != nil {
		return fmt.Errorf("store %s: %w", msg.Subject, ack.Error)
	}
	return nil
}
