package cmwriter

import (
	"context"

	"google.golang.org/protobuf/proto"
	corev1 "k8s.io/api/core/v1"

	"github.com/npuguard/npuguard/internal/bus"
	"github.com/npuguard/npuguard/internal/bus/sentry"
	"github.com/npuguard/npuguard/internal/bus/shell"
	"github.com/npuguard/npuguard/internal/host/telemetry"
	"github.com/npuguard/npuguard/internal/model/deviceinfo"
	"github.com/npuguard/npuguard/internal/model/orders"
	"github.com/npuguard/npuguard/internal/model/pick"
	"github.com/npuguard/npuguard/internal/model/stamp"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
	"github.com/npuguard/npuguard/services/cmwriter/core"
)

// Remote is the loop of a node in the cluster's cmwriter. It decides and saves as the node's own does, but it runs
// only while [Remote.Round] is called, and leaves its requests to the caller. It is not safe for concurrent use.
type Remote struct {
	shell.Linked
	service *service
	out     core.Output // of the round in hand
}

// News is what has happened since a loop's last round.
type News struct {
	Updates   []bus.Update
	ConfigMap *Reading[*corev1.ConfigMap] // nil if there is nothing new, like the next
	Node      *Reading[*corev1.Node]
	Replies   []Reply
	Detecting bool // whether the node's detector answered its last roll call
}

// Reading is an object's newest version, nil for none, or why it cannot be read.
type Reading[T any] struct {
	Object T
	Err    error
}

// Reply is the outcome of a request, and when that came.
type Reply struct {
	Request core.Request
	Answer  core.Answer
	At      stamp.Stamp
}

// Outcome is what a round leaves to do. The state that led to it is saved.
type Outcome struct {
	Requests        []core.Request
	Reread, Routine bool         // as in [core.Output]
	Wake            *stamp.Stamp // when the next round is due if nothing happens; nil for never
}

// RestoreRemote goes on from the state that the link has. Of the options it takes the clock and the log.
func RestoreRemote(ctx context.Context, node string, link shell.Link, opts shell.Options, tracer *telemetry.Tracer) (_ *Remote, err error) {
	r := &Remote{}
	r.Linked, err = shell.RestoreLinked(ctx, link, opts, tracer, spec(func(sh *shell.Shell, state *pb.CmwriterState) shell.Service {
		cfg := core.Config{Node: node, Writer: deviceinfo.WriterCluster, BlindLimit: sentry.DefaultLimit, HasNode: true, TakesOrders: true}
		r.service = &service{sh: sh, state: state, machine: core.New(cfg, state, sh.Clock.Now())}
		return remoteService{r.service, &r.out}
	}))
	return r, err
}

// Round takes the news, decides and commits.
func (r *Remote) Round(ctx context.Context, news News) (Outcome, error) {
	machine, now := r.service.machine, r.service.sh.Clock.Now()
	if read := news.ConfigMap; read != nil {
		machine.ReadTarget(now, read.Object, read.Err)
	}
	if read := news.Node; read != nil {
		machine.ReadNode(now, read.Object, read.Err)
	}
	for _, reply := range news.Replies {
		machine.Answer(reply.At, reply.Request, reply.Answer)
	}
	machine.SetDetecting(news.Detecting)
	wake, err := r.Linked.Round(ctx, news.Updates)
	out := r.out
	r.out = core.Output{}
	if err != nil {
		return Outcome{}, err
	}
	return Outcome{Requests: out.Requests, Reread: out.Reread, Routine: out.Routine, Wake: wake}, nil
}

// remoteService keeps what it has decided, and does not act on it.
type remoteService struct {
	*service
	out *core.Output
}

func (s remoteService) Decide(step *shell.Step) []string {
	*s.out = s.decide(step)
	return s.out.WaitingFor
}

// DropOrders takes what was still to be ordered out of a loop's snapshot, and reports whether there was any.
func DropOrders(snapshot *pb.Snapshot) (dropped bool) {
	state := snapshot.GetCmwriter()
	dropped = len(snapshot.Outbox) > 0 || len(state.Orders) > 0 || state.Edits != nil
	state.MustAdopt = state.MustAdopt || core.Adopting(state)
	snapshot.Outbox, state.Orders, state.Edits = nil, nil, nil
	return dropped
}

// Trim cuts a snapshot down to what the cmwriter reads.
func Trim(s *pb.Snapshot) {
	s.Outbox = nil
	if resetter := s.GetResetter(); resetter != nil {
		resetter.Commands = pick.All(resetter.Commands, func(r *pb.CommandResult) bool { _, ours := orders.OfFact(r.GetId()); return ours })
		resetter.Memory = nil
	}
	if allocator := s.GetAllocator(); allocator != nil {
		allocator.Memory = nil
	}
	if upgrader := s.GetUpgrader(); upgrader != nil {
		upgrader.Memory, upgrader.SwitchMemory = nil, &pb.SwitchMemory{Table: upgrader.GetSwitchMemory().GetTable()} // for the policy's hash
		upgrader.Parts, upgrader.Departed, upgrader.SetAside = nil, nil, nil
		shareChips(upgrader.GetHealth())
	}
}

// shareChips keeps one copy of each chip's description, which the inventory and the verdict both have.
func shareChips(health *pb.Health) {
	described := health.GetInventory().GetChips()
	for i, verdict := range health.GetChips() {
		if i < len(described) && proto.Equal(described[i], verdict.GetChip()) {
			verdict.Chip = described[i]
		}
	}
}
