package fleet

import (
	"errors"
	"testing"

	"github.com/npuguard/npuguard/internal/model/role"
	"github.com/npuguard/npuguard/internal/testkit/bustest"
	"github.com/npuguard/npuguard/internal/testkit/hubtest"
)

func TestAGroupIsResetThroughTheHub(t *testing.T) {
	t.Parallel()
	h := hubtest.Start(t, hubtest.Options{ResetLimit: 1})
	n := newLinked(t, h, "--reset-fleet-limit")
	n.Launch()
	d, on := desk{t, h, h.Access(role.Operator, "on-call")}, " --node "+n.Name
	d.await("status --all", `^1 node, 1 current`, `^8 chips, 8 healthy`)

	desk{t, h, h.Access(role.Observer, "viewer")}.run(1, "reset 2"+on, "use an operator's")
	bustest.Must(t, n.Chips.SetProcesses(5, 4242))
	d.run(1, "reset 2"+on, "process 4242 holds chip 5")
	d.run(1, "reset 2 --wait --wait-limit 1s"+on, "could not start within 1s") // perhaps before the driver has named the holder
	bustest.Must(t, n.Chips.SetProcesses(5))
	d.run(0, "reset 2-3 --reason firmware"+on, `^Resetting Ascend910-2,`, `^  driver call`, `^The reset of Ascend910-2 succeeded`)
	d.await("history 2"+on, `reset succeeded\n.*ordered by .*: firmware`, `ordered was not made`)
	sums := []string{`1 node, 8 chips`, `^Availability +\d`, `^  neighbour-reset `, `^  reset `, `^  - +1 +1 +100%`, `/Ascend910-2$`, `no hours of this time`, `!^  fault `}
	d.await("report --all", sums...)
	d.run(0, "report"+on, sums...)
	d.run(0, "report --all --csv", `^cure,,,,,,,,cured,1,$`)
	d.run(1, "report --all --since 1h --until 2h", "the period is empty")
	here, err := bench.Command("report", "--state-dir", string(n.Dir), "--timeout", bustest.Patience.String()).CombinedOutput()
	bustest.Must(t, errors.Join(err, mismatch(string(here), sums)))
	if started := n.Facts("reset.started"); len(started) != 1 {
		t.Errorf("one group had the resets %v", started)
	}
}
