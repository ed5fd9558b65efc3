// Package kubelettest stands in for kubelet's device manager: it takes a device plugin's
// registration, admits pods through it, and serves pod-resources, all by gRPC on unix sockets.
// It starts no container and does not talk to an API server.
package kubelettest

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"
	"time"

	"google.golang.org/grpc"
	deviceplugin "k8s.io/kubelet/pkg/apis/deviceplugin/v1beta1"
	podresources "k8s.io/kubelet/pkg/apis/podresources/v1"

	"github.com/npuguard/npuguard/internal/model/pick"
	"github.com/npuguard/npuguard/internal/testkit/bustest"
)

// Pod names a pod.
type Pod struct{ Namespace, Name string }

// View is what kubelet knows of the plugin.
type View struct {
	Registrations int                    // since New
	Resource      string                 // as last registered
	Devices       []*deviceplugin.Device // as last listed; nil while no plugin is connected
	At            time.Time              // when that changed, in real time
	// All holds the devices of each resource whose plugin is connected, and not only of the last.
	All map[string][]*deviceplugin.Device
}

// Of returns the view of one resource.
func (v View) Of(resource string) View {
	v.Resource, v.Devices = resource, v.All[resource]
	return v
}

// Healthy returns the ids of the healthy devices, in the plugin's order.
func (v View) Healthy() (ids []string) {
	for _, d := range v.Devices {
		if d.GetHealth() == deviceplugin.Healthy {
			ids = append(ids, d.GetID())
		}
	}
	return ids
}

// Kubelet is the stand-in. It is safe for concurrent use, but for Start and Stop.
type Kubelet struct {
	Dir string // for --kubelet-dir

	t         testing.TB
	stop      func()
	admitting sync.Mutex // kubelet admits one pod at a time

	mu      sync.Mutex
	views   []View
	changed chan struct{}
	plugins map[string]deviceplugin.DevicePluginClient // by resource
	prefers bool                                       // the plugin wants to be asked which devices to give
	pods    map[Pod]*podresources.ContainerDevices
	claims  map[Pod][]*podresources.DynamicResource
	arrived *Pod // is being admitted, and is listed already, with no devices
}

// New starts a kubelet that is stopped when the test ends.
func New(t testing.TB) *Kubelet {
	t.Helper()
	dir, err := os.MkdirTemp("", "kubelet") //nolint:usetesting // a test's name would make the sockets' paths too long
	k := &Kubelet{Dir: dir, t: t, views: []View{{}}, changed: make(chan struct{}), pods: map[Pod]*podresources.ContainerDevices{}}
	k.plugins, k.claims = map[string]deviceplugin.DevicePluginClient{}, map[Pod][]*podresources.DynamicResource{}
	bustest.Must(k.t, err)
	t.Cleanup(func() { bustest.Must(k.t, os.RemoveAll(dir)) })
	k.Start()
	t.Cleanup(k.Stop)
	return k
}

// Start starts it again after [Kubelet.Stop]. As kubelet does, it removes the plugins' sockets and remembers its pods.
func (k *Kubelet) Start() {
	k.t.Helper()
	stale, _ := filepath.Glob(filepath.Join(k.Dir, "device-plugins", "*.sock"))
	for _, path := range stale {
		_ = os.Remove(path) // its plugin may have been quicker
	}
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	server := grpc.NewServer(grpc.WaitForHandlers(true))
	deviceplugin.RegisterRegistrationServer(server, &registration{k: k, life: ctx, running: &running})
	podresources.RegisterPodResourcesListerServer(server, &lister{k: k})
	k.stop = func() { server.Stop(); cancel(); running.Wait() }
	for _, folder := range []string{"pod-resources", "device-plugins"} {
		bustest.Must(k.t, os.MkdirAll(filepath.Join(k.Dir, folder), 0o750))
		l, err := net.Listen("unix", filepath.Join(k.Dir, folder, "kubelet.sock"))
		bustest.Must(k.t, err)
		running.Go(func() { _ = server.Serve(l) })
	}
}

// Stop closes its sockets and hangs up on the plugin.
func (k *Kubelet) Stop() { k.stop() }

// History returns every view so far, oldest first.
func (k *Kubelet) History() []View {
	k.mu.Lock()
	defer k.mu.Unlock()
	return slices.Clone(k.views)
}

// View returns the present view.
func (k *Kubelet) View() View {
	k.mu.Lock()
	defer k.mu.Unlock()
	return k.views[len(k.views)-1]
}

// Await returns the present view once the condition holds for it. It does not poll.
func (k *Kubelet) Await(what string, holds func(View) bool) View {
	k.t.Helper()
	for timeout := time.After(bustest.Patience); ; {
		k.mu.Lock()
		v, changed := k.views[len(k.views)-1], k.changed
		k.mu.Unlock()
		if holds(v) {
			return v
		}
		select {
		case <-changed:
		case <-timeout:
			k.t.Fatalf("gave up waiting for %s; kubelet has %d devices, of which these are healthy: %v", what, len(v.Devices), v.Healthy())
		}
	}
}

