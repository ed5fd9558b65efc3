//go:build bench

package fleet

import (
	"crypto/sha256"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// realNode returns a Node of the size that one has in production, about 20 KiB of JSON once the server has noted
// who manages each field. Most of that is kubelet's list of 50 images, and the labels of node-feature-discovery.
func realNode(name string) *corev1.Node {
	resources := corev1.ResourceList{
		"cpu": resource.MustParse("192"), "memory": resource.MustParse("1536Gi"), "pods": resource.MustParse("110"),
		"ephemeral-storage": resource.MustParse("7Ti"), "huawei.com/Ascend910": resource.MustParse("8"),
	}
	node := &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{corev1.LabelHostname: name}},
		Status:     corev1.NodeStatus{Capacity: resources, Allocatable: resources},
	}
	for i := range 50 {
		node.Labels[fmt.Sprint("feature.node.kubernetes.io/cpu-cpuid.FEATURE", i)] = "true"
		image := fmt.Sprint("registry.example.com/platform/training/framework-and-toolkit-", i)
		node.Status.Images = append(node.Status.Images, corev1.ContainerImage{
			Names: []string{fmt.Sprintf("%s@sha256:%x", image, sha256.Sum256([]byte(image))), image + ":8.1.rc1-910b-openeuler22.03"}, SizeBytes: 12 << 30,
		})
	}
	for _, kind := range []corev1.NodeConditionType{corev1.NodeMemoryPressure, corev1.NodeDiskPressure, corev1.NodePIDPressure, corev1.NodeReady} {
		condition := corev1.NodeCondition{Type: kind, Status: corev1.ConditionFalse, LastHeartbeatTime: metav1.Now(), LastTransitionTime: metav1.Now()}
		if kind == corev1.NodeReady {
			condition.Status = corev1.ConditionTrue
		}
		node.Status.Conditions = append(node.Status.Conditions, condition)
	}
	return node
}
