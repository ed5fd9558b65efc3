package client

import (
	"context"
	"iter"

	"google.golang.org/protobuf/proto"

	"github.com/npuguard/npuguard/internal/bus"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// Message is one fact of a subscription.
type Message[M proto.Message] struct {
	// Body is what was subscribed to.
	Body M
	// Fact is the whole fact, with its id, time and trace context.
	Fact *pb.Fact
	// Subject is what follows the node, such as "reset.started". It names even a kind that this version does not know.
	Subject string
	// Position is just after the fact. Save it once the fact is handled, to resume from.
	Position Position
}

// Subscribe yields the facts after from whose body is an M, such as *npuguardv1.ResetFinished, and
// then waits for more. With *npuguardv1.Fact as M it yields all of them.
//
// [ErrGap] comes with a Message that holds only the Position after the gap, and the loop may go on.
// Any other error is the last thing yielded: that of ctx, [ErrClosed], or that no fact holds an M.
// A bus that is away is no error. Nothing is read until the loop begins, and leaving it frees all.
func Subscribe[M proto.Message](ctx context.Context, c *Client, from Position) iter.Seq2[Message[M], error] {
	return func(yield func(Message[M], error) bool) {
		if err := follow(ctx, c, from, yield); err != nil {
			yield(Message[M]{}, c.explain(err))
		}
	}
}

// follow returns nil if yield has asked it to stop.
func follow[M proto.Message](ctx context.Context, c *Client, from Position, yield func(Message[M], error) bool) error {
	bodyOf, err := bodyReader[M]()
	if err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(c.open, cancel)()
	at := from.cursor()
	updates, err := c.conn.Follow(ctx, at)
	if err != nil {
		return err
	}
	// What had expired before a reader began at the start is no loss to it.
	begun := !from.isStart()
	for u := range updates {
		// Once ctx has ended the feed may drop an update and still deliver the next.
		if ctx.Err() != nil {
			break
		}
		switch u := u.(type) {
		case bus.CaughtUp:
			begun = true
		case bus.Jump:
			u.Apply(at)
			if u.Lost && begun {
				begun = false // a new journal that has expired in part takes two jumps, and is one gap
				if !yield(Message[M]{Position: Position{at: proto.CloneOf(at)}}, ErrGap) {
					return nil
				}
			}
		case bus.Entry:
			begun = true
			fresh := bus.Advance(at, u.JournalEntry)
			if body, wanted := bodyOf(u.GetFact()); fresh && wanted &&
				!yield(Message[M]{Body: body, Fact: u.GetFact(), Subject: u.GetSubject(), Position: Position{at: proto.CloneOf(at)}}, nil) {
				return nil
			}
		}
	}
	return ctx.Err()
}

func bodyReader[M proto.Message]() (func(*pb.Fact) (M, bool), error) {
	if _, whole := any((*pb.Fact)(nil)).(M); whole {
		return func(f *pb.Fact) (M, bool) { return any(f).(M), true }, nil
	}
	field, err := bodyField[M](&pb.Fact{})
	return func(f *pb.Fact) (none M, _ bool) {
		if !f.ProtoReflect().Has(field) {
			return none, false
		}
		return f.ProtoReflect().Get(field).Message().Interface().(M), true
	}, err
}
