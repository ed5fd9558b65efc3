package fleet

import (
	"testing"

	"github.com/npuguard/npuguard/internal/driver/simulator"
	"github.com/npuguard/npuguard/internal/model/role"
	"github.com/npuguard/npuguard/internal/testkit/bustest"
	"github.com/npuguard/npuguard/internal/testkit/hubtest"
	"github.com/npuguard/npuguard/internal/testkit/simtest"
)

func TestAChipIsForgottenThroughTheHub(t *testing.T) {
	t.Parallel()
	h := hubtest.Start(t, hubtest.Options{})
	n := newLinked(t, h)
	refit := func(hardware simulator.Hardware) {
		n.Stop()
		n.Chips.Close()
		n.Chips = simtest.Start(t, n.Dir, simulator.Config{Hardware: hardware, Clock: n.Clock.Clock})
		n.Launch()
	}
	d, on := desk{t, h, h.Access(role.Operator, "on-call")}, " --node "+n.Name
	refit(simulator.A2x16)
	d.await("status --all", `^1 node, 1 current`, `^16 chips, 16 healthy`)
	refit(simulator.A2)
	d.await("status --all", `^1 node, 1 current`, `8 absent`)
	d.await("why 15"+on, `npuguard forget 15 .*--node `)

	desk{t, h, h.Access(role.Observer, "viewer")}.run(1, "forget 15"+on, "use an operator's")
	d.run(1, "forget 7"+on, "is present")
	d.run(0, "forget 15"+on, `^Forgot Ascend910-15`)
	d.await("status --all", `^15 chips`, `7 absent`)
	bustest.Eventually(t, "the detector to drop it", func() bool { return len(n.Snapshot(role.Detector).GetDetector().GetChips()) == 15 })
}
