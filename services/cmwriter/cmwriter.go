// Package cmwriter is the service that tells Kubernetes about a node's chips. It is the only
// writer of the device-info ConfigMap, the Events and the Node, and it turns hand edits of
// the ConfigMap into commands.
//
// All decisions are made on the shell's loop. Requests run beside it, at most one each for the
// ConfigMap, the Events and the Node, so that none of the three waits for another.
package cmwriter

import (
	"context"
	"path/filepath"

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
	return shell.Run(ctx, opts, shell.Spec{
		Role:  role.Cmwriter,
		Watch: []role.Role{role.Upgrader, role.Resetter, role.Hookrunner},
		Restore: func(_ context.Context, sh *shell.Shell, saved *pb.Snapshot) (shell.Service, error) {
			return newNode(sh, cfg, sh.Bus.Node(), saved.GetCmwriter()), nil
		},
	})
}

// node is all that the cmwriter knows and does for one node.
type node struct {
	sh    *shell.Shell
	name  string
	state *pb.CmwriterState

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

func newNode(sh *shell.Shell, cfg Config, name string, state *pb.CmwriterState) *node {
	if state == nil {
		state = &pb.CmwriterState{}
	}
	if state.DryRun != cfg.DryRun {
		// What a dry run adopted and has since released must count again when it is for real.
		state.DryRun, state.Adopted = cfg.DryRun, nil
	}
	n := &node{sh: sh, name: name, state: state, outbox: newOutbox(cfg.Pod, logEvent(sh.Log))}
	if cfg.Kube != nil {
		n.source = newMirror(sh, apiStore{cfg.Kube.ConfigMaps(deviceinfo.Namespace), deviceinfo.Name(name), sh.Clock})
	}
	if cfg.Kube != nil && !cfg.DryRun {
		n.target = n.source
		n.outbox.send = createEvent(cfg.Kube)
		n.object = followNode(sh, cfg.Kube.Nodes(), name)
		return n
	}
	path := File(sh.Dir, name)
	sh.Log.Info("writing the ConfigMap as a file, and Events to the log", "file", path, "dry_run", cfg.DryRun)
	n.target = newMirror(sh, fileStore{path, deviceinfo.Name(name)})
	if n.source == nil {
		n.source = n.target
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
	n.adopt(step)
	waits := n.waitingFor()
	if len(waits) == 0 {
		n.readEdits(step)
		n.write(step)
		waits = n.writingWaitsFor()
	}
	n.gate.open = false
	if n.health() != nil {
		n.announceRepairs(step)
		n.patchNode(step)
	}
	n.sendEvent(step)
	return waits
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
