// Package cmwriter is the service that tells Kubernetes about a node's chips. It is the only
// writer of the device-info ConfigMap, the Events and the Node, and it turns hand edits of
// the ConfigMap into commands.
//
// All decisions are made on the shell's loop. Requests run beside it, at most one each for the
// ConfigMap, the Events and the Node, so that none of the three waits for another.
//
// [Run] is the cmwriter of one node. [RunCluster] runs that same loop for each node of a fleet,
// and gives it other ports: the hub for a bus, and watches and rate limits that all nodes share.
package cmwriter

import (
	"cmp"
	"context"
	"path/filepath"

	corev1 "k8s.io/api/core/v1"

	"github.com/npuguard/npuguard/internal/deviceinfo"
	"github.com/npuguard/npuguard/internal/kube"
	"github.com/npuguard/npuguard/internal/role"
	"github.com/npuguard/npuguard/internal/shell"
	"github.com/npuguard/npuguard/internal/statedir"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// Config is what the cmwriter needs beyond the shell.
type Config struct {
	Kube   *kube.Client // nil on a node that stands alone
	DryRun bool         // read the cluster's ConfigMap, but write as if standing alone
	Pod    string       // the pod that fault and release Events are about; if empty, they are about the Node
}

// File returns where the ConfigMap is written on a node that stands alone, and in a dry run.
func File(dir statedir.Dir, node string) string {
	return filepath.Join(dir.Service(role.Cmwriter), deviceinfo.Name(node)+".yaml")
}

// Run runs the cmwriter until the context ends.
func Run(ctx context.Context, opts shell.Options, cfg Config) error {
	return shell.Run(ctx, opts, spec(func(sh *shell.Shell, state *pb.CmwriterState) *node {
		if state.DryRun != cfg.DryRun {
			// What a dry run adopted and has since released must count again when it is for real.
			state.DryRun, state.Adopted = cfg.DryRun, nil
		}
		return newNode(sh, sh.Bus.Node(), state, cfg.ports(sh))
	}))
}

func watched() []role.Role { return []role.Role{role.Upgrader, role.Resetter, role.Hookrunner} }

func spec(restore func(*shell.Shell, *pb.CmwriterState) *node) shell.Spec {
	return shell.Spec{
		Role: role.Cmwriter, Watch: watched(),
		Restore: func(_ context.Context, sh *shell.Shell, saved *pb.Snapshot) (shell.Service, error) {
			return restore(sh, cmp.Or(saved.GetCmwriter(), &pb.CmwriterState{})), nil
		},
	}
}

// ports are a node's ways to the outside.
type ports struct {
	writer deviceinfo.Writer
	target store     // the ConfigMap that is written
	source store     // the one that is adopted, if that is another
	nodes  nodeStore // nil if nothing is written to Kubernetes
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
		p.target, p.source, p.send, p.nodes = p.source, nil, createEvent(cfg.Kube), apiNode{cfg.Kube.Nodes(), name, sh.Clock}
		return p
	}
	path := File(sh.Dir, name)
	sh.Log.Info("writing the ConfigMap as a file, and Events to the log", "file", path, "dry_run", cfg.DryRun)
	p.target = fileStore{path, deviceinfo.Name(name)}
	return p
}

// node is all that the cmwriter knows and does for one node.
type node struct {
	sh    *shell.Shell
	name  string
	state *pb.CmwriterState

	kind    deviceinfo.Writer
	confirm func(context.Context) (*pb.Presence, error)

	peers            map[role.Role]*pb.Snapshot
	upgrader         *pb.UpgraderState // nil until its first snapshot, like the next
	resetter         *pb.ResetterState
	upgraderSequence uint64 // the last journal entry that the upgrader's snapshot reflects

	target *mirror // the ConfigMap that is written
	source *mirror // the one that is adopted; the same but in a dry run
	// adoptedReport is the source's report that was last looked at for adoption.
	adoptedReport uint64

	gate   gate
	writer writer
	outbox outbox
	object *nodeObject // nil if nothing is written to Kubernetes
}

