package jobfiles

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/npuguard/npuguard/services/allocator/jobdir"
)

// claim is a pod's interest in a folder. Any claim keeps the folder from being removed.
type claim struct {
	folder
	reads   bool // its files must be there, and current
	mounted bool // it comes from a mount, and not from the pod's label and chips
}

// claimsOf looks at a pod's mounts as well as its labels, since it is a mount that the removal of a folder breaks for good.
func claimsOf(pod *corev1.Pod) (claims []claim) {
	live := pod.Status.Phase != corev1.PodSucceeded && pod.Status.Phase != corev1.PodFailed
	mounted := hostPaths(pod)
	for _, k := range kinds() {
		if f, ok := k.folder(pod.Namespace, jobdir.JobOf(pod)); ok {
			claims = append(claims, claim{f, live && trains(pod), false})
		}
		for _, path := range mounted {
			for element := range strings.SplitSeq(path, "/") {
				// No pod can have another namespace's ConfigMap fetched for it.
				if f, ok := k.parse(element); ok {
					claims = append(claims, claim{f, live && f.namespace == pod.Namespace, true})
				}
			}
		}
	}
	return claims
}

// hostPaths returns the paths of the pod's hostPath volumes, and the subPaths by which they are mounted.
func hostPaths(pod *corev1.Pod) (paths []string) {
	for _, v := range pod.Spec.Volumes {
		if v.HostPath == nil {
			continue
		}
		paths = append(paths, v.HostPath.Path)
		for _, c := range slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers) {
			for _, m := range c.VolumeMounts {
				if m.Name == v.Name {
					paths = append(paths, m.SubPath)
				}
			}
		}
	}
	return paths
}

// trains reports whether Volcano chose chips for the pod, other than those of the 310 family. It writes its choice
// under the name of the resource. So this needs no inventory, but only [Keeper.SetProduct] tells of a renamed 310.
func trains(pod *corev1.Pod) bool {
	return slices.ContainsFunc(pod.Spec.Containers, func(c corev1.Container) bool {
		for resource := range c.Resources.Limits {
			if _, chosen := pod.Annotations[string(resource)]; chosen && !ofInference(string(resource)) {
				return true
			}
		}
		return false
	})
}

func ofInference(resource string) bool { return strings.HasPrefix(resource, "huawei.com/Ascend310") }
