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
// that number, and which expires by itself. The stream listens only on the numbers below the limit.
const (
	maxResetLimit = 100
	anySlot       = "any" // listened on, in place of the numbers, when there is no limit

	// codeWriteInFlight refuses a conditional write while another on the same subjects is being replicated.
	codeWriteInFlight jetstream.ErrorCode = 10164
)

func slotSubjects(limit int) []string {
	subjects := []string{bus.Subject(slotIngest, "*", probeKind)}
	for i := range limit {
		subjects = append(subjects, bus.Subject(slotIngest, "*", strconv.Itoa(i)))
	}
	if limit == 0 {
		subjects = append(subjects, bus.Subject(slotIngest, "*", anySlot))
	}
	return subjects
}

func limitOf(subjects []string) int {
	if slices.Equal(subjects, slotSubjects(0)) {
		return 0
	}
	return len(subjects) - 1
}

// Slot takes or renews one of the fleet's reset slots, or gives it back. After an error the node may hold one.
func (u *Uplink) Slot(ctx context.Context, req *pb.SlotRequest) (*pb.SlotResponse, error) {
	ctx, cancel := context.WithTimeout(ctx, ioTimeout)
	defer cancel()
	own, err := u.last(ctx, slotIngest)
	if err != nil || (own == 0 && req.GetSeconds() == 0) {
		return &pb.SlotResponse{}, err
	}
	write := func(slot string) error {
		msg, err := bus.Encode(bus.Subject(slotIngest, u.node, slot), req, "")
		if err != nil {
			return err
		}
		// A node may delete nothing, so it gives a slot back by leaving it the shortest life that there is.
		msg.Header.Set(jetstream.MsgTTLHeader, strconv.FormatUint(uint64(max(req.GetSeconds(), 1)), 10))
		if slot != anySlot {
			// With own at 0 this holds for a free slot, and otherwise only for the node's own.
			expect(msg, bus.Subject(slotIngest, "*", slot), own)
		}
		_, err = store(ctx, u.nc, msg)
		return err
	}
	for i := range maxResetLimit {
		err := write(strconv.Itoa(i))
		absent := errors.Is(err, nats.ErrNoResponders)
		if absent && i == 0 {
			err = write(anySlot)
		} else if absent {
			break
		}
		var refusal *jetstream.APIError
		if !errors.As(err, &ConflictError{}) && (!errors.As(err, &refusal) || refusal.ErrorCode != codeWriteInFlight) {
			return &pb.SlotResponse{Granted: err == nil && req.GetSeconds() > 0}, err
		}
	}
	if own != 0 && req.GetSeconds() == 0 {
		return nil, errors.New("the slot was not given back")
	}
	return &pb.SlotResponse{}, nil
}

// Resetting returns the nodes that hold a reset slot, in order of name.
func (c *Client) Resetting(ctx context.Context) (nodes []string, err error) {
	page, err := c.read(ctx, slotStream, batch{From: 1, Entries: pageEntries})
	for _, s := range page {
		if req, _ := decode[*pb.SlotRequest](s.Msg); req.GetSeconds() > 0 {
			node, _ := split(s.origin)
			nodes = append(nodes, node)
		}
	}
	slices.Sort(nodes)
	return slices.Compact(nodes), err
}
