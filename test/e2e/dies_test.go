package e2e

import (
	"slices"
	"testing"

	"github.com/npuguard/npuguard/internal/driver/call"
	"github.com/npuguard/npuguard/internal/driver/simulator"
	"github.com/npuguard/npuguard/internal/model/role"
	"github.com/npuguard/npuguard/internal/testkit/bustest"
	"github.com/npuguard/npuguard/test/rig"
)

func TestOnlyARealRunSetsSingleDieModeAndTheSwitchesKeepOneProcess(t *testing.T) {
	t.Parallel()
	n := bench.NewNode(t, rig.Options{Chips: simulator.Config{Hardware: simulator.A3}, Args: []string{"-useSingleDieMode", "--dry-run"}})
	n.Start()
	n.Chips.Await("one lasting process", func(s simulator.State) bool { return s.SwitchSubscribers == 1 && s.SwitchClients == 1 })
	if out, err := n.Command("sim", "switch", "raise", "[0x00f103b0,155907,na,na]", "--state-dir", string(n.Dir)).CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	bustest.Eventually(t, "the fault of the whole switch chip", func() bool {
		active := n.Snapshot(role.Detector).GetDetector().GetSwitches().GetActive()
		return len(active) == 1 && active[0].GetPort() == 0xFFFF
	})
	n.Stop()
	if slices.ContainsFunc(n.Chips.Calls(), func(c simulator.Call) bool { return c.Func == call.SetDiePolicy }) {
		t.Error("a dry run set the policy")
	}
	n.Chips.Await("the workers to go", func(s simulator.State) bool { return s.SwitchClients == 0 })

	n.Args = n.Args[:len(n.Args)-1]
	n.Start()
	n.Chips.Await("single-die mode", func(s simulator.State) bool { return s.SingleDie })
}
