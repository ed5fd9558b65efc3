package detector_test

import (
	"slices"
	"testing"

	"github.com/npuguard/npuguard/internal/driver/call"
	"github.com/npuguard/npuguard/internal/driver/simulator"
	"github.com/npuguard/npuguard/internal/model/role"
	"github.com/npuguard/npuguard/internal/testkit/bustest"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

const uplinkDown = "[0x08520003,na,L2,na]"

func (n *node) switches() *pb.SwitchReading {
	return n.Snapshot(role.Detector).GetDetector().GetSwitches()
}

func TestSwitchesAreListedWhenEventsFailAndAFailedListClearsNothing(t *testing.T) {
	n := newNode(t, simulator.A3)
	port := func(p uint16) simulator.SwitchPlace { return simulator.SwitchPlace{Ports: []uint16{p}} }
	n.must(n.sim.RaiseSwitch(uplinkDown, port(24)), n.sim.Break(simulator.Trouble{Effect: simulator.Fail, Func: call.SwitchSubscribe}))
	n.watchSwitches = true
	n.start()
	bustest.Eventually(t, "the fault from before the start", func() bool { return len(n.switches().GetActive()) == 1 && n.switches().GetPollingOnly() != "" })
	n.must(n.sim.RaiseSwitch(uplinkDown, port(25)))
	n.inTime("a poll", func() bool { return len(n.switches().GetActive()) == 2 })

	n.must(n.sim.Break(simulator.Trouble{Effect: simulator.Fail, Func: call.SwitchList}), n.sim.ClearSwitch(uplinkDown, port(24)))
	n.inTime("a list to fail", func() bool { return n.switches().GetUnread() != "" })
	if known := n.switches(); len(known.GetActive()) == 0 {
		t.Errorf("a failed list left %v", known)
	}

	n.sim.Mend()
	n.inTime("a subscription and a list", func() bool {
		known := n.switches()
		return known.GetUnread()+known.GetPollingOnly() == "" && len(known.GetActive()) == 1
	})
	n.must(n.sim.RaiseSwitch(uplinkDown, port(26)))
	bustest.Eventually(t, "an event, with the clock at rest", func() bool { return len(n.switches().GetActive()) == 2 })
}

func TestOtherProductsHaveNoSwitches(t *testing.T) {
	n := newNode(t, simulator.A2)
	n.watchSwitches = true
	n.start()
	n.AwaitReady(role.Detector)
	n.reread()
	asked := slices.ContainsFunc(n.sim.Calls(), func(c simulator.Call) bool { return slices.Contains(call.SwitchFuncs(), c.Func) })
	if facts := n.Facts("fault.switch"); asked || len(facts) > 0 || n.switches() != nil {
		t.Errorf("their library was called: %v; the facts are %v", asked, facts)
	}
}
