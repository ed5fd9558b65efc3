package allocator

import (
	"context"
	"fmt"
	"path/filepath"
	"time"

	"google.golang.org/grpc"
	deviceplugin "k8s.io/kubelet/pkg/apis/deviceplugin/v1beta1"

	"github.com/npuguard/npuguard/internal/bus/shell"
	"github.com/npuguard/npuguard/internal/host/dirwatch"
	"github.com/npuguard/npuguard/internal/host/retry"
	"github.com/npuguard/npuguard/internal/host/wakeup"
	"github.com/npuguard/npuguard/internal/model/words"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// Time allowed for I/O, so on the real clock.
const (
	// registerLimit is how long kubelet may take to accept the plugin and ask for its devices.
	registerLimit = 15 * time.Second
	// The wait before another try doubles between these two.
	leastPause = 50 * time.Millisecond
	mostPause  = time.Second
)

// keepOffering registers with kubelet once there is a verdict, and again whenever that is undone.
func (s *service) keepOffering(ctx context.Context) error {
	var said string
	for backoff := retry.Doubling(leastPause, mostPause); retry.Pause(ctx, backoff.NextBackOff()); {
		o, ok := s.offer.await(ctx, func(o offer) bool { return o.inventory != nil })
		if !ok {
			return ctx.Err()
		}
		began := time.Now()
		err := s.offerOnce(ctx, o.inventory)
		if ctx.Err() != nil {
			return ctx.Err()
		}
		if time.Since(began) > mostPause {
			backoff.Reset()
			said = ""
		}
		why := words.Valid(err.Error())
		if why != said {
			said = why
			s.sh.Log.Warn("the chips are not on offer", "cause", err)
		}
		if err := s.setOfferAwaits(ctx, "kubelet to take the chips: "+why); err != nil {
			return err
		}
	}
	return nil
}

// setOfferAwaits also has kubelet asked for its pods, since it may have stopped or started.
func (s *service) setOfferAwaits(ctx context.Context, what string) error {
	return s.sh.Do(ctx, func(*shell.Step) {
		if s.offerAwaits != what {
			s.offerAwaits = what
			s.look.Raise()
		}
	})
}

// offerOnce serves one registration, and returns why it ended.
func (s *service) offerOnce(ctx context.Context, inventory *pb.Inventory) error {
	if err := checkDevDir(s.cfg.DevDir); err != nil {
		return err
	}
	dir := filepath.Join(s.cfg.KubeletDir, "device-plugins")
	path := filepath.Join(dir, inventory.GetNamePrefix()+".sock")
	s.tenure.inspect(path, s.sh.Clock.Now())
	sock, err := listen(path)
	if err != nil {
		return err
	}
	defer sock.listener.Close() // its file stays: see [tenure]
	stopNoting, err := s.holdTenure(ctx, sock)
	if err != nil {
		return err
	}
	defer stopNoting()
	ctx, end := context.WithCancelCause(ctx)
	defer end(nil)
	p := &plugin{service: s, inventory: inventory, watched: wakeup.New(), end: end}
	server := grpc.NewServer(grpc.WaitForHandlers(true))
	deviceplugin.RegisterDevicePluginServer(server, p)
	go func() { end(server.Serve(sock.listener)) }()
	defer server.Stop()

	if err := p.register(ctx, sock); err != nil {
		return err
	}
	s.socket.set(sock)
	defer s.socket.set(nil)
	s.sh.Log.Info("registered with kubelet", "resource", inventory.GetResource())
	_ = s.setOfferAwaits(ctx, "") // fails only when the context has ended, and the loop says why
	changed, unwatch := dirwatch.Watch(s.sh.Log, dir)
	defer unwatch()
	for sock.ours() {
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-changed:
		}
	}
	return fmt.Errorf("%s was removed", sock.path)
}

// register returns once kubelet watches the devices.
func (p *plugin) register(ctx context.Context, sock *socket) error {
	ctx, cancel := context.WithTimeout(ctx, registerLimit)
	defer cancel()
	conn, err := dial(filepath.Join(filepath.Dir(sock.path), "kubelet.sock"))
	if err != nil {
		return err
	}
	defer conn.Close()
	if _, err := deviceplugin.NewRegistrationClient(conn).Register(ctx, &deviceplugin.RegisterRequest{
		Version: deviceplugin.Version, Endpoint: filepath.Base(sock.path), ResourceName: p.inventory.GetResource(),
	}); err != nil {
		return fmt.Errorf("register: %w", err)
	}
	select {
	case <-p.watched:
		return nil
	case <-ctx.Done():
		return fmt.Errorf("kubelet did not ask for the devices: %w", context.Cause(ctx))
	}
}
