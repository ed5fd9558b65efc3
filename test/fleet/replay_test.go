package fleet

import (
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"testing"

	"github.com/npuguard/npuguard/internal/cli/replay"
	"github.com/npuguard/npuguard/internal/model/role"
	"github.com/npuguard/npuguard/internal/testkit/bustest"
)

// checkReplay tries a rule that never isolates on a fleet in which a has isolated 2 chips, and b 3.
func checkReplay(t *testing.T, d desk, a, b *linked) {
	t.Helper()
	d.access = d.hub.Access(role.Observer, "planner")
	lenient := t.TempDir()
	codes, err := os.ReadFile(filepath.Join(a.ConfigDir, "faultCode.json"))
	rules := `{"FaultFrequency": [{"EventId": ["` + isolatesAtThree.String() + `"], "TimeWindow": 86400, "Times": 9, "FaultHandling": "ManuallySeparateNPU"}]}`
	bustest.Must(t, errors.Join(err,
		os.WriteFile(filepath.Join(lenient, "faultCode.json"), codes, 0o600), os.WriteFile(filepath.Join(lenient, "faultCustomization.json"), []byte(rules), 0o600)))

	try := "replay --config-dir " + lenient
	d.await(try+" --all --since 1h", `^2 nodes: `, `^80E18005 +5 -> 0 `, `^`+a.Name+` +2 -> 0 `, `^`+b.Name+` +3 -> 0 `, `^Isolations +5 +0 +-5$`, "!inexact")
	d.run(0, "replay --all --json --config-dir "+a.ConfigDir, `"nodes": 2`, `"same": true`)
	d.run(1, try+" --node nobody", `nobody +missing +the hub has never heard of it`)

	var there, here replay.Report
	out, err := bench.Command(d.args(try + " --json --node " + b.Name)...).Output()
	bustest.Must(t, errors.Join(err, json.Unmarshal(out, &there)))
	out, err = b.Command("replay", "--json", "--config-dir", lenient).Output()
	bustest.Must(t, errors.Join(err, json.Unmarshal(out, &here)))
	if !there.Exact || there.From != here.From || there.Events != here.Events || there.Confirmed != here.Confirmed || len(there.Differences) != 3 || len(here.Differences) != 3 {
		t.Errorf("through the hub the replay is %+v, and on the node %+v", there, here)
	}
}
