//go:build chart

package chart

import (
	"flag"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/npuguard/npuguard/internal/model/deviceinfo"
	"github.com/npuguard/npuguard/internal/testkit/bustest"
	"github.com/npuguard/npuguard/internal/testkit/kubetest"
	"github.com/npuguard/npuguard/test/rig"
)

var release = flag.String("release", "", "the commit to upgrade from") //nolint:gochecknoglobals // go test parses its flags before any test runs

func releasedChart(t *testing.T) string {
	root, err := rig.Root()
	bustest.Must(t, err)
	dir := t.TempDir()
	unpack := exec.Command("sh", "-ec", `git -C "$0" archive -o "$PWD/chart.tar" "$1" deploy/chart; tar -xf chart.tar`, root, *release)
	unpack.Dir = dir
	if out, err := unpack.CombinedOutput(); err != nil {
		t.Fatalf("cannot get the chart of the release %q, which needs a clone with its history: %v\n%s", *release, err, out)
	}
	return filepath.Join(dir, "deploy", "chart")
}

// The two commands are those of docs/guides/upgrade.md.
func TestTheLastReleaseIsUpgradedBusFirst(t *testing.T) {
	released := releasedChart(t)
	for name, values := range map[string]string{"nodes alone": enough, "a fleet": fleetOn} {
		t.Run(name, func(t *testing.T) {
			c := cluster{t, kubetest.Start(t)} // its own, as it leaves Nodes and pods behind
			c.mustHelm("install", "npuguard", released, "--no-hooks", "--set", values)
			upgrade := func(flags ...string) string {
				return c.mustHelm(append([]string{"upgrade", "npuguard", chart, "--no-hooks"}, flags...)...)
			}
			if notes := upgrade("--reuse-values", "--dry-run=server"); !strings.Contains(notes, "httpPort is 11255") {
				t.Error("the old ports are kept without a warning")
			}
			for _, step := range []struct{ tags, others string }{
				{"image.tag=old,services.bus.image.tag=new", "old"},
				{"image.tag=new,services.bus.image.tag=", "new"},
			} {
				if notes := upgrade("--reset-then-reuse-values", "--set-string", step.tags); strings.Contains(notes, "WARNING") {
					t.Errorf("%s: %s", step.tags, notes)
				}
				c.checkDaemonSets("new", step.others)
			}
			// The release's fleet has a narrower policy of the same name, of which nothing may be left.
			c.AddNode(t, "a")
			c.AddNode(t, "control")
			own := c.onNode("allocator", "a")
			var writerPod *corev1.Pod
			if values == fleetOn {
				writerPod = c.deployed("cluster-cmwriter")
			} else {
				writerPod = c.onNode("cmwriter", "a")
			}
			allocator, cmwriter := c.as(c.token(own)), c.as(c.token(writerPod))
			bustest.Eventually(t, "the policy to take hold", func() bool { return byPolicy(cmwriter.createConfigMap("coredns")) })
			c.expect([]error{cmwriter.createConfigMap(deviceinfo.Name("a")), allocator.patchPod(own, annotation)},
				[]error{allocator.patchPod(c.onNode("allocator", "control"), annotation)})
		})
	}
}

// checkDaemonSets sees that each has its image's tag, and that no old port has survived the merge of the two charts.
func (c cluster) checkDaemonSets(busTag, otherTag string) {
	c.Helper()
	sets, err := c.Client.AppsV1().DaemonSets(namespace).List(c.Context(), metav1.ListOptions{})
	if err != nil || len(sets.Items) == 0 {
		c.Fatalf("no DaemonSets: %v", err)
	}
	for _, set := range sets.Items {
		service, tag := set.Spec.Template.Spec.Containers[0], otherTag
		if service.Name == "bus" {
			tag = busTag
		}
		if !strings.HasSuffix(service.Image, ":"+tag) || len(service.Ports) != 1 || service.Ports[0].ContainerPort <= 11258 {
			c.Errorf("the %s has the image %s and the ports %v; want the tag %s and one new port", service.Name, service.Image, service.Ports, tag)
		}
	}
}
