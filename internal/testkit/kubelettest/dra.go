package kubelettest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/connectivity"
	"google.golang.org/grpc/credentials/insecure"
	resourceapi "k8s.io/api/resource/v1"
	health "k8s.io/kubelet/pkg/apis/dra-health/v1alpha1"
	dra "k8s.io/kubelet/pkg/apis/dra/v1"
	registry "k8s.io/kubelet/pkg/apis/pluginregistration/v1"
	podresources "k8s.io/kubelet/pkg/apis/podresources/v1"

	"github.com/npuguard/npuguard/internal/host/retry"
	"github.com/npuguard/npuguard/internal/testkit/bustest"
)

// DRA stands in for kubelet's plugin watcher and DRA manager, as of 1.34, for one driver at a time.
// It deletes no slice. It is safe for concurrent use, but for Restart.
type DRA struct {
	k    *Kubelet
	stop func()

	mu      sync.Mutex
	driver  dra.DRAPluginClient // nil while none is registered
	health  []*health.DeviceHealth
	reports int
}

// ServeDRA registers the drivers that make a socket in kubelet's directory, until the test ends.
func (k *Kubelet) ServeDRA() *DRA {
	bustest.Must(k.t, os.MkdirAll(filepath.Join(k.Dir, "plugins_registry"), 0o750))
	d := &DRA{k: k, stop: func() {}}
	d.Restart()
	k.t.Cleanup(func() { d.stop() })
	return d
}

// Restart hangs up on the driver, and registers it anew.
func (d *DRA) Restart() {
	d.stop()
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	d.stop = func() { cancel(); running.Wait() }
	running.Go(func() {
		for retry.Pause(ctx, 10*time.Millisecond) {
			sockets, _ := filepath.Glob(filepath.Join(d.k.Dir, "plugins_registry", "*.sock"))
			for _, socket := range sockets {
				d.register(ctx, socket)
			}
		}
	})
}

// register returns when the driver is gone.
func (d *DRA) register(ctx context.Context, socket string) {
	dial := func(path string) *grpc.ClientConn {
		conn, _ := grpc.NewClient("unix:"+path, grpc.WithTransportCredentials(insecure.NewCredentials())) // fails only for bad options
		return conn
	}
	registrar := dial(socket)
	defer registrar.Close()
	asking, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	info, err := registry.NewRegistrationClient(registrar).GetInfo(asking, &registry.InfoRequest{})
	if err != nil || info.GetType() != registry.DRAPlugin {
		return
	}
	service := dial(cmp.Or(info.GetEndpoint(), socket))
	defer service.Close()
	d.locked(func() { d.driver = dra.NewDRAPluginClient(service) })
	defer d.locked(func() { d.driver, d.health = nil, nil })
	if _, err := registry.NewRegistrationClient(registrar).NotifyRegistrationStatus(ctx, &registry.RegistrationStatus{PluginRegistered: true}); err != nil {
		return
	}
	if !slices.Contains(info.GetSupportedVersions(), health.DRAResourceHealthService) {
		registrar.WaitForStateChange(ctx, connectivity.Ready)
		return
	}
	stream, err := health.NewDRAResourceHealthClient(service).NodeWatchResources(ctx, &health.NodeWatchResourcesRequest{})
	for err == nil {
		var report *health.NodeWatchResourcesResponse
		report, err = stream.Recv()
		d.locked(func() { d.health, d.reports = report.GetDevices(), d.reports+1 })
	}
}

func (d *DRA) locked(work func()) {
	d.mu.Lock()
	defer d.mu.Unlock()
	work()
}

func (d *DRA) client() (driver dra.DRAPluginClient) {
	d.locked(func() { driver = d.driver })
	return driver
}

// AwaitDriver waits until a driver is registered, or until none is.
func (d *DRA) AwaitDriver(registered bool) {
	d.k.t.Helper()
	bustest.Eventually(d.k.t, fmt.Sprint("a DRA driver's registration to be ", registered), func() bool { return (d.client() != nil) == registered })
}

// Health returns the driver's last report, and how many there have been.
func (d *DRA) Health() (last []*health.DeviceHealth, reports int) {
	d.locked(func() { last, reports = d.health, d.reports })
	return last, reports
}

var errNoDriver = errors.New("no DRA driver is registered")

func claimsOf(c *resourceapi.ResourceClaim) []*dra.Claim {
	return []*dra.Claim{{Namespace: c.Namespace, Name: c.Name, Uid: string(c.UID)}}
}

// Prepare returns the claim's CDI devices. It lists no pod, which is how a claim of an init container looks.
func (d *DRA) Prepare(ctx context.Context, claim *resourceapi.ResourceClaim) (cdi []string, err error) {
	driver := d.client()
	if driver == nil {
		return nil, errNoDriver
	}
	resp, err := driver.NodePrepareResources(ctx, &dra.NodePrepareResourcesRequest{Claims: claimsOf(claim)})
	answer := resp.GetClaims()[string(claim.UID)]
	for _, device := range answer.GetDevices() {
		cdi = append(cdi, device.GetCdiDeviceIds()...)
	}
	return cdi, cmp.Or(err, failure(answer != nil, answer.GetError()))
}

// Unprepare is what kubelet does when the last pod of a claim has ended.
func (d *DRA) Unprepare(ctx context.Context, claim *resourceapi.ResourceClaim) error {
	driver := d.client()
	if driver == nil {
		return errNoDriver
	}
	resp, err := driver.NodeUnprepareResources(ctx, &dra.NodeUnprepareResourcesRequest{Claims: claimsOf(claim)})
	answer := resp.GetClaims()[string(claim.UID)]
	return cmp.Or(err, failure(answer != nil, answer.GetError()))
}

func failure(answered bool, text string) error {
	if !answered {
		return errors.New("the driver's answer lacks the claim")
	} else if text != "" {
		return errors.New(text)
	}
	return nil
}

// HoldClaim lists a pod with a claim that some driver has prepared, until [Kubelet.Release].
func (k *Kubelet) HoldClaim(pod Pod, claim *resourceapi.ResourceClaim) {
	listed := &podresources.DynamicResource{ClaimNamespace: claim.Namespace, ClaimName: claim.Name}
	for _, r := range claim.Status.Allocation.Devices.Results {
		listed.ClaimResources = append(listed.ClaimResources, &podresources.ClaimResource{DriverName: r.Driver, PoolName: r.Pool, DeviceName: r.Device})
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	k.claims[pod] = append(k.claims[pod], listed)
}
