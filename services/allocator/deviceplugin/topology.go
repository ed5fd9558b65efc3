package deviceplugin

import api "k8s.io/kubelet/pkg/apis/deviceplugin/v1beta1"

// withTopology tells HCCL of an A5 node's topology file, which may have become known since the registration.
func (p *plugin) withTopology(resp *api.ContainerAllocateResponse) *api.ContainerAllocateResponse {
	if o, _ := p.Books.Offer(); o.Inventory.GetTopologyFile() != "" {
		if resp.Envs == nil {
			resp.Envs = map[string]string{}
		}
		resp.Envs["HCCL_TOPO_FILE_PATH"] = o.Inventory.GetTopologyFile()
	}
	return resp
}
