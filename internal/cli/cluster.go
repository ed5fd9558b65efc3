package cli

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"os"

	"golang.org/x/sys/unix"

	"github.com/npuguard/npuguard/internal/bus/shell"
	"github.com/npuguard/npuguard/internal/host/sibling"
	"github.com/npuguard/npuguard/internal/hub"
	"github.com/npuguard/npuguard/internal/hub/admin"
	"github.com/npuguard/npuguard/internal/hub/join"
	"github.com/npuguard/npuguard/internal/kube"
	"github.com/npuguard/npuguard/internal/model/shard"
	"github.com/npuguard/npuguard/services/allocator/claims"
)

// Cluster holds the programs that only npuguard-cluster links. They need client-go's full clientset,
// for which each of a node's ten processes would pay in memory. Their flags and help are in both binaries.
type Cluster struct {
	Cmwriter func(_ context.Context, _ shell.Options, _ *kube.Client, _ hub.Access, _ shard.Terms) error
	Setup    func(_ context.Context, _ *kube.Client, namespace, name string, _ admin.Plan, revoked []hub.Identity) error
	DRAFront func(claims.Setting) (claims.Front, error)
	Issuer   func(*kube.Client, admin.Keys, join.Terms, *slog.Logger) (http.Handler, error)
}

// clusterKey finds the [Cluster] in a command's context.
type clusterKey struct{}

var errHandOver = errors.New("this command needs npuguard-cluster")

// clusterOf fails in the node's binary, with an error that has the command handed over.
// So call it before anything is done, or read, that cannot be twice.
func clusterOf(ctx context.Context) (*Cluster, error) {
	if c, _ := ctx.Value(clusterKey{}).(*Cluster); c != nil {
		return c, nil
	}
	return nil, errHandOver
}

// handOver turns this process into the npuguard-cluster that lies beside its executable.
func handOver(ctx context.Context, args []string) error {
	path, err := clusterBinary()
	if err != nil {
		return shell.BadStart(err)
	}
	if os.Args[0] == path { // it would hand over to itself for ever
		return shell.BadStart(lacksCluster(path, errors.New("it is npuguard under another name")))
	}
	if err := become(ctx, path, append([]string{path}, args...)); err != nil {
		return shell.BadStart(lacksCluster(path, err))
	}
	return nil
}

// clusterBinary finds the npuguard-cluster that lies beside this executable.
func clusterBinary() (string, error) {
	path, err := sibling.Find("npuguard-cluster")
	if err != nil {
		return "", fmt.Errorf("%s: %w", needsCluster, err)
	}
	if err := unix.Access(path, unix.X_OK); err != nil {
		return "", lacksCluster(path, err)
	}
	return path, nil
}

const needsCluster = "this command needs npuguard-cluster, of the same version, beside npuguard"

func lacksCluster(path string, err error) error {
	return fmt.Errorf("%s: %s: %w", needsCluster, path, err)
}
