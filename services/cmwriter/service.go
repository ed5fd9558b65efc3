package cmwriter

import (
	"context"

	"github.com/npuguard/npuguard/internal/bus/sentry"
	"github.com/npuguard/npuguard/internal/bus/shell"
	"github.com/npuguard/npuguard/internal/host/wakeup"
	"github.com/npuguard/npuguard/internal/model/stamp"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
	"github.com/npuguard/npuguard/services/cmwriter/core"
)

// service feeds one node's machine, and makes its requests.
type service struct {
	ports   *Ports // nil away from the node
	sh      *shell.Shell
	state   *pb.CmwriterState
	machine *core.Machine
	sentry  *sentry.Sentry // nil away from the node

	reread  wakeup.Signal
	awaited *awaitedWrite // the write that a reset waits for, if any
}

func newService(sh *shell.Shell, state *pb.CmwriterState, cfg core.Config, p Ports) *service {
	cfg.HasNode, cfg.Apart, cfg.TakesOrders = p.node != nil, p.source != nil, p.file == nil
	s := &service{ports: &p, sh: sh, state: state, machine: core.New(cfg, state, sh.Clock.Now()), reread: wakeup.New()}
	follow(sh, s.reread, p.configMap, s.machine.ReadTarget)
	if cfg.Apart {
		follow(sh, nil, p.source, s.machine.ReadSource)
	}
	if cfg.HasNode {
		follow(sh, nil, p.node, s.machine.ReadNode)
	}
	return s
}

// follow hands a watch's reports to the loop, and begins the watch anew at each signal.
func follow[T any](sh *shell.Shell, anew wakeup.Signal, watch watch[T], take func(stamp.Stamp, T, error)) {
	sh.Go(func(ctx context.Context) error {
		Repeat(ctx, anew, 0, func(following context.Context) {
			watch(following, func(object T, err error) {
				_ = sh.Tell(ctx, func(step *shell.Step) { take(step.Now(), object, err) }) // fails only when the service stops
			})
		})
		return nil
	})
}

func (s *service) Fact(step *shell.Step, f *pb.Fact) { s.machine.Fact(step.Now(), step.Sequence(), f) }
func (s *service) Gap(*shell.Step)                   { s.machine.Gap() }
func (s *service) Save(to *pb.Snapshot)              { to.Body = &pb.Snapshot_Cmwriter{Cmwriter: s.state} }

func (s *service) Peer(step *shell.Step, peer *pb.Snapshot) {
	if s.machine.Peer(step.Now(), peer); s.sentry != nil && peer.GetUpgrader() != nil {
		s.sentry.SetVerdict(peer)
	}
}

func (s *service) Decide(step *shell.Step) []string {
	s.machine.SetVerdict(s.sentry.Health(), s.sentry.Doubts(step, s.sentry.Health()), s.sentry.Troubled())
	s.machine.SetSwitches(s.sentry.Switches)
	s.machine.SetDetecting(!s.sentry.Starting(step.Now()))
	out := s.decide(step)
	for _, r := range out.Requests {
		s.begin(step, r)
	}
	if out.Reread {
		s.reread.Raise()
	}
	s.tellResetter()
	return out.WaitingFor
}

// decide is the part of a decision that is the same on the node and away from it.
func (s *service) decide(step *shell.Step) core.Output {
	out := s.machine.Decide(step.Now(), step.StoreID())
	if out.Changed {
		step.Changed()
	}
	for _, f := range out.Facts {
		step.Publish(f)
		s.machine.Published(f.GetId())
	}
	step.Trace(out.Spans...)
	for _, note := range out.Notes {
		if note.Warning {
			s.sh.Log.Warn(note.Text, note.Details...)
		} else {
			s.sh.Log.Info(note.Text, note.Details...)
		}
	}
	step.WakeAt(out.Wake...)
	return out
}

// begin makes a request beside the loop once the step is on disk, or at once if it is early, and hands its answer back to the loop.
// On the node it does not wait for a disk that is stuck: what a crash then loses, the ConfigMap itself still tells.
func (s *service) begin(step *shell.Step, r core.Request) {
	start := func() {
		s.sh.Go(func(ctx context.Context) error {
			answer := s.ports.Call(ctx, s.sh.Clock, s.sh.Bus.Node(), r)
			if ctx.Err() != nil {
				return ctx.Err()
			}
			return s.sh.Tell(ctx, func(step *shell.Step) { s.machine.Answer(step.Now(), r, answer) })
		})
	}
	if r.Early {
		start()
	} else {
		step.Promptly(start)
	}
}
