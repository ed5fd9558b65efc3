//go:build cluster

package cluster

import (
	"slices"
	"strings"
	"testing"

	"github.com/npuguard/npuguard/internal/testkit/deviceinfotest"
)

// TestSimulatedMode does what the install page tells somebody with no NPU to do.
func TestSimulatedMode(t *testing.T) {
	c := connect(t)
	c.run("kubectl", "label", "node", c.node, "workerselector-")
	t.Cleanup(func() { c.run("kubectl", "label", "node", c.node, "workerselector=dls-worker-node") })
	t.Cleanup(c.wipe)
	c.helm("--set=simulator.enabled=true,probes.periodSeconds=1")
	c.awaitAllocatable(chipCount)
	if services := c.privileged(); len(services) > 0 {
		t.Errorf("%v are privileged", services)
	}
	c.checkCredentials()
	if version := c.exec("bus", "device-plugin", "-version"); !strings.HasPrefix(version, "npuguard version") {
		t.Errorf("under the other plugin's name the binary says %q", version)
	}

	c.exec("simulator", "npuguard", "sim", "notice", "3", "80E18005", "--count", "3")
	c.awaitDeviceInfo("the isolation", func(v deviceinfotest.View) bool { return slices.Equal(v.Isolated, []string{chipName(3)}) })
	c.awaitAllocatable(chipCount - 1)
}
