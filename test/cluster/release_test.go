//go:build cluster

package cluster

import (
	"context"
	"encoding/json"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/npuguard/npuguard/internal/bus"
	"github.com/npuguard/npuguard/internal/driver/simulator"
	"github.com/npuguard/npuguard/internal/host/clock"
	"github.com/npuguard/npuguard/internal/host/statedir"
	"github.com/npuguard/npuguard/internal/model/deviceinfo"
	"github.com/npuguard/npuguard/internal/model/npu"
	"github.com/npuguard/npuguard/internal/model/role"
	"github.com/npuguard/npuguard/internal/testkit/deviceinfotest"
	"github.com/npuguard/npuguard/internal/testkit/simlib"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

const (
	chart                 = "../../deploy/chart"
	stateDir statedir.Dir = "/var/lib/npuguard"
	// benchDir holds the simulator's socket, the test clock and the driver. testdata/bench.yaml shows it to the pods.
	benchDir = "/var/lib/bench"
)

// helm installs or changes the release, and waits until every pod is new and ready.
func (c *cluster) helm(args ...string) {
	c.Helper()
	c.run(append([]string{"helm", "upgrade", "--install", "npuguard", chart, "--namespace", system, "--reset-then-reuse-values"}, args...)...)
	c.await("the release's pods", func() bool {
		sets, err := c.api.AppsV1().DaemonSets(system).List(c.Context(), metav1.ListOptions{})
		c.must(err)
		for _, set := range sets.Items {
			if s := set.Status; s.ObservedGeneration != set.Generation || s.UpdatedNumberScheduled != 1 || s.NumberReady != 1 {
				return false
			}
		}
		return len(sets.Items) >= len(role.Services())
	})
}

func (c *cluster) uninstall() {
	c.run("helm", "uninstall", "npuguard", "--namespace", system, "--ignore-not-found")
	c.awaitNoPods(system)
}

// wipe leaves the cluster as the next test expects it.
func (c *cluster) wipe() {
	c.explain()
	c.run("kubectl", "delete", "jobs,pods,resourceclaims", "--all", "--wait=false")
	c.uninstall()
	c.awaitNoPods(metav1.NamespaceDefault)
	c.run("kubectl", "delete", "configmap", "--namespace", system, "--ignore-not-found", deviceinfo.Name(c.node), "mindx-dl-fault-config")
	c.must(os.RemoveAll(string(stateDir)))
}

// servicePods returns the release's pods by service.
func (c *cluster) servicePods() map[string]corev1.Pod {
	pods := map[string]corev1.Pod{}
	for _, pod := range c.pods(system, "") {
		pods[pod.Labels["app.kubernetes.io/component"]] = pod
	}
	return pods
}

// replaceAllocator deletes its pod, and waits until the next is ready.
func (c *cluster) replaceAllocator() {
	c.run("kubectl", "delete", "pod", "--namespace", system, c.servicePods()[string(role.Allocator)].Name)
	c.await("a new allocator", func() bool {
		return slices.ContainsFunc(c.servicePods()[string(role.Allocator)].Status.ContainerStatuses, func(s corev1.ContainerStatus) bool { return s.Ready })
	})
}

func (c *cluster) exec(service string, command ...string) string {
	c.Helper()
	return c.run(append([]string{"kubectl", "exec", "--namespace", system, "daemonset/npuguard-" + service, "--"}, command...)...)
}

// deviceInfo returns the data of the node's ConfigMap.
func (c *cluster) deviceInfo() map[string]string {
	c.Helper()
	object, err := c.api.CoreV1().ConfigMaps(system).Get(c.Context(), deviceinfo.Name(c.node), metav1.GetOptions{})
	c.must(err)
	return object.Data
}

func (c *cluster) awaitDeviceInfo(what string, holds func(deviceinfotest.View) bool) {
	c.Helper()
	c.await("the ConfigMap to show "+what, func() bool {
		view, err := deviceinfotest.Parse(c.deviceInfo())
		c.must(err)
		return holds(view)
	})
}

// bench is a node as a user has it, with a libdcmi.so on the host whose chips the test steers.
type bench struct {
	*cluster
	chips *simulator.Simulator
	clock *clock.Test
}

func newBench(t *testing.T) *bench { return newBenchOf(t, simulator.A2) }

func newBenchOf(t *testing.T, hardware simulator.Hardware) *bench {
	b := &bench{cluster: connect(t)}
	b.run("install", "-D", simlib.Build(t, simlib.Current), filepath.Join(benchDir, "driver/lib64/driver/libdcmi.so"))
	var err error
	b.clock, err = clock.NewTest(filepath.Join(benchDir, "clock"))
	b.must(err)
	b.chips, err = simulator.Start(simulator.Config{Socket: filepath.Join(benchDir, "sim.sock"), Hardware: hardware, Clock: b.clock.Clock})
	b.must(err)
	t.Cleanup(b.chips.Close)
	t.Cleanup(b.wipe)
	b.run("kubectl", "create", "configmap", "--namespace", system, "mindx-dl-fault-config",
		"--from-file=../../examples/config/faultCode.json", "--from-file=testdata/faultCustomization.json", "--from-literal=PollInterval=300")
	return b
}

func (b *bench) install(args ...string) {
	b.Helper()
	b.helm(slices.Concat([]string{"--values=testdata/bench.yaml", "--set=faultConfig.configMapName=mindx-dl-fault-config"}, args)...)
}

// observe asks the bus one thing, as an outside tool would.
func observe[T any](c *cluster, ask func(context.Context, *bus.Conn) (T, error)) T {
	c.Helper()
	conn, err := bus.Dial(stateDir.Credential(role.Observer), slog.New(slog.DiscardHandler))
	c.must(err)
	defer conn.Close()
	ctx, cancel := context.WithTimeout(c.Context(), patience)
	defer cancel()
	answer, err := ask(ctx, conn)
	c.must(err)
	return answer
}

func (c *cluster) snapshot(r role.Role) *pb.Snapshot {
	return observe(c, func(ctx context.Context, conn *bus.Conn) (*pb.Snapshot, error) { return conn.Snapshot(ctx, r) })
}

func (c *cluster) resetter() *pb.ResetterState { return c.snapshot(role.Resetter).GetResetter() }

func (c *cluster) health(chip uint32) *pb.ChipHealth {
	return npu.FindChip(c.snapshot(role.Upgrader).GetUpgrader().GetHealth(), chip)
}

func (c *cluster) journal(filter string) []*pb.JournalEntry {
	return observe(c, func(ctx context.Context, conn *bus.Conn) (*pb.JournalResponse, error) {
		return conn.Page(ctx, &pb.JournalRequest{Filter: filter})
	}).GetEntries()
}

func (c *cluster) decode(text string, into any) {
	c.Helper()
	c.must(json.Unmarshal([]byte(text), into))
}
