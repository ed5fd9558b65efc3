package hub

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"google.golang.org/protobuf/proto"

	"github.com/npuguard/npuguard/internal/bus"
)

// ioTimeout bounds one exchange with the hub, in real time. A request that a dying server took is never answered.
const ioTimeout = 5 * time.Second

// unreachable marks the errors after which the same request may be tried again.
func unreachable(err error) error {
	var refusal *jetstream.APIError
	if err == nil || errors.Is(err, context.Canceled) || (errors.As(err, &refusal) && refusal.Code != 503) {
		return err
	}
	return fmt.Errorf("the hub is %w: %w", bus.ErrUnreachable, err)
}

// decode refuses a message that does not name its type. Whoever may publish to a stream can
// have its acknowledgement sent on any subject of their own account, and that has no headers.
func decode[M proto.Message](msg *nats.Msg) (M, error) {
	var zero M
	if want := string(proto.MessageName(zero)); msg.Header.Get(bus.HeaderType) != want {
		return zero, fmt.Errorf("the message on %s is no %s", msg.Subject, want)
	}
	return bus.Decode[M](msg.Data)
}

// stored is a message of a stream.
type stored struct {
	*nats.Msg
	stream   string
	origin   string // the subject on which it was stored
	sequence uint64
	at       time.Time // by the hub's clock
}

// asStored reads what the server adds when it republishes a message or answers a direct get. The
// sequence is 0 on any other. The server's headers come after any of the same name that the publisher set.
func asStored(msg *nats.Msg) stored {
	last := func(key string) string {
		if values := msg.Header.Values(key); len(values) > 0 {
			return values[len(values)-1]
		}
		return ""
	}
	s := stored{Msg: msg, stream: last(nats.JSStream), origin: last(nats.JSSubject)}
	s.sequence, _ = strconv.ParseUint(last(nats.JSSequence), 10, 64)
	s.at, _ = time.Parse(time.RFC3339Nano, last(nats.JSTimeStamp))
	return s
}

// ConflictError means that a conditional write was refused, as something else was written since.
type ConflictError struct {
	Last uint64 // the sequence of what was; 0 if there is nothing
}

func (e ConflictError) Error() string {
	return fmt.Sprintf("the hub holds another write, of sequence %d", e.Last)
}

// expect makes a write conditional on the sequence of the last message whose subject matches.
func expect(msg *nats.Msg, pattern string, last uint64) {
	msg.Header.Set(jetstream.ExpectedLastSubjSeqHeader, strconv.FormatUint(last, 10))
	msg.Header.Set(jetstream.ExpectedLastSubjSeqSubjHeader, pattern)
}

// store publishes to a stream, and returns the sequence that the message got.
func store(ctx context.Context, nc *nats.Conn, msg *nats.Msg) (uint64, error) {
	ctx, cancel := context.WithTimeout(ctx, ioTimeout)
	defer cancel()
	reply, err := nc.RequestMsgWithContext(ctx, msg)
	if errors.Is(err, nats.ErrMaxPayload) {
		return 0, fmt.Errorf("%d bytes for %s %w: %w", len(msg.Data), msg.Subject, bus.ErrUnsendable, err)
	}
	if err != nil {
		return 0, unreachable(err)
	}
	var ack struct {
		Error *jetstream.APIError
		Seq   uint64
	}
	if err := json.Unmarshal(reply.Data, &ack); err != nil {
		return 0, fmt.Errorf("read the acknowledgement for %s: %w", msg.Subject, err)
	}
	if ack.Error == nil {
		return ack.Seq, nil
	}
	if number, ok := strings.CutPrefix(ack.Error.Description, "wrong last sequence: "); ok {
		if last, err := strconv.ParseUint(number, 10, 64); err == nil {
			return 0, ConflictError{last}
		}
	}
	return 0, fmt.Errorf("store %s: %w", msg.Subject, ack.Error)
}

// query reads the one message that the subject is mapped to. It returns nil if there is none.
func query[M proto.Message](ctx context.Context, nc *nats.Conn, subject string) (none M, err error) {
	ctx, cancel := context.WithTimeout(ctx, ioTimeout)
	defer cancel()
	reply, err := nc.RequestWithContext(ctx, subject, nil)
	if err != nil || reply.Header.Get("Status") == "404" {
		return none, unreachable(err)
	}
	return decode[M](reply)
}
