package detector_test

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"

	"github.com/npuguard/npuguard/internal/driver"
	"github.com/npuguard/npuguard/internal/driver/simulator"
	"github.com/npuguard/npuguard/internal/model/npu"
	"github.com/npuguard/npuguard/internal/model/role"
	"github.com/npuguard/npuguard/internal/testkit/bustest"
	"github.com/npuguard/npuguard/services/detector"
)

// portsDriver adds the A5's ports, which the simulator does not model. A nil answer is a failure.
type portsDriver struct {
	detector.Driver
	ports *atomic.Pointer[driver.Ports]
}

func (d portsDriver) Ports(context.Context, npu.ChipID) (driver.Ports, error) {
	if ports := d.ports.Load(); ports != nil {
		return *ports, nil
	}
	return driver.Ports{}, errors.New("no answer")
}

func TestUBoEFaultFollowsThePortsThatAreDown(t *testing.T) {
	n := newNode(t, simulator.A5)
	var ports atomic.Pointer[driver.Ports]
	n.wrap = func(d detector.Driver) detector.Driver { return portsDriver{d, &ports} }
	n.start()
	n.AwaitReady(role.Detector)
	n.must(n.sim.Raise(1, npu.CodeUBoEPortDown))
	n.expect("1 81078607 OCCUR SUBSCRIPTION", "1 110000002 OCCUR SUBSCRIPTION")

	ports.Store(&driver.Ports{UBoEDown: true, AllUBoEDown: true})
	n.expectActive(1, npu.CodeUBoEPortDown, npu.CodeUBoEPreSeparate)
	ports.Store(nil)
	n.stop()
	n.start()
	n.AwaitReady(role.Detector)
	n.expectActive(1, npu.CodeUBoEPortDown, npu.CodeUBoEPreSeparate)

	ports.Store(&driver.Ports{UBoEDown: true})
	n.expectActive(1, npu.CodeUBoEPortDown, npu.CodeUBoESubHealth)

	// One port's recovery, and a restart, leave the fault standing while another port is down.
	events := len(n.events())
	n.must(n.sim.Clear(1, npu.CodeUBoEPortDown), n.sim.Burst(1, codeA, 1))
	bustest.Eventually(t, "the event after the recovery", n.heard(events+1))
	n.stop()
	n.start()
	n.AwaitReady(role.Detector)
	n.expectActive(1, npu.CodeUBoEPortDown, npu.CodeUBoESubHealth)
	if later := n.history()[events:]; len(later) != 1 {
		t.Errorf("the fault did not stand: %q", later)
	}
	ports.Store(&driver.Ports{})
	n.expectActive(1)
}
