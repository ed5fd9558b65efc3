package detector_test

import (
	"strings"
	"testing"

	"github.com/npuguard/npuguard/internal/driver/call"
	"github.com/npuguard/npuguard/internal/driver/simulator"
	"github.com/npuguard/npuguard/internal/driver/worker"
	"github.com/npuguard/npuguard/internal/model/pick"
	"github.com/npuguard/npuguard/internal/model/role"
	"github.com/npuguard/npuguard/internal/testkit/bustest"
	"github.com/npuguard/npuguard/internal/testkit/simtest"
)

// keepDies starts a detector that keeps the multi-die policy, and returns another program's way to the driver.
func (n *node) keepDies(single bool) *worker.Driver {
	n.config.Dies, n.config.SingleDie = simtest.Open(n.t, n.worker), single
	n.start()
	n.AwaitReady(role.Detector)
	return simtest.Open(n.t, n.worker)
}

func (n *node) callsOf(f call.Func) int {
	return len(pick.All(n.sim.Calls(), func(c simulator.Call) bool { return c.Func == f }))
}

func TestTheMultiDiePolicyIsSetUntilItStandsAndAgainWhenLost(t *testing.T) {
	n := newNode(t, simulator.A3)
	problem := func() string { return n.state().GetDiePolicyProblem() }
	n.must(n.sim.Break(simulator.Trouble{Effect: simulator.Fail, Func: call.SetDiePolicy, Status: call.NotPermitted}))
	other := n.keepDies(true)
	n.inTime("the failure to be reported", func() bool { return problem() != "" })
	if files := n.state().GetProblems(); len(files) > 0 || !strings.Contains(problem(), "not permitted") {
		t.Errorf("the problem is %q, and those of files are %v", problem(), files)
	}
	n.sim.Mend()
	n.inTime("the policy to be set", func() bool { return n.sim.State().SingleDie && problem() == "" })
	sets := n.callsOf(call.SetDiePolicy)
	n.inTime("it to be read twice", func() bool { return n.callsOf(call.DiePolicy) >= 2 })
	if again := n.callsOf(call.SetDiePolicy) - sets; again != 0 {
		t.Errorf("a policy that stood was set %d more times", again)
	}
	n.must(other.SetSingleDie(t.Context(), false))
	n.inTime("the policy to be set again", func() bool { return n.sim.State().SingleDie })
}

func TestAStartEndsTheSingleDieModeOfAnEarlierOne(t *testing.T) {
	n := newNode(t, simulator.A3)
	n.must(simtest.Open(t, n.worker).SetSingleDie(t.Context(), true))
	n.keepDies(false)
	bustest.Eventually(t, "the policy to be set", func() bool { return !n.sim.State().SingleDie })
}

func TestOtherProductsHaveNoMultiDiePolicy(t *testing.T) {
	n := newNode(t, simulator.A2)
	n.keepDies(true)
	asked := n.callsOf(call.VNPUs)
	n.inTime("the chips' settings to be read again", func() bool { return n.callsOf(call.VNPUs) > asked })
	if calls := n.callsOf(call.SetDiePolicy) + n.callsOf(call.DiePolicy); calls != 0 {
		t.Errorf("there were %d calls about it", calls)
	}
}
