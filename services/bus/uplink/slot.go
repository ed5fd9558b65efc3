package uplink

import (
	"context"
	"errors"

	"github.com/npuguard/npuguard/internal/model/role"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

var errOrderPending = errors.New("the fleet's newest pause or resume has yet to reach the resetter")

func (f *forwarder) slot(ctx context.Context, req *pb.SlotRequest) (*pb.SlotResponse, error) {
	if f.Link() == 0 {
		return nil, errNoLink
	}
	if req.GetSeconds() > 0 {
		if err := f.checkOrderApplied(ctx); err != nil {
			return nil, err
		}
	}
	return f.Uplink.Slot(ctx, req)
}

// checkOrderApplied keeps a node that has waited for the hub from starting its reset the
// moment that the link is back, ahead of a pause that was given meanwhile.
func (f *forwarder) checkOrderApplied(ctx context.Context) error {
	order, err := f.Uplink.FleetOrder(ctx)
	if err != nil || order == nil {
		return err
	}
	f.heardOrder(order)
	resetter, err := f.Bus.Snapshot(ctx, role.Resetter)
	if err == nil && resetter.GetResetter().GetFleetOrder() < order.GetSerial() {
		err = errOrderPending
	}
	return err
}
