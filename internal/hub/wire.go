package hub

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"
	"unicode"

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
	if !isA[M](msg) {
		return zero, fmt.Errorf("the message on %s is no %s", msg.Subject, proto.MessageName(zero))
	}
	return bus.Decode[M](msg.Data)
}

func isA[M proto.Message](msg *nats.Msg) bool {
	var zero M
	return msg.Header.Get(bus.HeaderType) == string(proto.MessageName(zero))
}

// ConflictError means that a conditional write was refused, as something else was written since.
type ConflictError struct {
	Last uint64 // the sequence of what was; 0 if there is nothing
}

func (e ConflictError) Error() string {
	return fmt.Sprintf("the hub holds another write, of sequence %d", e.Last)
}

// contended reports whether a conditional write lost to another, which is stored or is being replicated.
func contended(err error) bool {
	return errors.As(err, &ConflictError{}) || errors.Is(err, &jetstream.APIError{ErrorCode: jetstream.JSErrCodeStreamWrongLastSequenceConstant})
}

// expect makes a write conditional on the sequence of the last message whose subject matches.
func expect(pattern string, last uint64) nats.Header {
	return nats.Header{jetstream.ExpectedLastSubjSeqHeader: {strconv.FormatUint(last, 10)}, jetstream.ExpectedLastSubjSeqSubjHeader: {pattern}}
}

// store is [bus.Store] with the hub's time limit and errors.
func store(ctx context.Context, nc *nats.Conn, subject string, m proto.Message, header nats.Header) (uint64, error) {
	ctx, cancel := context.WithTimeout(ctx, ioTimeout)
	defer cancel()
	sequence, err := bus.Store(ctx, nc, subject, m, header)
	switch refusal, refused := errors.AsType[*jetstream.APIError](err); {
	case refused && refusal.ErrorCode == jetstream.JSErrCodeStreamWrongLastSequence:
		// The server has no field for the sequence, and a node may read nothing. It is the description's only number.
		number := strings.TrimFunc(refusal.Description, func(r rune) bool { return !unicode.IsDigit(r) })
		if last, err := strconv.ParseUint(number, 10, 64); err == nil {
			return 0, ConflictError{last}
		}
	case !refused && !errors.Is(err, bus.ErrUnsendable):
		err = unreachable(err)
	}
	return sequence, err
}

// query reads the one message that the subject is mapped to. It returns nil if there is none.
func query[M proto.Message](ctx context.Context, nc *nats.Conn, subject string) (M, error) {
	m, _, err := queryAt[M](ctx, nc, subject)
	return m, err
}

// queryAt also returns the message's sequence.
func queryAt[M proto.Message](ctx context.Context, nc *nats.Conn, subject string) (m M, sequence uint64, err error) {
	ctx, cancel := context.WithTimeout(ctx, ioTimeout)
	defer cancel()
	reply, err := nc.RequestWithContext(ctx, subject, nil)
	if err != nil || reply.Header.Get("Status") == "404" {
		return m, 0, unreachable(err)
	}
	m, err = decode[M](reply)
	return m, bus.AsStored(reply).Sequence, err
}
