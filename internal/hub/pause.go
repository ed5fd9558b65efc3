package hub

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/npuguard/npuguard/internal/bus"
	"github.com/npuguard/npuguard/internal/model/role"
	"github.com/npuguard/npuguard/internal/model/words"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// maxText bounds the who and the why of an order, in bytes.
const maxText = 1024

// Pause stops new resets on every node, also on those that connect later. With 0 it holds until [Client.Resume].
func (c *Client) Pause(ctx context.Context, who, why string, d time.Duration) (*pb.FleetOrder, error) {
	if d < 0 || d > math.MaxUint32*time.Second {
		return nil, fmt.Errorf("a pause cannot last %v", d)
	}
	return c.order(ctx, &pb.FleetOrder{Paused: true, Who: who, Why: why}, d)
}

// Resume ends the fleet's pause. A pause that was given to one node stays.
func (c *Client) Resume(ctx context.Context, who, why string) (*pb.FleetOrder, error) {
	return c.order(ctx, &pb.FleetOrder{Who: who, Why: why}, 0)
}

func (c *Client) order(ctx context.Context, o *pb.FleetOrder, d time.Duration) (*pb.FleetOrder, error) {
	if err := c.require(role.Operator); err != nil {
		return nil, err
	}
	o.Who, o.Why = words.Valid(o.Who), words.Valid(o.Why)
	if max(len(o.Who), len(o.Why)) > maxText {
		return nil, fmt.Errorf("who and why may have %d bytes each", maxText)
	}
	for {
		old, sequence, now, err := c.lastOrder(ctx)
		if err != nil {
			return nil, err
		}
		// The time keeps serials rising when the hub has lost its disks, and the count when its clock is set back.
		o.Serial, o.SinceMs = max(old.GetSerial()+1, uint64(now.UnixMicro())), now.UnixMilli()
		if d > 0 {
			o.UntilMs = now.Add(d).UnixMilli()
		}
		if _, err := store(ctx, c.nc, pauseIngest, o, expect(pauseIngest, sequence)); err == nil {
			return o, nil
		} else if !errors.As(err, &ConflictError{}) {
			return nil, err
		}
	}
}

func (c *Client) lastOrder(ctx context.Context) (o *pb.FleetOrder, sequence uint64, now time.Time, err error) {
	info, err := c.info(ctx, controlStream)
	if err != nil {
		return nil, 0, now, err
	}
	err = c.readTo(ctx, info, new(uint64), func(s bus.Stored) {
		o, _ = decode[*pb.FleetOrder](s.Msg) // what is no order is replaced like one
		sequence = s.Sequence
	})
	return o, sequence, info.TimeStamp, err
}

// Paused returns the fleet's pause if one is in force, or else nil.
func (c *Client) Paused(ctx context.Context) (*pb.FleetOrder, error) {
	o, _, now, err := c.lastOrder(ctx)
	if err != nil || !o.GetPaused() || (o.GetUntilMs() != 0 && o.GetUntilMs() <= now.UnixMilli()) {
		return nil, err
	}
	return o, nil
}

// Confirm waits until every known node's resetter has saved the order or a newer one, or until
// the context ends. It returns the nodes that have, and those that have not, in order of name.
func (c *Client) Confirm(ctx context.Context, o *pb.FleetOrder) (applied, missing []string, err error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	updates, err := c.Watch(ctx, role.Resetter)
	if err != nil {
		return nil, nil, err
	}
	has, lacks, listed := map[string]bool{}, map[string]bool{}, false
	for u := range updates {
		if n := u.Node; n != nil && n.Presence.GetForgotten() {
			delete(has, n.Name)
			delete(lacks, n.Name)
		} else if n != nil && n.Snapshots[role.Resetter].GetResetter().GetFleetOrder() >= o.GetSerial() {
			has[n.Name] = true
			delete(lacks, n.Name)
		} else if n != nil {
			lacks[n.Name] = true
			delete(has, n.Name)
		}
		if listed = listed || u.CaughtUp; listed && len(lacks) == 0 {
			break
		}
	}
	if !listed {
		return nil, nil, unreachable(errors.New("it did not list the nodes in time"))
	}
	return slices.Sorted(maps.Keys(has)), slices.Sorted(maps.Keys(lacks)), nil
}
