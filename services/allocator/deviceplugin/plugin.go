// Package deviceplugin is the allocator's face towards kubelet's device manager. It keeps no books.
package deviceplugin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"time"

	"google.golang.org/grpc"
	api "k8s.io/kubelet/pkg/apis/deviceplugin/v1beta1"

	"github.com/npuguard/npuguard/internal/host/dirwatch"
	"github.com/npuguard/npuguard/internal/host/wakeup"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
	"github.com/npuguard/npuguard/services/allocator/access"
	"github.com/npuguard/npuguard/services/allocator/core"
)

// How long kubelet may take, in real time: to accept the plugin and ask for its devices, and to hear that none is left.
const (
	registerLimit = 15 * time.Second
	withdrawLimit = time.Second
)

// ErrWithdrawn has kubelet told that the resource has no device, if it is the cause that ends [Plugin.Serve].
// If the plugin just went, kubelet would keep the devices in the Node's capacity for minutes.
var ErrWithdrawn = errors.New("the resource has no device left")

// Books is what a face needs of the allocator.
type Books interface {
	// Offer also returns a channel that is closed when there is a newer one.
	Offer() (core.Offer, <-chan struct{})
	// Allocate gives out what stands behind the devices, all or none, and once that is saved returns what the container gets.
	Allocate(context.Context, *pb.Inventory, []core.Device) (access.Edits, error)
	// Variables returns those that every container gets, whatever its chips.
	Variables(context.Context) map[string]string
}

// Plugin offers the devices of one resource.
type Plugin struct {
	Books    Books
	Resource string
	Log      *slog.Logger
	Registry string       // the directory in which DRA drivers register
	Rivals   func() error // fails once one of them offers the chips
}

// Serve serves one registration, and returns why it ended. It calls registered once kubelet watches the devices.
func (cfg Plugin) Serve(ctx context.Context, sock *Socket, registered func()) error {
	ctx, end := context.WithCancelCause(ctx)
	defer end(nil)
	p := &plugin{Plugin: cfg, watched: wakeup.New(), withdrawn: make(chan struct{}), end: end}
	server := grpc.NewServer(grpc.WaitForHandlers(true))
	api.RegisterDevicePluginServer(server, p)
	go func() { end(server.Serve(sock.listener)) }()
	defer func() {
		if errors.Is(context.Cause(ctx), ErrWithdrawn) {
			close(p.withdrawn)
			defer time.AfterFunc(withdrawLimit, server.Stop).Stop()
			server.GracefulStop()
		}
		server.Stop()
	}()

	if err := p.register(ctx, sock); err != nil {
		return err
	}
	p.Log.Info("registered with kubelet", "resource", p.Resource)
	registered()
	dirs := []string{filepath.Dir(sock.path)}
	if _, err := os.Stat(p.Registry); err == nil { // an older chart does not mount it
		dirs = append(dirs, p.Registry)
	}
	dirwatch.Watch{Dirs: dirs}.Run(ctx, p.Log, func() {
		if err := cmp.Or(Check([]*Socket{sock}), p.Rivals()); err != nil {
			end(err)
		}
	})
	return context.Cause(ctx)
}

// register returns once kubelet watches the devices.
func (p *plugin) register(ctx context.Context, sock *Socket) error {
	ctx, cancel := context.WithTimeout(ctx, registerLimit)
	defer cancel()
	conn, err := dial(filepath.Join(filepath.Dir(sock.path), "kubelet.sock"))
	if err != nil {
		return err
	}
	defer conn.Close()
	if _, err := api.NewRegistrationClient(conn).Register(ctx, &api.RegisterRequest{
		Version: api.Version, Endpoint: filepath.Base(sock.path), ResourceName: p.Resource,
	}); err != nil {
		return fmt.Errorf("register: %w", err)
	}
	if !wakeup.Wait(ctx, p.watched) {
		return fmt.Errorf("kubelet did not ask for the devices: %w", context.Cause(ctx))
	}
	return nil
}
