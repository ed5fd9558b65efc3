package cmwriter

import (
	"context"
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/npuguard/npuguard/internal/bus"
	"github.com/npuguard/npuguard/internal/bus/shell"
	"github.com/npuguard/npuguard/internal/model/deviceinfo"
	"github.com/npuguard/npuguard/internal/model/role"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
	"github.com/npuguard/npuguard/services/cmwriter/core"
)

// answerTimeout is how long, in real time, the upgrader may take to say that it is there.
const answerTimeout = 10 * time.Second

// ErrNoUpgrader means that nobody on the node vouches for its health.
var ErrNoUpgrader = errors.New("the upgrader does not answer")

// Store is where a ConfigMap is kept.
type Store interface {
	// Watch reports each version in order, and nil for none, until the context ends.
	// After a failure it reports again as soon as it can read.
	Watch(ctx context.Context, report func(*corev1.ConfigMap, error))
	// Write replaces the version that the object names, or makes the object if it names none.
	Write(ctx context.Context, object *corev1.ConfigMap) error
}

// NodeStore is the way to one Node.
type NodeStore interface {
	// Watch is as that of [Store].
	Watch(ctx context.Context, report func(*corev1.Node, error))
	// Patch returns the Node as it then is.
	Patch(ctx context.Context, body []byte) (*corev1.Node, error)
}

// ports are a node's ways to the outside.
type ports struct {
	core.Config
	target  Store     // the ConfigMap that is written
	source  Store     // the one that is adopted, if that is another
	nodes   NodeStore // nil if nothing is written to Kubernetes
	pod     string
	send    func(context.Context, *corev1.Event) error
	confirm func(context.Context) (*pb.Presence, error)
}

func (cfg Config) ports(sh *shell.Shell) ports {
	name := sh.Bus.Node()
	p := ports{Config: core.Config{Node: name, Writer: deviceinfo.WriterNode, DryRun: cfg.DryRun}, pod: cfg.Pod, confirm: askUpgrader(sh.Bus)}
	if cfg.Kube != nil {
		p.source = apiStore{cfg.Kube.ConfigMaps(deviceinfo.Namespace), deviceinfo.Name(name), sh.Clock}
	}
	if cfg.Kube != nil && !cfg.DryRun {
		p.target, p.source, p.send, p.nodes = p.source, nil, CreateEvent(cfg.Kube), apiNode{cfg.Kube.Nodes(), name, sh.Clock}
		return p
	}
	path := File(sh.Dir, name)
	sh.Log.Info("writing the ConfigMap as a file, and Events to the log", "file", path, "dry_run", cfg.DryRun)
	p.target = &fileStore{path: path, name: deviceinfo.Name(name), log: sh.Log}
	p.send = func(_ context.Context, e *corev1.Event) error {
		sh.Log.Info("event", "type", e.Type, "reason", e.Reason, "message", e.Message)
		return nil
	}
	return p
}

// askUpgrader confirms the health on the node itself, where no snapshot is late.
func askUpgrader(conn *bus.Conn) func(context.Context) (*pb.Presence, error) {
	return func(ctx context.Context) (*pb.Presence, error) {
		ctx, cancel := context.WithTimeout(ctx, answerTimeout)
		defer cancel()
		if _, err := bus.Status(role.Upgrader).Ask(ctx, conn, &pb.StatusRequest{}); err != nil {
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
			select {
			case <-anew:
			case <-ctx.Done():
			}
		})
		follow(following)
		timer.Stop()
	}
}
