//go:build cluster

package cluster

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/npuguard/npuguard/internal/driver/simulator"
	"github.com/npuguard/npuguard/internal/model/npu"
)

const (
	draDriver = "npu.huawei.com"
	// groupSize is that of a 910's reset groups.
	groupSize = 4
	// driverFolder is on any host, and not in the pods' image.
	driverFolder = "/usr/local/bin"
	// sayNodes names the chips whose device nodes the container has, if it has the rest of the driver too.
	sayNodes = "set -e; cd " + driverFolder + `; test -c /dev/davinci_manager; for n in /dev/davinci[0-9]; do printf %s, "${n#/dev/davinci}"; done; echo`
)

// TestDRA breaks one reset group while the cluster drops taints, and the other once it keeps them.
func TestDRA(t *testing.T) {
	b := newBenchOf(t, simulator.Ascend910)
	offers := len(b.offers())
	b.makeDriverFiles()
	b.install("--set=resets.enabled=true,allocation=dra,chipAccess=devices")
	if !t.Run("the taint gate is off", func(t *testing.T) { (&bench{connect(t), b.chips, b.clock}).liveOnClaims(0, false) }) {
		return
	}
	b.openTaintGate()
	t.Run("the taint gate is on", func(t *testing.T) { (&bench{connect(t), b.chips, b.clock}).liveOnClaims(groupSize, true) })
	if since := b.offers()[offers:]; slices.ContainsFunc(since, func(healthy int) bool { return healthy > 0 }) {
		t.Errorf("a device plugin offered %v chips too", since)
	}
	b.checkNothingRefused()
}

// makeDriverFiles makes device nodes that lead nowhere, and lists a folder as the driver's.
func (c *cluster) makeDriverFiles() {
	const localUse = "240" // a major number that Linux gives to no driver
	for minor, name := range []string{"0", "1", "2", "3", "4", "5", "6", "7", "_manager"} {
		c.run("mknod", "/dev/davinci"+name, "c", localUse, fmt.Sprint(minor))
		c.Cleanup(func() { c.must(os.Remove("/dev/davinci" + name)) })
	}
	c.must(os.MkdirAll("/etc/ascend-docker-runtime.d", 0o755))
	c.must(os.WriteFile("/etc/ascend-docker-runtime.d/base.list", []byte(driverFolder+"\n/usr/local/missing\n"), 0o600))
}

// openTaintGate leaves the gate open for any later test, to which it means nothing.
func (c *cluster) openTaintGate() {
	const gate = "--feature-gates=DRADeviceTaints=true"
	// With the gate, the scheduler waits for a list of DeviceTaintRules, which are alpha.
	stopped := time.Now()
	c.restart("kube-apiserver", gate, "--runtime-config=resource.k8s.io/v1alpha3=true")
	c.await("the API server", func() bool { _, err := try("kubectl", "get", "--raw", "/readyz"); return err == nil })
	c.rightsUnread = [2]time.Time{stopped, time.Now()}
	c.restart("kube-scheduler", gate)
}

