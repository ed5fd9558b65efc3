//go:build chart

package chart

import (
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"github.com/npuguard/npuguard/internal/bustest"
	"github.com/npuguard/npuguard/internal/role"
)

// render needs no API server.
func render(version, values string) (string, error) {
	out, err := exec.Command("helm", "template", "npuguard", chart, "--namespace", namespace, "--kube-version", version, "--set", values).CombinedOutput()
	return string(out), err
}

// onHostNetwork returns the main container of each pod that shares the node's network.
func onHostNetwork(t *testing.T, values string) (containers []corev1.Container) {
	t.Helper()
	manifest, err := render("1.34.0", values)
	if err != nil {
		t.Fatalf("%s: %v: %s", values, err, manifest)
	}
	for text := range strings.SplitSeq(manifest, "\n---\n") {
		if strings.Contains(text, "hostNetwork: true") {
			var set appsv1.DaemonSet
			bustest.Must(t, yaml.Unmarshal([]byte(text), &set))
			containers = append(containers, set.Spec.Template.Spec.Containers[0])
		}
	}
	if len(containers) != len(role.Services()) {
		t.Fatalf("%s: %d pods are on the host's network", values, len(containers))
	}
	return containers
}

// MindCluster's components hold 11251 to 11257, and the pods of our earlier releases 11252 to 11258.
func TestNoPodTakesANeighboursPort(t *testing.T) {
	for _, c := range onHostNetwork(t, fleetOn+",fleet.cmwriter=node") {
		port := c.Ports[0].ContainerPort
		if port >= 11251 && port <= 11258 {
			t.Errorf("the %s listens on %d", c.Name, port)
		}
		// An image of another release has other defaults.
		listen := fmt.Sprint("127.0.0.1:", port)
		if !slices.Contains(c.Args, "--http-listen="+listen) || c.ReadinessProbe.HTTPGet.Port.IntVal != port {
			t.Errorf("the %s is not told to listen on %d, or is probed elsewhere: %v", c.Name, port, c.Args)
		}
		if help, err := bench.Command(c.Name, "--help").Output(); err != nil || !strings.Contains(string(help), listen) {
			t.Errorf("outside the chart the %s does not listen on %s: %v", c.Name, listen, err)
		}
	}
}
