// Package cmwriter is the service that tells Kubernetes about a node's chips. It is the only
// writer of the device-info ConfigMap, the Events and the Node, and it turns hand edits of
// the ConfigMap into commands.
//
// Package core decides. This package watches, makes the core's requests beside the loop, and reports back.
//
// [Run] is the cmwriter of one node. Package cluster runs that same loop for each node of a fleet, through [Remote].
package cmwriter

import (
	"cmp"
	"context"
	"path/filepath"
	"time"

	"github.com/npuguard/npuguard/internal/bus"
	"github.com/npuguard/npuguard/internal/bus/sentry"
	"github.com/npuguard/npuguard/internal/bus/shell"
	"github.com/npuguard/npuguard/internal/host/statedir"
	"github.com/npuguard/npuguard/internal/kube"
	"github.com/npuguard/npuguard/internal/model/deviceinfo"
	"github.com/npuguard/npuguard/internal/model/role"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
	"github.com/npuguard/npuguard/services/cmwriter/core"
)

// Config is what the cmwriter needs beyond the shell.
type Config struct {
	Kube   *kube.Client // nil on a node that stands alone
	DryRun bool         // read the cluster's ConfigMap, but write as if standing alone
	Pod    string       // the pod that fault and release Events are about; if empty, they are about the Node
	// BlindLimit is how long a chip is listed as free, and the switches as Healthy, with no fresh verdict; 0 is for ever.
	BlindLimit time.Duration
}

// File returns where the ConfigMap is written on a node that stands alone, and in a dry run.
func File(dir statedir.Dir, node string) string {
	return filepath.Join(dir.Service(role.Cmwriter), deviceinfo.Name(node)+".yaml")
}

// Run runs the cmwriter until the context ends.
func Run(ctx context.Context, opts shell.Options, cfg Config) error {
	onNode := spec(func(sh *shell.Shell, state *pb.CmwriterState) shell.Service {
		s := newService(sh, state, core.Config{Node: sh.Bus.Node(), Pod: cfg.Pod, Writer: deviceinfo.WriterNode, DryRun: cfg.DryRun, BlindLimit: cfg.BlindLimit}, cfg.ports(sh))
		s.sentry = sentry.Start(sh, cfg.BlindLimit, state.Doubts)
		sh.Go(func(ctx context.Context) error { return bus.AwaitWrite.Serve(ctx, sh.Bus, s.awaitWrite) })
		return s
	})
	onNode.Undeterred, onNode.Ignores = true, []string{bus.OutagesKind}
	return shell.Run(ctx, opts, onNode)
}

// Watched lists the services whose snapshots the cmwriter reads.
func Watched() []role.Role {
	return []role.Role{role.Upgrader, role.Resetter, role.Allocator, role.Hookrunner}
}

func spec(restore func(*shell.Shell, *pb.CmwriterState) shell.Service) shell.Spec {
	return shell.Spec{
		Role: role.Cmwriter, Watch: Watched(),
		Restore: func(_ context.Context, sh *shell.Shell, saved *pb.Snapshot) (shell.Service, error) {
			return restore(sh, cmp.Or(saved.GetCmwriter(), &pb.CmwriterState{})), nil
		},
	}
}
