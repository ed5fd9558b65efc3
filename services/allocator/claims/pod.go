package claims

import (
	corev1 "k8s.io/api/core/v1"
	podresources "k8s.io/kubelet/pkg/apis/podresources/v1"

	"github.com/npuguard/npuguard/services/allocator/core"
)

// OfPod returns the ResourceClaims that a pod uses, of any driver, as `namespace/name`.
func OfPod(pod *corev1.Pod) (names []string) {
	add := func(name *string) {
		if name != nil {
			names = append(names, pod.Namespace+"/"+*name)
		}
	}
	for _, c := range pod.Spec.ResourceClaims {
		add(c.ResourceClaimName)
	}
	for _, c := range pod.Status.ResourceClaimStatuses { // those made from templates
		add(c.ResourceClaimName)
	}
	if c := pod.Status.ExtendedResourceClaimStatus; c != nil {
		add(&c.ResourceClaimName)
	}
	return names
}

// Listed returns the chips that kubelet shows in the claims of a pod's container.
func Listed(pod string, container *podresources.ContainerResources) (all []core.Claimed) {
	for _, claim := range container.GetDynamicResources() {
		for _, device := range claim.GetClaimResources() {
			if chip, ok := ChipOf(device.GetDeviceName()); ok && device.GetDriverName() == Driver {
				all = append(all, core.Claimed{Pod: pod, Claim: claim.GetClaimNamespace() + "/" + claim.GetClaimName(), Chip: chip})
			}
		}
	}
	return all
}
