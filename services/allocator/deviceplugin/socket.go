package deviceplugin

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	podresources "k8s.io/kubelet/pkg/apis/podresources/v1"
)

// Socket is the plugin's end. kubelet removes its file at every start, and another plugin may replace it.
type Socket struct {
	path     string
	listener *net.UnixListener
	File     fs.FileInfo // as it was made
}

// Listen takes the place of a socket that no plugin serves any more.
func Listen(path string) (*Socket, error) {
	if conn, err := net.DialTimeout("unix", path, time.Second); err == nil {
		conn.Close()
		return nil, fmt.Errorf("another device plugin serves %s: stop it, or use --dry-run beside it", path)
	}
	if err := os.Remove(path); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	listener, err := net.ListenUnix("unix", &net.UnixAddr{Name: path, Net: "unix"})
	if err != nil {
		return nil, err
	}
	listener.SetUnlinkOnClose(false)
	file, err := os.Stat(path)
	if err = errors.Join(err, os.Chmod(path, 0o600)); err != nil {
		listener.Close()
		return nil, err
	}
	return &Socket{path, listener, file}, nil
}

// Check fails once the socket's file is gone, or is another's.
func (s *Socket) Check() error {
	if file, err := os.Stat(s.path); err != nil || !os.SameFile(file, s.File) {
		return fmt.Errorf("%s was removed", s.path)
	}
	return nil
}

// Close leaves the file in place.
func (s *Socket) Close() error { return s.listener.Close() }

// ListPods asks kubelet's pod-resources socket which pod holds which devices.
func ListPods(ctx context.Context, socket string) ([]*podresources.PodResources, error) {
	const maxListing = 16 << 20 // bytes
	// A new connection each time, since a kept one would be backing off after kubelet's restart.
	conn, err := dial(socket)
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	resp, err := podresources.NewPodResourcesListerClient(conn).List(ctx, &podresources.ListPodResourcesRequest{}, grpc.MaxCallRecvMsgSize(maxListing))
	return resp.GetPodResources(), err
}

// dial reaches one of kubelet's sockets. It takes the path as it is, where a gRPC target would be read as a URL.
func dial(path string) (*grpc.ClientConn, error) {
	return grpc.NewClient("passthrough:///localhost", grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithContextDialer(func(ctx context.Context, _ string) (net.Conn, error) {
			return new(net.Dialer).DialContext(ctx, "unix", path)
		}))
}
