package e2e

import (
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/npuguard/npuguard/internal/driver/simulator"
	"github.com/npuguard/npuguard/internal/model/role"
	"github.com/npuguard/npuguard/internal/testkit/bustest"
	"github.com/npuguard/npuguard/internal/testkit/kubelettest"
	"github.com/npuguard/npuguard/test/rig"
)

func TestAChipIsSplitForAPodAndIsWholeAfterIt(t *testing.T) {
	t.Parallel()
	const cores = "huawei.com/npu-core"
	kubelet, pods := kubelettest.New(t), bench.Kube(t).Client.CoreV1().Pods("default")
	n := bench.NewNode(t, rig.Options{Kube: true, Args: []string{
		"-volcanoType=true", "-presetVirtualDevice=false", "--job-files-dir=", "--kubelet-dir", kubelet.Dir, "--chip-access=env",
	}})
	n.Start()
	awaitFree := func(free bool) {
		t.Helper()
		n.AwaitConfigMap("whether chip 3 is free", func(v rig.View) bool { return strings.Contains(v.Lists[""], "Ascend910-3") == free })
	}
	awaitFree(true)
	kubelet.Await("the cores", func(v kubelettest.View) bool { return v.Resource == cores && len(v.Healthy()) > 0 })
	object, err := pods.Create(t.Context(), &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{GenerateName: "infer-", Annotations: map[string]string{cores: "3-vir05_1c_16g", "predicate-time": "1"}},
		Spec: corev1.PodSpec{NodeName: n.Name, Containers: []corev1.Container{{
			Name: "main", Image: "job", Resources: corev1.ResourceRequirements{Limits: corev1.ResourceList{cores: resource.MustParse("5")}},
		}}},
	}, metav1.CreateOptions{})
	bustest.Must(t, err)
	object.Status.HostIP, object.Status.HostIPs = "192.0.2.1", []corev1.HostIP{{IP: "192.0.2.1"}} // for its rank entry
	_, err = pods.UpdateStatus(t.Context(), object, metav1.UpdateOptions{})
	bustest.Must(t, err)
	pod := kubelettest.Pod{Namespace: object.Namespace, Name: object.Name}
	if resp, err := kubelet.Admit(t.Context(), pod, 5); resp.GetEnvs()["ASCEND_VISIBLE_DEVICES"] != "148" {
		t.Fatalf("the container got %v, %v", resp, err)
	}
	n.Kill(role.Allocator)
	bustest.Eventually(t, "AscendReal", func() bool {
		object, err := pods.Get(t.Context(), pod.Name, metav1.GetOptions{})
		return err == nil && object.Annotations["huawei.com/AscendReal"] == "Ascend910-5c.1cpu.16g-148-3_0"
	})
	awaitFree(false)
	if made := n.Chips.State().Chips[3].VNPUList; len(made) != 1 {
		t.Fatalf("the chip has %+v", made)
	}

	kubelet.Release(pod)
	bustest.Must(t, pods.Delete(t.Context(), pod.Name, *metav1.NewDeleteOptions(0)))
	n.Chips.Await("the vNPU to go", func(s simulator.State) bool { return s.Chips[3].VNPUs == 0 })
	awaitFree(true)
}
