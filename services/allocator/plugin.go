package allocator

import (
	"context"
	"errors"
	"fmt"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	deviceplugin "k8s.io/kubelet/pkg/apis/deviceplugin/v1beta1"

	"github.com/npuguard/npuguard/internal/bus/shell"
	"github.com/npuguard/npuguard/internal/host/wakeup"
	"github.com/npuguard/npuguard/internal/model/npu"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
	"github.com/npuguard/npuguard/services/allocator/core"
)

// plugin answers kubelet for the length of one registration.
type plugin struct {
	deviceplugin.UnimplementedDevicePluginServer
	*service
	inventory *pb.Inventory
	watched   wakeup.Signal
	end       context.CancelCauseFunc
}

func (*plugin) GetDevicePluginOptions(context.Context, *deviceplugin.Empty) (*deviceplugin.DevicePluginOptions, error) {
	return &deviceplugin.DevicePluginOptions{}, nil
}

func (p *plugin) ListAndWatch(_ *deviceplugin.Empty, stream deviceplugin.DevicePlugin_ListAndWatchServer) error {
	err := p.stream(stream)
	p.end(err)
	return err
}

func (p *plugin) stream(stream deviceplugin.DevicePlugin_ListAndWatchServer) error {
	for {
		o, changed := p.offer.get()
		if o.inventory.GetResource() != p.inventory.GetResource() {
			return fmt.Errorf("the chips are now %s", o.inventory.GetResource())
		}
		if err := stream.Send(deviceList(o.devices)); err != nil {
			return fmt.Errorf("tell kubelet of the devices: %w", err)
		}
		p.watched.Raise()
		select {
		case <-changed:
		case <-stream.Context().Done():
			return errors.New("kubelet hung up")
		}
	}
}

func deviceList(devices []core.Device) *deviceplugin.ListAndWatchResponse {
	list := &deviceplugin.ListAndWatchResponse{}
	for _, d := range devices {
		device := &deviceplugin.Device{ID: d.Name, Health: deviceplugin.Unhealthy}
		if d.Healthy {
			device.Health = deviceplugin.Healthy
		}
		if d.NUMA >= 0 {
			device.Topology = &deviceplugin.TopologyInfo{Nodes: []*deviceplugin.NUMANode{{ID: int64(d.NUMA)}}}
		}
		list.Devices = append(list.Devices, device)
	}
	return list
}

// Allocate has a limit of its own, since kubelet sets none and admits no pod while it waits.
func (p *plugin) Allocate(ctx context.Context, req *deviceplugin.AllocateRequest) (*deviceplugin.AllocateResponse, error) {
	ctx, cancel := context.WithTimeout(ctx, callLimit)
	defer cancel()
	resp := &deviceplugin.AllocateResponse{}
	for _, container := range req.GetContainerRequests() {
		chips, err := p.allocate(ctx, container.GetDevicesIds())
		if err != nil {
			p.sh.Log.Warn("refused to give out chips", "cause", err)
			return nil, status.Error(codes.FailedPrecondition, "npuguard: "+err.Error())
		}
		p.sh.Log.Info("gave out chips", "chips", chipNames(p.inventory, chips), "devices", container.GetDevicesIds())
		resp.ContainerResponses = append(resp.ContainerResponses, access(p.cfg.DevDir, p.inventory.GetProduct(), chips))
	}
	return resp, nil
}

// refuseEarly spares kubelet the wait for a bus that is away, where the answer would be no.
func (p *plugin) refuseEarly(ctx context.Context, devices []core.DeviceID) error {
	if p.sh.Current() {
		return nil
	}
	var refusal error
	if err := p.sh.Tell(ctx, func(*shell.Step) { refusal = p.ledger.Refusal(devices) }); err != nil {
		return err
	}
	return refusal
}

func (p *plugin) allocate(ctx context.Context, ids []string) (chips []*pb.Chip, err error) {
	if len(ids) == 0 || len(ids) > maxChips {
		return nil, fmt.Errorf("a container may ask for 1 to %d devices, not %d", maxChips, len(ids))
	}
	devices := make([]core.DeviceID, len(ids))
	for i, id := range ids {
		_, n, ok := npu.ParseChipName(id)
		if !ok || n.Name(p.inventory.GetNamePrefix()) != id {
			return nil, fmt.Errorf("%.40q %w", id, core.ErrNoSuchChip)
		}
		devices[i] = core.DeviceID(n)
	}
	if err := p.refuseEarly(ctx, devices); err != nil {
		return nil, err
	}
	if p.cfg.Volcano {
		pod, err := p.takeTurn(ctx, len(devices))
		if err != nil {
			return nil, err
		}
		if pod != nil {
			return p.grantChosen(ctx, devices, pod)
		}
	}
	err = p.locked(ctx, shared, func() error {
		chips, err = ask(ctx, p.sh, func(step *shell.Step) ([]*pb.Chip, error) { return p.ledger.Grant(step.Now(), devices) })
		return err
	})
	return chips, err
}
