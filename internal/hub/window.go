package hub

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"strconv"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"google.golang.org/protobuf/proto"

	"github.com/npuguard/npuguard/internal/bus"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// A window is several writes of one node that a stream stores together or not at all: an atomic batch of NATS.
// Writes that merely follow each other would not do. A stream whose queue is full drops one and takes the next,
// and a node, which may read nothing, could not learn how many had arrived.
const (
	// WindowWrites is the most writes that a window has.
	WindowWrites = 64
	// WindowBytes bounds a window of several writes, and so what a snapshot can find ahead of it on the link.
	WindowBytes = 128 << 10
)

var (
	// ErrRefused means that this attempt has stored nothing and never will. Another may succeed.
	ErrRefused = errors.New("the hub has no room just now")
	// ErrNoWindows means that the stream takes no window of that size, as one of the first release does not.
	ErrNoWindows = errors.New("the hub takes one write at a time")
)

// The headers and the refusals of an atomic batch, for which the client library has no names.
const (
	headerBatch, headerBatchPlace, headerBatchEnd = "Nats-Batch-Id", "Nats-Batch-Sequence", "Nats-Batch-Commit"

	errCodeQueueFull      jetstream.ErrorCode = 10167
	errCodeNoBatches      jetstream.ErrorCode = 10174
	errCodeBatchHasGap    jetstream.ErrorCode = 10176
	errCodeBatchTooLarge  jetstream.ErrorCode = 10199
	errCodeTooManyBatches jetstream.ErrorCode = 10210
)

type write struct {
	subject string
	message proto.Message
	header  nats.Header
}

func (w write) encode() (*nats.Msg, error) {
	f, _ := w.message.(*pb.Fact)
	msg, err := bus.Encode(w.subject, w.message, f.GetTraceparent())
	if err != nil {
		return nil, fmt.Errorf("%w: %w", bus.ErrUnsendable, err)
	}
	maps.Copy(msg.Header, w.header)
	return msg, nil
}

// storeWindow stores the writes if the condition holds, and returns the sequence of the last.
func (u *Uplink) storeWindow(ctx context.Context, condition nats.Header, writes []write) (uint64, error) {
	maps.Copy(writes[0].header, condition)
	if len(writes) > 1 {
		if err := u.stage(ctx, writes); err != nil {
			return 0, err
		}
	}
	last := writes[len(writes)-1]
	sequence, err := store(ctx, u.nc, last.subject, last.message, last.header)
	return sequence, windowError(err)
}

// stage sends all writes but the last, which it makes the one that ends the window. The others follow only once the
// first has its answer. A stream holds 50 windows open, so a node that comes too late has cost it one message.
func (u *Uplink) stage(ctx context.Context, writes []write) error {
	id := rand.Text()
	for i, w := range writes {
		w.header.Set(headerBatch, id)
		w.header.Set(headerBatchPlace, strconv.Itoa(i+1))
	}
	writes[len(writes)-1].header.Set(headerBatchEnd, "1")
	err := u.checkWindows(ctx, writes[0])
	for i := 0; i < len(writes)-1 && err == nil; i++ {
		var msg *nats.Msg
		if msg, err = writes[i].encode(); err != nil {
			return err
		}
		if i == 0 {
			err = u.open(ctx, msg)
		} else {
			err = u.nc.PublishMsg(msg)
		}
	}
	if err = windowError(err); err != nil && !errors.Is(err, ErrNoWindows) && !errors.Is(err, ErrRefused) {
		return fmt.Errorf("%w: %w", ErrRefused, err) // without its end a window comes to nothing
	}
	return err
}

func (u *Uplink) open(ctx context.Context, first *nats.Msg) error {
	ctx, cancel := context.WithTimeout(ctx, ioTimeout)
	defer cancel()
	reply, err := u.nc.RequestMsgWithContext(ctx, first)
	if err != nil || len(reply.Data) == 0 {
		return unreachable(err)
	}
	var answer struct {
		Error jetstream.APIError `json:"error"`
	}
	if err := json.Unmarshal(reply.Data, &answer); err != nil {
		return err
	}
	return &answer.Error
}

// checkWindows finds a server that is too old to know of batches, and would store the writes one by one.
// It sends the second write of a batch that has no first, with a condition that such a server refuses.
func (u *Uplink) checkWindows(ctx context.Context, like write) error {
	if u.knowsWindows.Load() {
		return nil
	}
	header := expect(like.subject, neverLast)
	header.Set(headerBatch, rand.Text())
	header.Set(headerBatchPlace, "2")
	_, err := store(ctx, u.nc, like.subject, like.message, header)
	switch {
	case errors.Is(err, &jetstream.APIError{ErrorCode: errCodeBatchHasGap}):
		u.knowsWindows.Store(true)
		return nil
	case err == nil, errors.As(err, &ConflictError{}):
		return ErrNoWindows
	}
	return err
}

func windowError(err error) error {
	refusal, refused := errors.AsType[*jetstream.APIError](err)
	if !refused {
		return err
	}
	switch refusal.ErrorCode { //nolint:exhaustive // NATS has hundreds
	case errCodeNoBatches, errCodeBatchTooLarge:
		return fmt.Errorf("%w: %w", ErrNoWindows, err)
	case errCodeQueueFull, errCodeBatchHasGap, errCodeTooManyBatches:
		return fmt.Errorf("%w: %w", ErrRefused, err)
	}
	return err
}
