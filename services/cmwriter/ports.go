package cmwriter

import (
	"context"
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/npuguard/npuguard/internal/bus"
	"github.com/npuguard/npuguard/internal/bus/shell"
	"github.com/npuguard/npuguard/internal/host/wakeup"
	"github.com/npuguard/npuguard/internal/kube"
	"github.com/npuguard/npuguard/internal/model/deviceinfo"
	"github.com/npuguard/npuguard/internal/model/role"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// answerTimeout is how long, in real time, the upgrader may take to say that it is there.
const answerTimeout = 10 * time.Second

// ErrNoUpgrader means that nobody on the node vouches for its health.
var ErrNoUpgrader = errors.New("the upgrader does not answer")

// watch reports each version of an object in order, and nil for none, until the context ends.
// After a failure it reports again as soon as it can read.
type watch[T any] func(ctx context.Context, report func(T, error))

// Ports are a node's ways to the outside.
type Ports struct {
	Kube *kube.Client
	// Confirm asks the node whether its health holds. The answer may name snapshots that must be waited for.
	Confirm func(context.Context) (*pb.Presence, error)
	// Probe asks the node for its clocks, and which of the services that apply commands answer.
	Probe func(context.Context) (*pb.Presence, error)
	// Send makes one try to put a command in the node's journal. It gives [core.ErrForbidden] if no other would succeed.
	Send func(context.Context, *pb.Fact) error

	// These are set only on the node itself.
	configMap watch[*corev1.ConfigMap] // the one that is written
	node      watch[*corev1.Node]      // nil if nothing is written to Kubernetes
	source    watch[*corev1.ConfigMap] // the one that is adopted, if that is another
	file      *fileStore               // if set, the ConfigMap is written there, and Events to the log
}

func (cfg Config) ports(sh *shell.Shell) Ports {
	name, p := sh.Bus.Node(), Ports{Kube: cfg.Kube, Confirm: askUpgrader(sh.Bus), Probe: askAppliers(sh), Send: publish(sh.Bus)}
	if cfg.Kube != nil {
		p.source = watchOne(cfg.Kube.ConfigMaps(deviceinfo.Namespace), sh, deviceinfo.Name(name))
	}
	if cfg.Kube != nil && !cfg.DryRun {
		p.configMap, p.source, p.node = p.source, nil, watchOne(cfg.Kube.Nodes(), sh, name)
		return p
	}
	p.file = &fileStore{path: File(sh.Dir, name), name: deviceinfo.Name(name), log: sh.Log}
	p.configMap = p.file.watch
	sh.Log.Info("writing the ConfigMap as a file, and Events to the log", "file", p.file.path, "dry_run", cfg.DryRun)
	return p
}

func watchOne[T kube.Object](resource kube.Resource[T], sh *shell.Shell, name string) watch[T] {
	return func(ctx context.Context, report func(T, error)) { resource.FollowOne(ctx, sh.Clock, name, report) }
}

// askUpgrader confirms the health on the node itself, where no snapshot is late.
func askUpgrader(conn *bus.Conn) func(context.Context) (*pb.Presence, error) {
	return func(ctx context.Context) (*pb.Presence, error) {
		if _, err := conn.Probe(ctx, role.Upgrader, answerTimeout); err != nil {
			return nil, fmt.Errorf("%w: %w", ErrNoUpgrader, err)
		}
		return &pb.Presence{}, nil
	}
}

// Repeat runs follow until the context ends, and begins it anew at each signal, but only once it has run for so long.
func Repeat(ctx context.Context, anew <-chan struct{}, least time.Duration, follow func(context.Context)) {
	for ctx.Err() == nil {
		following, stop := context.WithCancel(ctx)
		timer := time.AfterFunc(least, func() {
			defer stop()
			wakeup.Wait(ctx, anew)
		})
		follow(following)
		timer.Stop()
	}
}
