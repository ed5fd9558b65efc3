package deviceplugin

import (
	"context"
	"slices"

	api "k8s.io/kubelet/pkg/apis/deviceplugin/v1beta1"

	"github.com/npuguard/npuguard/services/allocator/core"
)

// GetPreferredAllocation steers kubelet past devices that Allocate would refuse. kubelet learns of a pod's end
// before we do, and takes its devices to be free. An error would fail the pod, so this waits for nothing.
func (p *plugin) GetPreferredAllocation(_ context.Context, req *api.PreferredAllocationRequest) (*api.PreferredAllocationResponse, error) {
	o, _ := p.Books.Offer()
	resp := &api.PreferredAllocationResponse{}
	for _, container := range req.GetContainerRequests() {
		resp.ContainerResponses = append(resp.ContainerResponses, &api.ContainerPreferredAllocationResponse{DeviceIDs: prefer(o.Of(p.Resource), container)})
	}
	return resp, nil
}

// prefer leaves the choice to kubelet where there is nothing to avoid.
func prefer(devices []core.Device, req *api.ContainerPreferredAllocationRequest) []string {
	chosen, avoids := slices.Clone(req.GetMustIncludeDeviceIDs()), false
	open := map[string]bool{}
	for _, id := range req.GetAvailableDeviceIDs() {
		open[id] = true
	}
	for _, id := range chosen {
		delete(open, id)
	}
	for _, d := range devices {
		switch {
		case !open[d.Name]:
		case !d.Healthy || d.Reserved:
			avoids = true
		case len(chosen) < int(req.GetAllocationSize()):
			chosen = append(chosen, d.Name)
		}
	}
	if !avoids {
		return nil
	}
	return chosen
}