// AwaitHealthy waits until a plugin is connected and exactly these devices are healthy.
func (k *Kubelet) AwaitHealthy(ids ...string) View {
	k.t.Helper()
	return k.Await(fmt.Sprint("the healthy devices to be ", ids), func(v View) bool { return v.Devices != nil && slices.Equal(v.Healthy(), ids) })
}

// Allocate calls the plugin for one container, whatever the devices' health, and records nothing.
// That is how an init container, or an admission that fails later, looks to a plugin.
func (k *Kubelet) Allocate(ctx context.Context, ids ...string) (*deviceplugin.ContainerAllocateResponse, error) {
	return k.AllocateOf(ctx, k.View().Resource, ids...)
}

// AllocateOf is [Kubelet.Allocate] for one of several resources.
func (k *Kubelet) AllocateOf(ctx context.Context, resource string, ids ...string) (*deviceplugin.ContainerAllocateResponse, error) {
	k.mu.Lock()
	plugin := k.plugins[resource]
	k.mu.Unlock()
	if plugin == nil {
		return nil, errors.New("no device plugin is connected")
	}
	resp, err := plugin.Allocate(ctx, &deviceplugin.AllocateRequest{ContainerRequests: []*deviceplugin.ContainerAllocateRequest{{DevicesIds: ids}}})
	if err != nil {
		return nil, err
	}
	if n := len(resp.GetContainerResponses()); n != 1 {
		return nil, fmt.Errorf("the plugin answered for %d containers", n)
	}
	return resp.GetContainerResponses()[0], nil
}

// Admit gives a pod count devices that are healthy and free, and lists it from then on. They are those that the plugin prefers, and then the first.
func (k *Kubelet) Admit(ctx context.Context, pod Pod, count int) (*deviceplugin.ContainerAllocateResponse, error) {
	return k.AdmitOf(ctx, k.View().Resource, pod, count)
}

// AdmitOf is [Kubelet.Admit] for one of several resources. As kubelet does, it counts each by itself.
func (k *Kubelet) AdmitOf(ctx context.Context, resource string, pod Pod, count int) (*deviceplugin.ContainerAllocateResponse, error) {
	k.admitting.Lock()
	defer k.admitting.Unlock()
	v := k.View().Of(resource)
	free := v.Healthy()
	k.mu.Lock()
	k.arrived = &pod
	defer func() {
		k.mu.Lock()
		defer k.mu.Unlock()
		k.arrived = nil
	}()
	plugin, prefers := k.plugins[resource], k.prefers
	for _, held := range k.pods {
		free = slices.DeleteFunc(free, func(id string) bool {
			return held.GetResourceName() == resource && slices.Contains(held.GetDeviceIds(), id)
		})
	}
	k.mu.Unlock()
	if len(free) < count {
		return nil, fmt.Errorf("%d devices are asked for, and %d are available", count, len(free))
	}
	if plugin != nil && prefers {
		resp, err := plugin.GetPreferredAllocation(ctx, &deviceplugin.PreferredAllocationRequest{
			ContainerRequests: []*deviceplugin.ContainerPreferredAllocationRequest{{AvailableDeviceIDs: free, AllocationSize: int32(count)}},
		})
		if err != nil {
			return nil, err
		}
		for _, container := range resp.GetContainerResponses() {
			preferred := func(id string) bool { return slices.Contains(container.GetDeviceIDs(), id) }
			free = slices.Concat(pick.All(free, preferred), slices.DeleteFunc(slices.Clone(free), preferred))
		}
	}
	resp, err := k.AllocateOf(ctx, resource, free[:count]...)
	if err == nil {
		k.Hold(pod, v.Resource, free[:count]...)
	}
	return resp, err
}

// Hold lists a pod with devices that an earlier plugin gave it.
func (k *Kubelet) Hold(pod Pod, resource string, ids ...string) {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.pods[pod] = &podresources.ContainerDevices{ResourceName: resource, DeviceIds: ids}
}

// Release forgets a pod, as when it has ended.
func (k *Kubelet) Release(pod Pod) {
	k.mu.Lock()
	defer k.mu.Unlock()
	delete(k.pods, pod)
	delete(k.claims, pod)
}

// update makes a new view, with k.mu held during the change.
func (k *Kubelet) update(change func(*View)) {
	k.mu.Lock()
	defer k.mu.Unlock()
	v := k.views[len(k.views)-1]
	all := map[string][]*deviceplugin.Device{}
	maps.Copy(all, v.All)
	v.At, v.All = time.Now(), all
	change(&v)
	v.Devices = v.All[v.Resource]
	k.views = append(k.views, v)
	close(k.changed)
	k.changed = make(chan struct{})
}
