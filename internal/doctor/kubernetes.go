package doctor

import (
	"context"
	"errors"
	"io/fs"
	"net"
	"path"
	"path/filepath"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/npuguard/npuguard/internal/deviceinfo"
	"github.com/npuguard/npuguard/internal/kube"
	"github.com/npuguard/npuguard/internal/role"
)

func (e *exam) checkKubelet(ctx context.Context) {
	for _, service := range []string{"device-plugins", "pod-resources"} {
		name := "kubelet-" + service
		if e.KubeletDir == "" {
			e.skip(name, "--kubelet-dir is empty, so chips are not offered to kubelet")
			continue
		}
		if e.DryRun && service == "device-plugins" {
			e.skip(name, "a dry run offers no chips to kubelet")
			continue
		}
		socket := filepath.Join(e.KubeletDir, service, "kubelet.sock")
		conn, err := (&net.Dialer{Timeout: ioTimeout}).DialContext(ctx, "unix", socket)
		switch {
		case err == nil:
			_ = conn.Close()
			e.pass(name, "%s accepts connections", socket)
		case errors.Is(err, fs.ErrNotExist):
			e.add(name, Failed, err.Error(), "set --kubelet-dir to kubelet's --root-dir; in a container, mount the host's "+filepath.Dir(socket))
		case errors.Is(err, fs.ErrPermission):
			e.add(name, Failed, err.Error(), "run as root")
		default:
			e.add(name, Failed, err.Error(), "start kubelet; in a container, mount the socket's directory and not the socket, which kubelet replaces")
		}
	}
}

// needs lists what the services do in the API.
func (e *exam) needs() []kube.Access {
	configMap := deviceinfo.Name(e.Node)
	needs := []kube.Access{
		{Verb: "list", Resource: "configmaps", Namespace: deviceinfo.Namespace, Name: configMap},
		{Verb: "watch", Resource: "configmaps", Namespace: deviceinfo.Namespace, Name: configMap},
		{Verb: "update", Resource: "configmaps", Namespace: deviceinfo.Namespace, Name: configMap},
		{Verb: "create", Resource: "configmaps", Namespace: deviceinfo.Namespace},
		{Verb: "create", Resource: "events", Namespace: deviceinfo.Namespace},
		{Verb: "list", Resource: "nodes", Name: e.Node},
		{Verb: "watch", Resource: "nodes", Name: e.Node},
		{Verb: "patch", Resource: "nodes", Subresource: "status", Name: e.Node},
	}
	if !e.examines(role.Cmwriter) {
		needs = nil
	}
	if e.KubeletDir != "" && e.examines(role.Allocator) {
		needs = append(needs, kube.Access{Verb: "get", Resource: "nodes", Name: e.Node})
		for _, verb := range []string{"list", "watch", "patch"} {
			needs = append(needs, kube.Access{Verb: verb, Resource: "pods"})
		}
	}
	// A dry run only follows the ConfigMap and the pods.
	return slices.DeleteFunc(needs, func(a kube.Access) bool {
		return e.DryRun && (a.Resource == "nodes" || a.Verb != "list" && a.Verb != "watch")
	})
}

func (e *exam) checkAPI(ctx context.Context) {
	const name = "api-permissions"
	client, err := kube.Connect(e.Kubeconfig)
	if err != nil {
		e.add(name, Failed, err.Error(), "correct --kubeconfig or $KUBECONFIG; in a pod, mount the service account's token")
		return
	}
	if client == nil {
		e.skip(name, "there is no kubeconfig and no service account, so the node stands alone")
		return
	}
	var refused []string
	for _, need := range e.needs() {
		ctx, cancel := context.WithTimeout(ctx, ioTimeout)
		allowed, err := client.May(ctx, need)
		cancel()
		switch {
		case apierrors.IsUnauthorized(err), apierrors.IsForbidden(err):
			e.add(name, Failed, err.Error(), "the server does not accept these credentials: renew them")
			return
		case err != nil:
			e.add(name, Failed, err.Error(), "check the server's address and certificate, and that this node can reach it")
			return
		case !allowed:
			refused = append(refused, describe(need))
		}
	}
	if len(refused) > 0 {
		e.add(name, Failed, "may not "+strings.Join(refused, ", "), "grant these to this user or service account, by a Role for those in a namespace and a ClusterRole for the rest")
		return
	}
	e.pass(name, "all %d that are needed are granted", len(e.needs()))
}

func describe(a kube.Access) string {
	text := a.Verb + " " + path.Join(a.Resource, a.Subresource)
	if a.Namespace != "" {
		text += " in " + a.Namespace
	}
	return text
}
