package doctor

import (
	"context"
	"fmt"
	"path"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/fields"

	"github.com/npuguard/npuguard/internal/kube"
	"github.com/npuguard/npuguard/internal/model/deviceinfo"
	"github.com/npuguard/npuguard/internal/model/role"
)

// needs lists what the services do in the API.
func (e *exam) needs() []kube.Access {
	configMap := deviceinfo.Name(e.Node)
	needs := []kube.Access{
		{Verb: "list", Resource: "configmaps", Namespace: deviceinfo.Namespace, Name: configMap},
		{Verb: "watch", Resource: "configmaps", Namespace: deviceinfo.Namespace, Name: configMap},
		{Verb: "update", Resource: "configmaps", Namespace: deviceinfo.Namespace, Name: configMap},
		{Verb: "create", Resource: "configmaps", Namespace: deviceinfo.Namespace},
		{Verb: "create", Resource: "events"}, // a job's pod is told in its own namespace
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
		if e.Evicts && !e.DryRun {
			needs = append(needs, kube.EvictionAccess()...)
		}
	}
	if e.offersByDRA() {
		needs = append(needs, draAccess()...)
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
	if client == nil && e.Evicts {
		e.add(name, Failed, "--reset-drain=evict needs an API server to evict through", "set --kubeconfig, or use --reset-drain=hold")
		return
	}
	if client == nil && e.offersByDRA() {
		e.add(name, Failed, "--allocation=dra needs an API server to publish the chips to", "set --kubeconfig, or use --allocation=device-plugin")
		return
	}
	if client == nil {
		e.skip(name, "there is no kubeconfig and no service account, so the node stands alone")
		return
	}
	refused, err := refusals(ctx, client, e.needs())
	switch {
	case apierrors.IsUnauthorized(err), apierrors.IsForbidden(err):
		e.add(name, Failed, err.Error(), "the server does not accept these credentials: renew them")
		return
	case err != nil:
		e.add(name, Failed, err.Error(), "check the server's address and certificate, and that this node can reach it")
		return
	}
	e.checkNode(ctx, client)
	e.checkJobs(ctx, client)
	if e.offersByDRA() {
		e.checkDRAServed(ctx, client)
	}
	if len(refused) > 0 {
		e.add(name, Failed, "may not "+strings.Join(refused, ", "), "grant these to this user or service account, by a Role for those in a namespace and a ClusterRole for the rest")
		return
	}
	e.pass(name, "all %d that are needed are granted", len(e.needs()))
}

// refusals describes those of the needs that the client is not granted.
func refusals(ctx context.Context, client *kube.Client, needs []kube.Access) (refused []string, err error) {
	for _, need := range needs {
		ctx, cancel := context.WithTimeout(ctx, ioTimeout)
		allowed, err := client.May(ctx, need)
		cancel()
		if err != nil {
			return nil, err
		}
		if !allowed {
			refused = append(refused, describe(need))
		}
	}
	return refused, nil
}

// checkNode tries both ways, as the cmwriter's account may only list Nodes, and the allocator's only get one.
func (e *exam) checkNode(ctx context.Context, client *kube.Client) {
	const name = "node-name"
	ctx, cancel := context.WithTimeout(ctx, ioTimeout)
	defer cancel()
	nodes, err := client.Nodes().List(ctx, "metadata.name="+fields.EscapeValue(e.Node))
	found := len(nodes) > 0
	if apierrors.IsForbidden(err) {
		_, err = client.Nodes().Get(ctx, e.Node)
		found = err == nil
	}
	switch {
	case found:
		e.pass(name, "the cluster has a Node %s", e.Node)
	case err == nil, apierrors.IsNotFound(err):
		e.add(name, Failed, fmt.Sprintf("the cluster has no Node %q", e.Node), `set --node-name to this host's name in "kubectl get nodes"`)
	case apierrors.IsForbidden(err):
		e.skip(name, "this account may not read the Node")
	default:
		e.add(name, Failed, err.Error(), "check --node-name, and that this node can reach the server")
	}
}

func describe(a kube.Access) string {
	text := a.Verb + " " + path.Join(a.Resource, a.Subresource)
	if a.Namespace != "" {
		text += " in " + a.Namespace
	}
	return text
}
