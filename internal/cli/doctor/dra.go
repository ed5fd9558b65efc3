package doctor

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/npuguard/npuguard/internal/kube"
	"github.com/npuguard/npuguard/internal/model/role"
)

const draGroup = "resource.k8s.io"

// offersByDRA is false for a dry run, which writes no slice and serves no claim.
func (e *exam) offersByDRA() bool {
	return e.DRA && !e.DryRun && e.KubeletDir != "" && e.examines(role.Allocator)
}

func draAccess() []kube.Access {
	needs := []kube.Access{{Verb: "get", Group: draGroup, Resource: "resourceclaims"}}
	for _, verb := range []string{"list", "watch", "create", "update", "delete"} {
		needs = append(needs, kube.Access{Verb: verb, Group: draGroup, Resource: "resourceslices"})
	}
	return needs
}

func (e *exam) checkDRAFolders() {
	const name = "dra-folders"
	registry := filepath.Join(e.KubeletDir, "plugins_registry")
	if _, err := os.Stat(registry); err != nil { // kubelet makes it, and would watch no other
		e.add(name, Failed, err.Error(), "set --kubelet-dir to kubelet's --root-dir; in a container, mount the host's "+registry)
		return
	}
	dirs := []string{registry, filepath.Join(e.KubeletDir, "plugins", "npu.huawei.com"), e.CDIDir}
	for _, dir := range dirs {
		if err := writable(dir); err != nil {
			e.add(name, Failed, err.Error(), "run as root; in a container, mount the host's "+dir+" for writing, at the same path")
			return
		}
	}
	e.pass(name, "%s can be written", strings.Join(dirs, ", "))
}

func (e *exam) checkDRAServed(ctx context.Context, client *kube.Client) {
	const name, version = "dra-api", draGroup + "/v1"
	ctx, cancel := context.WithTimeout(ctx, ioTimeout)
	defer cancel()
	switch served, err := client.Serves(ctx, version); {
	case err != nil:
		e.add(name, Failed, err.Error(), "check that this node can reach the API server")
	case !served:
		e.add(name, Failed, fmt.Sprintf("the cluster does not serve %s", version), "upgrade Kubernetes to 1.34, or use --allocation=device-plugin")
	default:
		e.pass(name, "the cluster serves %s", version)
	}
}
