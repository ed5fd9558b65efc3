package deviceplugin

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	api "k8s.io/kubelet/pkg/apis/deviceplugin/v1beta1"

	"github.com/npuguard/npuguard/internal/host/wakeup"
	"github.com/npuguard/npuguard/internal/model/unit"
	"github.com/npuguard/npuguard/services/allocator/access"
	"github.com/npuguard/npuguard/services/allocator/core"
)

// maxLogged is how many of a request's devices are named in the log.
const maxLogged = 16

// plugin answers kubelet for the length of one registration.
type plugin struct {
	api.UnimplementedDevicePluginServer
	Plugin
	watched   wakeup.Signal
	withdrawn chan struct{} // closed when the resource is
	end       context.CancelCauseFunc
}

func (*plugin) GetDevicePluginOptions(context.Context, *api.Empty) (*api.DevicePluginOptions, error) {
	return &api.DevicePluginOptions{GetPreferredAllocationAvailable: true}, nil
}

func (p *plugin) ListAndWatch(_ *api.Empty, stream api.DevicePlugin_ListAndWatchServer) error {
	err := p.stream(stream)
	p.end(err)
	return err
}

func (p *plugin) stream(stream api.DevicePlugin_ListAndWatchServer) error {
	var told []core.Device
	for first := true; ; first = false {
		o, changed := p.Books.Offer()
		if devices := o.Of(p.Resource); first || !slices.Equal(devices, told) {
			if err := stream.Send(deviceList(devices)); err != nil {
				return fmt.Errorf("tell kubelet of the devices: %w", err)
			}
			told = devices
		}
		p.watched.Raise()
		select {
		case <-changed:
		case <-p.withdrawn:
			return stream.Send(deviceList(nil))
		case <-stream.Context().Done():
			return errors.New("kubelet hung up")
		}
	}
}

func deviceList(devices []core.Device) *api.ListAndWatchResponse {
	list := &api.ListAndWatchResponse{}
	for _, d := range devices {
		device := &api.Device{ID: d.Name, Health: api.Unhealthy}
		if d.Healthy {
			device.Health = api.Healthy
		}
		if d.NUMA >= 0 {
			device.Topology = &api.TopologyInfo{Nodes: []*api.NUMANode{{ID: int64(d.NUMA)}}}
		}
		list.Devices = append(list.Devices, device)
	}
	return list
}

func (p *plugin) Allocate(ctx context.Context, req *api.AllocateRequest) (*api.AllocateResponse, error) {
	resp := &api.AllocateResponse{}
	for _, container := range req.GetContainerRequests() {
		edits, err := p.allocate(ctx, container.GetDevicesIds())
		if err != nil {
			p.Log.Warn("refused to give out chips", "cause", err)
			return nil, status.Error(codes.FailedPrecondition, "npuguard: "+err.Error())
		}
		ids := container.GetDevicesIds()
		p.Log.Info("gave out devices", "count", len(ids), "devices", ids[:min(len(ids), maxLogged)], "visible", edits.Variables[access.VisibleDevices])
		resp.ContainerResponses = append(resp.ContainerResponses, response(edits))
	}
	addVariables(resp, p.Books.Variables(ctx))
	return resp, nil
}

func addVariables(resp *api.AllocateResponse, variables map[string]string) {
	for _, container := range resp.GetContainerResponses() {
		if container.Envs == nil {
			container.Envs = map[string]string{}
		}
		maps.Copy(container.Envs, variables)
	}
}

func (p *plugin) allocate(ctx context.Context, ids []string) (access.Edits, error) {
	if len(ids) == 0 || len(ids) > unit.MaxUnits {
		return access.Edits{}, fmt.Errorf("a container may ask for 1 to %d devices, not %d", unit.MaxUnits, len(ids))
	}
	o, _ := p.Books.Offer()
	offered := map[string]core.Device{}
	for _, d := range o.Of(p.Resource) {
		offered[d.Name] = d
	}
	devices := make([]core.Device, len(ids))
	for i, id := range ids {
		var found bool
		if devices[i], found = offered[id]; !found {
			return access.Edits{}, fmt.Errorf("%.40q %w", id, core.ErrNoSuchChip)
		}
	}
	return p.Books.Allocate(ctx, o.Inventory, devices)
}
