package cli

import (
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/npuguard/npuguard/internal/cli/tune"
	"github.com/npuguard/npuguard/internal/model/npu"
	"github.com/npuguard/npuguard/internal/testkit/fleettest"
)

func runTune(args ...string) (string, error) {
	var out strings.Builder
	root := newRoot()
	root.SetOut(&out)
	root.SetErr(&out)
	root.SetArgs(append([]string{"tune"}, args...))
	err := root.Execute()
	return out.String(), err
}

func TestTunePrintsAPolicyThatValidates(t *testing.T) {
	dir := t.TempDir()
	fleet := fleettest.Fleet{Seed: 1, Nodes: 16, Days: 7, Noise: 2, Bad: 0.15, BadEvery: 4 * time.Hour, HarmfulCodes: []npu.Code{fleettest.Unruled}}
	for rec := range fleet.Recordings() {
		var text bytes.Buffer
		if err := rec.WriteFile(&text); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(filepath.Join(dir, rec.Node+".json"), text.Bytes(), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	out, err := runTune("--config-dir", "../../examples/config", dir)
	if err != nil {
		t.Fatal(err)
	}
	t.Log(out)
	for _, want := range []string{"16 nodes", "costs 64 chip-hours", "<- in force", "<- proposed", "An isolated chip ran no job", "chip-hours less", "not the last recorded", "would be lost"} {
		if !strings.Contains(out, want) {
			t.Errorf("it does not say %q", want)
		}
	}
	_, file, _ := strings.Cut(out, "The proposed faultCustomization.json:\n\n")
	if shown, _, err := runValidate(file, "-"); err != nil || !strings.Contains(shown, fleettest.Unruled.String()) || !strings.Contains(shown, "3 in 24h") {
		t.Errorf("validate says %v and\n%s", err, shown)
	}

	// Where faults cost next to nothing, no chip is worth taking out.
	var report tune.Report
	if out, err = runTune("--json", "--fault-price", "0.01", dir); err != nil || json.Unmarshal([]byte(out), &report) != nil || report.Nodes != 16 || report.Policy != "" {
		t.Errorf("with cheap faults: %v\n%s", err, out)
	}
	for args, want := range map[string]string{
		"--fault-price 0": "above 0", "--fault-price NaN": "above 0", "--config-dir " + dir: "has no faultCustomization.json", "--all": "not both",
	} {
		if _, err := runTune(append(strings.Fields(args), dir)...); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s gives %v", args, err)
		}
	}
}
