package hub

import (
	"context"
	"errors"
	"slices"
	"strconv"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/npuguard/npuguard/internal/bus"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// The limit on resets needs no process at the hub. A node holds slot i while the stream has its
// message on npuguard.slot.<node>.<i>, which it writes on condition that no other node's is under
// that number, and which expires by itself.
const (
	maxResetLimit = 100
	anySlot       = "any" // stands for the number when there is no limit

	// codeWriteInFlight refuses a conditional write while another on the same subjects is being replicated.
	codeWriteInFlight jetstream.ErrorCode = 10164
)

func numberedSlots(count int) (slots []string) {
	for i := range count {
		slots = append(slots, strconv.Itoa(i))
	}
	return slots
}

// Slots returns the slots that count towards a limit, by the node that holds them. A sound node holds one at most.
func (c *Client) Slots(ctx context.Context) (map[string][]string, error) {
	ctx, cancel := context.WithTimeout(ctx, ioTimeout)
	defer cancel()
	stream, err := c.js.Stream(ctx, slotStream)
	if errors.Is(err, jetstream.ErrStreamNotFound) {
		return nil, ErrNoStreams
	}
	if err != nil {
		return nil, unreachable(err)
	}
	info, err := stream.Info(ctx, jetstream.WithSubjectFilter(slotIngest+".>"))
	if err != nil {
		return nil, unreachable(err)
	}
	held, numbered := map[string][]string{}, numberedSlots(maxResetLimit)
	for subject := range info.State.Subjects {
		if node, slot := split(subject); slices.Contains(numbered, slot) {
			held[node] = append(held[node], slot)
		}
	}
	return held, nil
}

// freeSlot gives a node's slot back in its place, whatever life the node has asked for.
func (c *Client) freeSlot(ctx context.Context, node, slot string) error {
	msg, err := slotMessage(node, slot, &pb.SlotRequest{})
	if err == nil {
		_, err = store(ctx, c.nc, msg)
	}
	return err
}

func slotMessage(node, slot string, req *pb.SlotRequest) (*nats.Msg, error) {
	msg, err := bus.Encode(bus.Subject(slotIngest, node, slot), req, "")
	if err != nil {
		return nil, err
	}
	// Nobody may delete, so a slot is given back by leaving it the shortest life that there is.
	msg.Header.Set(jetstream.MsgTTLHeader, strconv.FormatUint(uint64(max(req.GetSeconds(), 1)), 10))
	return msg, nil
}

func (c *Client) setResetLimit(ctx context.Context, nodes int) error {
	msg, err := bus.Encode(limitIngest, &pb.ResetLimit{Nodes: uint32(nodes)}, "")
	if err != nil {
		return err
	}
	msg.Header.Set(jetstream.MsgTTLHeader, "never")
	_, err = store(ctx, c.nc, msg)
	return err
}

// resetLimit gives [ErrNoStreams] until a limit has been set, so that none is never assumed.
func resetLimit(ctx context.Context, nc *nats.Conn) (int, error) {
	limit, err := query[*pb.ResetLimit](ctx, nc, limitQuery)
	if err == nil && limit == nil {
		err = ErrNoStreams
	}
	return int(min(limit.GetNodes(), maxResetLimit)), err
}

// Slot takes or renews one of the fleet's reset slots, or gives it back. After an error the node may hold one.
func (u *Uplink) Slot(ctx context.Context, req *pb.SlotRequest) (*pb.SlotResponse, error) {
	ctx, cancel := context.WithTimeout(ctx, ioTimeout)
	defer cancel()
	own, err := u.last(ctx, slotIngest)
	if err != nil || (own == 0 && req.GetSeconds() == 0) {
		return &pb.SlotResponse{}, err
	}
	// The slot that the node holds may date from any limit.
	limit := maxResetLimit
	if own == 0 {
		if limit, err = resetLimit(ctx, u.nc); err != nil {
			return nil, err
		}
	}
	slots := numberedSlots(limit)
	if own != 0 || limit == 0 {
		slots = slices.Insert(slots, 0, anySlot)
	}
	for _, slot := range slots {
		var refusal *jetstream.APIError
		err := u.writeSlot(ctx, slot, own, req)
		if !errors.As(err, &ConflictError{}) && (!errors.As(err, &refusal) || refusal.ErrorCode != codeWriteInFlight) {
			return &pb.SlotResponse{Granted: err == nil && req.GetSeconds() > 0}, err
		}
	}
	if req.GetSeconds() == 0 {
		return nil, errors.New("the slot was not given back")
	}
	return &pb.SlotResponse{}, nil
}

// writeSlot succeeds, with own at 0, only on a free slot, and otherwise only on the one that has the node's message of that sequence.
func (u *Uplink) writeSlot(ctx context.Context, slot string, own uint64, req *pb.SlotRequest) error {
	msg, err := slotMessage(u.node, slot, req)
	if err != nil {
		return err
	}
	rivals := bus.Subject(slotIngest, "*", slot)
	if slot == anySlot {
		rivals = msg.Subject
	}
	expect(msg, rivals, own)
	_, err = store(ctx, u.nc, msg)
	return err
}
