package worker

import (
	"context"

	"github.com/npuguard/npuguard/internal/driver/call"
)

// diePolicy is what the calls of the multi-die policy are about. No chip's call waits for a child that is stuck there.
func diePolicy() address { return address{-15, -1} }

// SingleDie reports whether the driver lets the two chips of an A3 card go to different containers.
func (d *Driver) SingleDie(ctx context.Context) (bool, error) {
	p := d.probe(ctx, diePolicy(), d.config.QueryLimit)
	return p.value(call.DiePolicy, 0) == call.DiesApart, classify(p.err)
}

// SetSingleDie sets what [Driver.SingleDie] reports, for the whole node.
func (d *Driver) SetSingleDie(ctx context.Context, on bool) error {
	if d.config.ReadOnly {
		return errReadOnly
	}
	policy := int32(call.DiesTogether)
	if on {
		policy = call.DiesApart
	}
	p := d.probe(ctx, diePolicy(), d.config.QueryLimit)
	p.ask(call.SetDiePolicy, policy)
	return classify(p.err)
}
