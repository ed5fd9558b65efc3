package bus

import (
	"context"
	"fmt"
	"net/url"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"golang.org/x/sync/errgroup"
	"google.golang.org/protobuf/proto"

	"github.com/npuguard/npuguard/internal/model/role"
	"github.com/npuguard/npuguard/internal/model/words"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

const (
	maxConcurrentCalls = 32   // for one Serve; further calls queue
	maxErrorBytes      = 1024 // of an error that is sent back
)

// Call is a request and reply: its subject after the node, and its two messages.
type Call[Req, Resp proto.Message] string

// RemoteError is the error with which a call was answered.
type RemoteError string

func (e RemoteError) Error() string { return string(e) }

// Ask makes the call once and waits until the context ends. It gives [ErrUnreachable]
// at once if nobody serves the call, but a server that dies after taking it sends nothing.
func (call Call[Req, Resp]) Ask(ctx context.Context, c *Conn, req Req) (resp Resp, err error) {
	return call.AskTraced(ctx, c, req, "")
}

// AskWithin is [Call.Ask] with a limit in real time.
func (call Call[Req, Resp]) AskWithin(ctx context.Context, c *Conn, req Req, limit time.Duration) (Resp, error) {
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	return call.Ask(ctx, c, req)
}

// AskTraced is [Call.Ask] with a traceparent header.
func (call Call[Req, Resp]) AskTraced(ctx context.Context, c *Conn, req Req, traceparent string) (resp Resp, err error) {
	msg, err := Encode(Subject(Public, c.node, string(call)), req, traceparent)
	if err != nil {
		return resp, err
	}
	reply, err := inSession(ctx, c, msg.Subject, func(ctx context.Context) (*nats.Msg, error) { return c.nc.RequestMsgWithContext(ctx, msg) })
	if err != nil {
		return resp, err
	}
	if err := ReplyError(reply); err != nil {
		return resp, err
	}
	return Decode[Resp](reply.Data)
}

// ReplyError returns the [RemoteError] that a reply carries, or nil.
func ReplyError(reply *nats.Msg) error {
	text := reply.Header.Get(HeaderError)
	if text == "" {
		return nil
	}
	if plain, err := url.PathUnescape(text); err == nil {
		text = plain
	}
	return RemoteError(words.Valid(text))
}

// Serve answers the call, each in a goroutine of its own, until the context ends.
// It returns once the bus has the subscription, or will get it on reconnecting.
func (call Call[Req, Resp]) Serve(ctx context.Context, c *Conn, answer func(context.Context, Req) (Resp, error)) error {
	var running errgroup.Group
	running.SetLimit(maxConcurrentCalls)
	sub, err := c.nc.Subscribe(Subject(Public, c.node, string(call)), func(msg *nats.Msg) {
		// Any other reply subject would let the caller publish with our permissions.
		if !strings.HasPrefix(msg.Reply, InboxPrefix) {
			return
		}
		running.Go(func() error {
			c.answering.RLock()
			defer c.answering.RUnlock()
			_ = c.nc.PublishMsg(Respond(ctx, msg, answer)) // a caller that hears nothing asks again
			return nil
		})
	})
	if err != nil {
		return fmt.Errorf("serve %s: %w", call, err)
	}
	context.AfterFunc(ctx, func() { _ = sub.Unsubscribe() })
	_ = c.nc.FlushTimeout(ioTimeout) // fails only while disconnected
	return nil
}

// Settle waits until the calls that are being answered have had their replies sent.
func (c *Conn) Settle() {
	c.answering.Lock()
	defer c.answering.Unlock()
	_ = c.nc.FlushTimeout(ioTimeout) // fails only while disconnected
}

// Respond makes the reply to a call.
func Respond[Req, Resp proto.Message](ctx context.Context, msg *nats.Msg, answer func(context.Context, Req) (Resp, error)) *nats.Msg {
	var resp Resp
	var reply *nats.Msg
	req, err := Decode[Req](msg.Data)
	if err == nil {
		resp, err = answer(ctx, req)
	}
	if err == nil {
		reply, err = Encode(msg.Reply, resp, "")
	}
	if err != nil {
		reply = nats.NewMsg(msg.Reply)
		text := err.Error()
		// Escaped, so that a line break in the text cannot begin another header.
		reply.Header.Set(HeaderError, url.PathEscape(text[:min(len(text), maxErrorBytes)]))
	}
	return reply
}

// Decode reads a message's data.
func Decode[M proto.Message](data []byte) (M, error) {
	var zero M
	m := zero.ProtoReflect().New().Interface().(M)
	if err := proto.Unmarshal(data, m); err != nil {
		return zero, fmt.Errorf("decode %s: %w", proto.MessageName(m), err)
	}
	return m, nil
}

// Snapshot returns r's newest snapshot, or nil if it has never saved one.
func (c *Conn) Snapshot(ctx context.Context, r role.Role) (*pb.Snapshot, error) {
	resp, err := State.AskWithin(ctx, c, &pb.StateRequest{Source: string(r)}, ioTimeout)
	return resp.GetSnapshot(), err
}

// Page returns one page of the journal.
func (c *Conn) Page(ctx context.Context, req *pb.JournalRequest) (*pb.JournalResponse, error) {
	return Journal.AskWithin(ctx, c, req, ioTimeout)
}

// Probe asks a service how it is. One that is down gives [ErrUnreachable] at once, and a frozen one the end of patience.
func (c *Conn) Probe(ctx context.Context, r role.Role, patience time.Duration) (*pb.StatusResponse, error) {
	return Status(r).AskWithin(ctx, c, &pb.StatusRequest{}, patience)
}
