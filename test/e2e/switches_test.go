package e2e

import (
	"errors"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/npuguard/npuguard/internal/config/configfile"
	"github.com/npuguard/npuguard/internal/driver/simulator"
	"github.com/npuguard/npuguard/internal/model/pick"
	"github.com/npuguard/npuguard/internal/model/role"
	"github.com/npuguard/npuguard/internal/model/switches"
	"github.com/npuguard/npuguard/internal/testkit/bustest"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
	"github.com/npuguard/npuguard/test/rig"
)

func TestSwitchFaultsCountUnlessOurResetCausesThem(t *testing.T) {
	t.Parallel()
	const down, fatal = "[0x08520003,na,npu,na]", "[0x00f103b0,155907,na,na]"
	n := bench.NewNode(t, rig.Options{Chips: simulator.Config{Hardware: simulator.A3}, Kube: true, Huawei: true, Resets: true})
	bustest.Must(t, n.Chips.SetDriver(simulator.Driver{ResetDropsPorts: true}))
	n.Start()
	await := func(level string, faults, problems int) {
		t.Helper()
		bustest.Eventually(t, "the switches to be at "+level, func() bool {
			h := n.Snapshot(role.Upgrader).GetUpgrader().GetSwitches()
			return h != nil && h.GetUnknown() == "" && switches.FaultLevel(h.GetLevel()) == level && len(h.GetFaults()) == faults && len(h.GetProblems()) == problems
		})
	}
	written := func(status string) {
		t.Helper()
		n.AwaitConfigMap(status+" switches", func(v rig.View) bool {
			return strings.Contains(v.Object.Data["SwitchInfoCfg"], `"NodeStatus":"`+status+`"`)
		})
	}
	await("", 0, 0)

	// A reset takes 28 ports down, and they stay masked across restarts.
	n.Chips.Hold(simulator.Booting)
	bustest.Must(t, n.Chips.Raise(9, stuck))
	await("NotHandle", 28, 0)
	n.Kill(role.Upgrader)
	n.Kill(role.Detector)
	n.AwaitReady(role.Upgrader, role.Detector)

	// One does not come up with the others, and counts once the grace is over.
	stays := simulator.SwitchPlace{Chip: 2, PeerID: 9}
	bustest.Must(t, n.Chips.RaiseSwitch(down, stays))
	n.Chips.Release(simulator.Booting)
	n.AwaitFacts("reset.finished", 1)
	await("NotHandle", 1, 0)
	bustest.Must(t, n.Clock.Advance(switches.Grace))
	written("UnHealthy")

	// A new table applies to it at once. A broken one leaves that in force, across a restart too.
	n.WriteConfig(configfile.SwitchName, `{"SubHealthFaultCodes": ["`+down+`"], "SeparateFaultCodes": ["`+fatal+`"]}`)
	await("SubHealthFault", 1, 0)
	n.WriteConfig(configfile.SwitchName, `{"SubHealthFaultCodes": [`)
	await("SubHealthFault", 1, 1)
	n.Kill(role.Upgrader)
	n.AwaitReady(role.Upgrader)
	bustest.Must(t, n.Chips.ClearSwitch(down, stays))
	await("", 0, 1)
	written("Healthy")

	// Bad news gets out with no upgrader.
	upgrader := n.PID(role.Upgrader)
	bustest.Must(t, errors.Join(syscall.Kill(upgrader, syscall.SIGSTOP), n.Chips.RaiseSwitch(fatal, simulator.SwitchPlace{Chip: 6}), n.Clock.Advance(switches.Grace)))
	written("UnHealthy")
	bustest.Must(t, syscall.Kill(upgrader, syscall.SIGCONT))

	want := []string{"NotHandle", "Separate", "SubHealthFault", "", "Separate"}
	got := pick.Each(n.AwaitFacts("upgrade.switch", len(want)), func(f *pb.Fact) string {
		h := f.GetSwitchesJudged().GetHealth()
		return switches.FaultLevel(h.GetLevel()) + h.GetUnknown()
	})
	if !slices.Equal(got, want) {
		t.Errorf("the level went through %q, want %q", got, want)
	}
}
