package cmwriter

import (
	"context"

	"github.com/npuguard/npuguard/internal/bus/sentry"
	"github.com/npuguard/npuguard/internal/bus/shell"
	"github.com/npuguard/npuguard/internal/model/deviceinfo"
	"github.com/npuguard/npuguard/internal/model/role"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// service is all that the cmwriter knows and does for one node.
type service struct {
	sh    *shell.Shell
	name  string
	state *pb.CmwriterState

	kind    deviceinfo.Writer
	confirm func(context.Context) (*pb.Presence, error)
	sentry  *sentry.Sentry // nil away from the node

	peers            map[role.Role]*pb.Snapshot
	upgrader         *pb.UpgraderState // nil until its first snapshot, like the next two
	resetter         *pb.ResetterState
	allocator        *pb.AllocatorState
	upgraderSequence uint64 // the last journal entry that the upgrader's snapshot reflects

	target *mirror // the ConfigMap that is written
	source *mirror // the one that is adopted; the same but in a dry run
	// adoptedReport is the source's report that was last looked at for adoption.
	adoptedReport uint64

	gate   gate
	writer writer
	outbox outbox
	// awaited is the write that a reset waits for, if any.
	awaited *awaitedWrite
	object  *nodeObject // nil if nothing is written to Kubernetes
}

func newService(sh *shell.Shell, name string, state *pb.CmwriterState, p ports) *service {
	s := &service{
		sh: sh, name: name, state: state, kind: p.writer, confirm: p.confirm, peers: map[role.Role]*pb.Snapshot{},
		target: newMirror(sh, p.target), outbox: newOutbox(p.pod, p.send),
	}
	if s.source = s.target; p.source != nil {
		s.source = newMirror(sh, p.source)
	}
	if p.nodes != nil {
		s.object = followNode(sh, name, p.nodes)
	}
	return s
}

func (s *service) Fact(step *shell.Step, f *pb.Fact) {
	for _, o := range s.state.Orders {
		if o.Id == f.GetId() {
			o.Sequence = step.Sequence()
		}
	}
	s.announceFact(step, f)
}

func (s *service) Peer(step *shell.Step, peer *pb.Snapshot) {
	s.peers[role.Role(peer.GetSource())] = peer
	switch body := peer.GetBody().(type) {
	case *pb.Snapshot_Upgrader:
		s.upgrader, s.upgraderSequence = body.Upgrader, peer.GetPosition().GetSequence()
		if s.sentry != nil {
			s.sentry.SetVerdict(peer)
		}
		if known := s.state.UpgraderEpoch; known != peer.GetEpoch() {
			// An upgrader that rebuilt its state from the journal lacks whatever has expired from it.
			s.state.MustAdopt = known != ""
			s.state.UpgraderEpoch, s.state.ShownEpisode, s.state.Showings = peer.GetEpoch(), nil, nil
			step.Changed()
		}
	case *pb.Snapshot_Resetter:
		s.resetter = body.Resetter
	case *pb.Snapshot_Allocator:
		s.allocator = body.Allocator
	case *pb.Snapshot_Hookrunner:
		s.announceProblems(step, &s.state.AnnouncedPluginProblems, body.Hookrunner.GetProblems(), peer.GetStamp())
	}
	if s.object != nil {
		s.object.settled = false
	}
}

// Gap takes the orders back, since they may have gone with the journal. The object still says what to order.
func (s *service) Gap(*shell.Step) {
	for _, o := range s.state.Orders {
		s.retract(o)
	}
	s.state.Orders = nil
}

func (s *service) Decide(step *shell.Step) []string {
	s.settleOrders(step)
	s.reviewDoubts(step)
	s.hurry(step)
	waits := []string{"the node to confirm that it has no cmwriter"}
	if s.inCharge(step) {
		waits = s.tendConfigMap(step)
		// From afar, only the ConfigMap tells whether a node that is cut off has started a cmwriter of its own.
		if s.health() != nil && (s.kind == deviceinfo.WriterNode || s.target.current()) {
			s.announceRepairs(step)
			s.announceWithheld(step)
			s.announceMissing(step)
			s.patchNode(step)
		}
	}
	s.tellResetter()
	s.sendEvent(step)
	return append(waits, s.object.waitingFor()...)
}

func (s *service) tendConfigMap(step *shell.Step) (waitingFor []string) {
	if s.mayBeMisnamed() {
		return nil // the Node says what is waited for
	}
	if !s.adopt(step) {
		return []string{"the node to answer, for an adoption"}
	}
	if waits := s.waitingFor(); len(waits) > 0 {
		if s.adopting() && s.health() != nil && s.wroteLast() {
			s.write(step) // only bad news, and only while the upgrader cannot answer
		}
		return waits
	}
	if !s.readEdits(step) {
		return []string{"the node to answer, for an edit"}
	}
	s.write(step)
	return s.writingWaitsFor()
}

// wroteLast reports whether the ConfigMap is our own last write but for hand edits, so that the verdict lacks nothing that it shows.
func (s *service) wroteLast() bool {
	content := s.target.content()
	_, ours := content.Isolations()
	return s.target.current() && ours && s.state.Written != nil && content.Written() <= s.state.UpdateTime
}

// mayBeMisnamed keeps a wrong --node-name from passing for a node with no ConfigMap, whose isolated chips would all be offered.
func (s *service) mayBeMisnamed() bool {
	return s.kind == deviceinfo.WriterNode && s.object.mayNotExist() && s.source.object == nil && !s.upgrader.GetAdopted()
}

// waitingFor lists what must be known before the ConfigMap may be touched.
func (s *service) waitingFor() []string {
	switch {
	case !s.source.current():
		return []string{s.source.waitingFor()}
	case !s.target.current():
		return []string{s.target.waitingFor()}
	case s.adopting():
		return []string{"the upgrader to adopt the ConfigMap"}
	case s.health() == nil:
		return []string{"the upgrader's verdict on the chips"}
	}
	return nil
}

func (s *service) Save(to *pb.Snapshot) { to.Body = &pb.Snapshot_Cmwriter{Cmwriter: s.state} }

func (s *service) health() *pb.Health {
	if s.sentry != nil {
		return s.sentry.Health()
	}
	return s.upgrader.GetHealth()
}

// request makes a call beside the loop once the step is on disk, and hands its result back to the loop.
// On the node it does not wait for a disk that is stuck: what a crash then loses, the ConfigMap itself still tells.
func (s *service) request(step *shell.Step, call func(context.Context) error, done func(*shell.Step, error)) {
	step.Promptly(func() {
		s.sh.Go(func(ctx context.Context) error {
			err := call(ctx)
			if ctx.Err() != nil {
				return ctx.Err()
			}
			return s.sh.Tell(ctx, func(step *shell.Step) { done(step, err) })
		})
	})
}
