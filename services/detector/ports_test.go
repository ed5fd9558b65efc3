package detector_test

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"

	"github.com/npuguard/npuguard/internal/npu"
	"github.com/npuguard/npuguard/internal/role"
	"github.com/npuguard/npuguard/internal/simulator"
	"github.com/npuguard/npuguard/services/detector"
)

// portsDriver adds the UBoE ports, which the simulator does not model. A nil answer is a failure.
type portsDriver struct {
	detector.Driver
	allDown *atomic.Pointer[bool]
}

func (d portsDriver) AllUBoEPortsDown(context.Context, npu.ChipID) (bool, error) {
	if all := d.allDown.Load(); all != nil {
		return *all, nil
	}
	return false, errors.New("no answer")
}

func TestUBoEFaultFollowsThePortsThatAreDown(t *testing.T) {
	n := newNode(t, simulator.A5)
	var allDown atomic.Pointer[bool]
	n.wrap = func(d detector.Driver) detector.Driver { return portsDriver{d, &allDown} }
	n.start()
	n.AwaitReady(role.Detector)
	n.must(n.sim.Raise(1, npu.CodeUBoEPortDown))
	n.expect("1 81078607 OCCUR SUBSCRIPTION", "1 110000002 OCCUR SUBSCRIPTION")

	allDown.Store(new(true))
	n.expectActive(1, npu.CodeUBoEPortDown, npu.CodeUBoEPreSeparate)
	allDown.Store(nil)
	n.stop()
	n.start()
	n.AwaitReady(role.Detector)
	n.expectActive(1, npu.CodeUBoEPortDown, npu.CodeUBoEPreSeparate)

	allDown.Store(new(false))
	n.expectActive(1, npu.CodeUBoEPortDown, npu.CodeUBoESubHealth)
}
