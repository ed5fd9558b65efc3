// Package cmwriter is the service that tells Kubernetes about a node's chips. It is the only
// writer of the device-info ConfigMap, the Events and the Node, and it turns hand edits of
// the ConfigMap into commands.
//
// All decisions are made on the shell's loop. Requests run beside it, at most one each for the
// ConfigMap, the Events and the Node, so that none of the three waits for another.
//
// [Run] is the cmwriter of one node. Package cluster runs that same loop for each node of a fleet, through [Remote].
package cmwriter

import (
	"cmp"
	"context"
	"path/filepath"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/npuguard/npuguard/internal/bus"
	"github.com/npuguard/npuguard/internal/bus/sentry"
	"github.com/npuguard/npuguard/internal/bus/shell"
	"github.com/npuguard/npuguard/internal/host/statedir"
	"github.com/npuguard/npuguard/internal/kube"
	"github.com/npuguard/npuguard/internal/model/deviceinfo"
	"github.com/npuguard/npuguard/internal/model/role"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// Config is what the cmwriter needs beyond the shell.
type Config struct {
	Kube   *kube.Client // nil on a node that stands alone
	DryRun bool         // read the cluster's ConfigMap, but write as if standing alone
	Pod    string       // the pod that fault and release Events are about; if empty, they are about the Node
	// BlindLimit is how long a chip is listed as free with no fresh verdict; 0 is for ever.
	BlindLimit time.Duration
}

// File returns where the ConfigMap is written on a node that stands alone, and in a dry run.
func File(dir statedir.Dir, node string) string {
	return filepath.Join(dir.Service(role.Cmwriter), deviceinfo.Name(node)+".yaml")
}

// Run runs the cmwriter until the context ends.
func Run(ctx context.Context, opts shell.Options, cfg Config) error {
	onNode := spec(func(sh *shell.Shell, state *pb.CmwriterState) *service {
		if state.DryRun != cfg.DryRun {
			// What a dry run adopted and has since released must count again when it is for real.
			state.DryRun, state.Adopted = cfg.DryRun, nil
		}
		s := newService(sh, sh.Bus.Node(), state, cfg.ports(sh))
		s.sentry = sentry.Start(sh, cfg.BlindLimit, state.Doubts)
		sh.Go(func(ctx context.Context) error { return bus.AwaitWrite.Serve(ctx, sh.Bus, s.awaitWrite) })
		return s
	})
	onNode.Undeterred = true
	return shell.Run(ctx, opts, onNode)
}

// Watched lists the services whose snapshots the cmwriter reads.
func Watched() []role.Role {
	return []role.Role{role.Upgrader, role.Resetter, role.Allocator, role.Hookrunner}
}

func spec(restore func(*shell.Shell, *pb.CmwriterState) *service) shell.Spec {
	return shell.Spec{
		Role: role.Cmwriter, Watch: Watched(),
		Restore: func(_ context.Context, sh *shell.Shell, saved *pb.Snapshot) (shell.Service, error) {
			return restore(sh, cmp.Or(saved.GetCmwriter(), &pb.CmwriterState{})), nil
		},
	}
}

// ports are a node's ways to the outside.
type ports struct {
	writer deviceinfo.Writer
	target Store     // the ConfigMap that is written
	source Store     // the one that is adopted, if that is another
	nodes  NodeStore // nil if nothing is written to Kubernetes
	pod    string
	send   func(context.Context, *corev1.Event) error
	// confirm asks the node whether its health holds. The answer may name snapshots that must be waited for.
	confirm func(context.Context) (*pb.Presence, error)
}

func (cfg Config) ports(sh *shell.Shell) ports {
	name := sh.Bus.Node()
	p := ports{writer: deviceinfo.WriterNode, pod: cfg.Pod, send: logEvent(sh.Log), confirm: askUpgrader(sh.Bus)}
	if cfg.Kube != nil {
		p.source = apiStore{cfg.Kube.ConfigMaps(deviceinfo.Namespace), deviceinfo.Name(name), sh.Clock}
	}
	if cfg.Kube != nil && !cfg.DryRun {
		p.target, p.source, p.send, p.nodes = p.source, nil, CreateEvent(cfg.Kube), apiNode{cfg.Kube.Nodes(), name, sh.Clock}
		return p
	}
	path := File(sh.Dir, name)
	sh.Log.Info("writing the ConfigMap as a file, and Events to the log", "file", path, "dry_run", cfg.DryRun)
	p.target = &fileStore{path: path, name: deviceinfo.Name(name)}
	return p
}