// liveOnClaims takes the reset group that begins at a chip through restarts, two faults and a reset.
func (b *bench) liveOnClaims(held npu.ChipID, taints bool) {
	free := held + groupSize - 1
	b.awaitSlice("every chip", func(devices map[npu.ChipID]resourcev1.Device) bool { return len(devices) == chipCount })
	b.claim("holder", groupSize-1, fmt.Sprintf("chip >= %d && chip < %d", held, free))
	if got, want := b.awaitChips("holder"), []string{chipName(int(held)), chipName(int(held + 1)), chipName(int(held + 2))}; !slices.Equal(got, want) {
		b.Fatalf("the pod got %v, want %v", got, want)
	}

	holder := b.pod("holder")
	b.replaceAllocator()
	b.restart("kubelet")
	b.awaitHeartbeat()
	// The one chip that is left of the group could be half of a pair, but for the constraint.
	b.claim("pair", 2, "true", resourcev1.DeviceConstraint{MatchAttribute: new(resourcev1.FullyQualifiedName(draDriver + "/resetGroup"))})
	if got := b.awaitChips("pair"); len(got) != 2 || slices.Contains(got, chipName(int(free))) {
		b.Fatalf("the pod got %v, and only chip %d is free of its group", got, free)
	}
	b.stillRuns(holder)
	pair := b.pod("pair")
	b.awaitHealth("holder", groupSize-1, 0)

	b.must(b.chips.Raise(held, broken))
	b.must(b.chips.Raise(free, broken))
	b.awaitSlice("the two faults", func(devices map[npu.ChipID]resourcev1.Device) bool {
		return !slices.ContainsFunc([]npu.ChipID{held, free}, func(chip npu.ChipID) bool {
			device, listed := devices[chip]
			tainted := slices.ContainsFunc(device.Taints, func(t resourcev1.DeviceTaint) bool { return t.Effect == resourcev1.DeviceTaintEffectNoSchedule })
			return listed != taints || tainted != taints
		}) && len(devices) >= chipCount-2
	})
	b.awaitHealth("holder", groupSize-2, 1)
	b.claim("late", 1, fmt.Sprint("chip == ", free))
	b.awaitTurnedDown("late", "cannot allocate all claims")

	b.resetOnlyAfter("holder", held)
	if got := b.awaitChips("late"); !slices.Equal(got, []string{chipName(int(free))}) {
		b.Errorf("after the reset the pod got %v, want chip %d", got, free)
	}
	b.stillRuns(pair)

	b.deletePods("pair", "late")
	b.run("kubectl", "delete", "resourceclaims", "--all")
	if left, err := filepath.Glob("/var/run/cdi/*"); err != nil || len(left) > 0 {
		b.Errorf("the claims have left %v: %v", left, err)
	}
}

// claim makes a claim, and a pod of the same name that holds it. The CEL condition knows a physical id as "chip".
func (c *cluster) claim(name string, count int64, condition string, constraints ...resourcev1.DeviceConstraint) {
	c.Helper()
	meta := metav1.ObjectMeta{Name: name}
	selector := &resourcev1.CELDeviceSelector{Expression: fmt.Sprintf("cel.bind(chip, device.attributes[%q].physicId, %s)", draDriver, condition)}
	request := resourcev1.DeviceRequest{Name: "chips", Exactly: &resourcev1.ExactDeviceRequest{
		DeviceClassName: draDriver, Count: count, Selectors: []resourcev1.DeviceSelector{{CEL: selector}},
	}}
	_, err := c.api.ResourceV1().ResourceClaims(metav1.NamespaceDefault).Create(c.Context(), &resourcev1.ResourceClaim{
		ObjectMeta: meta, Spec: resourcev1.ResourceClaimSpec{Devices: resourcev1.DeviceClaim{Requests: []resourcev1.DeviceRequest{request}, Constraints: constraints}},
	}, metav1.CreateOptions{})
	c.must(err)
	spec := workloadOf(corev1.ResourceRequirements{Claims: []corev1.ResourceClaim{{Name: name}}}, sayNodes+stay)
	spec.ResourceClaims = []corev1.PodResourceClaim{{Name: name, ResourceClaimName: &name}}
	c.create(meta, spec)
}

// awaitSlice shows the published devices by physical id.
func (c *cluster) awaitSlice(what string, holds func(map[npu.ChipID]resourcev1.Device) bool) {
	c.Helper()
	c.await("the slice to show "+what, func() bool {
		list, err := c.api.ResourceV1().ResourceSlices().List(c.Context(), metav1.ListOptions{})
		c.must(err)
		devices := map[npu.ChipID]resourcev1.Device{}
		for _, slice := range list.Items {
			for _, device := range slice.Spec.Devices {
				devices[npu.ChipID(*device.Attributes["physicId"].IntValue)] = device
			}
		}
		return holds(devices)
	})
}

func (c *cluster) awaitHealth(pod string, healthy, unhealthy int) {
	c.Helper()
	c.await(fmt.Sprintf("the status of %s to show %d healthy and %d unhealthy chips", pod, healthy, unhealthy), func() bool {
		count := map[corev1.ResourceHealthStatus]int{}
		for _, status := range c.pod(pod).Status.ContainerStatuses[0].AllocatedResourcesStatus {
			for _, device := range status.Resources {
				count[device.Health]++
			}
		}
		return count[corev1.ResourceHealthStatusHealthy] == healthy && count[corev1.ResourceHealthStatusUnhealthy] == unhealthy
	})
}
