package deviceplugin

import (
	api "k8s.io/kubelet/pkg/apis/deviceplugin/v1beta1"

	"github.com/npuguard/npuguard/services/allocator/access"
)

// response tells kubelet what one container gets.
func response(e access.Edits) *api.ContainerAllocateResponse {
	resp := &api.ContainerAllocateResponse{Envs: e.Variables}
	for _, n := range e.Nodes {
		resp.Devices = append(resp.Devices, &api.DeviceSpec{HostPath: n.HostPath, ContainerPath: n.ContainerPath, Permissions: "rw"})
	}
	for _, m := range e.Mounts {
		resp.Mounts = append(resp.Mounts, &api.Mount{HostPath: m.HostPath, ContainerPath: m.ContainerPath, ReadOnly: m.ReadOnly})
	}
	return resp
}
