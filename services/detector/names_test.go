package detector_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/npuguard/npuguard/internal/config/configfile"
	"github.com/npuguard/npuguard/internal/driver/simulator"
	"github.com/npuguard/npuguard/internal/model/role"
	"github.com/npuguard/npuguard/internal/testkit/bustest"
)

// kubelet empties the folder while the fault ConfigMap is deleted, as it is for a moment when it is made anew.
func TestCustomNamesOutlastTheirFile(t *testing.T) {
	n := newNode(t, simulator.Ascend310P)
	n.config.ConfigDir = t.TempDir()
	path := filepath.Join(n.config.ConfigDir, configfile.NamesName)
	await := func(what, resource string, problems int) {
		t.Helper()
		n.inTime(what, func() bool {
			state := n.state()
			return state.GetInventory().GetResource() == resource && len(state.GetProblems()) == problems
		})
	}
	bustest.Must(t, os.WriteFile(path, []byte(`[{"ResourceType":"Ascend310P","DevicePublicType":"acme.com/npu","DevicePublicNamePre":"acme-"}]`), 0o644))
	n.start()
	n.AwaitReady(role.Detector)
	await("the custom names", "acme.com/npu", 0)

	n.must(os.Remove(path))
	await("the names to stay", "acme.com/npu", 1)
	n.stop()
	n.start()
	n.AwaitReady(role.Detector)
	await("the names to stay across a restart", "acme.com/npu", 1)

	n.must(os.WriteFile(path, []byte(`[]`), 0o644))
	await("the product's names", "huawei.com/Ascend310P", 0)
	n.stop()
	n.must(os.Remove(path))
	n.start()
	n.AwaitReady(role.Detector)
	await("no problem with no file", "huawei.com/Ascend310P", 0)
}
