package hub

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"

	"github.com/nats-io/nats.go"
	"google.golang.org/protobuf/proto"

	"github.com/npuguard/npuguard/internal/bus"
	"github.com/npuguard/npuguard/internal/model/fact"
	"github.com/npuguard/npuguard/internal/model/role"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

const (
	maxOrderID    = 256
	maxOrderBytes = 1 << 20
)

// checkOrder is applied by the sender, for a clear error, and by the node, which trusts nobody's.
func checkOrder(from role.Role, subject string, f *pb.Fact) error {
	switch {
	case !fact.Relayable(from, subject, f):
		return fmt.Errorf("%.40s is %w from the %.40s", cmp.Or(subject, "a fact of no kind"), ErrForbidden, from)
	case f.GetCommand().GetFleetOrder() != 0:
		return fmt.Errorf("a fleet's command to one node is %w", ErrForbidden)
	case f.GetId() == "" || len(f.GetId()) > maxOrderID:
		return fmt.Errorf("a command needs an id of 1 to %d bytes", maxOrderID)
	case proto.Size(f) > maxOrderBytes:
		return fmt.Errorf("a command may have %d bytes", maxOrderBytes)
	}
	return nil
}

// Send puts a command or an adoption in a node's journal, and returns once it is on that node's
// disk. The node sets the source and the stamp, and clears the epoch and the serial. The result
// shows, under the fact's id, in the Commands of the snapshot of the service that applies it.
//
// The hub keeps no order for a node that is away: that gives [bus.ErrUnreachable]. The fact may have
// been stored all the same, so send it again with the same id, which is applied only once.
func (c *Client) Send(ctx context.Context, node string, f *pb.Fact) (*pb.OrderReceipt, error) {
	subject := fact.KindOf(f).Subject
	if err := checkOrder(c.id.Role, subject, f); err != nil {
		return nil, fmt.Errorf("the command %w: %w", bus.ErrUnsendable, err)
	}
	return call[*pb.OrderReceipt](ctx, c, node, orderCalls+string(c.id.Role), f, nats.Header{headerSubject: {subject}})
}

// Probe asks a node how it is now. It gives [bus.ErrUnreachable] if the node is away.
func (c *Client) Probe(ctx context.Context, node string) (*pb.Presence, error) {
	return call[*pb.Presence](ctx, c, node, presenceKind, &pb.PresenceRequest{}, nil)
}

// call has the answer sent on a subject of the node's own, so that no other node can give it.
func call[Resp proto.Message](ctx context.Context, c *Client, node, kind string, req proto.Message, header nats.Header) (resp Resp, err error) {
	if err := CheckName(node); err != nil {
		return resp, err
	}
	msg, err := bus.Encode(bus.Subject(callPrefix, node, kind), req, "")
	if err != nil {
		return resp, err
	}
	maps.Copy(msg.Header, header)
	msg.Reply = bus.Subject(replyPrefix, node, rand.Text())
	answer, done, err := c.replies.expect(c.nc, msg.Reply)
	if err != nil {
		return resp, unreachable(err)
	}
	defer done()
	if err := c.nc.PublishMsg(msg); err != nil {
		return resp, unreachable(err)
	}
	ctx, cancel := context.WithTimeout(ctx, ioTimeout)
	defer cancel()
	var reply *nats.Msg
	select {
	case reply = <-answer:
	case <-ctx.Done():
		if errors.Is(ctx.Err(), context.Canceled) {
			return resp, ctx.Err()
		}
	}
	if reply == nil || reply.Header.Get("Status") == "503" { // no responders
		return resp, fmt.Errorf("node %s is %w", node, bus.ErrUnreachable)
	}
	if err := bus.ReplyError(reply); err != nil {
		return resp, err
	}
	return decode[Resp](reply)
}
