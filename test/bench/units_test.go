//go:build bench

package bench

import (
	"fmt"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/npuguard/npuguard/internal/driver/simulator"
	"github.com/npuguard/npuguard/internal/model/npu"
	"github.com/npuguard/npuguard/internal/model/pick"
	"github.com/npuguard/npuguard/internal/testkit/bustest"
	"github.com/npuguard/npuguard/internal/testkit/kubelettest"
)

// The node of both measurements.
const (
	chips        = 16
	chipResource = "huawei.com/Ascend910"
)

// timeFaults breaks one chip after another. left waits until that many chips are on offer, and says when they came to be.
func (n node) timeFaults(left func(chips int) time.Time) (s samples) {
	const apart = 200 * time.Millisecond // so that each fault finds the services at rest
	// A free group would be held at its first fault, and no chip would be left to lose.
	bustest.Must(n.t, n.Chips.SetProcesses(0, 4242))
	for range sized(5, 1) {
		left(chips)
		for chip := range chips {
			time.Sleep(apart)
			began := time.Now()
			bustest.Must(n.t, n.Chips.Raise(npu.ChipID(chip), severe))
			s = append(s, left(chips-1-chip).Sub(began))
		}
		for chip := range npu.ChipID(chips) {
			bustest.Must(n.t, n.Chips.Clear(chip, severe))
		}
	}
	return s
}

// shares uses soft sharing, as the products with plain sharing are polled. 64 pods hold 1,280 of the 1,600 shares.
func (r *run) shares(t *testing.T) {
	const shares, podsEach, quota = 100, 4, 20
	n := newNodeOf(t, r.binary, simulator.A2x16)
	n.Args = append(n.Args, "--reset-idle-wait=1h", "--volcano", "--job-files-dir=", "--share-count=100", "--soft-share-dir=/share", "--soft-share-root", t.TempDir())
	for chip := range chips {
		for i := range podsEach {
			n.runSharer(chip, i*quota, quota)
		}
	}
	start(n)
	s := n.timeFaults(func(left int) time.Time {
		return n.kubelet.Await(fmt.Sprint("the shares of ", left, " chips"), func(v kubelettest.View) bool {
			return len(v.Devices) == chips*shares && len(v.Healthy()) == left*shares
		}).At
	})
	r.reportMedian("driver event to kubelet, with 1,600 shares", s, 20*time.Millisecond)
}

// runSharer makes a pod that has had its shares since before the node's services started.
func (n node) runSharer(chip, first, quota int) {
	const prefix = "huawei.com/scheduler.softShareDev."
	name, on := fmt.Sprintf("sharer-%d-%d", chip, first), fmt.Sprint("Ascend910-", chip)
	_, err := n.Kube.Client.CoreV1().Pods(metav1.NamespaceDefault).Create(n.t.Context(), &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{"volcano.sh/job-name": name}, Annotations: map[string]string{
			chipResource: on, "huawei.com/AscendReal": on, "predicate-time": "18446744073709551615",
			prefix + "aicoreQuota": fmt.Sprint(quota), prefix + "hbmQuota": "2048", prefix + "policy": "elastic",
		}},
		Spec: corev1.PodSpec{NodeName: n.Name, Containers: []corev1.Container{{Name: "main", Image: "job", Resources: corev1.ResourceRequirements{
			Limits: corev1.ResourceList{chipResource: *resource.NewQuantity(int64(quota), resource.DecimalSI)},
		}}}},
	}, metav1.CreateOptions{})
	bustest.Must(n.t, err)
	var held []string
	for i := range quota {
		held = append(held, fmt.Sprint(on, "-", first+i))
	}
	n.kubelet.Hold(kubelettest.Pod{Namespace: metav1.NamespaceDefault, Name: name}, chipResource, held...)
}

// slice counts a chip as withdrawn once a watch shows it tainted or gone. This API server drops taints.
func (r *run) slice(t *testing.T) {
	n := newNodeOf(t, r.binary, simulator.A2x16)
	n.Args = append(n.Args, "--reset-idle-wait=1h", "--allocation=dra", "--cdi-dir", t.TempDir())
	n.kubelet.ServeDRA()
	w, err := n.Kube.Client.ResourceV1().ResourceSlices().Watch(t.Context(), metav1.ListOptions{FieldSelector: "spec.nodeName=" + n.Name, ResourceVersion: "0"})
	bustest.Must(t, err)
	defer w.Stop()
	start(n)
	s := n.timeFaults(func(left int) time.Time {
		for timeout := time.After(bustest.Patience); ; {
			select {
			case event, open := <-w.ResultChan():
				at := time.Now()
				slice, ok := event.Object.(*resourcev1.ResourceSlice)
				if !open || !ok {
					t.Fatalf("the server ended the watch: %v", event.Object)
				}
				offered := pick.All(slice.Spec.Devices, func(d resourcev1.Device) bool { return len(d.Taints) == 0 && event.Type != watch.Deleted })
				if len(offered) == left {
					return at
				}
			case <-timeout:
				t.Fatalf("the slice never offered %d chips", left)
			}
		}
	})
	r.reportMedian("driver event to ResourceSlice", s, 50*time.Millisecond)
}
