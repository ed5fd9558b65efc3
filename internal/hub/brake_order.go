package hub

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"google.golang.org/protobuf/proto"

	"github.com/npuguard/npuguard/internal/bus"
	"github.com/npuguard/npuguard/internal/model/role"
	"github.com/npuguard/npuguard/internal/model/words"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// EndBrake has rules isolate again, with the count at zero. What the limit held back goes ahead, or else is dropped.
// Nodes that are away apply the order when they are back. After an error, give it again.
func (c *Client) EndBrake(ctx context.Context, who, why string, goAhead bool) (*pb.BrakeOrder, error) {
	if err := c.require(role.Operator); err != nil {
		return nil, err
	}
	o := &pb.BrakeOrder{Who: words.Valid(who), Why: words.Valid(why)}
	if max(len(o.Who), len(o.Why)) > maxText {
		return nil, fmt.Errorf("who and why may have %d bytes each", maxText)
	}
	for began := time.Now(); ; {
		old, at, err := brakeSetting[*pb.BrakeOrder](ctx, c, brakeOrderIngest)
		if err != nil {
			return nil, err
		}
		// The count goes first, or the first node to hear the order would find the limit passed again. The votes hold the brake meanwhile.
		if err := errors.Join(c.purge(ctx, isolatedStream), c.purge(ctx, isolatingStream)); err != nil {
			return nil, err
		}
		// As for a pause, the time keeps serials rising when the hub has lost its disks.
		o.Serial, o.SinceMs, o.WentAhead = max(old.GetSerial()+1, uint64(at.now.UnixMicro())), at.now.UnixMilli(), old.GetWentAhead()
		if goAhead {
			o.WentAhead = o.Serial
		}
		sequence, err := store(ctx, c.nc, brakeOrderIngest, o, expect(brakeOrderIngest, at.sequence))
		if err == nil {
			return o, c.purge(ctx, brakeStream, jetstream.WithPurgeSubject(bus.Subject(brakeIngest, "*", voteKind)), jetstream.WithPurgeSequence(sequence))
		}
		if !contended(err) || time.Since(began) > ioTimeout {
			return nil, err
		}
	}
}

func (c *Client) purge(ctx context.Context, name string, opts ...jetstream.StreamPurgeOpt) error {
	ctx, cancel := context.WithTimeout(ctx, ioTimeout)
	defer cancel()
	stream, err := c.js.Stream(ctx, name)
	if err == nil {
		err = stream.Purge(ctx, opts...)
	}
	if errors.Is(err, context.DeadlineExceeded) { // which is all that the server says of a missing right
		err = fmt.Errorf("%w, or this credential is from before the isolation limit and must be issued again", err)
	}
	return unreachable(err)
}

// settingAt is where a setting lies in its stream, and the hub's time when it was read.
type settingAt struct {
	sequence uint64
	now      time.Time
}

// brakeSetting reads the limit or the order, as the stream's leader has it. It returns nil if there is none.
func brakeSetting[M proto.Message](ctx context.Context, c *Client, subject string) (m M, at settingAt, err error) {
	info, err := c.info(ctx, brakeStream)
	if err != nil {
		return m, at, err
	}
	at.now = info.TimeStamp
	err = c.readTo(ctx, info, new(uint64), func(s bus.Stored) {
		if s.Origin == subject {
			m, _ = decode[M](s.Msg) // what is no setting is replaced like one
			at.sequence = s.Sequence
		}
	})
	return m, at, err
}
