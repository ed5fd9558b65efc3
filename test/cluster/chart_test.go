//go:build cluster

package cluster

import (
	"slices"
	"strings"
	"testing"

	"github.com/npuguard/npuguard/internal/deviceinfo"
)

func TestChartRefusesBadValues(t *testing.T) {
	const enough = "faultConfig.configMapName=mindx-dl-fault-config"
	c := connect(t)
	c.run("helm", "lint", "--strict", chart, "--set", enough)
	c.run("helm", "install", "npuguard", chart, "--dry-run=server", "--set", enough)
	for values, complaint := range map[string]string{
		enough + ",podMonitor.enabled=true":                          "needs http.address",
		"dryRun=true":                                                "set faultConfig.configMapName",
		enough + ",reset.enabled=true":                               "'reset' not allowed",
		enough + ",services.detecter.image.tag=v2":                   "'detecter' not allowed",
		enough + ",resets.idleWait=60":                               "/resets/idleWait",
		enough + ",resets.budget.perChip=0":                          "/resets/budget/perChip",
		enough + ",tracing.endpoint=collector:4318":                  "/tracing/endpoint",
		enough + ",services.upgrader.httpPort=4232":                  "are both 4232",
		enough + ",hooks.scripts.a=b,hooks.volume.hostPath.path=/ab": "not both",
	} {
		if out, err := try("helm", "template", chart, "--set", values); err == nil || !strings.Contains(out, complaint) {
			t.Errorf("%s: want a refusal with %q, got %.300s", values, complaint, out)
		}
	}
}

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
	c.awaitDeviceInfo("the isolation", func(v deviceinfo.View) bool { return slices.Equal(v.Isolated, []string{chipName(3)}) })
	c.awaitAllocatable(chipCount - 1)
}