func newNode(sh *shell.Shell, name string, state *pb.CmwriterState, p ports) *node {
	n := &node{
		sh: sh, name: name, state: state, kind: p.writer, confirm: p.confirm, peers: map[role.Role]*pb.Snapshot{},
		target: newMirror(sh, p.target), outbox: newOutbox(p.pod, p.send),
	}
	if n.source = n.target; p.source != nil {
		n.source = newMirror(sh, p.source)
	}
	if p.nodes != nil {
		n.object = followNode(sh, p.nodes)
	}
	return n
}

func (n *node) Fact(step *shell.Step, f *pb.Fact) {
	for _, o := range n.state.Orders {
		if o.Id == f.GetId() {
			o.Sequence = step.Sequence()
		}
	}
	n.announceFact(step, f)
}

func (n *node) Peer(step *shell.Step, s *pb.Snapshot) {
	n.peers[role.Role(s.GetSource())] = s
	switch body := s.GetBody().(type) {
	case *pb.Snapshot_Upgrader:
		n.upgrader, n.upgraderSequence = body.Upgrader, s.GetPosition().GetSequence()
		if known := n.state.UpgraderEpoch; known != s.GetEpoch() {
			// An upgrader that rebuilt its state from the journal lacks whatever has expired from it.
			n.state.MustAdopt = known != ""
			n.state.UpgraderEpoch, n.state.ShownEpisode, n.state.Showings = s.GetEpoch(), nil, nil
			step.Changed()
		}
	case *pb.Snapshot_Resetter:
		n.resetter = body.Resetter
	case *pb.Snapshot_Hookrunner:
		n.announceProblems(step, &n.state.AnnouncedPluginProblems, body.Hookrunner.GetProblems(), s.GetStamp())
	}
	if n.object != nil {
		n.object.settled = false
	}
}

// Gap takes the orders back, since they may have gone with the journal. The object still says what to order.
func (n *node) Gap(*shell.Step) {
	for _, o := range n.state.Orders {
		n.retract(o)
	}
	n.state.Orders = nil
}

func (n *node) Decide(step *shell.Step) []string {
	n.settleOrders(step)
	waits := []string{"the node to confirm that it has no cmwriter"}
	if n.inCharge(step) {
		waits = n.tendConfigMap(step)
		// From afar, only the ConfigMap tells whether a node that is cut off has started a cmwriter of its own.
		if n.health() != nil && (n.kind == deviceinfo.WriterNode || n.target.current()) {
			n.announceRepairs(step)
			n.patchNode(step)
		}
	}
	n.sendEvent(step)
	return waits
}

func (n *node) tendConfigMap(step *shell.Step) (waitingFor []string) {
	if !n.adopt(step) {
		return []string{"the node to answer, for an adoption"}
	}
	if waits := n.waitingFor(); len(waits) > 0 {
		return waits
	}
	if !n.readEdits(step) {
		return []string{"the node to answer, for an edit"}
	}
	n.write(step)
	return n.writingWaitsFor()
}

// waitingFor lists what must be known before the ConfigMap may be touched.
func (n *node) waitingFor() []string {
	switch {
	case !n.source.current():
		return []string{n.source.waitingFor()}
	case !n.target.current():
		return []string{n.target.waitingFor()}
	case n.adopting():
		return []string{"the upgrader to adopt the ConfigMap"}
	case n.health() == nil:
		return []string{"the upgrader's verdict on the chips"}
	}
	return nil
}

func (n *node) Save(s *pb.Snapshot) { s.Body = &pb.Snapshot_Cmwriter{Cmwriter: n.state} }

func (n *node) health() *pb.Health { return n.upgrader.GetHealth() }

// request makes a call beside the loop once the step is on disk, and hands its result back to the loop.
func (n *node) request(step *shell.Step, call func(context.Context) error, done func(*shell.Step, error)) {
	step.After(func() {
		n.sh.Go(func(ctx context.Context) error {
			err := call(ctx)
			if ctx.Err() != nil {
				return ctx.Err()
			}
			return n.sh.Do(ctx, func(step *shell.Step) { done(step, err) })
		})
	})
}
