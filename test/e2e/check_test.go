package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/npuguard/npuguard/internal/config/configfile"
	"github.com/npuguard/npuguard/internal/model/role"
	"github.com/npuguard/npuguard/internal/testkit/bustest"
	"github.com/npuguard/npuguard/test/rig"
)

func TestOnlyAPassReturnsAChip(t *testing.T) {
	t.Parallel()
	n := newResetting(t, rig.Options{Kube: true})
	n.WriteHook("burn", fmt.Sprintf(`cd %q; echo "$NPUGUARD_DIE_ID $NPUGUARD_SERIAL" >began; while [ -e gate ]; do sleep 0.05; done; [ -e sound ]`, n.HooksDir))
	n.WriteConfig(configfile.PluginsName, `[{"pluginName": "burn", "state": "ON", "hooks": ["Check"]}]`)
	n.WriteConfig(configfile.RulesName, `{"FaultFrequency": [
		{"EventId": ["80E18005"], "TimeWindow": 86400, "Times": 1, "FaultHandling": "ManuallySeparateNPU", "ReleaseTimeWindow": 3600}]}`)
	file := func(name string) string { return filepath.Join(n.HooksDir, name) }
	staysOut := func(failures uint32) {
		t.Helper()
		bustest.Eventually(t, fmt.Sprint("failure ", failures), func() bool { return n.Verdict(7).GetCheck().GetFailures() == failures })
		if _, err := n.kubelet.Allocate(t.Context(), "Ascend910-7"); err == nil || n.Verdict(7).GetIsolationId() == "" {
			t.Fatalf("the chip is back: %v", n.Verdict(7))
		}
	}
	n.startWithKubelet()
	n.expect(0, "pause")
	n.Flap(7, flaky)
	n.expect(0, "why 7", "it must pass a check once its quiet time has ended", `^Next +check by npuguard .*\(in `)

	bustest.Must(t, n.Clock.Advance(61*time.Minute))
	staysOut(1)
	told, err := os.ReadFile(file("began"))
	if part := n.Verdict(7).GetChip().GetPart(); part.GetSerial() == "" || string(told) != part.GetDieId()+" "+part.GetSerial()+"\n" {
		t.Errorf("the part is %v, and the plugin was told %q: %v", part, told, err)
	}
	n.AwaitEvent("NPUCheckFailed")
	n.expect(0, "why 7", "^Ascend910-7 is checking", "failed tries: 1 of 3", "burn failed it")

	// The plugin would pass the chip, but its runner is killed.
	bustest.Must(t, os.Remove(file("began")))
	for _, name := range []string{"gate", "sound"} {
		bustest.Must(t, os.WriteFile(file(name), nil, 0o600))
	}
	bustest.Must(t, n.Clock.Advance(10*time.Minute))
	bustest.Eventually(t, "the second try", func() bool { _, err := os.Stat(file("began")); return err == nil })
	n.Kill(role.Hookrunner)
	bustest.Must(t, os.Remove(file("gate")))
	staysOut(2)

	bustest.Must(t, n.Clock.Advance(61*time.Minute))
	n.AwaitConfigMap("the release", isolates(""))
	n.awaitAllOffered()
	n.expect(0, "history 7 --kind check", "must pass a check, as its quiet time has ended", `\(try 2 of 3\): the plugins gave no result`, "passed its check")

	n.expect(0, "isolate 5")
	n.expect(0, "release 5 --check --json", `"passed": true`)
	n.expect(0, "replay --config-dir "+n.ConfigDir, "this policy gives exactly what happened")

	bustest.Must(t, os.Remove(file("sound")))
	n.expect(0, "isolate 6")
	n.expect(1, "release 6 --check", "Ascend910-6 did not pass its check")
	n.AwaitConfigMap("the isolation", isolates("Ascend910-6"))
	n.EditList("")
	n.AwaitEvent("NPUCheckOverridden")
	n.awaitAllOffered()

	n.expect(1, "check 2,3", "Ascend910-2 did not pass its check", "not done for 2 of 2")
	n.AwaitConfigMap("both debts", func(v rig.View) bool {
		return strings.Count(v.Object.Annotations["npuguard.io/checks"], `"failures":1`) == 2 && v.Lists["Unhealthy"] == "Ascend910-2,Ascend910-3"
	})
	n.wipe(t)
	n.Start()
	bustest.Eventually(t, "the debt to be adopted", func() bool { return n.Verdict(2).GetUnhealthy() && n.Verdict(2).GetCheck().GetFailures() == 1 })
	n.expect(0, "release 2,3", "Let Ascend910-3 off the check")
	n.awaitAllOffered()
}
