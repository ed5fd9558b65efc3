package kubelettest

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"sync"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	deviceplugin "k8s.io/kubelet/pkg/apis/deviceplugin/v1beta1"
	podresources "k8s.io/kubelet/pkg/apis/podresources/v1"
)

type registration struct {
	deviceplugin.UnimplementedRegistrationServer
	k       *Kubelet
	life    context.Context
	running *sync.WaitGroup
}

func (r *registration) Register(ctx context.Context, req *deviceplugin.RegisterRequest) (*deviceplugin.Empty, error) {
	if req.GetVersion() != deviceplugin.Version {
		return nil, fmt.Errorf("version %q is not supported", req.GetVersion())
	}
	conn, err := grpc.NewClient("unix:"+filepath.Join(r.k.Dir, "device-plugins", req.GetEndpoint()), grpc.WithTransportCredentials(insecure.NewCredentials()))
	if err != nil {
		return nil, err
	}
	plugin := deviceplugin.NewDevicePluginClient(conn)
	options, err := plugin.GetDevicePluginOptions(ctx, &deviceplugin.Empty{})
	if err != nil {
		return nil, errors.Join(err, conn.Close())
	}
	r.k.update(func(v *View) {
		r.k.plugins[req.GetResourceName()], v.Resource = plugin, req.GetResourceName()
		delete(v.All, v.Resource)
		r.k.prefers = options.GetGetPreferredAllocationAvailable()
		v.Registrations++
	})
	r.running.Go(func() {
		defer conn.Close()
		r.watch(req.GetResourceName(), plugin)
	})
	return &deviceplugin.Empty{}, nil
}

func (r *registration) watch(resource string, plugin deviceplugin.DevicePluginClient) {
	stream, err := plugin.ListAndWatch(r.life, &deviceplugin.Empty{})
	for connected := true; connected; {
		var list *deviceplugin.ListAndWatchResponse
		if err == nil {
			list, err = stream.Recv()
		}
		connected = err == nil
		r.k.update(func(v *View) {
			if r.k.plugins[resource] != plugin {
				return // a later registration has taken its place
			}
			if v.All[resource] = list.GetDevices(); !connected {
				delete(r.k.plugins, resource)
				delete(v.All, resource)
			}
		})
	}
}

type lister struct {
	podresources.UnimplementedPodResourcesListerServer
	k *Kubelet
}

func (l *lister) List(context.Context, *podresources.ListPodResourcesRequest) (*podresources.ListPodResourcesResponse, error) {
	l.k.mu.Lock()
	defer l.k.mu.Unlock()
	resp := &podresources.ListPodResourcesResponse{}
	for pod, held := range l.k.pods {
		resp.PodResources = append(resp.PodResources, &podresources.PodResources{
			Namespace: pod.Namespace, Name: pod.Name,
			Containers: []*podresources.ContainerResources{{Name: "main", Devices: []*podresources.ContainerDevices{held}}},
		})
	}
	if pod := l.k.arrived; pod != nil && l.k.pods[*pod] == nil {
		resp.PodResources = append(resp.PodResources, &podresources.PodResources{
			Namespace: pod.Namespace, Name: pod.Name, Containers: []*podresources.ContainerResources{{Name: "main"}},
		})
	}
	for pod, claims := range l.k.claims {
		resp.PodResources = append(resp.PodResources, &podresources.PodResources{
			Namespace: pod.Namespace, Name: pod.Name, Containers: []*podresources.ContainerResources{{Name: "main", DynamicResources: claims}},
		})
	}
	return resp, nil
}
