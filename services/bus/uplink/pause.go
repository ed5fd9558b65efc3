package uplink

import (
	"context"
	"fmt"
	"math"
	"time"

	"github.com/npuguard/npuguard/internal/bus"
	"github.com/npuguard/npuguard/internal/host/wakeup"
	"github.com/npuguard/npuguard/internal/model/fact"
	"github.com/npuguard/npuguard/internal/model/role"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

func (f *forwarder) heardOrder(o *pb.FleetOrder) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if o.GetSerial() > f.order.GetSerial() {
		f.order = o
	}
	f.orders.Raise()
}

func (f *forwarder) heardTime(t time.Time) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.hubTime, f.heardAt = t, time.Now()
	f.orders.Raise()
}

func (f *forwarder) hubNow() (now time.Time, known bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.hubTime.Add(time.Since(f.heardAt)), !f.heardAt.IsZero()
}

// applyOrders puts the fleet's newest order in the journal, unless the resetter has had it.
func (f *forwarder) applyOrders(ctx context.Context) {
	var given, epoch string // the id of the last fact, and the life of the resetter's state for which it was meant
	var had, hadAt uint64   // an order that the resetter had, and deciderSaves then
	apply := func() error {
		f.mu.Lock()
		order := f.order
		f.mu.Unlock()
		now, known := f.hubNow()
		saves := f.deciderSaves.Load()
		if order == nil || (order.GetUntilMs() != 0 && !known) || (order.GetSerial() == had && saves == hadAt) {
			return nil
		}
		resetter, err := f.Bus.Snapshot(ctx, role.Resetter)
		if resetter.GetResetter().GetFleetOrder() >= order.GetSerial() {
			had, hadAt = order.GetSerial(), saves
			return nil
		}
		id := fmt.Sprint("fleet-", order.GetSerial())
		if err != nil || (id == given && resetter.GetEpoch() == epoch) {
			return err
		}
		local := &pb.Fact{Id: id, Node: f.Bus.Node(), Source: string(role.Operator), Body: &pb.Fact_Command{Command: command(order, now)}}
		if _, err := f.append(ctx, fact.KindOf(local).Subject, local); err != nil {
			return err
		}
		given, epoch = id, resetter.GetEpoch()
		return nil
	}
	for wakeup.Wait(ctx, f.orders) {
		_ = bus.Retry(ctx, f.Log, "cannot apply the fleet's pause", apply) // fails only when the context ends
	}
}

// command gives a pause the time that it has left by the hub's clock, so that the node's own plays no part.
// One that has run out still ends the pause that it replaced.
func command(o *pb.FleetOrder, now time.Time) *pb.Command {
	c := &pb.Command{Who: o.GetWho(), Why: o.GetWhy(), FleetOrder: o.GetSerial(), Action: &pb.Command_Resume_{Resume: &pb.Command_Resume{}}}
	left := time.Duration(o.GetUntilMs()-max(now.UnixMilli(), o.GetSinceMs())) * time.Millisecond
	switch {
	case !o.GetPaused():
	case o.GetUntilMs() == 0:
		c.Action = &pb.Command_Pause_{Pause: &pb.Command_Pause{}}
	case left > 0:
		c.Action = &pb.Command_Pause_{Pause: &pb.Command_Pause{Seconds: uint32(min(math.Ceil(left.Seconds()), math.MaxUint32))}}
	}
	return c
}
