// Package dra is the allocator's face towards Dynamic Resource Allocation. It keeps no books.
// It needs client-go's typed clients, so only npuguard-cluster links it.
package dra

import (
	"context"
	"errors"
	"fmt"
	"net"
	"path/filepath"
	"sync"
	"time"

	"google.golang.org/grpc"
	"k8s.io/client-go/kubernetes"
	"k8s.io/dynamic-resource-allocation/kubeletplugin"
	registration "k8s.io/kubelet/pkg/apis/pluginregistration/v1"
	"tags.cncf.io/container-device-interface/pkg/cdi"

	"github.com/npuguard/npuguard/internal/host/wakeup"
	"github.com/npuguard/npuguard/services/allocator/claims"
)

// requestLimit bounds a round of requests to the API server, in real time.
const requestLimit = 15 * time.Second

type front struct {
	claims.Setting
	client    kubernetes.Interface
	publisher *publisher

	cdi *cdi.Cache
	// filing is held exclusively while the CDI files are compared with the books, and shared by the calls that change both.
	filing sync.RWMutex
}

// New returns a front that has done nothing yet.
func New(s claims.Setting) (claims.Front, error) {
	config := s.Kube.Config()
	config.Timeout = 0 // it would cut the watch
	client, err := kubernetes.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	files, err := cdi.NewCache(cdi.WithAutoRefresh(false), cdi.WithSpecDirs(s.CDIDir))
	return &front{Setting: s, client: client, cdi: files, publisher: newPublisher(s, client)}, err
}

func (f *front) Withdraw(ctx context.Context) error { return f.publisher.withdraw(ctx) }

func (f *front) Serve(ctx context.Context, registrar, service net.Listener, registered func()) error {
	var work sync.WaitGroup
	defer work.Wait()
	ctx, end := context.WithCancelCause(ctx)
	defer end(nil)
	accepted := wakeup.New()
	// The library keeps kubelet's answer where it cannot be waited for.
	hear := func(ctx context.Context, req any, _ *grpc.UnaryServerInfo, handle grpc.UnaryHandler) (any, error) {
		if status, ok := req.(*registration.RegistrationStatus); ok && status.GetPluginRegistered() {
			accepted.Raise()
			registered()
		} else if ok {
			end(fmt.Errorf("kubelet refuses the driver: %.200s", status.GetError()))
		}
		return handle(ctx, req)
	}
	given := func(l net.Listener) func(context.Context, string) (net.Listener, error) {
		return func(context.Context, string) (net.Listener, error) { return l, nil }
	}
	path := service.Addr().String()
	helper, err := kubeletplugin.Start(ctx, &plugin{f, end},
		kubeletplugin.DriverName(claims.Driver), kubeletplugin.NodeName(f.Node), kubeletplugin.KubeClient(f.client),
		kubeletplugin.RegistrarListener(given(registrar)), kubeletplugin.PluginListener(given(service)),
		kubeletplugin.PluginDataDirectoryPath(filepath.Dir(path)), kubeletplugin.PluginSocket(filepath.Base(path)),
		kubeletplugin.GRPCInterceptor(hear), kubeletplugin.Serialize(false)) // the books put the calls in order
	if err != nil {
		return err
	}
	defer helper.Stop()
	work.Go(func() { f.publisher.run(ctx, accepted) })
	f.keepFiling(ctx)
	return context.Cause(ctx)
}

// plugin answers kubelet for the length of one [front.Serve].
type plugin struct {
	*front
	end context.CancelCauseFunc
}

func (p *plugin) HandleError(_ context.Context, err error, doing string) {
	if errors.Is(err, kubeletplugin.ErrRecoverable) {
		p.Log.Warn(doing, "cause", err)
	} else {
		p.end(fmt.Errorf("%s: %w", doing, err))
	}
}
