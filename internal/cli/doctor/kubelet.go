package doctor

import (
	"context"
	"errors"
	"io/fs"
	"net"
	"path/filepath"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/npuguard/npuguard/services/allocator/deviceplugin"
)

func (e *exam) checkKubelet(ctx context.Context) {
	const plugins, resources = "device-plugins", "pod-resources"
	if e.DryRun && e.KubeletDir != "" {
		e.skip("kubelet-"+plugins, "a dry run offers no chips to kubelet")
	} else if e.offersByDRA() {
		e.skip("kubelet-"+plugins, "with DRA the allocator is no device plugin")
	} else if socket, ok := e.reachKubelet(ctx, plugins); ok {
		// Its one call registers a plugin, which would put out the one that serves.
		e.pass("kubelet-"+plugins, "%s accepts connections", socket)
	}
	socket, ok := e.reachKubelet(ctx, resources)
	if !ok {
		return
	}
	const name = "kubelet-" + resources
	ctx, cancel := context.WithTimeout(ctx, ioTimeout)
	defer cancel()
	switch pods, err := deviceplugin.ListPods(ctx, socket); {
	case err == nil:
		e.pass(name, "%s lists %d pods", socket, len(pods))
	case status.Code(err) == codes.Unimplemented:
		e.add(name, Failed, "this kubelet lacks version v1 of the pod-resources API", "upgrade Kubernetes: docs/start/install.md gives the least version")
	default:
		e.add(name, Failed, socket+" does not list the pods: "+err.Error(), "read kubelet's log, and restart it if it hangs")
	}
}

// reachKubelet reports whether one of kubelet's sockets accepts connections. If not, it has said why.
func (e *exam) reachKubelet(ctx context.Context, service string) (socket string, ok bool) {
	name := "kubelet-" + service
	if e.KubeletDir == "" {
		e.skip(name, "--kubelet-dir is empty, so chips are not offered to kubelet")
		return "", false
	}
	socket = filepath.Join(e.KubeletDir, service, "kubelet.sock")
	conn, err := (&net.Dialer{Timeout: ioTimeout}).DialContext(ctx, "unix", socket)
	switch {
	case err == nil:
		_ = conn.Close()
	case errors.Is(err, fs.ErrNotExist):
		e.add(name, Failed, err.Error(), "set --kubelet-dir to kubelet's --root-dir; in a container, mount the host's "+filepath.Dir(socket))
	case errors.Is(err, fs.ErrPermission):
		e.add(name, Failed, err.Error(), "run as root")
	default:
		e.add(name, Failed, err.Error(), "start kubelet; in a container, mount the socket's directory and not the socket, which kubelet replaces")
	}
	return socket, err == nil
}
