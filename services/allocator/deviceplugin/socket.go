package deviceplugin

import (
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"strings"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	podresources "k8s.io/kubelet/pkg/apis/podresources/v1"

	"github.com/npuguard/npuguard/internal/model/unit"
)

// maxPath is how many bytes a socket's path may have.
const maxPath = 107

// Socket is the plugin's end. kubelet removes its file at every start, and another plugin may replace it.
type Socket struct {
	path     string
	listener *net.UnixListener
	file     fs.FileInfo // as it was made
}

// Sockets lists the sockets in kubelet's directory that any plugin has made for the chips with that prefix.
func Sockets(dir, prefix string) (paths []string) {
	entries, _ := os.ReadDir(dir) // Listen says what is wrong with it
	for _, e := range entries {
		if name, ok := strings.CutSuffix(e.Name(), ".sock"); ok && (name == prefix || name == unit.CoreSocket || strings.HasPrefix(name, prefix+"-")) {
			paths = append(paths, filepath.Join(dir, e.Name()))
		}
	}
	return paths
}

// SocketPath is where the socket of that name goes. kubelet is told the file's name, so one that is too long gives way to its checksum.
func SocketPath(dir, name string) string {
	if path := filepath.Join(dir, name+".sock"); len(path) <= maxPath {
		return path
	}
	return filepath.Join(dir, fmt.Sprintf("%08x.sock", crc32.ChecksumIEEE([]byte(name))))
}

// CheckVacant fails while a plugin serves the socket.
func CheckVacant(path string) error {
	if conn, err := net.DialTimeout("unix", path, time.Second); err == nil {
		conn.Close()
		return fmt.Errorf("another device plugin serves %s: stop it, or use --dry-run beside it", path)
	}
	return nil
}

// Listen takes the place of a socket that no plugin serves any more.
func Listen(path string) (*Socket, error) {
	if len(path) > maxPath {
		return nil, fmt.Errorf("%s is longer than the %d bytes that a socket's path may have: use a shorter --kubelet-dir", path, maxPath)
	}
	if err := CheckVacant(path); err != nil {
		return nil, err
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

// Check fails once the file of any of the sockets is gone, or is another's.
func Check(sockets []*Socket) error {
	for _, s := range sockets {
		if file, err := os.Stat(s.path); err != nil || !os.SameFile(file, s.file) {
			return fmt.Errorf("%s was removed", s.path)
		}
	}
	return nil
}

// Path is where its file is.
func (s *Socket) Path() string { return s.path }

// Listener is for a server of another package.
func (s *Socket) Listener() net.Listener { return s.listener }

// Remove closes it, and takes its file away if that is still its own.
func (s *Socket) Remove() {
	if _ = s.Close(); Check([]*Socket{s}) == nil {
		_ = os.Remove(s.path) // kubelet finds that nothing answers there
	}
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
