package driver

import (
	"context"

	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// SwitchEvent is one change of a switch fault. Its fault has no stamp.
type SwitchEvent struct {
	Fault     *pb.SwitchFault
	Assertion pb.Assertion
}

// Switches is the driver of an A3 node's switch chips. It starts nothing until it is first called.
type Switches interface {
	// WatchSwitches calls ready once the subscription stands, then handle for each event, in
	// order, until the context ends or the subscription is lost. Nothing is replayed.
	WatchSwitches(ctx context.Context, ready func(), handle func(SwitchEvent)) error
	// SwitchFaults lists all the active faults, or fails. The list is the kernel's, so it mends what a subscription has lost.
	SwitchFaults(ctx context.Context) ([]*pb.SwitchFault, error)
}
